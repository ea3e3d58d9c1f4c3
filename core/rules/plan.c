#include "core/rules/plan.h"

#include "core/rules/ledger.h"
#include "core/shared/nodes.h"

/* The rules as they stood at the previous look. */
struct past {
    struct snapshot *snapshot;
    uint32_t rule_limit;
    uint64_t seen_ns;
    uint16_t peer_node;
};

static bool seen_before(const struct past *past, const struct rule *rule, uint64_t now_ns)
{
    if (!past->snapshot)
        return false;
    const struct ruleset *set = past->snapshot->set;
    const struct rule *then = ruleset_find(set, rule);
    return then && (uint32_t)(then - set->rules) < past->rule_limit &&
           (!then->match.peer_nodes.count || past->peer_node ||
            match_lists_node(set, then->match.peer_nodes, "")) &&
           rule_in_force(set, then, past->seen_ns) &&
           rule_window(then, past->seen_ns).opened_ns == rule_window(rule, now_ns).opened_ns;
}

/* A client can be accepted before its own call has returned, and it has shown its port. */
OUT_OF_LINE static void find_peer_node(struct scope *scope, enum plan_moment moment)
{
    struct board *board = scope->snapshot->board;
    struct endpoints *ends = &scope->ends;
    uint64_t (*nap)(void) = scope->snapshot->runtime->nap;
    bool may_wait = nap && ends->side == SIDE_SERVER && moment == PLAN_OPENING;
    for (uint64_t now_ns = scope->now_ns; !ends->peer_node; now_ns = nap()) {
        bool waits = may_wait && now_ns < scope->now_ns + NODE_DIAL_PATIENCE_NS &&
                     nodes_are_dialling(board, ends->port, now_ns);
        ends->peer_node = nodes_find_peer(board, scope->identity->network, ends);
        if (ends->peer_node || !waits)
            return;
    }
}

/* Finds the part of the set that concerns this connection. Returns the first rule that does. */
static uint32_t survey(struct plan *plan, enum plan_moment moment)
{
    struct scope *scope = &plan->scope;
    const struct ruleset *set = scope->snapshot->set;
    uint32_t first = set->rule_count;
    scope->rule_limit = set->rule_count;
    plan->next_edge_ns = NEVER;
    if (!set->enabled || scope_is_spared(scope))
        return first;
    if (set->peer_node_sides & (BIT(SIDE_ANY) | BIT(scope->ends.side)))
        find_peer_node(scope, moment);
    for (uint32_t i = 0; i < scope->rule_limit; i++) {
        const struct rule *rule = &set->rules[i];
        if (!rule->enabled || !scope_matches_so_far(scope, set, &rule->match))
            continue;
        struct window window = rule_window(rule, scope->now_ns);
        plan->next_edge_ns = least(plan->next_edge_ns, window.next_edge_ns);
        first = (uint32_t)least(first, i);
        if (window.open && rule->final && rule->unit == UNIT_CONNECTION &&
            scope_matches(scope, set, &rule->match))
            scope->rule_limit = i + 1;
    }
    return first;
}

static bool only_spoils_handshakes(const struct ruleset *set, const struct rule *rule)
{
    const struct step *steps = ruleset_at(set, rule->steps);
    bool only = rule->effects == TLS_EFFECTS;
    for (uint32_t i = 0; only && i < rule->steps.count; i++)
        only = steps[i].tls != TLS_NO_CLOSE_NOTIFY;
    return only;
}

static bool is_due(const struct past *past, const struct scope *scope, const struct rule *rule,
                   enum plan_moment moment)
{
    bool connects = rule->effects & CONNECT_EFFECTS;
    if (moment == PLAN_GREETED && rule->match.needs_hello)
        return true;
    if (only_spoils_handshakes(scope->snapshot->set, rule))
        return false;
    if (moment <= PLAN_OPENING && !past->snapshot)
        return true;
    if (moment == PLAN_OPENING && !connects)
        return true;
    bool only_connects = connects && !(rule->effects & ~CONNECT_EFFECTS);
    return moment != PLAN_DIALLING && !only_connects && !seen_before(past, rule, scope->now_ns);
}

static void draw_connection_rule(struct plan *plan, const struct rule *rule,
                                 enum plan_moment moment)
{
    /* Durations count from when the rule came into force, not from when that was noticed. */
    uint64_t now_ns = plan->scope.now_ns;
    uint64_t began_ns = greatest(rule->enabled_ns, rule_window(rule, now_ns).opened_ns);
    ledger_draw(plan, rule,
                moment == PLAN_OPEN ? least(now_ns, greatest(began_ns, plan->seen_ns)) : now_ns,
                moment == PLAN_DIALLING);
    FOR_LIVE_FIRINGS (firing, rule->effects & TLS_EFFECTS ? plan->unit : NULL)
        if (firing->rule == rule && firing->step->tls && plan->veiled)
            firing_skipped(plan->unit, firing, plan->veil);
        else if (firing->rule == rule && firing->step->tls && moment != PLAN_GREETED &&
                 firing->step->tls != TLS_NO_CLOSE_NOTIFY)
            firing_skipped(plan->unit, firing, "the handshake had begun before the rule");
}

static void expect_bytes(struct plan *plan, const struct rule *rule)
{
    const struct step *steps = ruleset_at(plan->scope.snapshot->set, rule->steps);
    for (uint32_t i = 0; i < rule->steps.count; i++) {
        bool answers = steps[i].effects & ANSWER_EFFECTS;
        plan->may_hold_up |=
            !answers && (steps[i].effects & BYTE_EFFECTS) && (steps[i].directions & BIT(UP));
    }
}

static void expect_units(struct plan *plan, const struct rule *rule)
{
    plan->reads |= BIT(rule->unit);
    plan->may_edit |= (rule->effects & HTTP_EFFECTS) != 0;
    expect_bytes(plan, rule);
}

/* A request's host is the name that its client has asked for, perhaps with a port. */
static bool could_match_inside(const struct plan *plan, const struct rule *rule)
{
    const struct scope *scope = &plan->scope;
    const struct ruleset *set = scope->snapshot->set;
    const struct span *globs = ruleset_at(set, rule->match.hosts);
    const char *name = scope->server_name;
    bool could = !name || !*name || !rule->match.hosts.count;
    for (uint32_t i = 0; !could && i < rule->match.hosts.count; i++) {
        struct text glob = text_of(set, globs[i]);
        char host[UINT8_MAX + 1] = "";
        memcpy(host, glob.data, least(text_find(glob, ':'), sizeof host - 1));
        could = glob_match(host, name, strlen(name), GLOB_ANY_CASE);
    }
    return could && !(plan->absent & BIT(rule->unit));
}

static bool waits_for_hello(const struct scope *scope, const struct rule *rule)
{
    const struct ruleset *set = scope->snapshot->set;
    return rule->match.needs_hello && !scope_is_greeted(scope) &&
           scope_matches_so_far(scope, set, &rule->match) &&
           rule_in_force(set, rule, scope->now_ns);
}

static void report_missed_hello(struct scope *scope, const struct rule *rule)
{
    if (!only_spoils_handshakes(scope->snapshot->set, rule))
        scope_skipped(scope, rule,
                      "the connection's ClientHello passed unread, before the rule; add the rule "
                      "first, or use --tls");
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
    plan->awaits_opening = plan->awaits_hello = false;
    plan->reads = 0;
    plan->may_hold_up = plan->may_edit = false;
}

static void consider(struct plan *plan, const struct past *past, const struct rule *rule,
                     enum plan_moment moment)
{
    struct scope *scope = &plan->scope;
    bool waits = waits_for_hello(scope, rule);
    if ((plan->hidden & BIT(rule->unit)) || !(waits || scope_admits(scope, rule)))
        return;
    bool is_seen =
        !plan->obstacle && (!(plan->veiled & BIT(rule->unit)) || rule_takes_any_message(rule));
    if (moment == PLAN_DIALLING && !(rule->effects & CONNECT_EFFECTS)) {
        plan->awaits_opening = true;
    } else if (waits && !plan->is_past_hello && !plan->obstacle) {
        plan->awaits_hello = true;
        expect_bytes(plan, rule);
    } else if (!waits && rule->unit != UNIT_CONNECTION && is_seen) {
        expect_units(plan, rule);
    } else if (!is_due(past, scope, rule, moment)) {
        return;
    } else if (!waits && rule->unit == UNIT_CONNECTION) {
        draw_connection_rule(plan, rule, moment);
    } else if (waits && !plan->obstacle) {
        if (scope->ends.wire == WIRE_TLS)
            report_missed_hello(scope, rule);
    } else if (could_match_inside(plan, rule)) {
        scope_skipped(scope, rule, plan->obstacle ?: plan->veil);
    }
}

void plan_update(struct plan *plan, struct snapshot *snapshot, enum plan_moment moment)
{
    struct scope *scope = &plan->scope;
    struct past past = {scope->snapshot, scope->rule_limit, plan->seen_ns, scope->ends.peer_node};
    scope->snapshot = snapshot_hold(snapshot);
    uint32_t first = survey(plan, moment);
    scope_end_firings(scope);

    expect_nothing(plan);
    plan->is_unrecorded &= first < scope->rule_limit;
    for (uint32_t i = first; i < scope->rule_limit; i++)
        consider(plan, &past, &snapshot->set->rules[i], moment);
    if (plan->obstacle)
        scope_abandon_firings(scope, plan->obstacle);
    else if (moment != PLAN_DIALLING && snapshot->set->trace && !scope->unix_path)
        plan->reads |= (BIT(UNIT_COMMAND) | BIT(UNIT_EXCHANGE)) & ~(plan->hidden | plan->veiled);
    if (scope->ends.is_stub)
        plan->reads |= BIT(UNIT_EXCHANGE) & ~(plan->hidden | plan->veiled);
    plan->may_edit |= scope->ends.is_stub;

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
        if ((waits_for_hello(scope, rule) && !plan->is_past_hello) ||
            ((BIT(rule->unit) & UNITS_INSIDE & ~plan->veiled) && scope_admits(scope, rule) &&
             !is_firing(scope, rule)))
            scope_skipped(scope, rule, reason);
    scope_abandon_firings(scope, reason);
    tidy_unit(plan);
}

void plan_veil(struct plan *plan, unsigned kinds, const char *reason)
{
    struct scope *scope = &plan->scope;
    const struct ruleset *set = scope->snapshot->set;
    plan->veil = plan->veil ?: reason;
    unsigned closed = kinds;
    for (const struct rule *rule = set->rules; rule < set->rules + scope->rule_limit; rule++) {
        if (!(BIT(rule->unit) & kinds & plan->reads) || !scope_admits(scope, rule))
            continue;
        if (rule_takes_any_message(rule))
            closed &= ~BIT(UNIT_COMMAND);
        else if (!(plan->veiled & BIT(rule->unit)) && !is_firing(scope, rule) &&
                 could_match_inside(plan, rule))
            scope_skipped(scope, rule, plan->veil);
    }
    FOR_LIVE_FIRINGS (firing, plan->unit)
        if (firing->step->tls && !firing->applied && !scope->ends.is_decrypted)
            firing_skipped(plan->unit, firing, plan->veil);
    plan->veiled |= kinds;
    plan->reads &= ~closed;
    plan->may_edit = false;
    plan->may_hold_up &= plan->reads || plan->awaits_hello;
}

void plan_greet(struct plan *plan, const char *name)
{
    scope_name_server(&plan->scope, name);
    scope_set_wire(&plan->scope, WIRE_TLS);
    plan_update(plan, plan->scope.snapshot, PLAN_GREETED);
}

void plan_expect_no_hello(struct plan *plan)
{
    plan->is_past_hello = true;
    plan->awaits_hello = false;
    plan->may_hold_up &= plan->reads != 0;
}

void plan_miss_hello(struct plan *plan)
{
    struct scope *scope = &plan->scope;
    const struct ruleset *set = scope->snapshot->set;
    scope_set_wire(scope, WIRE_TLS);
    for (uint32_t i = 0; plan->awaits_hello && i < scope->rule_limit; i++)
        if (waits_for_hello(scope, &set->rules[i]))
            report_missed_hello(scope, &set->rules[i]);
    plan_expect_no_hello(plan);
}

bool plan_is_busy(const struct plan *plan)
{
    return plan->unit || plan->awaits_opening || plan->reads || plan->awaits_hello ||
           plan->scope.ends.is_stub || (plan->is_unrecorded && !plan->obstacle);
}

void plan_clear(struct plan *plan)
{
    unit_release(plan->unit);
    if (plan->scope.server_name)
        plan->scope.snapshot->runtime->give(plan->scope.server_name,
                                            strlen(plan->scope.server_name) + 1);
    snapshot_release(plan->scope.snapshot);
    *plan = (struct plan){0};
}
