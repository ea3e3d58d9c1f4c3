#include "core/host.h"

#include <string.h>

static size_t regexes_bytes(const struct ruleset *set)
{
    for (uint32_t i = 0; i < set->rule_count; i++)
        if (set->rules[i].match.path_regex.offset)
            return set->rule_count * sizeof(regex_t *);
    return 0;
}

static void free_regex(const struct host *host, regex_t *regex)
{
    if (regex && !host->is_ending)
        regfree(regex);
    host->give(regex, sizeof *regex);
}

struct rules *rules_open(const struct host *host, struct board *board, struct process_slot *process,
                         struct ruleset *set)
{
    size_t size = sizeof(struct rules) + regexes_bytes(set);
    struct rules *rules = host->take(size);
    if (!rules) {
        host->give(set, set->size_bytes);
        return NULL;
    }
    memset(rules, 0, size);
    *rules = (struct rules){1, host, board, process, set, (void *)(rules + 1), {0}};
    return rules;
}

struct rules *rules_hold(struct rules *rules)
{
    atomic_fetch_add(&rules->references, 1);
    return rules;
}

void rules_release(struct rules *rules)
{
    if (!rules || atomic_fetch_sub(&rules->references, 1) != 1)
        return;
    const struct host *host = rules->host;
    size_t size = regexes_bytes(rules->set);
    for (size_t i = 0; i < size / sizeof(regex_t *); i++)
        free_regex(host, rules->regexes[i]);
    host->give(rules->set, rules->set->size_bytes);
    host->give(rules, sizeof *rules + size);
}

const regex_t *rules_regex(const struct rules *rules, const struct rule *rule)
{
    regex_t *_Atomic *place = &rules->regexes[rule - rules->set->rules];
    regex_t *known = atomic_load(place);
    regex_t *regex = known ? NULL : rules->host->take(sizeof *regex);
    if (!regex)
        return known;
    if (regcomp(regex, ruleset_at(rules->set, rule->match.path_regex), REG_EXTENDED | REG_NOSUB))
        rules->host->give(regex, sizeof *regex);
    else if (!atomic_compare_exchange_strong(place, &known, regex))
        free_regex(rules->host, regex);
    return atomic_load(place);
}
