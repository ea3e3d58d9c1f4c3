#include "core/protocols/http1/reader.h"

#include "core/rules/unit.h"

#define CHUNK_MAX_BYTES (UINT64_C(1) << 63)

/* Where the reader is between one chunk's bytes and the next's. */
enum chunk_step { CHUNK_ENDED, CHUNK_FIRST_DIGIT, CHUNK_DIGITS, CHUNK_SIZED, CHUNK_EXTENSION };

void reader_open(struct reader *reader, enum direction direction)
{
    *reader = (struct reader){.state = READER_IDLE, .reads_requests = direction == UP};
}

static enum framing framing_of(const struct reader *reader, const struct message *message)
{
    const struct fields_found *found = &reader->fields.found;
    if (reader->reads_requests ? message->method == METHOD_CONNECT
                               : message->method == METHOD_HEAD || message->upgrades ||
                                     !status_has_body(message->status))
        return FRAMING_NONE;
    /* Servers refuse a request that has both, and clients go by the chunks. */
    if (found->is_chunked && !(reader->reads_requests && found->has_length))
        return FRAMING_CHUNKED;
    if (found->has_coding)
        return FRAMING_CLOSE;
    if (found->has_length)
        return FRAMING_LENGTH;
    return reader->reads_requests && !reader->is_alone ? FRAMING_NONE : FRAMING_CLOSE;
}

static enum method method_of(const struct start_line *line)
{
    struct text name = {line->method, line->method_size};
    return text_equals(name, TEXT("HEAD"))      ? METHOD_HEAD
           : text_equals(name, TEXT("CONNECT")) ? METHOD_CONNECT
                                                : METHOD_OTHER;
}

static void describe(struct reader *reader, enum method method)
{
    const struct fields_found *found = &reader->fields.found;
    const struct start_line *line = &reader->start_line;
    struct message *message = &reader->message;
    message->method = reader->reads_requests ? method_of(line) : method;
    message->status = line->status;
    message->is_http_1_0 = line->is_http_1_0;
    bool connects = message->method == METHOD_CONNECT;
    message->upgrades = reader->reads_requests
                            ? connects || (found->has_upgrade && found->says_upgrade)
                            : line->status == 101 || (connects && line->status / 100 == 2);
    message->framing = framing_of(reader, message);
    message->keeps_alive = message->framing != FRAMING_CLOSE &&
                           (line->is_http_1_0 ? found->says_keep_alive : !found->says_close);
    message->size = message->framing == FRAMING_NONE     ? 0
                    : message->framing == FRAMING_LENGTH ? found->length
                                                         : NEVER;
}

static enum scan scan_head(struct reader *reader, struct text *rest)
{
    if (reader->state == READER_START_LINE) {
        enum scan result = reader->reads_requests
                               ? start_line_scan_request(&reader->start_line, rest)
                               : start_line_scan_response(&reader->start_line, rest);
        if (result != SCAN_DONE)
            return result;
        reader->state = READER_FIELDS;
        fields_begin(&reader->fields,
                     reader->reads_requests ? FIELDS_OF_REQUEST : FIELDS_OF_RESPONSE);
    }
    return fields_scan(&reader->fields, rest);
}

static struct piece read_head(struct reader *reader, struct text input, enum method method)
{
    struct text taken = text_first(input, HEAD_MAX_BYTES - reader->head_bytes);
    struct text rest = taken;
    enum scan result = scan_head(reader, &rest);
    taken.size -= rest.size;
    reader->head_bytes = result == SCAN_MORE ? reader->head_bytes + (uint32_t)taken.size : 0;
    if (result == SCAN_FAILED || reader->head_bytes >= HEAD_MAX_BYTES)
        return (struct piece){PIECE_INVALID, false, input};
    if (result == SCAN_MORE)
        return (struct piece){PIECE_HEAD, false, taken};

    describe(reader, method);
    if (reader->message.framing == FRAMING_CLOSE && reader->reads_requests && !reader->is_alone)
        return (struct piece){PIECE_INVALID, false, input};
    bool is_chunked = reader->message.framing == FRAMING_CHUNKED;
    reader->chunk_step = CHUNK_FIRST_DIGIT;
    reader->remaining_bytes = is_chunked ? 0 : reader->message.size;
    reader->state = is_chunked                ? READER_CHUNK_SIZE
                    : reader->remaining_bytes ? READER_BODY
                                              : READER_IDLE;
    return (struct piece){PIECE_HEAD_END, reader->state == READER_IDLE, taken};
}

static struct piece read_between(struct reader *reader, struct text input, enum method method)
{
    size_t blank = 0;
    while (blank < input.size && (input.data[blank] == '\r' || input.data[blank] == '\n'))
        blank++;
    if (blank)
        return (struct piece){PIECE_BLANK, false, text_first(input, blank)};
    reader->start_line = (struct start_line){0};
    reader->state = READER_START_LINE;
    return read_head(reader, input, method);
}

static int hex_value(char character)
{
    int letter = ascii_lower(character);
    if (letter >= '0' && letter <= '9')
        return letter - '0';
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

static enum scan scan_chunk_byte(struct reader *reader, char next)
{
    if (reader->chunk_step == CHUNK_ENDED) {
        reader->chunk_step = next == '\n' ? CHUNK_FIRST_DIGIT : CHUNK_ENDED;
        return next == '\r' || next == '\n' ? SCAN_MORE : SCAN_FAILED;
    }
    int digit = reader->chunk_step <= CHUNK_DIGITS ? hex_value(next) : -1;
    if (digit >= 0 && reader->remaining_bytes < CHUNK_MAX_BYTES / 16) {
        reader->remaining_bytes = 16 * reader->remaining_bytes + (unsigned)digit;
        reader->chunk_step = CHUNK_DIGITS;
        return SCAN_MORE;
    }
    if (reader->chunk_step == CHUNK_FIRST_DIGIT)
        return SCAN_FAILED;
    if (next == '\n')
        return SCAN_DONE;
    if (reader->chunk_step == CHUNK_EXTENSION)
        return SCAN_MORE;
    reader->chunk_step = next == ';' ? CHUNK_EXTENSION : CHUNK_SIZED;
    return next == ';' || next == '\r' || next == ' ' || next == '\t' ? SCAN_MORE : SCAN_FAILED;
}

OUT_OF_LINE static struct piece read_chunking(struct reader *reader, struct text input)
{
    enum scan result = SCAN_MORE;
    size_t size = 0;
    while (result == SCAN_MORE && size < input.size)
        result = scan_chunk_byte(reader, input.data[size++]);
    if (result == SCAN_FAILED)
        return (struct piece){PIECE_INVALID, false, input};
    if (result == SCAN_DONE) {
        reader->chunk_step = CHUNK_ENDED;
        reader->state = reader->remaining_bytes ? READER_CHUNK : READER_TRAILER;
        fields_begin(&reader->fields, FIELDS_OF_TRAILER);
    }
    return (struct piece){PIECE_CHUNKING, false, text_first(input, size)};
}

OUT_OF_LINE static struct piece read_trailer(struct reader *reader, struct text input)
{
    struct text rest = input;
    enum scan result = fields_scan(&reader->fields, &rest);
    if (result == SCAN_FAILED)
        return (struct piece){PIECE_INVALID, false, input};
    if (result == SCAN_DONE)
        reader->state = READER_IDLE;
    return (struct piece){PIECE_TRAILER, result == SCAN_DONE,
                          text_first(input, input.size - rest.size)};
}

struct piece reader_next(struct reader *reader, struct text input, enum method method)
{
    switch (reader->state) {
    case READER_IDLE:
        return read_between(reader, input, method);
    case READER_START_LINE:
    case READER_FIELDS:
        return read_head(reader, input, method);
    case READER_BODY:
    case READER_CHUNK:
        input = text_first(input, reader->remaining_bytes);
        return (struct piece){PIECE_BODY, reader_skip(reader, input.size), input};
    case READER_CHUNK_SIZE:
        return read_chunking(reader, input);
    default:
        return read_trailer(reader, input);
    }
}

bool reader_is_confident(const struct reader *reader)
{
    return reader->state != READER_START_LINE || start_line_is_familiar(&reader->start_line);
}

uint64_t reader_body_ahead(const struct reader *reader)
{
    bool in_body = reader->state == READER_BODY || reader->state == READER_CHUNK;
    return in_body ? reader->remaining_bytes : 0;
}

bool reader_skip(struct reader *reader, uint64_t size)
{
    if (reader->message.framing == FRAMING_CLOSE)
        return false;
    reader->remaining_bytes -= size;
    if (!reader->remaining_bytes)
        reader->state = reader->state == READER_CHUNK ? READER_CHUNK_SIZE : READER_IDLE;
    return reader->state == READER_IDLE;
}

bool looks_like_tls(struct text start)
{
    return start.size && start.data[0] >= 20 && start.data[0] <= 23 &&
           (start.size == 1 || start.data[1] == 3);
}

OUT_OF_LINE const char *reader_complaint(const struct reader *reader, struct text start)
{
    if (reader->head_bytes >= HEAD_MAX_BYTES)
        return REASON_LONG_HEAD;
    if (reader->state == READER_FIELDS)
        return "a head is not valid HTTP/1.x, so the rest of the connection passes unchanged";
    if (reader->state != READER_START_LINE)
        return "a chunked body is not valid, so the rest of the connection passes unchanged";
    if (reader->start_line.is_http_2)
        return REASON_HTTP2;
    if (looks_like_tls(start))
        return REASON_TLS;
    return text_mentions(text_first(start, text_find(start, '\n')), TEXT(" HTTP/"))
               ? REASON_BAD_REQUEST_LINE
               : REASON_NOT_HTTP;
}
