/* Cuts one stream of HTTP/1.x messages into pieces, which are slices of its input. It takes no
 * memory and holds no pointer, so a copy of a reader can take up the stream from that point. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_READER_H
#define SNAG_CORE_PROTOCOLS_HTTP1_READER_H

#include "core/protocols/http1/fields.h"
#include "core/protocols/http1/message.h"

enum piece_kind {
    PIECE_BLANK, /* line ends between messages */
    PIECE_HEAD,
    PIECE_HEAD_END, /* reader->message now describes the message */
    PIECE_BODY,
    PIECE_CHUNKING, /* chunk sizes and their line ends, through that of the last chunk */
    PIECE_TRAILER,  /* trailers, and the empty line after them */
    PIECE_INVALID,  /* all that was offered; the reader needs reader_open before further use */
};

struct piece {
    enum piece_kind kind;
    bool ends_message;
    struct text text;
};

enum reader_state {
    READER_IDLE, /* between messages */
    READER_START_LINE,
    READER_FIELDS,
    READER_BODY,
    READER_CHUNK_SIZE,
    READER_CHUNK,
    READER_TRAILER,
};

struct reader {
    enum reader_state state;
    bool reads_requests;
    bool is_alone; /* set by its owner: a request with no length ends with its stream */
    uint8_t chunk_step;
    uint32_t head_bytes;
    uint64_t remaining_bytes; /* of the body or chunk; NEVER until the stream's end */
    struct message message;
    struct start_line start_line;
    struct field_scanner fields;
};

void reader_open(struct reader *reader, enum direction direction);

/* The next piece, which is a start of `input` and not empty. For responses, `method` is that of
 * the request being answered. */
struct piece reader_next(struct reader *reader, struct text input, enum method method);

/* Whether an incomplete head is so likely to be HTTP that its sender can be kept waiting. */
bool reader_is_confident(const struct reader *reader);

/* How many of the next bytes are body for certain. */
uint64_t reader_body_ahead(const struct reader *reader);

/* Steps over up to that many without seeing them. Returns whether they end the message. */
bool reader_skip(struct reader *reader, uint64_t size);

/* Why the last piece was invalid. `start` is the first bytes of the message, if they are known. */
const char *reader_complaint(const struct reader *reader, struct text start);

/* Whether the bytes begin a TLS record. */
bool looks_like_tls(struct text start);

#endif
