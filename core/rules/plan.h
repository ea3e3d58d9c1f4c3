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
};

/* A dial that fails is no connection, so until it succeeds only rules with connect effects draw.
 * Those spare a connection that is open already, or that was found so. */
enum plan_moment { PLAN_DIALLING, PLAN_OPENING, PLAN_FOUND, PLAN_OPEN };

/* Moves to `rules`, which may be the same ones at a later time: ends the firings whose rule has
 * gone, and draws each connection rule that has come into force since the last look. */
void plan_update(struct plan *plan, struct snapshot *snapshot, enum plan_moment moment);

/* From now on no fault acts, and each that is chosen is reported as skipped for `reason`. */
void plan_obstruct(struct plan *plan, const char *reason);

static inline bool plan_reads(const struct plan *plan, enum unit_kind kind)
{
    return plan->reads & BIT(kind);
}

/* Whether the connection's bytes must go through a flow. */
bool plan_is_busy(const struct plan *plan);

/* Gives back all that the plan holds, and leaves it zeroed. Its flow must be closed. */
void plan_clear(struct plan *plan);

#endif
