/* The inside of a gateway, which its files share.
 *
 * A *strand* is one HTTP/2 stream on its way through, with an id in each session. Each of its two
 * *legs* carries one message: it is received from one session, passes the flow, and is sent by the
 * other. Arrays are by the direction that is received. */
#ifndef SNAG_CONTROL_RELAY_HTTP2_STRAND_H
#define SNAG_CONTROL_RELAY_HTTP2_STRAND_H

#include "control/relay/http2/fields.h"
#include "control/relay/http2/gateway.h"
#include "core/protocols/http1/reader.h"
#include "core/stream/flow.h"

#include <sys/queue.h>

struct leg {
    struct field_list head; /* as received, once it is the final one */
    struct field_list trailers;
    size_t unconsumed_bytes; /* that the sender's window has not been given back */
    bool has_head;
    bool has_ended; /* by END_STREAM */

    bool is_text;         /* what comes out of the flow is HTTP/1.1, for `reader` */
    struct reader reader; /* with `text`, which is the head so far */
    struct buffer text;
    bool is_resized;  /* an edit has given the message a length of its own */
    bool is_complete; /* the reader has found its end */
    enum { LEG_UNSENT, LEG_SUBMITTED, LEG_BEGUN, LEG_SENT } progress;
};

struct strand {
    struct gateway *gateway;
    LIST_ENTRY(strand) all;
    TAILQ_ENTRY(strand) stirred;
    bool is_stirred;
    struct alarm alarm;
    struct plan plan;
    struct flow flow;
    uint32_t shown_changes;

    int32_t ids[DIRECTIONS];   /* 0 before that session has the stream, and after */
    bool is_reset[DIRECTIONS]; /* by the relay */
    bool has_closed[DIRECTIONS];
    uint32_t close_codes[DIRECTIONS];
    struct leg legs[DIRECTIONS];
    bool is_grpc;
    bool is_dead;
    bool is_garbled;
    uint64_t heard_ns; /* when the client last sent any of it */
    uint64_t moved_ns; /* when the client was last sent any */
};

struct gateway {
    struct plan *plan;
    struct alarm *wake;
    struct snapshot *snapshot; /* that the strands have been told of */
    const char *obstacle;      /* the same */
    nghttp2_session *sessions[DIRECTIONS];
    struct field_list arriving[DIRECTIONS];
    struct buffer output[DIRECTIONS]; /* by the direction that it goes in */
    size_t taken_bytes[DIRECTIONS];
    bool has_ended[DIRECTIONS];
    bool has_error_from[DIRECTIONS]; /* in a GOAWAY */
    bool has_heard_server;
    bool is_leaving; /* by `cut=goaway` */
    unsigned dead_strands;
    bool has_failed;
    LIST_HEAD(, strand) strands;
    TAILQ_HEAD(, strand) stirred; /* that have to be advanced */
};

/* strand.c */

struct strand *strand_open(struct gateway *gateway);
void strand_free(struct strand *strand);
void strand_stir(struct strand *strand);

/* Does all that is due. It may free the strand. */
void strand_advance(struct strand *strand);

bool strand_is_waiting(const struct strand *strand, enum direction direction);

/* arrival.c: what is received. */

/* Takes over the fields. */
void arrival_of_fields(struct strand *strand, enum direction direction, struct field_list *fields,
                       bool ends);
void arrival_of_data(struct strand *strand, enum direction direction, struct text data);
void arrival_of_end(struct strand *strand, enum direction direction);
void arrival_of_close(struct strand *strand, enum direction direction, uint32_t code);

/* departure.c: what is sent. */

/* A head that has not passed the flow. `ends` says that it is all of its message. */
void departure_submit(struct strand *strand, enum direction direction,
                      const struct field_list *fields, bool ends);

/* Submits the heads that the flow has ready, and has the session ask for the rest. */
void departure_advance(struct strand *strand, enum direction direction);

static inline bool fields_are_interim(const struct field_list *fields)
{
    return text_begins(field_list_value(fields, TEXT(":status")), TEXT("1"));
}

#endif
