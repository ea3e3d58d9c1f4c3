/* A client of HTTP/1.1 that chooses where a request's bytes are cut. The trial's loop turns while
 * it waits. */
#ifndef SNAG_CONTROL_HUNT_REQUESTS_CALLER_H
#define SNAG_CONTROL_HUNT_REQUESTS_CALLER_H

#include "control/hunt/run.h"

#include <openssl/ssl.h>

#define CUTS_MAX 20

struct caller {
    struct run *run;
    struct origin origin;
    int fd; /* kept open between requests, or -1 */
    SSL_CTX *context;
    SSL *tls;
};

struct sending {
    struct text bytes;
    size_t cuts[CUTS_MAX]; /* offsets at which it pauses, upwards; 0 ends them */
    uint64_t pause_ns;
    bool is_head;
    bool is_last; /* on its connection, which a server that misread it would spoil for the next */
    bool is_abandoned; /* it resets the connection once the bytes are sent */
};

enum ending {
    ENDING_WHOLE,
    ENDING_ENDLESS, /* a head, and a body that is a stream or too long to keep */
    ENDING_SILENT,
    ENDING_BROKEN,
    ENDING_UNREACHED,
};

struct reply {
    enum ending ending;
    unsigned status;
    struct buffer head;
    struct buffer body;
    const char *why;       /* it is broken or unreached */
    const json_t *secrets; /* that it may hold */
};

struct caller caller_open(struct run *run);
void caller_close(struct caller *caller);

/* For reply_free. */
struct reply caller_send(struct caller *caller, const struct sending *parcel);
void reply_free(struct reply *reply);

#endif
