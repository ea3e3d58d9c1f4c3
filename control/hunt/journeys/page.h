/* The browser's one page: its events, and the script of probe.js that runs beside its own. */
#ifndef SNAG_CONTROL_HUNT_JOURNEYS_PAGE_H
#define SNAG_CONTROL_HUNT_JOURNEYS_PAGE_H

#include "control/hunt/journeys/devtools.h"

struct page {
    struct run *run;
    struct devtools devtools;
    json_t *origins;   /* that it may reach; the first is its own */
    json_int_t world;  /* the context of probe.js, or 0 while there is none */
    bool is_loading;   /* its document */
    json_t *opening;   /* the id of its first request */
    char *load_error;  /* of that one, or NULL */
    bool is_damaged;   /* a fault has cost it a document, a script or a style sheet */
    json_t *in_flight; /* its requests, by their ids */
    json_t *writes;    /* this step's requests that change something, by what makes them the same */
    json_t *held;      /* the ids of those that are kept waiting, or NULL while none are to be */
    json_t *typed;     /* the texts, which its errors may repeat */
    uint64_t effects;  /* a count of what it has done that the probe cannot see */
};

/* On failure, fills the outcome's `error`. Either way, for page_close. */
bool page_open(struct page *page, struct run *run);
void page_close(struct page *page);

/* The value of `snag.FUNCTION(...)`, as a new reference; or NULL if the document has gone. Takes
 * over the array of arguments, which may be NULL. */
json_t *page_ask(struct page *page, const char *function, json_t *arguments);

/* The same, for whether that is true. */
bool page_confirms(struct page *page, const char *function, json_t *arguments);

/* Waits a little while for its requests and its changes to end. */
void page_settle(struct page *page);

/* While it holds, no request that changes something leaves the browser. */
void page_hold(struct page *page, bool holds);

/* A PNG in base64 with all secrets hidden, as a new reference; or NULL. */
json_t *page_picture(struct page *page);

/* For page.c: takes one event. */
void page_note_event(const char *method, const json_t *parameters, void *page);

#endif
