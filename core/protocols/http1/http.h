/* The HTTP/1.x layer of one connection: a filter on both of its streams.
 *
 * Bytes go in as their sender wrote them, split anywhere, and come out through the sink as their
 * receiver is to get them. The layer matches HTTP rules, draws them, and applies their HTTP
 * effects. Byte effects are not its job: it labels what it emits with the exchange's unit and the
 * part of the message, and the schedule does the rest. It knows nothing of how bytes travel.
 *
 * It holds bytes back only while a rule could still change or delay them. With no such rule, or for
 * want of memory, or on anything that is not HTTP/1.x, what comes out is what went in.
 *
 * The owner serialises all calls, sets scope->now_ns before each, and does not call from the sink.
 */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_HTTP_H
#define SNAG_CORE_PROTOCOLS_HTTP1_HTTP_H

#include "core/base/text.h"
#include "core/rules/unit.h"

enum part {
    PART_OTHER,    /* no rule fired for it: an untouched message, a 1xx, or what is not HTTP */
    PART_HEAD,     /* a piece of a head */
    PART_HEAD_END, /* the piece that ends a head */
    PART_BODY,     /* body bytes, and everything after a 101 or a successful CONNECT */
    PART_FRAMING,  /* chunk sizes, their line ends, and trailers */
};

struct http_sink {
    /* `size` is never 0, and `data` is valid during the call. `unit` is NULL for PART_OTHER and
     * for nothing else. Feeding one direction may emit on the other: an invented answer. */
    void (*emit)(void *context, enum direction direction, struct unit *unit, enum part part,
                 const void *data, size_t size);
    /* The stream ends after what was emitted: called at most once per direction, from http_finish
     * or earlier. After an answer on the server side, both directions end. `unit` is that of the
     * stream's last message, or NULL. Later input in that direction is swallowed. */
    void (*end)(void *context, enum direction direction, struct unit *unit);
};

struct http;

/* `midstream` says that bytes have passed unseen, so the layer starts at the next request. NULL
 * for want of memory. `scope` and `sink` outlive the layer. */
struct http *http_open(struct scope *scope, const struct http_sink *sink, void *context,
                       bool midstream);
void http_close(struct http *http);

/* Takes all of the bytes. */
void http_feed(struct http *http, enum direction direction, const void *data, size_t size);

/* The sender's FIN. Emits what was held. The end itself may wait for invented answers. */
void http_finish(struct http *http, enum direction direction);

/* How many of the next bytes would come out unchanged with no byte effect on them, and need not be
 * seen: the rest of a body or chunk, or NEVER for all that follows. The owner may move up to that
 * many itself, and tell the layer with http_skip. */
uint64_t http_opaque(const struct http *http, enum direction direction);
void http_skip(struct http *http, enum direction direction, uint64_t size);

/* Whether bytes are held that may yet prove not to be HTTP: a request line is incomplete. Their
 * sender may be waiting for a reply, so the owner calls http_flush if that lasts. */
bool http_unsure(const struct http *http);

/* The start of a head that is held as it came, if any. */
struct text http_held_head(const struct http *http, enum direction direction);

/* How many bytes are held for a message that is being edited, at least. */
uint64_t http_held_for_edits(const struct http *http, enum direction direction);

/* Whether a message is being edited or searched, so that more than a head may be held. */
bool http_is_at_work(const struct http *http, enum direction direction);

/* Emits what is held, unedited, and reports the faults that this skips. Framing stays valid. */
void http_flush(struct http *http);

/* scope->rules or its windows changed, and firings may have ended. Emits what was held for those.
 */
void http_rules_changed(struct http *http);

/* Whether closing the layer now, and passing all later bytes as they are, loses and breaks nothing:
 * nothing is held, owed or half rewritten, and no firing is live. */
bool http_removable(const struct http *http);

/* Whether the layer has given up on the connection for good, so that it is only in the way. */
bool http_abandoned(const struct http *http);

#endif
