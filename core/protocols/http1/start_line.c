#include "core/protocols/http1/start_line.h"

#define STATUS_DIGITS 3

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static char take(struct text *input)
{
    input->size--;
    return *input->data++;
}

/* Moves past those very bytes, if they are next. */
static inline bool skip(struct text *input, struct text usual)
{
    if (input->size < usual.size || memcmp(input->data, usual.data, usual.size) != 0)
        return false;
    *input = (struct text){input->data + usual.size, input->size - usual.size};
    return true;
}

/* Each step below takes what it can of the input, and says whether its part is complete. */

/* Methods in lower case are legal, but nobody uses them, and many other protocols begin so. */
static inline enum scan method(struct start_line *line, struct text *input)
{
    if (!line->method_size && skip(input, TEXT("GET "))) {
        memcpy(line->method, "GET", line->method_size = 3);
        return SCAN_DONE;
    }
    while (input->size) {
        char next = take(input);
        if (next == ' ' && line->method_size)
            return SCAN_DONE;
        bool fits =
            (next >= 'A' && next <= 'Z') || (line->method_size && (next == '-' || next == '_'));
        if (!fits || line->method_size == METHOD_MAX_BYTES)
            return SCAN_FAILED;
        line->method[line->method_size++] = next;
    }
    return SCAN_MORE;
}

static inline enum scan spaces(struct start_line *line, struct text *input)
{
    (void)line;
    while (input->size && *input->data == ' ')
        take(input);
    return input->size ? SCAN_DONE : SCAN_MORE;
}

/* Any bytes that a server might take, UTF-8 included. A line that ends here, as Redis's `GET key`
 * does, fails. */
static inline enum scan target(struct start_line *line, struct text *input)
{
    (void)line;
    while (input->size) {
        unsigned char next = (unsigned char)take(input);
        if (next <= ' ' && next != '\t' && next != '\f')
            return next == ' ' ? SCAN_DONE : SCAN_FAILED;
    }
    return SCAN_MORE;
}

static inline enum scan version(struct start_line *line, struct text *input)
{
    const struct text start = TEXT("HTTP/1.");
    for (; input->size && line->step_bytes < start.size; line->step_bytes++) {
        char next = take(input);
        if (next == start.data[line->step_bytes])
            continue;
        line->is_http_2 = next == '2' && start.data[line->step_bytes] == '1';
        return SCAN_FAILED;
    }
    if (!input->size)
        return SCAN_MORE;
    line->is_http_1_0 = *input->data == '0';
    return is_digit(take(input)) ? SCAN_DONE : SCAN_FAILED;
}

static inline enum scan space(struct start_line *line, struct text *input)
{
    (void)line;
    return !input->size ? SCAN_MORE : take(input) == ' ' ? SCAN_DONE : SCAN_FAILED;
}

static inline enum scan status(struct start_line *line, struct text *input)
{
    for (; input->size && line->step_bytes < STATUS_DIGITS; line->step_bytes++) {
        char next = take(input);
        line->status = (uint16_t)(10 * line->status + next - '0');
        if (!is_digit(next) || !line->status)
            return SCAN_FAILED;
    }
    if (!input->size)
        return SCAN_MORE;
    char next = *input->data;
    return next == ' ' || next == '\r' || next == '\n' ? SCAN_DONE : SCAN_FAILED;
}

static inline enum scan phrase(struct start_line *line, struct text *input)
{
    (void)line;
    size_t end = text_find(*input, '\n');
    bool ends = end < input->size;
    *input = text_after(*input, end + 1);
    return ends ? SCAN_DONE : SCAN_MORE;
}

static inline enum scan line_end(struct start_line *line, struct text *input)
{
    while (input->size) {
        char next = take(input);
        if (next == '\n')
            return SCAN_DONE;
        if (line->step_bytes || (next != '\r' && next != ' '))
            return SCAN_FAILED;
        line->step_bytes = next == '\r';
    }
    return SCAN_MORE;
}

/* Runs a step if the line has come as far as its number, and no further. */
#define STEP(number, scan_step)                                                                    \
    if (line->step == (number) && (result = scan_step(line, &rest)) == SCAN_DONE)                  \
    line->step++, line->step_bytes = 0

enum scan start_line_scan_request(struct start_line *line, struct text *input)
{
    struct text rest = *input;
    enum scan result = SCAN_DONE;
    STEP(0, method);
    STEP(1, spaces);
    STEP(2, target);
    if (line->step == 3 && skip(&rest, TEXT("HTTP/1.1\r\n")))
        line->step = 6, result = SCAN_DONE;
    STEP(3, spaces);
    STEP(4, version);
    STEP(5, line_end);
    *input = rest;
    return result;
}

enum scan start_line_scan_response(struct start_line *line, struct text *input)
{
    struct text rest = *input;
    if (!line->step && !line->step_bytes && skip(&rest, TEXT("HTTP/1.1 200 OK\r\n"))) {
        line->status = 200;
        *input = rest;
        return SCAN_DONE;
    }
    enum scan result = SCAN_DONE;
    STEP(0, version);
    STEP(1, space);
    STEP(2, spaces);
    STEP(3, status);
    STEP(4, phrase);
    *input = rest;
    return result;
}

bool start_line_is_familiar(const struct start_line *line)
{
    static const char methods[] =
        " GET POST PUT DELETE HEAD OPTIONS PATCH CONNECT TRACE QUERY PURGE PROPFIND PROPPATCH "
        "MKCOL COPY MOVE LOCK UNLOCK SEARCH REPORT BIND REBIND UNBIND ACL MKACTIVITY CHECKOUT "
        "MERGE MKCALENDAR LINK UNLINK SOURCE M-SEARCH NOTIFY SUBSCRIBE UNSUBSCRIBE PRI BAN ";
    char word[METHOD_MAX_BYTES + 2] = " ";
    memcpy(word + 1, line->method, line->method_size);
    word[1 + line->method_size] = ' ';
    return memmem(methods, sizeof methods, word, 1U + line->method_size + (line->step > 0)) != NULL;
}
