/* `--match`: which of the traffic that was seen may be aimed at. */
#ifndef SNAG_CONTROL_HUNT_FILTER_H
#define SNAG_CONTROL_HUNT_FILTER_H

#include "control/rules/rules.h"
#include "core/rules/snapshot.h"

struct filter {
    json_t *match; /* goes into every rule, which is how keys that events do not show still hold */
    struct snapshot *snapshot;
    bool needs_http;
};

/* `words` may be NULL. */
bool filter_open(struct filter *filter, const char *words, struct rules_error *error);
void filter_close(struct filter *filter);

/* HTTP keys are asked only of an EVENT_REQUEST. */
bool filter_admits(const struct filter *filter, const struct event *event);

#endif
