/* snag's framing of one HTTP stream, against itself and against llhttp.
 *
 * The first byte picks the direction and a size of pieces. Any split must give the same messages.
 * Wherever both parsers find a message, they must agree on its end and on the size of its body, and
 * snag may give up before llhttp does only for the reasons in `is_excused`. */
#include "tests/unit/support/framing.h"

#include <llhttp.h>
#include <stdio.h>
#include <stdlib.h>

struct reference {
    llhttp_t parser;
    size_t body_bytes;
    const char *end; /* of the stream */
};

/* llhttp 8 takes any two bytes for the line end after a chunk. */
static int on_body(llhttp_t *parser, const char *data, size_t size)
{
    struct reference *reference = (struct reference *)parser;
    struct text rest = {data + size, (size_t)(reference->end - data) - size};
    reference->body_bytes += size;
    return (parser->flags & F_CHUNKED) && !text_begins(rest, TEXT("\r\n")) ? -1 : 0;
}

/* Other versions and protocols are not snag's to read. */
static int on_head(llhttp_t *parser)
{
    bool is_response = parser->type == HTTP_RESPONSE;
    if (parser->http_major != 1 ||
        (is_response ? parser->status_code < 100 : parser->method == HTTP_CONNECT))
        return -1;
    if (parser->upgrade && (parser->flags & F_TRANSFER_ENCODING))
        return -1; /* llhttp does not look at the coding then */
    return is_response && !status_has_body(parser->status_code);
}

static int pause_here(llhttp_t *parser)
{
    (void)parser;
    return HPE_PAUSED;
}

static bool mentions(struct text message, struct text word)
{
    return memmem(message.data, message.size, word.data, word.size) != NULL;
}

/* A line too long to judge, a CR that llhttp takes for a line's end, a coding that it mistakes for
 * a real one, a status with a zero in front, or another protocol of HTTP's form. */
static bool is_excused(struct text message)
{
    size_t line_bytes = 0;
    for (size_t i = 0; i < message.size; i++) {
        line_bytes = message.data[i] == '\n' ? 0 : line_bytes + 1;
        if (line_bytes > FIELD_WINDOW_BYTES ||
            (message.data[i] == '\r' && i + 1 < message.size && message.data[i + 1] != '\n'))
            return true;
    }
    const char *space = memchr(message.data, ' ', message.size);
    return (space && space[1] == '0') || text_mentions(message, TEXT("identity")) ||
           mentions(message, TEXT("RTSP/")) || mentions(message, TEXT("ICE/"));
}

static void compare_with_llhttp(enum direction direction, struct text stream, const char *found)
{
    static const llhttp_settings_t settings = {
        .on_headers_complete = on_head, .on_body = on_body, .on_message_complete = pause_here};
    for (size_t start = 0, end; start < stream.size; start = end) {
        struct reference reference = {.end = stream.data + stream.size};
        llhttp_init(&reference.parser, direction == UP ? HTTP_REQUEST : HTTP_RESPONSE, &settings);
        if (llhttp_execute(&reference.parser, stream.data + start, stream.size - start) !=
            HPE_PAUSED)
            return;
        end = (size_t)(llhttp_get_error_pos(&reference.parser) - stream.data);
        if (is_excused(text_after(text_first(stream, end), start)))
            return;
        char expected[48];
        size_t size =
            (size_t)snprintf(expected, sizeof expected, "%zu+%zu ", end, reference.body_bytes);
        if (strncmp(found, expected, size) != 0) {
            fprintf(stderr, "llhttp finds '%s', and snag '%s'\n", expected, found);
            abort();
        }
        found += size;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    enum direction direction = data[0] % 2 ? UP : DOWN;
    struct text stream = {(const char *)data + 1, size - 1};
    char *whole = framing_describe(direction, stream, stream.size);
    char *split = framing_describe(direction, stream, data[0] / 2 % 16 + 1U);
    if (strcmp(whole, split) != 0)
        abort();
    compare_with_llhttp(direction, stream, whole);
    free(whole);
    free(split);
    return 0;
}
