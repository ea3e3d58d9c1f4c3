#include "core/protocols/http1/reader.h"

static int pause_here(llhttp_t *parser)
{
    (void)parser;
    return HPE_PAUSED;
}

/* llhttp takes a line with no version, such as Redis's inline `GET key`, for HTTP/0.9. */
static int on_url_complete(llhttp_t *parser)
{
    return parser->http_minor == 9 ? -1 : 0;
}

static int on_version_complete(llhttp_t *parser)
{
    if (parser->http_major != 1)
        return -1;
    ((struct reader *)parser)->state = READER_FIELDS;
    return 0;
}

void reader_open(struct reader *reader, enum direction direction)
{
    static const llhttp_settings_t settings = {
        .on_url_complete = on_url_complete,
        .on_version_complete = on_version_complete,
        .on_headers_complete = pause_here,
        .on_chunk_header = pause_here,
        .on_message_complete = pause_here,
    };
    *reader = (struct reader){.state = READER_IDLE};
    llhttp_init(&reader->parser, direction == UP ? HTTP_REQUEST : HTTP_RESPONSE, &settings);
    /* Servers accept bare LFs and odd bytes in values, so rules must see such requests too. */
    llhttp_set_lenient_headers(&reader->parser, 1);
}

enum progress { PROGRESS_MORE, PROGRESS_PAUSED, PROGRESS_FAILED };

/* Runs llhttp up to its next pause, and cuts `input` to what it took. */
static enum progress parse(struct reader *reader, struct text *input)
{
    llhttp_errno_t result = llhttp_execute(&reader->parser, input->data, input->size);
    if (result != HPE_PAUSED)
        return result == HPE_OK ? PROGRESS_MORE : PROGRESS_FAILED;
    input->size = (size_t)(llhttp_get_error_pos(&reader->parser) - input->data);
    llhttp_resume(&reader->parser);
    return PROGRESS_PAUSED;
}

static enum framing framing_of(const llhttp_t *parser, const struct message *message)
{
    bool is_request = parser->type == HTTP_REQUEST;
    if (is_request ? message->method == METHOD_CONNECT
                   : message->method == METHOD_HEAD || message->upgrades ||
                         !status_has_body(message->status))
        return FRAMING_NONE;
    if (parser->flags & F_CHUNKED)
        return FRAMING_CHUNKED;
    if (parser->flags & F_CONTENT_LENGTH)
        return FRAMING_LENGTH;
    return is_request && !(parser->flags & F_TRANSFER_ENCODING) ? FRAMING_NONE : FRAMING_CLOSE;
}

static struct message describe(const llhttp_t *parser, enum method method)
{
    struct message message = {
        .method = method,
        .is_http_1_0 = parser->http_minor == 0,
        .keeps_alive = llhttp_should_keep_alive(parser),
    };
    if (parser->type == HTTP_REQUEST) {
        message.method = parser->method == HTTP_HEAD      ? METHOD_HEAD
                         : parser->method == HTTP_CONNECT ? METHOD_CONNECT
                                                          : METHOD_OTHER;
        message.upgrades = parser->upgrade;
    } else {
        message.status = parser->status_code;
        message.upgrades =
            message.status == 101 || (method == METHOD_CONNECT && message.status / 100 == 2);
    }
    message.framing = framing_of(parser, &message);
    message.size = message.framing == FRAMING_NONE     ? 0
                   : message.framing == FRAMING_LENGTH ? parser->content_length
                                                       : NEVER;
    return message;
}

static struct piece read_head(struct reader *reader, struct text input, enum method method)
{
    struct text taken = text_first(input, HEAD_MAX_BYTES - reader->head_bytes);
    enum progress progress = parse(reader, &taken);
    reader->head_bytes += (uint32_t)taken.size;
    if (progress == PROGRESS_FAILED) {
        reader->head_bytes = 0;
        return (struct piece){PIECE_INVALID, false, input};
    }
    if (progress == PROGRESS_MORE)
        return reader->head_bytes < HEAD_MAX_BYTES ? (struct piece){PIECE_HEAD, false, taken}
                                                   : (struct piece){PIECE_INVALID, false, input};

    reader->head_bytes = 0;
    reader->message = describe(&reader->parser, method);
    if (reader->message.framing == FRAMING_CLOSE && reader->parser.type == HTTP_REQUEST)
        return (struct piece){PIECE_INVALID, false, input};
    reader->remaining_bytes = reader->message.size;
    reader->state = reader->message.framing == FRAMING_CHUNKED ? READER_CHUNK_SIZE
                    : reader->remaining_bytes                  ? READER_BODY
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
    llhttp_reset(&reader->parser);
    reader->state = READER_START_LINE;
    return read_head(reader, input, method);
}

static struct piece read_framing(struct reader *reader, struct text input)
{
    struct piece piece = {reader->state == READER_TRAILER ? PIECE_TRAILER : PIECE_CHUNKING, false,
                          input};
    enum progress progress = parse(reader, &piece.text);
    if (progress == PROGRESS_FAILED) {
        piece.kind = PIECE_INVALID;
    } else if (progress == PROGRESS_PAUSED && piece.kind == PIECE_TRAILER) {
        piece.ends_message = true;
        reader->state = READER_IDLE;
    } else if (progress == PROGRESS_PAUSED) {
        reader->remaining_bytes = reader->parser.content_length;
        reader->state = reader->remaining_bytes ? READER_CHUNK : READER_TRAILER;
    }
    return piece;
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
    default:
        return read_framing(reader, input);
    }
}

uint64_t reader_body_ahead(const struct reader *reader)
{
    bool in_body = reader->state == READER_BODY || reader->state == READER_CHUNK;
    return in_body ? reader->remaining_bytes : 0;
}

/* llhttp counts a chunk's bytes without reading them, so any bytes will do. */
static void count_chunk_bytes(struct reader *reader, uint64_t size)
{
    static char filler[1 << 16];
    for (uint64_t step; size; size -= step) {
        step = least(size, sizeof filler);
        llhttp_execute(&reader->parser, filler, step);
    }
}

bool reader_skip(struct reader *reader, uint64_t size)
{
    if (reader->state == READER_CHUNK)
        count_chunk_bytes(reader, size);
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

const char *reader_complaint(const struct reader *reader, struct text start)
{
    if (reader->head_bytes >= HEAD_MAX_BYTES)
        return REASON_LONG_HEAD;
    if (reader->state == READER_FIELDS)
        return "a head is not valid HTTP/1.x, so the rest of the connection passes unchanged";
    if (reader->state != READER_START_LINE)
        return "a chunked body is not valid, so the rest of the connection passes unchanged";
    if (reader->parser.http_major == 2)
        return "the connection carries HTTP/2, and HTTP rules see only plain HTTP/1.x";
    if (looks_like_tls(start))
        return "the connection carries TLS, and HTTP rules see only plain HTTP/1.x";
    return "the connection does not carry HTTP/1.x, or uses an unknown method";
}
