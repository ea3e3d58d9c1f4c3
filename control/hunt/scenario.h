/* A scenario is the rules document of one case, with its actions if the workload has any. Its rules
 * have the canonical shape, and those that the hunt made have no id until scenario_finish. No
 * function changes a scenario that it is given, and each JSON result is a new reference. */
#ifndef SNAG_CONTROL_HUNT_SCENARIO_H
#define SNAG_CONTROL_HUNT_SCENARIO_H

#include "control/hunt/failure.h"

#include <jansson.h>
#include <stdint.h>

struct fingerprint {
    char text[17];
};

json_t *scenario_empty(void);
json_t *scenario_copy(const json_t *scenario);

/* Borrowed from the scenario. */
json_t *scenario_rules(const json_t *scenario);
json_t *scenario_rule(const json_t *scenario, size_t index);
json_t *scenario_steps(const json_t *rule);
size_t scenario_rule_count(const json_t *scenario);

json_t *scenario_actions(const json_t *scenario); /* or NULL */

/* The scenario's rules and seed, with other actions, which this takes over. Either may be NULL. */
json_t *scenario_with_actions(const json_t *scenario, json_t *actions);

bool scenario_is_condition(const json_t *action);

/* As keys: what its rules aim at, and the names of its conditions. */
json_t *scenario_triggers(const json_t *scenario);

/* `skip`, `times` or `count`, where 0 stands for a key that is absent. */
uint64_t scenario_number(const json_t *object, const char *key);
void scenario_set_number(json_t *object, const char *key, uint64_t number);

/* The canonical document, with ids. NULL if the rules language refuses it. */
json_t *scenario_finish(const json_t *scenario);

/* Only the match keys of a rule. */
json_t *scenario_match_of(const json_t *rule);

/* Equal for equal values. For free(). */
char *scenario_key(const json_t *value);

/* The hash of that text, under a key. */
uint64_t scenario_hash(uint64_t key, const json_t *value);

/* The words of each rule, with "; " between rules. For free(). */
char *scenario_words(const json_t *scenario);

/* Depends on the failure and on its triggers: not on the seed, the kinds of
 * fault, their values, their occurrences or their order. */
struct fingerprint scenario_fingerprint(const json_t *scenario, struct failure failure);

/* That of the same failure, were its rules aimed at whole connections, and not at their commands or
 * messages. Users of version 1 have stored these. */
struct fingerprint scenario_wide_fingerprint(const json_t *scenario, struct failure failure);

#endif
