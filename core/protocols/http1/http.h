/* The inside of the HTTP layer, which its files share.
 *
 * Each direction is a lane. A request's head opens an exchange, which waits in a queue for its
 * response, real or invented, and is freed when both of its messages are through. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_HTTP_H
#define SNAG_CORE_PROTOCOLS_HTTP1_HTTP_H

#include "core/protocols/http1/answer.h"
#include "core/protocols/http1/draw.h"
#include "core/protocols/http1/editor.h"

enum go_ahead {
    GO_AHEAD_NONE,
    GO_AHEAD_OWED, /* the client waits for 100 Continue, and the server has not got the head */
    GO_AHEAD_SENT, /* so the server's own is dropped */
};

struct exchange {
    struct exchange *next;
    struct message request;
    struct draw draw;
    struct answer answer;
    struct buffer *fields; /* further ones for that, or NULL */
    enum go_ahead go_ahead;
    bool expects_continue; /* known only where it matters: the request is held or answered */
    bool done[DIRECTIONS];
};

enum lane_mode {
    LANE_READING,
    LANE_PASSING, /* all that follows passes unread */
    LANE_CLOSED,  /* all that follows is dropped */
};

struct lane {
    enum lane_mode mode;
    struct reader reader;
    struct buffer head;        /* what has come of a head that is split over several feeds */
    size_t head_passed;        /* how much of that has gone out already */
    struct exchange *exchange; /* whose message is past its head */
    struct editor *editor;     /* or NULL, if the rest of that message passes as it is */
};

struct search;

struct http {
    struct layer layer;
    struct scope *scope;
    struct outlet outlet;
    struct candidates candidates;
    struct lane lanes[DIRECTIONS];
    struct exchange *oldest; /* those whose response is not complete */
    struct exchange *newest;
    struct exchange resident; /* spares an allocation unless requests are pipelined */
    bool resident_in_use;
    struct search *search; /* a request that is held for `contains`, or NULL */
    /* A finished exchange's unit that still acts: on a tunnel, or with `close_delay` on the FIN. */
    struct unit *lingering;

    bool seeking; /* opened in midstream, and no request has been found yet */
    bool server_spoke_last;
    uint32_t failed_turns; /* while seeking: how often the client began with something else */
    bool giving_up;        /* each lane passes its bytes once its messages in hand are through */
    bool tunnel;
};

static inline const struct runtime *runtime_of(const struct http *http)
{
    return http->scope->snapshot->runtime;
}

/* Whether the layer has one stream of HTTP/2, which the relay has written as HTTP/1.1. */
static inline bool http_is_stream(const struct http *http)
{
    return http->scope->ends.wire == WIRE_HTTP2;
}

/* lane.c: what both directions do alike. */

/* Keeps a piece of a head, and passes it on unless it is to be held. False for want of memory. */
bool lane_gather(struct http *http, enum direction direction, struct text text, bool hold);

/* Passes on what is held of a head. `lane_forget_head` then drops the copy. */
void lane_release_head(struct http *http, enum direction direction);
void lane_forget_head(struct http *http, enum direction direction);

/* Sends a complete head through the edits of the lane's exchange. */
void lane_begin_message(struct http *http, struct shipment *shipment, struct text head);
void lane_write(struct http *http, enum direction direction, struct piece piece);
void lane_end_message(struct http *http, enum direction direction);

/* Passes on what the lane holds of a message that broke off, and stops reading. */
void lane_stop(struct http *http, enum direction direction, const char *reason);

/* Reports, once, that rules will see no more of the connection. `reason` may be NULL. */
void http_give_up(struct http *http, const char *reason);

/* exchange.c */

/* Adds an exchange to the queue. NULL for want of memory. */
struct exchange *exchange_open(struct http *http, const struct message *request);

/* Marks one of its messages as through, which may free it. DOWN is for the oldest alone. */
void exchange_finish(struct http *http, struct exchange *exchange, enum direction direction);
void exchanges_clear(struct http *http);

/* Sends the invented responses that are next in line. `at_once` does not wait for the rest of an
 * answered request. */
void exchanges_settle(struct http *http, bool at_once);

/* requests.c and responses.c. Each returns how many bytes it took, which is at least one unless it
 * changed the lane's mode. */
size_t requests_read(struct http *http, struct text input);
size_t responses_read(struct http *http, struct text input);

/* Draws the rules for the up lane's exchange, and sends its head on or swallows it. */
void request_begin(struct http *http, const struct request *request);
void request_end(struct http *http);

/* Whether a rule could still change or delay the head of its response. */
bool response_is_awaited(const struct exchange *exchange);

/* search.c: holds a request until its body is complete, for rules with `contains`. */

/* False for want of memory. */
bool search_begin(struct http *http, struct text head);

/* Takes a piece that the reader has just given. False if the search had to end before it, in which
 * case the piece must be read again. */
bool search_add(struct http *http, struct piece piece);

/* Draws the rules on what has come, and sends that on. With a `reason`, the body is incomplete. */
void search_end(struct http *http, const char *reason);
void search_clear(struct http *http);

#endif
