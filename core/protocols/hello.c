#include "core/protocols/hello.h"

#define RECORD_HEAD_BYTES 5
#define MESSAGE_HEAD_BYTES 4
#define RANDOM_BYTES 32
#define FRAME_HEAD_BYTES 9

enum { RECORD_FIRST = 20, RECORD_HANDSHAKE = 22, RECORD_LAST = 23 };
enum { VERSION_MAJOR = 3, CLIENT_HELLO = 1, HOST_NAME = 0 };
enum { FRAME_HEADERS = 1, FRAME_LAST = 9, END_HEADERS = 4, NO_FLAG = 0xd2 };
enum extension {
    SERVER_NAME = 0,
    GROUPS_OFFERED = 10,
    PROTOCOLS_OFFERED = 16,
    SESSION_TICKET = 35,
    PRE_SHARED_KEY = 41,
    VERSIONS_OFFERED = 43,
};

/* Whether the bytes are whole frames, one of which is HEADERS on a client's stream. */
static bool are_frames_with_request(struct text bytes)
{
    bool has_request = false;
    while (bytes.size >= FRAME_HEAD_BYTES) {
        const uint8_t *at = (const uint8_t *)bytes.data;
        size_t size = FRAME_HEAD_BYTES + (size_t)(at[1] << 8 | at[2]);
        if (at[0] || at[3] > FRAME_LAST || size > bytes.size)
            return false;
        has_request |= at[3] == FRAME_HEADERS && (at[4] & END_HEADERS) && !(at[4] & NO_FLAG) &&
                       (at[8] & 1) && size > FRAME_HEAD_BYTES;
        bytes = text_after(bytes, size);
    }
    return has_request && !bytes.size;
}

enum opener opener_of(enum direction direction, struct text bytes)
{
    const uint8_t *at = (const uint8_t *)bytes.data;
    if (direction == DOWN) /* SETTINGS, on stream 0 */
        return bytes.size >= FRAME_HEAD_BYTES && !at[0] && !at[1] && at[2] % 6 == 0 &&
                       text_begins_exactly(text_after(bytes, 3), TEXT("\4\0\0\0\0\0"))
                   ? OPENER_HTTP2
                   : OPENER_OTHER;
    if (bytes.size >= 3 && at[0] >= RECORD_FIRST && at[0] <= RECORD_LAST &&
        at[1] == VERSION_MAJOR && at[2] >= 1 && at[2] <= 3)
        return at[0] == RECORD_HANDSHAKE &&
                       (bytes.size <= RECORD_HEAD_BYTES || at[RECORD_HEAD_BYTES] == CLIENT_HELLO)
                   ? OPENER_HELLO
                   : OPENER_RECORD;
    if (are_frames_with_request(bytes))
        return OPENER_FRAMES;
    if (text_begins_exactly(bytes, TEXT("PRI * HTTP/2")))
        return OPENER_HTTP2;
    if (text_begins_exactly(bytes, TEXT("CONNECT ")) &&
        !text_begins_exactly(bytes, TEXT("CONNECT {"))) /* that is NATS */
        return OPENER_CONNECT;
    /* The codes 1234 and 5679 ask for TLS, and 1234 and 5680 for GSSAPI. */
    return bytes.size == 8 && text_begins_exactly(bytes, TEXT("\0\0\0\x08\x04\xd2\x16"))
               ? OPENER_POSTGRES
               : OPENER_OTHER;
}

/* Bytes that are read from the front. Reading past their end gives nothing, and sets the flag. */
struct scan {
    struct text rest;
    bool *is_short;
};

static struct scan take(struct scan *scan, size_t size)
{
    struct scan taken = {text_first(scan->rest, size), scan->is_short};
    *scan->is_short |= size > scan->rest.size;
    scan->rest = text_after(scan->rest, size);
    return taken;
}

static uint32_t take_number(struct scan *scan, size_t size)
{
    return text_big_endian(take(scan, size).rest);
}

/* A vector, whose size comes first in that many bytes. */
static struct scan take_vector(struct scan *scan, size_t size)
{
    return take(scan, take_number(scan, size));
}

static void read_name(struct hello *hello, struct scan names)
{
    if (take_number(&names, 1) != HOST_NAME)
        return;
    struct text name = take_vector(&names, 2).rest;
    *names.is_short |= name.size >= sizeof hello->name || text_find(name, '\0') < name.size;
    if (!*names.is_short)
        *(char *)mempcpy(hello->name, name.data, name.size) = '\0';
}

static void read_versions(struct hello *hello, struct scan versions)
{
    hello->highest_version = 0;
    while (versions.rest.size) {
        uint32_t version = take_number(&versions, 2);
        if (version >> 8 != VERSION_MAJOR) /* clients add unknown ones on purpose */
            continue;
        hello->lowest_version = (uint16_t)least(hello->lowest_version ?: version, version);
        hello->highest_version = (uint16_t)greatest(hello->highest_version, version);
    }
}

static void read_body(struct hello *hello, struct scan body)
{
    hello->highest_version = (uint16_t)take_number(&body, 2);
    take(&body, RANDOM_BYTES);
    take_vector(&body, 1);
    hello->ciphers = take_vector(&body, 2).rest;
    take_vector(&body, 1);
    struct scan extensions = body.rest.size ? take_vector(&body, 2) : body;
    while (extensions.rest.size) {
        uint32_t type = take_number(&extensions, 2);
        struct scan content = take_vector(&extensions, 2);
        if (type == SERVER_NAME)
            read_name(hello, take_vector(&content, 2));
        else if (type == GROUPS_OFFERED)
            hello->groups = take_vector(&content, 2).rest;
        else if (type == PROTOCOLS_OFFERED)
            hello->protocols = take_vector(&content, 2).rest;
        else if (type == VERSIONS_OFFERED)
            read_versions(hello, take_vector(&content, 1));
        else if (type == PRE_SHARED_KEY || type == SESSION_TICKET)
            hello->resumes |= content.rest.size != 0;
    }
}

enum hello_outcome hello_read(struct hello *hello, struct text records, struct buffer *message)
{
    bool is_short = false;
    struct scan wire = {text_first(records, HELLO_MAX_BYTES), &is_short};
    *hello = (struct hello){0};
    message->size = 0;
    for (;;) {
        struct scan head = take(&wire, RECORD_HEAD_BYTES - 2);
        struct text piece = take_vector(&wire, 2).rest;
        if (head.rest.size && *head.rest.data != RECORD_HANDSHAKE)
            return HELLO_INVALID;
        if (is_short)
            return records.size < HELLO_MAX_BYTES ? HELLO_PARTIAL : HELLO_INVALID;
        if (!piece.size || !buffer_add(message, piece) || *message->data != CLIENT_HELLO)
            return HELLO_INVALID;

        struct scan joined = {text_after(buffer_text(message), 1), &is_short};
        struct scan body = take_vector(&joined, MESSAGE_HEAD_BYTES - 1);
        if (!is_short) {
            read_body(hello, body);
            return is_short ? HELLO_INVALID : HELLO_WHOLE;
        }
        is_short = false;
    }
}
