/* A headless Chromium, and the DevTools protocol over its pipe. It is the run's foreground. */
#ifndef SNAG_CONTROL_HUNT_JOURNEYS_DEVTOOLS_H
#define SNAG_CONTROL_HUNT_JOURNEYS_DEVTOOLS_H

#include "control/hunt/run.h"

struct devtools {
    struct run *run;
    /* For each event of the page. It may send, but not call. */
    void (*on_event)(const char *method, const json_t *parameters, void *context);
    void *context;

    int to_browser;
    int from_browser;
    struct buffer input;
    json_t *session; /* the ids of the page, and of its main frame */
    json_t *frame;
    json_int_t last_id;
    json_int_t awaited_id;
    json_t *reply;
    bool is_lost; /* it has ended, or a call has had no reply within --case-time */
};

/* The path of the user's Chromium, for free(). NULL after saying that there is none. */
char *devtools_find_browser(void);

/* Starts it with one empty page, in which no origin can be reached but those of the array. On
 * failure, fills the outcome's `error`. Either way, for devtools_close. */
bool devtools_open(struct devtools *devtools, const json_t *origins);
void devtools_close(struct devtools *devtools);

/* Both take over the parameters, which may be NULL. The second gives the result as a new reference,
 * or NULL for an error. */
void devtools_send(struct devtools *devtools, const char *method, json_t *parameters);
json_t *devtools_call(struct devtools *devtools, const char *method, json_t *parameters);

/* Takes in events until `done`, which may be NULL, or for that long. Returns whether it is done. */
bool devtools_wait(struct devtools *devtools, bool (*done)(void *context), uint64_t limit_ns);

#endif
