/* The requests of one run: sending each, and objecting to what comes of it. */
#ifndef SNAG_CONTROL_HUNT_REQUESTS_EXCHANGE_H
#define SNAG_CONTROL_HUNT_REQUESTS_EXCHANGE_H

#include "control/hunt/requests/caller.h"

#define REQUEST_ORACLES "hang, server-error, refusal, bad-response, delivery, recovery"

struct exchanges {
    struct run *run;
    const struct description *description; /* this case's */
    struct caller caller;
    json_t *ailing;  /* by operation, requests that a fault has touched */
    json_t *dropped; /* as keys, the operations that have had a broken answer */
    json_t *last;    /* the last request */
    bool is_stuck;   /* the server answers no more */
};

struct exchanges exchanges_open(struct run *run, const struct description *description);

/* Counts an action that does not conform as skipped. */
void exchanges_send(struct exchanges *exchanges, const json_t *action);

/* Lifts the faults, and sees whether the server gets well. */
void exchanges_close(struct exchanges *exchanges);

#endif
