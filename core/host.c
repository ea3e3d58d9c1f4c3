#include "core/host.h"

static bool has_regex(const struct rule *rule)
{
    return rule->match.path_regex.offset != 0;
}

/* Frees `rules`, whose regexes are compiled up to rule `compiled`. */
static void discard(struct rules *rules, uint32_t compiled)
{
    const struct host *host = rules->host;
    struct ruleset *set = rules->set;
    for (uint32_t i = 0; rules->regexes && i < compiled; i++)
        if (has_regex(&set->rules[i]))
            regfree(&rules->regexes[i]);
    host->give(rules->regexes, set->rule_count * sizeof(regex_t));
    host->give(set, set->size_bytes);
    host->give(rules, sizeof *rules);
}

struct rules *rules_open(const struct host *host, struct board *board, struct process_slot *process,
                         struct ruleset *set)
{
    struct rules *rules = host->take(sizeof *rules);
    if (!rules) {
        host->give(set, set->size_bytes);
        return NULL;
    }
    *rules = (struct rules){1, host, board, process, set, NULL, {0}};

    for (uint32_t i = 0; i < set->rule_count; i++) {
        if (!has_regex(&set->rules[i]))
            continue;
        if (!rules->regexes)
            rules->regexes = host->take(set->rule_count * sizeof(regex_t));
        const char *pattern = ruleset_at(set, set->rules[i].match.path_regex);
        if (!rules->regexes || regcomp(&rules->regexes[i], pattern, REG_EXTENDED | REG_NOSUB)) {
            discard(rules, i);
            return NULL;
        }
    }
    return rules;
}

struct rules *rules_hold(struct rules *rules)
{
    atomic_fetch_add(&rules->references, 1);
    return rules;
}

void rules_release(struct rules *rules)
{
    if (rules && atomic_fetch_sub(&rules->references, 1) == 1)
        discard(rules, rules->set->rule_count);
}
