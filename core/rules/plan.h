/* What the rules in force want of one connection.
 *
 * Every tracked connection has a plan, so it is small, and it takes no memory unless a rule fires.
 * Its owner serialises the calls, and sets scope.now_ns before each. */
#ifndef SNAG_CORE_RULES_PLAN_H
#define SNAG_CORE_RULES_PLAN_H

#include "core/rules/unit.h"

struct plan {
    struct scope scope;
    struct unit *unit;     /* the connection's own firings, or NULL */
    const char *obstacle;  /* why no fault can act on this connection, or NULL */
    uint64_t seen_ns;      /* when the rules were last looked at */
    uint64_t next_edge_ns; /* when a window opens or closes, and they need another look */
    bool awaits_opening;   /* a rule will want the connection once it is established */
    uint8_t reads;         /* BIT(enum unit_kind) of the other units that a rule could match */
    bool may_hold_up;      /* such a rule could hold up bytes, as soon as it has seen them */
    bool may_edit;         /* such a rule could change or invent bytes */
    bool is_unrecorded;    /* a draw is not in the ledger, so no deputy can stand in */

    bool has_attempt;   /* its dial is part of one: see attempts.h */
    bool awaits_hello;  /* a rule may match once a ClientHello has come */
    bool is_past_hello; /* none will */
    /* Each is a set like `reads`. Rules of those kinds are another plan's to apply, or else cannot
     * see into the connection. */
    uint8_t hidden;
    uint8_t veiled;
    uint8_t absent;   /* such units are plainly not inside, so a veil hides none */
    const char *veil; /* why */
};

/* A dial that fails is no connection, so until it succeeds only rules with connect effects draw.
 * Those spare a connection that is open already, or that was found so. */
enum plan_moment { PLAN_DIALLING, PLAN_OPENING, PLAN_FOUND, PLAN_OPEN, PLAN_GREETED };

/* Moves to `rules`, which may be the same ones at a later time: ends the firings whose rule has
 * gone, and draws each connection rule that has come into force since the last look. */
void plan_update(struct plan *plan, struct snapshot *snapshot, enum plan_moment moment);

/* From now on no fault acts, and each that is chosen is reported as skipped for `reason`. */
void plan_obstruct(struct plan *plan, const char *reason);

/* The connection is TLS or HTTP/2, and stays closed. From now on, each rule of those kinds that
 * could have matched is reported as skipped, and so is `tls`. */
void plan_veil(struct plan *plan, unsigned kinds, const char *reason);

/* Should that happen, this is the reason. */
static inline void plan_foresee_veil(struct plan *plan, const char *reason)
{
    plan->veil = reason;
}

/* A ClientHello has come, with that server name: draws the rules that waited for it. */
void plan_greet(struct plan *plan, const char *name);

/* No ClientHello will be seen: since there is none, or since it has passed, which is reported. */
void plan_expect_no_hello(struct plan *plan);
void plan_miss_hello(struct plan *plan);

static inline bool plan_reads(const struct plan *plan, enum unit_kind kind)
{
    return plan->reads & BIT(kind);
}

/* Whether the connection's bytes must go through a flow. */
bool plan_is_busy(const struct plan *plan);

/* Gives back all that the plan holds, and leaves it zeroed. Its flow must be closed. */
void plan_clear(struct plan *plan);

#endif
