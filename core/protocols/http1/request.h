/* A request as the HTTP match keys see it. All of its texts point into the head. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_REQUEST_H
#define SNAG_CORE_PROTOCOLS_HTTP1_REQUEST_H

#include "core/base/text.h"
#include "core/rules/unit.h"

struct request {
    struct text head;
    struct text content; /* what `contains` searches: the head, and the body if it was gathered */
    struct text method;
    struct text authority; /* of a target that names one, as requests to a proxy do */
    struct text target;    /* path and query */
    struct text path;
};

void request_parse(struct request *request, struct text head);

/* Whether the keys from `method` to `header` hold, for one of `rules`. */
bool request_matches(const struct request *request, const struct snapshot *snapshot,
                     const struct rule *rule);

/* Whether a browser asks with it for leave to send another request. */
bool request_is_preflight(const struct request *request);

/* Whether the rule's `contains` holds, or it has none. */
bool request_contains(const struct request *request, const struct ruleset *set,
                      const struct rule *rule);

void request_describe(const struct request *request, struct request_label *label);

/* Counts it, and reports it under `trace`. */
void request_count(const struct request *request, struct scope *scope);

#endif
