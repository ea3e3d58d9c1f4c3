/* One request, ready for a server: as bytes in each way of delivery, in words, and for curl. */
#ifndef SNAG_CONTROL_HUNT_REQUESTS_LETTER_H
#define SNAG_CONTROL_HUNT_REQUESTS_LETTER_H

#include "control/hunt/requests/caller.h"
#include "control/openapi/request.h"

/* An action's `delivery` names any but the first. */
enum delivery {
    DELIVERY_WHOLE,
    DELIVERY_SPLIT,
    DELIVERY_DRIP,
    DELIVERY_RECHUNK,
    DELIVERY_ABANDON,
    DELIVERIES
};

struct delivery_names {
    const char *name;
    const char *words;
};
extern const struct delivery_names deliveries[DELIVERIES];

/* DELIVERIES if the name is not known. */
enum delivery delivery_of(const json_t *action);

struct letter {
    struct caller *caller;
    const struct operation *operation;
    enum delivery delivery;
    char *target;
    struct spelled_request spelled;
};

/* Of an action that has no flaw. For letter_close. */
struct letter letter_open(struct caller *caller, const struct description *description,
                          const json_t *action);
void letter_close(struct letter *letter);

/* The longer the pause between pieces, the surer it is that the server reads them apart. */
struct reply letter_send(const struct letter *letter, enum delivery delivery, uint64_t pause_ns);

/* Both for free(). Neither holds the value of a --header. */
char *letter_words(const struct letter *letter);
char *letter_curl(const struct letter *letter);

#endif
