#include "core/rules/lookup.h"

#include <string.h>

static bool concerns(const struct scope *scope, const struct rule *rule)
{
    const struct ruleset *set = scope->snapshot->set;
    return rule_in_force(set, rule, scope->now_ns) && scope_is_of_process(scope, set, &rule->match);
}

void lookup_draw(struct lookup *lookup, const char *name)
{
    struct scope *scope = &lookup->scope;
    const struct ruleset *set = scope->snapshot->set;
    struct request_label label = {0};
    memcpy(label.host, name, strnlen(name, sizeof label.host - 1));
    label.marks = name[strlen(label.host)] ? MARK_SHORT_HOST : 0;
    if (set->trace)
        scope_report(scope, EVENT_LOOKUP, &label, NULL);
    bool is_hidden = false;
    for (const struct rule *rule = set->rules; rule < set->rules + set->rule_count; rule++) {
        bool is_named = match_names_peer(set, &rule->match, name);
        if (!concerns(scope, rule) || (rule->match.peers.offset && !is_named))
            continue;
        lookup->is_stubbed |= rule->stubs && is_named;
        if (rule->match.side != SIDE_LOOKUP || is_hidden)
            continue;
        unit_draw(&lookup->unit, scope, rule, &label);
        is_hidden = rule->final;
    }
}

struct lookup_verdict lookup_judge(struct lookup *lookup, uint64_t patience_ns)
{
    struct lookup_verdict verdict = {0};
    lookup->scope.rule_limit = lookup->scope.snapshot->set->rule_count;
    scope_end_firings(&lookup->scope);
    FOR_LIVE_FIRINGS (firing, lookup->unit) {
        const struct step *step = firing->step;
        bool answers = step->dns.offset && !verdict.answer;
        if (answers)
            verdict.answer = ruleset_at(firing->snapshot->set, step->dns);
        verdict.due_ns = (verdict.due_ns ?: firing->since_ns) + step->dns_delay_ns +
                         (answers && strcmp(verdict.answer, DNS_TIMEOUT) == 0 ? patience_ns : 0);
        if (answers || (step->effects & BIT(EFFECT_DNS_DELAY)))
            firing_applied(lookup->unit, firing);
        else
            firing_skipped(lookup->unit, firing, "an earlier rule answered the lookup");
    }
    return verdict;
}

static bool needs_lookups(const struct scope *scope, const struct rule *rule, uint64_t instance)
{
    bool has_only_names = rule->match.peer_names.count && !rule->match.peers.count;
    return (rule->match.side == SIDE_LOOKUP || has_only_names) && rule->instance > instance &&
           concerns(scope, rule);
}

bool lookup_is_wanted(const struct scope *scope, uint64_t instance)
{
    const struct ruleset *set = scope->snapshot->set;
    for (const struct rule *rule = set->rules; rule < set->rules + set->rule_count; rule++)
        if (needs_lookups(scope, rule, instance))
            return true;
    return false;
}

uint64_t lookup_report_unseen(struct scope *scope, uint64_t instance, const char *reason)
{
    const struct ruleset *set = scope->snapshot->set;
    uint64_t newest = instance;
    for (const struct rule *rule = set->rules; rule < set->rules + set->rule_count; rule++)
        if (needs_lookups(scope, rule, instance)) {
            newest = greatest(newest, rule->instance);
            scope_skipped(scope, rule, reason);
        }
    return newest;
}
