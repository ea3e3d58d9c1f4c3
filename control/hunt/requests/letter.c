#include "control/hunt/requests/letter.h"

#include "control/hunt/finding_file.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <ctype.h>
#include <stdlib.h>

#define DRIP_PIECES 16
#define SHOWN_BODY_BYTES 200

const struct delivery_names deliveries[DELIVERIES] = {
    {"", ""},
    {"split", "split in two"},
    {"drip", "dripped"},
    {"rechunk", "in chunks"},
    {"abandon", "and reset the connection before the answer"},
};

enum delivery delivery_of(const json_t *action)
{
    enum delivery delivery = json_object_get(action, "delivery") ? DELIVERY_SPLIT : DELIVERY_WHOLE;
    while (delivery < DELIVERIES && !tree_says(action, "delivery", deliveries[delivery].name))
        delivery++;
    return delivery;
}

struct letter letter_open(struct caller *caller, const struct description *description,
                          const json_t *action)
{
    struct letter letter = {caller, description_find(description, tree_text(action, "request")),
                            delivery_of(action), .spelled = request_spell(description, action)};
    const char *prefix = *caller->origin.path ? caller->origin.path : letter.operation->prefix;
    int size = (int)strlen(prefix);
    letter.target = text_printf("%.*s%s", size - (size && prefix[size - 1] == '/'), prefix,
                                letter.spelled.target);
    return letter;
}

void letter_close(struct letter *letter)
{
    free(letter->target);
    request_unspell(&letter->spelled);
}

/* A --header takes the place of a parameter of its name, but cookies are joined. */
static bool is_replaced(const struct letter *letter, const char *name)
{
    return subject_header(letter->caller->run->trial->subject, name) != NULL;
}

static const char *own_cookies(const struct letter *letter, const char *name)
{
    return strcasecmp(name, "cookie") == 0 ? tree_text(letter->spelled.headers, "Cookie") : "";
}

static void write_head(FILE *out, const struct letter *letter)
{
    char *origin = origin_text(&letter->caller->origin);
    fprintf(out, "%s %s HTTP/1.1\r\n", letter->operation->method, letter->target);
    if (!is_replaced(letter, "Host"))
        fprintf(out, "Host: %s\r\n", strstr(origin, "//") + 2);
    if (!is_replaced(letter, "Accept"))
        fputs("Accept: */*\r\n", out);
    FOR_MEMBERS (name, value, letter->caller->run->trial->subject->headers)
        fprintf(out, "%s: %s%s%s\r\n", name, json_string_value(value),
                *own_cookies(letter, name) ? "; " : "", own_cookies(letter, name));
    FOR_MEMBERS (name, value, letter->spelled.headers)
        if (!is_replaced(letter, name))
            fprintf(out, "%s: %s\r\n", name, json_string_value(value));
    free(origin);
}

/* Inside a character where there is one of several bytes, since that is what servers get wrong. */
static size_t awkward_offset(struct bytes body)
{
    for (size_t i = 0; body.data && i < body.size; i++)
        if ((body.data[i] & 0xc0) == 0x80)
            return i;
    return body.size / 2;
}

static void write_chunks(FILE *out, struct bytes body)
{
    size_t awkward = awkward_offset(body);
    size_t ends[] = {least(1, awkward), awkward, body.size};
    fputs("Transfer-Encoding: chunked\r\n\r\n", out);
    for (size_t i = 0, start = 0; i < sizeof ends / sizeof *ends; start = ends[i++])
        if (ends[i] > start)
            fprintf(out, "%zx\r\n%.*s\r\n", ends[i] - start, (int)(ends[i] - start),
                    body.data + start);
    fputs("0\r\n\r\n", out);
}

/* Evenly, and also inside the head's last line end, after the head, and at the awkward offset. */
static void plan_drip(struct sending *parcel, size_t head_size, size_t awkward)
{
    size_t count = 0;
    size_t step = parcel->bytes.size / DRIP_PIECES + 1;
    for (size_t at = 1; at < parcel->bytes.size && count < CUTS_MAX; at++)
        if (at % step == 0 || at == head_size - 1 || at == head_size || at == awkward)
            parcel->cuts[count++] = at;
}

struct reply letter_send(const struct letter *letter, enum delivery delivery, uint64_t pause_ns)
{
    struct bytes body = letter->spelled.body;
    struct writer text;
    FILE *out = writer_open(&text);
    write_head(out, letter);
    if (delivery == DELIVERY_RECHUNK && body.data)
        write_chunks(out, body);
    else if (body.data || *letter->operation->method == 'P')
        fprintf(out, "Content-Length: %zu\r\n\r\n%s", body.size, body.data ?: "");
    else
        fputs("\r\n", out);
    writer_close(&text);
    struct sending parcel = {{text.text, text.size},
                             .pause_ns = delivery == DELIVERY_DRIP ? pause_ns / 4 : pause_ns,
                             .is_head = strcmp(letter->operation->method, "HEAD") == 0,
                             .is_last = delivery != DELIVERY_WHOLE,
                             .is_abandoned = delivery == DELIVERY_ABANDON};
    size_t head_size = text.size - body.size;
    size_t awkward = body.size ? head_size + awkward_offset(body) : strcspn(text.text, "\r") / 2;
    if (delivery == DELIVERY_SPLIT)
        parcel.cuts[0] = awkward;
    if (delivery == DELIVERY_DRIP)
        plan_drip(&parcel, head_size, awkward);
    if (delivery == DELIVERY_ABANDON && body.size)
        parcel.bytes.size = awkward;
    struct reply reply = caller_send(letter->caller, &parcel);
    free(text.text);
    return reply;
}

char *letter_words(const struct letter *letter)
{
    struct bytes body = letter->spelled.body;
    struct writer words;
    FILE *out = writer_open(&words);
    fprintf(out, "Send %s %s", letter->operation->method, letter->target);
    if (body.data && body.size <= SHOWN_BODY_BYTES)
        fprintf(out, " with %s", body.data);
    else if (body.data)
        fprintf(out, " with a body of %zu bytes", body.size);
    if (letter->delivery)
        fprintf(out, ", %s", deliveries[letter->delivery].words);
    return writer_close(&words);
}

/* Takes over the word. */
static void write_word(FILE *out, const char *before, char *word)
{
    char *quoted = finding_file_quote(word);
    fprintf(out, "%s%s", before, quoted);
    free(quoted);
    free(word);
}

/* For a body that a line cannot show. */
static void write_printf(FILE *out, struct bytes body)
{
    fputs("printf -- '", out);
    for (const char *at = body.data; *at; at++)
        fprintf(out, *at >= ' ' && *at <= '~' && !strchr("%\\'", *at) ? "%c" : "\\%03o",
                (unsigned char)*at);
    fputs("' | ", out);
}

static void write_given_header(FILE *out, const struct letter *letter, const char *name)
{
    write_word(out, " -H ", text_printf("%s: ", name));
    fputs("\"$", out);
    for (const char *at = name; *at; at++)
        fputc(isalnum((unsigned char)*at) ? toupper(*at) : '_', out);
    fputc('"', out);
    if (*own_cookies(letter, name))
        write_word(out, "", text_printf("; %s", own_cookies(letter, name)));
}

char *letter_curl(const struct letter *letter)
{
    const struct subject *subject = letter->caller->run->trial->subject;
    struct bytes body = letter->spelled.body;
    bool is_piped = body.data && !is_printable(body.data, body.size);
    struct writer line;
    FILE *out = writer_open(&line);
    if (is_piped)
        write_printf(out, body);
    const char *method = letter->operation->method;
    fprintf(out, strcmp(method, "HEAD") ? "curl -i -X %s " : "curl --head ", method);
    if (*subject->base.host)
        write_word(out, "", origin_text(&subject->base));
    else
        fprintf(out, "http://localhost:${PORT:-%d}", letter->caller->origin.port);
    write_word(out, "", text_printf("%s", letter->target));
    FOR_MEMBERS (name, value, subject->headers)
        write_given_header(out, letter, name);
    FOR_MEMBERS (name, value, letter->spelled.headers)
        if (!is_replaced(letter, name))
            write_word(out, " -H ", text_printf("%s: %s", name, json_string_value(value)));
    if (letter->delivery == DELIVERY_RECHUNK && body.data)
        fputs(" -H 'Transfer-Encoding: chunked'", out);
    if (is_piped)
        fputs(" --data-binary @-", out);
    else if (body.data)
        write_word(out, " --data-raw ", text_printf("%s", body.data));
    return writer_close(&line);
}
