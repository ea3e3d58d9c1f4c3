#include "core/rules/plan.h"

#include "core/rules/ledger.h"

/* The rules as they stood at the previous look. */
struct past {
    struct snapshot *snapshot;
    uint32_t rule_limit;
    uint64_t seen_ns;
};

static bool seen_before(const struct past *past, const struct rule *rule, uint64_t now_ns)
{
    if (!past->snapshot)
        return false;
    const struct ruleset *set = past->snapshot->set;
    const struct rule *then = ruleset_find(set, rule);
    return then && (uint32_t)(then - set->rules) < past->rule_limit &&
           rule_in_force(set, then, past->seen_ns) &&
           rule_window(then, past->seen_ns).opened_ns == rule_window(rule, now_ns).opened_ns;
}

/* Finds the part of the set that concerns this connection. Returns the first rule that does. */
static uint32_t survey(struct plan *plan)
{
    struct scope *scope = &plan->scope;
    const struct ruleset *set = scope->snapshot->set;
    uint32_t first = set->rule_count;
    scope->rule_limit = set->rule_count;
    plan->next_edge_ns = NEVER;
    if (!set->enabled || scope_is_spared(scope))
        return first;
    for (uint32_t i = 0; i < scope->rule_limit; i++) {
        const struct rule *rule = &set->rules[i];
        if (!rule->enabled || !scope_matches(scope, set, &rule->match))
            continue;
        struct window window = rule_window(rule, scope->now_ns);
        plan->next_edge_ns = least(plan->next_edge_ns, window.next_edge_ns);
        first = (uint32_t)least(first, i);
        if (window.open && rule->final && rule->unit == UNIT_CONNECTION)
            scope->rule_limit = i + 1;
    }
    return first;
}

static bool is_due(const struct past *past, const struct rule *rule, enum plan_moment moment,
                   uint64_t now_ns)
{
    bool connects = rule->effects & CONNECT_EFFECTS;
    if (moment <= PLAN_OPENING && !past->snapshot)
        return true;
    if (moment == PLAN_OPENING && !connects)
        return true;
    bool only_connects = connects && !(rule->effects & ~CONNECT_EFFECTS);
    return moment != PLAN_DIALLING && !only_connects && !seen_before(past, rule, now_ns);
}

static void draw_connection_rule(struct plan *plan, const struct rule *rule,
                                 enum plan_moment moment)
{
    /* Durations count from when the rule came into force, not from when that was noticed. */
    uint64_t now_ns = plan->scope.now_ns;
    uint64_t began_ns = greatest(rule->enabled_ns, rule_window(rule, now_ns).opened_ns);
    ledger_draw(plan, rule,
                moment == PLAN_OPEN ? least(now_ns, greatest(began_ns, plan->seen_ns)) : now_ns);
}

static void expect_units(struct plan *plan, const struct rule *rule)
{
    const struct step *steps = ruleset_at(plan->scope.snapshot->set, rule->steps);
    plan->reads |= BIT(rule->unit);
    plan->may_edit |= (rule->effects & HTTP_EFFECTS) != 0;
    for (uint32_t i = 0; i < rule->steps.count; i++) {
        bool answers = steps[i].effects & ANSWER_EFFECTS;
        plan->may_hold_up |=
            !answers && (steps[i].effects & BYTE_EFFECTS) && (steps[i].directions & BIT(UP));
    }
}

static void tidy_unit(struct plan *plan)
{
    if (!plan->unit)
        return;
    unit_drop_ended(plan->unit);
    if (!plan->unit->firings) {
        unit_release(plan->unit);
        plan->unit = NULL;
    }
}

static void expect_nothing(struct plan *plan)
{
    plan->awaits_opening = false;
    plan->reads = 0;
    plan->may_hold_up = plan->may_edit = false;
}

void plan_update(struct plan *plan, struct snapshot *snapshot, enum plan_moment moment)
{
    struct scope *scope = &plan->scope;
    struct past past = {scope->snapshot, scope->rule_limit, plan->seen_ns};
    scope->snapshot = snapshot_hold(snapshot);
    uint32_t first = survey(plan);
    scope_end_firings(scope);

    expect_nothing(plan);
    plan->is_unrecorded &= first < scope->rule_limit;
    for (uint32_t i = first; i < scope->rule_limit; i++) {
        const struct rule *rule = &snapshot->set->rules[i];
        if (!scope_admits(scope, rule))
            continue;
        if (moment == PLAN_DIALLING && !(rule->effects & CONNECT_EFFECTS))
            plan->awaits_opening = true;
        else if (rule->unit != UNIT_CONNECTION && !plan->obstacle)
            expect_units(plan, rule);
        else if (!is_due(&past, rule, moment, scope->now_ns))
            continue;
        else if (rule->unit == UNIT_CONNECTION)
            draw_connection_rule(plan, rule, moment);
        else
            scope_skipped(scope, rule, plan->obstacle);
    }
    if (plan->obstacle)
        scope_abandon_firings(scope, plan->obstacle);
    else if (moment != PLAN_DIALLING && snapshot->set->trace && !scope->unix_path)
        plan->reads |= BIT(UNIT_EXCHANGE);

    tidy_unit(plan);
    plan->seen_ns = scope->now_ns;
    snapshot_release(past.snapshot);
}

static bool is_firing(const struct scope *scope, const struct rule *rule)
{
    for (struct unit *unit = scope->units; unit; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit)
            if (firing->rule->instance == rule->instance)
                return true;
    return false;
}

void plan_obstruct(struct plan *plan, const char *reason)
{
    struct scope *scope = &plan->scope;
    if (plan->obstacle)
        return;
    plan->obstacle = reason;
    expect_nothing(plan);
    if (!scope->snapshot)
        return;

    const struct ruleset *set = scope->snapshot->set;
    for (const struct rule *rule = set->rules; rule < set->rules + scope->rule_limit; rule++)
        if (rule->unit != UNIT_CONNECTION && scope_admits(scope, rule) && !is_firing(scope, rule))
            scope_skipped(scope, rule, reason);
    scope_abandon_firings(scope, reason);
    tidy_unit(plan);
}

bool plan_is_busy(const struct plan *plan)
{
    return plan->unit || plan->awaits_opening || plan->reads ||
           (plan->is_unrecorded && !plan->obstacle);
}

void plan_clear(struct plan *plan)
{
    unit_release(plan->unit);
    snapshot_release(plan->scope.snapshot);
    *plan = (struct plan){0};
}
