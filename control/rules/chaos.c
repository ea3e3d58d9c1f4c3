/* The rule behind `--chaos`. */
#include "control/rules/error.h"
#include "control/rules/spelling.h"
#include "control/util/memory.h"

#include <stdlib.h>
#include <string.h>

static const char *const fault_names[] = {"delay", "status", "mutate_json", "header_havoc",
                                          "hang",  "drip",   NULL};
static const char *const fault_steps[] = {
    "delay=100ms jitter=2.9s count=5",
    "status=500,502,503,504 count=5",
    "mutate_json=30% count=4",
    "header_havoc=any count=4",
    "cut=hang",
    "drip=10B/1s",
};

/* BIT(index) for each fault named, or 0. */
static uint32_t choose_faults(const char *faults, struct rules_error *error)
{
    char *list = must(strdup(faults));
    uint32_t chosen = 0;
    for (char *rest = list; rest;) {
        const char *name = trim(strsep(&rest, ","));
        size_t i = 0;
        while (fault_names[i] && !same_name(same_name(name, "cut") ? "hang" : name, fault_names[i]))
            i++;
        if (!fault_names[i]) {
            error_at_key(error, "faults");
            error_unknown(error, "fault", name, fault_names);
            chosen = 0;
            break;
        }
        chosen |= BIT(i);
    }
    free(list);
    return chosen;
}

json_t *rules_chaos(double probability, const char *match, const char *faults,
                    struct rules_error *error)
{
    json_t *keys = rules_match_from_words(match, error);
    uint32_t chosen = keys && faults ? choose_faults(faults, error) : ~0U;
    json_t *rule = NULL;
    if (keys && chosen) {
        json_t *steps = must(json_array());
        for (size_t i = 0; fault_names[i]; i++)
            if (chosen & BIT(i))
                json_array_append_new(steps, json_string(fault_steps[i]));
        json_object_set_new(keys, "probability", json_real(probability));
        json_object_set_new(keys, "repeat", json_string("random"));
        json_object_set_new(keys, "steps", steps);
        rule = rules_canonical_rule("chaos", keys, error);
    }
    json_decref(keys);
    return rule;
}
