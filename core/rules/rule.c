#include "core/rules/rule.h"

struct window rule_window(const struct rule *rule, uint64_t now_ns)
{
    uint64_t opened_ns = rule->added_ns + rule->start_ns;
    if (rule->start_ns && now_ns < opened_ns)
        return (struct window){.next_edge_ns = opened_ns};
    if (rule->duration_ns == NEVER)
        return (struct window){true, opened_ns, NEVER};

    if (rule->every_ns && now_ns > opened_ns)
        opened_ns = now_ns - (now_ns - opened_ns) % rule->every_ns;
    if (now_ns < opened_ns + rule->duration_ns)
        return (struct window){true, opened_ns, opened_ns + rule->duration_ns};
    return (struct window){.next_edge_ns = rule->every_ns ? opened_ns + rule->every_ns : NEVER};
}

uint64_t ruleset_next_edge_ns(const struct ruleset *set, uint64_t now_ns)
{
    uint64_t edge_ns = NEVER;
    for (uint32_t i = 0; i < set->rule_count; i++)
        edge_ns = least(edge_ns, rule_window(&set->rules[i], now_ns).next_edge_ns);
    return edge_ns;
}

bool rule_in_force(const struct ruleset *set, const struct rule *rule, uint64_t now_ns)
{
    return set->enabled && rule->enabled && rule_window(rule, now_ns).open;
}

int rule_step_index(const struct ruleset *set, const struct rule *rule, uint64_t firing,
                    uint64_t draw)
{
    const struct step *steps = ruleset_at(set, rule->steps);
    uint64_t total = steps[0].count;
    for (uint32_t i = 1; i < rule->steps.count; i++)
        total += steps[i].count;

    if (rule->repeat == REPEAT_RANDOM)
        firing = draw % total;
    else if (rule->repeat == REPEAT_CYCLE)
        firing %= total;

    for (uint32_t i = 0; i < rule->steps.count; i++) {
        if (firing < steps[i].count)
            return (int)i;
        firing -= steps[i].count;
    }
    return rule->repeat == REPEAT_NONE ? -1 : (int)rule->steps.count - 1;
}

bool ruleset_globs_match(const struct ruleset *set, struct span globs, const char *text,
                         size_t size, enum glob_case letters)
{
    const struct span *patterns = ruleset_at(set, globs);
    for (uint32_t i = 0; i < globs.count; i++)
        if (glob_match(ruleset_at(set, patterns[i]), text, size, letters))
            return true;
    return false;
}
