/* Redis, in RESP2 and RESP3. A command's text is its arguments, with a space between them. */
#include "core/protocols/commands/talk.h"

#define NUMBER_MAX_DIGITS 12
#define WORD_MAX_BYTES 12 /* of the first item of a push */
#define LINE_END_BYTES 2

/* A debt's kind is the place of its command here, or else 0. */
static const char *const subscriptions[] = {
    "", "subscribe", "unsubscribe", "psubscribe", "punsubscribe", "ssubscribe", "sunsubscribe"};
#define FIRST_SHARD_KIND 5

/* The line with which each value begins. */
struct line {
    char type;
    bool is_null;
    uint8_t digits;
    uint64_t number;
};

struct redis {
    struct {
        struct line line;
        uint64_t arguments;
        uint64_t arguments_left;
        uint64_t wanted_bytes; /* of the argument in hand, for the text */
        bool is_inline;
        bool is_offered;
    } command;
    struct {
        struct line line;
        uint64_t values_left; /* at all depths */
        uint64_t values;
        char type;
        char word[WORD_MAX_BYTES];
        uint8_t word_size;
        uint8_t wanted_bytes; /* of that word */
        unsigned kind;        /* of subscription that it confirms */
        bool is_settled;
        bool is_owed;
    } reply;
    bool is_subscribed[2]; /* in RESP2: to channels or patterns, and to shards */
    bool is_muted;         /* these two, by CLIENT REPLY */
    bool skips_reply;
};

enum line_scan { LINE_MORE, LINE_WHOLE, LINE_INVALID };

/* Moves `input` past what belongs to the line. */
static enum line_scan scan_line(struct line *line, struct text *input)
{
    while (input->size) {
        char next = *input->data;
        bool is_sized = is_one_of(line->type, "$!=*~>%|");
        *input = text_after(*input, 1);
        if (!line->type) {
            line->type = next;
            if (!is_one_of(next, "$!=*~>%|+-:_#,("))
                return LINE_INVALID;
        } else if (next == '\n') {
            return is_sized && !line->digits ? LINE_INVALID : LINE_WHOLE;
        } else if (next >= '0' && next <= '9' && line->digits < NUMBER_MAX_DIGITS) {
            line->number = 10 * line->number + (uint64_t)(next - '0');
            line->digits++;
        } else if (next == '-' && !line->digits) {
            line->is_null = true;
        } else if (is_sized && next != '\r') {
            return LINE_INVALID;
        }
    }
    return LINE_MORE;
}

static unsigned subscription_kind(struct text word)
{
    unsigned kind = sizeof subscriptions / sizeof *subscriptions - 1;
    while (kind && !text_is(word, (struct text){subscriptions[kind], strlen(subscriptions[kind])}))
        kind--;
    return kind;
}

/* Returns how much of it has found room. */
static size_t add_text(struct talk *talk, struct text text)
{
    text = text_first(text, COMMAND_TEXT_BYTES - talk->text.size);
    buffer_add(&talk->text, text);
    return text.size;
}

static void offer(struct talk *talk, bool is_cut)
{
    struct redis *redis = talk->state;
    if (redis->command.is_offered)
        return;
    redis->command.is_offered = true;
    talk_prove(talk);
    command_offer(talk, talk->text.size ? buffer_text(&talk->text) : TEXT(""), is_cut);
}

static void expect_reply(struct talk *talk)
{
    struct redis *redis = talk->state;
    struct text text = buffer_text(&talk->text);
    unsigned kind = subscription_kind(text_first(text, text_find(text, ' ')));
    bool is_skipped = redis->skips_reply;
    redis->skips_reply = text_is(text, TEXT("CLIENT REPLY SKIP"));
    if (text_is(text, TEXT("CLIENT REPLY OFF")))
        redis->is_muted = true;
    else if (text_is(text, TEXT("CLIENT REPLY ON")) || text_is(text, TEXT("RESET")))
        redis->is_muted = is_skipped = false;
    if (is_skipped || redis->skips_reply || redis->is_muted)
        command_miss_reply(talk->tracks[UP].unit, "the command has no reply, by CLIENT REPLY");
    else
        debts_add(talk, kind, kind ? greatest(redis->command.arguments, 2) - 1 : 1, !kind);
}

static struct stretch command_part(const struct redis *redis, uint64_t size)
{
    return (struct stretch){redis->command.is_offered ? STRETCH_SETTLED : STRETCH_UNSETTLED, size};
}

static struct stretch end_command(struct talk *talk, uint64_t size)
{
    struct redis *redis = talk->state;
    if (redis->command.arguments) {
        offer(talk, false);
        expect_reply(talk);
    }
    memset(&redis->command, 0, sizeof redis->command);
    return (struct stretch){STRETCH_LAST, size};
}

/* `size` bytes lie before the rest of the argument, which no glob will see. */
static struct stretch end_argument(struct talk *talk, uint64_t size)
{
    struct redis *redis = talk->state;
    bool is_cut = redis->command.wanted_bytes;
    size += redis->command.wanted_bytes + LINE_END_BYTES;
    redis->command.wanted_bytes = 0;
    if (is_cut || (--redis->command.arguments_left && !add_text(talk, TEXT(" "))))
        offer(talk, true);
    redis->command.arguments_left -= is_cut;
    return redis->command.arguments_left ? command_part(redis, size) : end_command(talk, size);
}

static struct stretch read_argument(struct talk *talk, struct text input)
{
    struct redis *redis = talk->state;
    size_t size = add_text(talk, text_first(input, redis->command.wanted_bytes));
    redis->command.wanted_bytes -= size;
    return redis->command.wanted_bytes && talk->text.size < COMMAND_TEXT_BYTES
               ? command_part(redis, size)
               : end_argument(talk, size);
}

/* A command may also be a line of words, as people type it. */
static struct stretch read_inline(struct talk *talk, struct text input)
{
    struct redis *redis = talk->state;
    size_t size = text_find(input, '\n');
    for (size_t i = 0; i < size; i++) {
        bool is_blank = is_one_of(input.data[i], " \t\r");
        bool begins_word = !is_blank && !redis->command.arguments_left;
        redis->command.arguments_left = !is_blank;
        if (begins_word && redis->command.arguments++)
            add_text(talk, TEXT(" "));
        if (!is_blank && !add_text(talk, (struct text){&input.data[i], 1}))
            offer(talk, true);
    }
    return size < input.size ? end_command(talk, size + 1) : command_part(redis, size);
}

static struct stretch read_command(struct talk *talk, struct text input)
{
    struct redis *redis = talk->state;
    __auto_type command = &redis->command;
    if (!command->is_inline && !command->arguments && !command->line.type) {
        command_begin(talk);
        talk->text.size = 0;
        command->is_inline = *input.data != '*';
    }
    if (command->is_inline)
        return read_inline(talk, input);
    if (command->wanted_bytes)
        return read_argument(talk, input);

    struct text rest = input;
    enum line_scan scan = scan_line(&command->line, &rest);
    struct line line = command->line;
    size_t size = input.size - rest.size;
    if (scan == LINE_INVALID || (command->arguments && (line.type != '$' || line.is_null)))
        return (struct stretch){STRETCH_INVALID, 0};
    if (scan == LINE_MORE)
        return command_part(redis, size);
    command->line = (struct line){0};
    if (command->arguments) {
        command->wanted_bytes = line.number;
        return line.number ? command_part(redis, size) : end_argument(talk, size);
    }
    command->arguments = command->arguments_left = line.is_null ? 0 : line.number;
    return command->arguments ? command_part(redis, size) : end_command(talk, size);
}

/* In RESP2, what is published looks like any array, and comes only to a client that has
 * subscribed. */
static bool may_be_pushed(struct talk *talk)
{
    const struct redis *redis = talk->state;
    return redis->reply.type == '>' ||
           (redis->reply.type == '*' &&
            (redis->is_subscribed[0] || redis->is_subscribed[1] || !debts_oldest(talk)));
}

/* Tells a reply from a push, by its first item. */
static void settle_reply(struct talk *talk)
{
    struct redis *redis = talk->state;
    __auto_type reply = &redis->reply;
    struct debt *debt = debts_oldest(talk);
    struct text word = {reply->word, reply->word_size};
    unsigned kind = subscription_kind(word);
    bool is_published = text_is(word, TEXT("message")) || text_is(word, TEXT("pmessage")) ||
                        text_is(word, TEXT("smessage"));
    bool confirms = kind && debt && debt->kind == kind;
    bool is_pushed =
        !confirms && may_be_pushed(talk) && (reply->type == '>' || kind || is_published);
    if (reply->type == '+') /* after RESET */
        redis->is_subscribed[0] = redis->is_subscribed[1] = false;
    else if (reply->type == '*' && is_published && !debt)
        redis->is_subscribed[0] = true; /* since before the layer */
    reply->kind = confirms || is_pushed ? kind : 0;
    reply->is_settled = true;
    reply->is_owed = debt && !is_pushed;
    if (!debt && !is_pushed)
        debts_note_surplus(talk);
    talk_label(talk, DOWN, reply->is_owed ? debt->unit : NULL);
}

static struct stretch reply_part(const struct redis *redis, uint64_t size)
{
    return (struct stretch){redis->reply.is_settled ? STRETCH_SETTLED : STRETCH_UNSETTLED, size};
}

/* A confirmation ends with the number of subscriptions that are left. */
static struct stretch end_value(struct talk *talk, uint64_t size, uint64_t number)
{
    struct redis *redis = talk->state;
    __auto_type reply = &redis->reply;
    if (!reply->is_settled && (reply->values > 1 || !reply->values_left))
        settle_reply(talk);
    if (reply->values_left)
        return reply_part(redis, size);
    if (reply->kind && reply->type == '*')
        redis->is_subscribed[reply->kind >= FIRST_SHARD_KIND] = number;
    if (reply->is_owed)
        debts_pay(talk, talk->oldest->kind == reply->kind ? 1 : NEVER);
    memset(reply, 0, sizeof *reply);
    return (struct stretch){STRETCH_LAST, size};
}

static struct stretch read_word(struct talk *talk, struct text input)
{
    struct redis *redis = talk->state;
    __auto_type reply = &redis->reply;
    uint8_t size = (uint8_t)least(input.size, reply->wanted_bytes);
    memcpy(reply->word + reply->word_size, input.data, size);
    reply->word_size += size;
    reply->wanted_bytes -= size;
    return reply->wanted_bytes ? reply_part(redis, size)
                               : end_value(talk, size + LINE_END_BYTES, 0);
}

static struct stretch read_reply(struct talk *talk, struct text input)
{
    struct redis *redis = talk->state;
    __auto_type reply = &redis->reply;
    if (reply->wanted_bytes)
        return read_word(talk, input);
    if (!reply->type) {
        const struct debt *debt = debts_oldest(talk);
        reply->type = *input.data;
        reply->values_left = 1;
        if (!may_be_pushed(talk) && !(reply->type == '*' && debt->kind))
            settle_reply(talk);
    }

    struct text rest = input;
    enum line_scan scan = scan_line(&reply->line, &rest);
    struct line line = reply->line;
    uint64_t size = input.size - rest.size;
    if (scan != LINE_WHOLE)
        return scan == LINE_MORE ? reply_part(redis, size) : (struct stretch){STRETCH_INVALID, 0};
    reply->line = (struct line){0};
    reply->values++;
    reply->values_left -= line.type != '|'; /* attributes come before a value */
    if (!line.is_null && is_one_of(line.type, "*~>%|"))
        reply->values_left += line.number << is_one_of(line.type, "%|");
    if (line.is_null || !is_one_of(line.type, "$!="))
        return end_value(talk, size, line.number);
    if (reply->is_settled || !line.number || line.number > WORD_MAX_BYTES)
        return end_value(talk, size + line.number + LINE_END_BYTES, 0);
    reply->wanted_bytes = (uint8_t)line.number;
    return reply_part(redis, size);
}

/* Other protocols have lines of words too, so only the usual first commands count. */
static bool suits(struct text start, bool midstream)
{
    static const char usual[] = " PING AUTH HELLO INFO SELECT SET GET INCR DEL ECHO MULTI CLIENT "
                                "CONFIG SUBSCRIBE ";
    struct line line = {0};
    if (*start.data == '*') {
        enum line_scan scan = scan_line(&line, &start);
        return scan != LINE_INVALID && (start.size ? *start.data == '$' : !midstream);
    }
    char word[WORD_MAX_BYTES + 2] = " ";
    size_t size =
        least(text_find(start, ' '), least(text_find(start, '\r'), text_find(start, '\n')));
    if (midstream || !size || size > WORD_MAX_BYTES || text_find(start, '\n') == start.size)
        return false;
    memcpy(word + 1, start.data, size);
    word[1 + size] = ' ';
    return memmem(usual, sizeof usual, word, size + 2) != NULL;
}

const struct dialect redis_dialect = {
    .wire = WIRE_REDIS,
    .state_bytes = sizeof(struct redis),
    .suits = suits,
    .read = {[DOWN] = read_reply, [UP] = read_command},
};
