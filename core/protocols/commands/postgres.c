/* PostgreSQL, in version 3 of its protocol.
 *
 * A command is a Query, or a *group* of the extended protocol that binds or executes a statement:
 * the messages up to its Execute, with the Sync after that. Preparing alone is no command, nor is
 * the login. What the server may send at any time, such as a notice, is part of no reply. */
#include "core/base/choice.h"
#include "core/protocols/commands/prepared.h"
#include "core/protocols/commands/sql.h"
#include "core/protocols/commands/talk.h"

#define HEADER_BYTES 5
#define OPENING_HEADER_BYTES 8 /* a length and a code, with no type */
#define OPENING_MAX_BYTES 10000
#define MESSAGE_MAX_BYTES (1U << 30)
#define PROTOCOL_MAJOR 3
#define SPECIAL_MAJOR 1234 /* with 5679 it asks for TLS, and with 5680 for GSSAPI */
#define CANCEL_MINOR 5678

#define CLIENT_TYPES "QPBEDCSHFXpdcf"
#define SERVER_TYPES "123ACDEGHIKNRSTVWZcdnstv"

enum debt_kind {
    DEBT_STEPS, /* each message of a group is answered by one of "123CITns" at last */
    DEBT_SYNC,  /* these two, by ReadyForQuery */
    DEBT_QUERY,
};

struct header {
    char bytes[OPENING_HEADER_BYTES];
    uint8_t size;
};

struct postgres {
    struct header headers[DIRECTIONS];
    bool has_started;
    bool awaits_verdict; /* on encryption, which is a single byte */

    /* The client's message in hand. Its fields are strings, of which only the first are read. */
    char type;
    uint32_t left_bytes;
    uint8_t field;
    uint8_t fields;
    uint64_t names[2];
    struct sql sql;
    bool is_cut_offered;
    bool has_statement;

    uint64_t steps; /* of the group in hand */
    bool is_command;
    bool is_parsed;
    bool follows_execute;
    struct preparations preparations;
};

/* Returns how much of the input it has taken. */
static size_t gather(struct header *header, struct text input, size_t wanted)
{
    size_t size = least(input.size, wanted - header->size);
    memcpy(header->bytes + header->size, input.data, size);
    header->size += (uint8_t)size;
    return size;
}

static uint32_t number_at(struct text bytes, size_t offset, size_t size)
{
    return text_big_endian(text_first(text_after(bytes, offset), size));
}

/* These two give the size of what follows a header, or NEVER if that is not valid. */
static uint64_t body_bytes(struct text header)
{
    uint32_t length = number_at(header, 1, 4);
    return length >= 4 && length <= MESSAGE_MAX_BYTES ? length - 4 : NEVER;
}

static uint64_t opening_bytes(struct text header)
{
    uint32_t length = number_at(header, 0, 4);
    uint32_t major = number_at(header, 4, 2);
    return length >= OPENING_HEADER_BYTES && length <= OPENING_MAX_BYTES &&
                   (major == PROTOCOL_MAJOR || major == SPECIAL_MAJOR)
               ? length - OPENING_HEADER_BYTES
               : NEVER;
}

static struct stretch read_opening(struct talk *talk, struct text input)
{
    struct postgres *postgres = talk->state;
    struct header *header = &postgres->headers[UP];
    size_t size = gather(header, input, OPENING_HEADER_BYTES);
    struct text whole = {header->bytes, header->size};
    if (header->size < OPENING_HEADER_BYTES)
        return (struct stretch){STRETCH_SETTLED, size};
    if (opening_bytes(whole) == NEVER)
        return (struct stretch){STRETCH_INVALID, 0};
    talk_prove(talk);
    header->size = 0;
    postgres->has_started = number_at(whole, 4, 2) == PROTOCOL_MAJOR;
    postgres->awaits_verdict = !postgres->has_started && number_at(whole, 6, 2) != CANCEL_MINOR;
    if (postgres->has_started)
        debts_add(talk, DEBT_QUERY, 1, true);
    return (struct stretch){STRETCH_LAST, size + opening_bytes(whole)};
}

static void end_group(struct talk *talk)
{
    struct postgres *postgres = talk->state;
    if (postgres->steps)
        debts_add(talk, DEBT_STEPS, postgres->steps, true);
    postgres->steps = 0;
    postgres->is_command = postgres->is_parsed = false;
}

static void begin_statement(struct talk *talk)
{
    struct postgres *postgres = talk->state;
    postgres->sql = (struct sql){0};
    postgres->is_cut_offered = false;
    talk->text.size = 0;
}

/* With the semicolon behind it. */
static struct text statement_text(struct talk *talk)
{
    if (!buffer_add(&talk->text, TEXT(";")))
        return TEXT("");
    return (struct text){talk->text.data, --talk->text.size};
}

/* A Query with no statement is a command all the same. */
static void end_statement(struct talk *talk, bool is_last)
{
    struct postgres *postgres = talk->state;
    if (talk->text.size || (is_last && !postgres->has_statement)) {
        postgres->has_statement = true;
        if (postgres->type == 'P')
            prepared_keep(&postgres->preparations, talk_runtime(talk), postgres->names[0],
                          statement_text(talk), postgres->sql.is_cut);
        else if (!postgres->is_cut_offered)
            command_offer(talk, statement_text(talk), false);
    }
    begin_statement(talk);
}

static void add_sql(struct talk *talk, char next)
{
    struct postgres *postgres = talk->state;
    if (!next || sql_add(&postgres->sql, &talk->text, COMMAND_TEXT_BYTES, next)) {
        end_statement(talk, !next);
    } else if (postgres->type == 'Q' && postgres->sql.is_cut && !postgres->is_cut_offered) {
        postgres->is_cut_offered = true;
        command_offer(talk, buffer_text(&talk->text), true);
    }
}

static const struct prepared *offer_prepared(struct talk *talk, uint64_t name)
{
    struct postgres *postgres = talk->state;
    const struct prepared *found = prepared_find(&postgres->preparations, name);
    command_offer(talk, found ? (struct text){found->text, found->size} : (struct text){0},
                  found && found->is_cut);
    postgres->is_command = true;
    return found;
}

static void bind_portal(struct talk *talk)
{
    struct postgres *postgres = talk->state;
    const struct prepared *found = offer_prepared(talk, postgres->names[1]);
    if (found)
        prepared_keep(&postgres->preparations, talk_runtime(talk), postgres->names[0],
                      (struct text){found->text, found->size}, found->is_cut);
    else
        prepared_forget(&postgres->preparations, talk_runtime(talk), postgres->names[0]);
}

static struct stretch client_part(const struct postgres *postgres, uint64_t size)
{
    bool is_open =
        postgres->type == 'Q' || (is_one_of(postgres->type, "PBEDC") && !postgres->is_command);
    return (struct stretch){is_open ? STRETCH_UNSETTLED : STRETCH_SETTLED, size};
}

/* All that matters of the message has been read, and `size` bytes of it are still to pass. */
static struct stretch end_message(struct talk *talk, uint64_t size)
{
    struct postgres *postgres = talk->state;
    char type = postgres->type;
    if (type == 'B')
        bind_portal(talk);
    else if (type == 'E' && !postgres->is_command)
        offer_prepared(talk, postgres->names[0]);
    else if (type == 'C')
        prepared_forget(&postgres->preparations, talk_runtime(talk), postgres->names[0]);

    struct stretch stretch = client_part(postgres, size);
    postgres->type = '\0';
    postgres->steps += is_one_of(type, "PBEDC");
    postgres->is_parsed |= type == 'P';
    postgres->follows_execute =
        type == 'E' || (is_one_of(type, "Hcf") && postgres->follows_execute);
    if (is_one_of(type, "PBDC"))
        return stretch;
    end_group(talk);
    if (is_one_of(type, "QFS"))
        debts_add(talk, type == 'S' ? DEBT_SYNC : DEBT_QUERY, 1, true);
    return (struct stretch){STRETCH_LAST, size};
}

static struct stretch read_fields(struct talk *talk, struct text input)
{
    struct postgres *postgres = talk->state;
    size_t size = 0;
    for (; size < input.size && postgres->left_bytes && postgres->field < postgres->fields;
         size++) {
        char next = input.data[size];
        uint64_t *name = &postgres->names[postgres->field];
        if (postgres->type == 'Q' || (postgres->type == 'P' && postgres->field))
            add_sql(talk, next);
        else if (next)
            *name = choice_mix(*name, (uint8_t)next);
        postgres->field += !next;
        postgres->left_bytes--;
    }
    if (postgres->field == postgres->fields)
        return end_message(talk, size + postgres->left_bytes);
    return postgres->left_bytes ? client_part(postgres, size)
                                : (struct stretch){STRETCH_INVALID, 0};
}

/* Close names a statement or a portal with one of those letters in front. */
static void begin_message(struct talk *talk, char type)
{
    struct postgres *postgres = talk->state;
    bool copies = is_one_of(type, "dcf");
    bool goes_on = copies || (is_one_of(type, "SH") && postgres->follows_execute);
    if (!postgres->steps && goes_on)
        talk_label(talk, UP, talk->oldest ? talk->newest->unit : NULL);
    else if (!postgres->steps)
        command_begin(talk);
    /* The server ignores a Sync that comes before the data of a COPY. */
    if (copies && talk->oldest && talk->newest->kind == DEBT_SYNC && talk->newest->count)
        talk->newest->count--;
    postgres->follows_execute |= copies;
    postgres->type = type;
    postgres->field = 0;
    postgres->fields = is_one_of(type, "PB") ? 2 : is_one_of(type, "QEC");
    postgres->names[0] = type == 'C' ? 0 : choice_mix(0, type == 'P' ? 'S' : 'P');
    postgres->names[1] = choice_mix(0, 'S');
    postgres->has_statement = false;
    begin_statement(talk);
}

static struct stretch read_client(struct talk *talk, struct text input)
{
    struct postgres *postgres = talk->state;
    struct header *header = &postgres->headers[UP];
    char type = *input.data;
    if (!postgres->has_started && !talk->midstream)
        return read_opening(talk, input);
    if (postgres->type && !header->size)
        return read_fields(talk, input);
    if (!postgres->type && !is_one_of(type, CLIENT_TYPES))
        return (struct stretch){STRETCH_INVALID, 0};
    if (!postgres->type && postgres->steps &&
        (is_one_of(type, "QF") || (type == 'P' && postgres->is_parsed) ||
         (is_one_of(type, "PB") && postgres->is_command))) {
        end_group(talk);
        return (struct stretch){STRETCH_LAST, 0};
    }
    if (!postgres->type)
        begin_message(talk, type);

    size_t size = gather(header, input, HEADER_BYTES);
    if (header->size < HEADER_BYTES)
        return client_part(postgres, size);
    uint64_t body_size = body_bytes((struct text){header->bytes, header->size});
    if (body_size == NEVER || body_size < postgres->fields)
        return (struct stretch){STRETCH_INVALID, 0};
    talk_prove(talk);
    header->size = 0;
    postgres->left_bytes = (uint32_t)body_size;
    return postgres->fields ? client_part(postgres, size) : end_message(talk, size + body_size);
}

/* After an error the server skips to the next Sync. The invitation to send the data of a COPY is no
 * part of the reply, which tells what became of that data. */
static void take_reply(struct talk *talk, char type)
{
    struct debt *debt = debts_oldest(talk);
    for (; type == 'Z' && debt && debt->kind == DEBT_STEPS; debt = debts_oldest(talk)) {
        command_miss_reply(debt->unit, "the server did not run the command, since one before it "
                                       "had failed");
        debts_pay(talk, NEVER);
    }
    if (!debt && type == 'Z')
        debts_note_surplus(talk);
    bool is_owed = debt && !is_one_of(type, "NASG");
    talk_label(talk, DOWN, is_owed ? debt->unit : NULL);
    if (is_owed && debt->kind == DEBT_STEPS && is_one_of(type, "123CITnsE"))
        debts_pay(talk, type == 'E' ? NEVER : 1);
    else if (is_owed && type == 'Z')
        debts_pay(talk, 1);
}

static struct stretch read_server(struct talk *talk, struct text input)
{
    struct postgres *postgres = talk->state;
    struct header *header = &postgres->headers[DOWN];
    if (postgres->awaits_verdict) {
        postgres->awaits_verdict = false;
        return (struct stretch){*input.data == 'N' ? STRETCH_LAST : STRETCH_SECRET, 1};
    }
    if (!header->size && !is_one_of(*input.data, SERVER_TYPES))
        return (struct stretch){STRETCH_INVALID, 0};
    if (!header->size)
        take_reply(talk, *input.data);
    size_t size = gather(header, input, HEADER_BYTES);
    if (header->size < HEADER_BYTES)
        return (struct stretch){STRETCH_SETTLED, size};
    uint64_t body_size = body_bytes((struct text){header->bytes, header->size});
    header->size = 0;
    return body_size == NEVER ? (struct stretch){STRETCH_INVALID, 0}
                              : (struct stretch){STRETCH_LAST, size + body_size};
}

/* In midstream, the turn must begin as commands do, and be made of valid messages. Printable text
 * has no valid length, since the first must be below 16 MiB. */
static bool suits(struct text start, bool midstream)
{
    if (!midstream)
        return start.size < OPENING_HEADER_BYTES ? !number_at(start, 0, 2)
                                                 : opening_bytes(start) != NEVER;
    if (start.size < HEADER_BYTES || !is_one_of(*start.data, "QPBEDCSXd") || start.data[1])
        return false;
    while (start.size >= HEADER_BYTES) {
        uint64_t size = body_bytes(start);
        if (!is_one_of(*start.data, CLIENT_TYPES) || size == NEVER)
            return false;
        start = text_after(start, HEADER_BYTES + size);
    }
    return true;
}

static void clear(struct talk *talk)
{
    prepared_clear(&((struct postgres *)talk->state)->preparations, talk_runtime(talk));
}

const struct dialect postgres_dialect = {
    .wire = WIRE_POSTGRES,
    .state_bytes = sizeof(struct postgres),
    .has_semicolons = true,
    .suits = suits,
    .read = {[DOWN] = read_server, [UP] = read_client},
    .clear = clear,
};
