#include "core/protocols/http1/draw.h"

#define POSTPONED_MAX 64

/* Rules are named by instance, since the set may change before the response comes. */
struct postponed {
    struct request_label label;
    uint32_t count;
    uint64_t instances[POSTPONED_MAX];
};

static bool acts_on_request(const struct rule *rule)
{
    return (rule->effects & ANSWER_EFFECTS) || (rule->directions & BIT(UP));
}

static bool is_candidate(const struct scope *scope, const struct rule *rule)
{
    return rule->unit == UNIT_EXCHANGE && scope_admits(scope, rule);
}

struct candidates candidates_survey(const struct scope *scope)
{
    struct candidates candidates = {.touch_requests = scope->ends.is_stub};
    for (uint32_t i = 0; i < scope->rule_limit; i++) {
        const struct rule *rule = &scope->snapshot->set->rules[i];
        if (!is_candidate(scope, rule))
            continue;
        if (!candidates.end)
            candidates.first = i;
        candidates.end = i + 1;
        candidates.search |= rule->match.contains.count != 0;
        candidates.touch_requests |=
            candidates.search || acts_on_request(rule) || (rule->effects & CONTENT_EFFECTS);
    }
    return candidates;
}

/* The first candidate from *index on whose keys on the head hold, or NULL. Moves past it. */
static const struct rule *next_match(const struct candidates *candidates, const struct scope *scope,
                                     const struct request *request, uint32_t *index)
{
    while (*index < candidates->end) {
        const struct rule *rule = &scope->snapshot->set->rules[(*index)++];
        if (rule->unit == UNIT_EXCHANGE && request_matches(request, scope->snapshot, rule) &&
            scope_admits(scope, rule))
            return rule;
    }
    return NULL;
}

OUT_OF_LINE bool candidates_lack_text(const struct candidates *candidates, struct scope *scope,
                                      const struct request *request, const char *reason)
{
    bool lacks = false;
    uint32_t index = candidates->first;
    for (const struct rule *rule; (rule = next_match(candidates, scope, request, &index));) {
        if (!request_contains(request, scope->snapshot->set, rule)) {
            lacks = true;
            if (reason)
                scope_skipped(scope, rule, reason);
        } else if (rule->final && !rule->match.if_statuses.count) {
            break;
        }
    }
    return lacks;
}

bool candidates_match(const struct candidates *candidates, struct scope *scope,
                      const struct request *request, const char *reason)
{
    bool matches = false;
    uint32_t index = candidates->first;
    for (const struct rule *rule; (rule = next_match(candidates, scope, request, &index));) {
        matches = true;
        if (reason)
            scope_skipped(scope, rule, reason);
    }
    return matches;
}

void candidates_skipped(const struct candidates *candidates, struct scope *scope,
                        const char *reason)
{
    for (uint32_t i = candidates->first; i < candidates->end; i++)
        if (is_candidate(scope, &scope->snapshot->set->rules[i]))
            scope_skipped(scope, &scope->snapshot->set->rules[i], reason);
}

OUT_OF_LINE static void postpone(struct draw *draw, struct scope *scope, const struct rule *rule,
                                 const struct request_label *label)
{
    if (!draw->postponed) {
        draw->postponed = scope->snapshot->runtime->take(sizeof *draw->postponed);
        if (!draw->postponed) {
            scope_skipped(scope, rule, "out of memory");
            return;
        }
        draw->postponed->label = *label;
        draw->postponed->count = 0;
    }
    if (draw->postponed->count == POSTPONED_MAX) {
        scope_skipped(scope, rule, "more than 64 rules wait for the status of one response");
        return;
    }
    draw->postponed->instances[draw->postponed->count++] = rule->instance;
    const struct step *steps = ruleset_at(scope->snapshot->set, rule->steps);
    for (uint32_t i = 0; i < rule->steps.count; i++)
        draw->reads_content |= (steps[i].effects & CONTENT_EFFECTS) && !steps[i].is_encoded;
}

void draw_at_request(struct draw *draw, const struct candidates *candidates, struct scope *scope,
                     const struct request *request)
{
    struct request_label label;
    bool labelled = false;
    bool may_be_hidden = false; /* by a final rule that waits for the status */
    uint32_t index = candidates->first;
    for (const struct rule *rule; (rule = next_match(candidates, scope, request, &index));) {
        if (!request_contains(request, scope->snapshot->set, rule))
            continue;
        if (rule->needs_http2 && scope->ends.wire != WIRE_HTTP2) {
            scope_skipped(scope, rule, "cut=goaway needs HTTP/2, and the request is HTTP/1.x");
            continue;
        }
        if (!labelled)
            request_describe(request, &label);
        labelled = true;

        bool needs_status = rule->match.if_statuses.count;
        if (needs_status || (may_be_hidden && !acts_on_request(rule)))
            postpone(draw, scope, rule, &label);
        else
            unit_draw(&draw->unit, scope, rule, &label);
        if (rule->final && !needs_status)
            break;
        may_be_hidden |= rule->final;
    }
    FOR_LIVE_FIRINGS (firing, draw->unit)
        draw->reads_content |=
            (effects_on(firing, DOWN) & CONTENT_EFFECTS) && !firing->step->is_encoded;
}

static bool status_matches(const struct ruleset *set, struct span list, uint16_t status)
{
    const struct range *ranges = ruleset_at(set, list);
    for (uint32_t i = 0; i < list.count; i++)
        if (ranges[i].low <= status && status <= ranges[i].high)
            return true;
    return !list.count;
}

static bool is_postponed(const struct postponed *postponed, const struct rule *rule)
{
    for (uint32_t i = 0; i < postponed->count; i++)
        if (postponed->instances[i] == rule->instance)
            return true;
    return false;
}

OUT_OF_LINE void draw_at_response(struct draw *draw, struct scope *scope, uint16_t status)
{
    const struct ruleset *set = scope->snapshot->set;
    for (uint32_t i = 0; draw->postponed && i < scope->rule_limit; i++) {
        const struct rule *rule = &set->rules[i];
        if (!is_postponed(draw->postponed, rule) || !scope_admits(scope, rule) ||
            !status_matches(set, rule->match.if_statuses, status))
            continue;
        unit_draw(&draw->unit, scope, rule, &draw->postponed->label);
        if (rule->final)
            break;
    }
}

void draw_clear(struct draw *draw, struct scope *scope)
{
    if (draw->unit)
        unit_release(draw->unit);
    if (draw->postponed)
        scope->snapshot->runtime->give(draw->postponed, sizeof *draw->postponed);
    *draw = (struct draw){0};
}

uint64_t effects_on(const struct firing *firing, enum direction direction)
{
    const struct step *step = firing->step;
    uint64_t effects = step->directions & BIT(direction) ? step->effects : 0;
    if (step->effects & ANSWER_EFFECTS)
        effects &= ~(ANSWER_EFFECTS | BIT(EFFECT_BODY)); /* that body is the answer's */
    return direction == UP ? (effects & ~RESPONSE_EFFECTS) | (step->effects & REQUEST_EFFECTS)
                           : effects & ~REQUEST_EFFECTS;
}

uint64_t unit_effects_on(const struct unit *unit, enum direction direction)
{
    uint64_t effects = 0;
    FOR_LIVE_FIRINGS (firing, unit)
        effects |= effects_on(firing, direction);
    return effects;
}

void unit_skipped(struct unit *unit, enum direction direction, uint64_t effects, const char *reason)
{
    FOR_LIVE_FIRINGS (firing, unit)
        if (effects_on(firing, direction) & effects)
            firing_skipped(unit, firing, reason);
}
