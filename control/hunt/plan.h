/* A plan is the rules document of one case. Its rules have the canonical shape, and those that the
 * hunt made have no id until plan_finish. No function changes a plan that it is given, and each
 * JSON result is a new reference. */
#ifndef SNAG_CONTROL_HUNT_PLAN_H
#define SNAG_CONTROL_HUNT_PLAN_H

#include "control/hunt/failure.h"

#include <jansson.h>
#include <stdint.h>

struct fingerprint {
    char text[17];
};

json_t *plan_empty(void);
json_t *plan_copy(const json_t *plan);

/* Borrowed from the plan. */
json_t *plan_rules(const json_t *plan);
json_t *plan_rule(const json_t *plan, size_t index);
json_t *plan_steps(const json_t *rule);
size_t plan_rule_count(const json_t *plan);

/* `skip`, `times` or `count`, where 0 stands for a key that is absent. */
uint64_t plan_number(const json_t *object, const char *key);
void plan_set_number(json_t *object, const char *key, uint64_t number);

/* The canonical document, with ids. NULL if the rules language refuses it. */
json_t *plan_finish(const json_t *plan);

/* Only the match keys of a rule. */
json_t *plan_match_of(const json_t *rule);

/* Equal for equal values. For free(). */
char *plan_key(const json_t *value);

/* The words of each rule, with "; " between rules. For free(). */
char *plan_words(const json_t *plan);

/* Depends on the failure and on the set of the rules' targets: not on the seed, the kinds of
 * fault, their values, their occurrences or their order. */
struct fingerprint plan_fingerprint(const json_t *plan, struct failure failure);

#endif
