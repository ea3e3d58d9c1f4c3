/* Draws the HTTP rules for one exchange: most at its request, and those with `if_status` at the
 * head of its real response. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_DRAW_H
#define SNAG_CORE_PROTOCOLS_HTTP1_DRAW_H

#include "core/protocols/http1/request.h"

/* The HTTP rules that a connection admits. */
struct candidates {
    uint32_t first; /* they lie in this range of scope->rules */
    uint32_t end;
    bool touch_requests; /* one could answer, edit or hold up a request */
    bool search;         /* one has `contains` */
};

struct postponed;

/* The outcome for one exchange. Starts zeroed. */
struct draw {
    struct unit *unit;           /* NULL while no rule has fired */
    struct postponed *postponed; /* the rules that wait for the status, or NULL */
    bool reads_content;          /* a rule may edit the content of the response */
};

/* Holds until the scope's rules or their windows change. */
struct candidates candidates_survey(const struct scope *scope);

/* Whether a rule's match depends on text that the request's content lacks so far. With a `reason`,
 * each such rule is reported as skipped. */
bool candidates_lack_text(const struct candidates *candidates, struct scope *scope,
                          const struct request *request, const char *reason);

/* Whether a rule's keys on the head hold. With a `reason`, each such rule is reported as skipped.
 */
bool candidates_match(const struct candidates *candidates, struct scope *scope,
                      const struct request *request, const char *reason);

/* Reports each rule as skipped. */
void candidates_skipped(const struct candidates *candidates, struct scope *scope,
                        const char *reason);

void draw_at_request(struct draw *draw, const struct candidates *candidates, struct scope *scope,
                     const struct request *request);
void draw_at_response(struct draw *draw, struct scope *scope, uint16_t status);
void draw_clear(struct draw *draw, struct scope *scope);

/* The effects that a firing has on the message that travels in that direction. */
uint64_t effects_on(const struct firing *firing, enum direction direction);

/* Their union over the live firings of a unit, which may be NULL. */
uint64_t unit_effects_on(const struct unit *unit, enum direction direction);

/* Reports the live firings that have one of `effects` in that direction as skipped. */
void unit_skipped(struct unit *unit, enum direction direction, uint64_t effects,
                  const char *reason);

#endif
