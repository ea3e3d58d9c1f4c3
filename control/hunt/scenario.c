#include "control/hunt/scenario.h"

#include "control/rules/rules.h"
#include "control/util/memory.h"
#include "control/util/tree.h"
#include "core/base/choice.h"

#include <sha2.h>
#include <stdlib.h>
#include <string.h>

json_t *scenario_empty(void)
{
    return rules_document_new();
}

json_t *scenario_copy(const json_t *scenario)
{
    return must(json_deep_copy(scenario));
}

json_t *scenario_rules(const json_t *scenario)
{
    return json_object_get(scenario, "rules");
}

json_t *scenario_rule(const json_t *scenario, size_t index)
{
    return json_array_get(scenario_rules(scenario), index);
}

json_t *scenario_steps(const json_t *rule)
{
    return json_object_get(rule, "steps");
}

size_t scenario_rule_count(const json_t *scenario)
{
    return json_array_size(scenario_rules(scenario));
}

json_t *scenario_actions(const json_t *scenario)
{
    return json_object_get(scenario, "action");
}

json_t *scenario_with_actions(const json_t *scenario, json_t *actions)
{
    json_t *result = scenario ? must(json_copy((json_t *)scenario)) : scenario_empty();
    json_object_del(result, "action");
    if (json_array_size(actions))
        json_object_set(result, "action", actions);
    json_decref(actions);
    return result;
}

bool scenario_is_condition(const json_t *action)
{
    return json_object_get(action, "mutate") != NULL;
}

uint64_t scenario_number(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

void scenario_set_number(json_t *object, const char *key, uint64_t number)
{
    if (number)
        json_object_set_new(object, key, json_integer((json_int_t)number));
    else
        json_object_del(object, key);
}

json_t *scenario_finish(const json_t *scenario)
{
    struct rules_error error;
    return rules_canonical_document(scenario, &error);
}

json_t *scenario_match_of(const json_t *rule)
{
    json_t *match = must(json_object());
    for (size_t i = 0; i < rules_key_count; i++) {
        const json_t *value = json_object_get(rule, rules_keys[i].name);
        if (value && rules_keys[i].group == GROUP_MATCH)
            json_object_set_new(match, rules_keys[i].name, json_deep_copy(value));
    }
    return match;
}

char *scenario_key(const json_t *value)
{
    return must(json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY));
}

char *scenario_words(const json_t *scenario)
{
    char *result;
    size_t size;
    FILE *out = must(open_memstream(&result, &size));
    for (size_t i = 0; i < scenario_rule_count(scenario); i++) {
        char *words = rules_to_words(scenario_rule(scenario, i));
        fprintf(out, "%s%s", i ? "; " : "", words);
        free(words);
    }
    fclose(out);
    return must(result);
}

json_t *scenario_triggers(const json_t *scenario)
{
    json_t *triggers = must(json_object());
    for (size_t i = 0; i < scenario_rule_count(scenario); i++) {
        json_t *match = scenario_match_of(scenario_rule(scenario, i));
        char *key = scenario_key(match);
        json_object_set_new(triggers, key, json_true());
        free(key);
        json_decref(match);
    }
    FOR_ITEMS (action, scenario_actions(scenario))
        if (scenario_is_condition(action))
            json_object_set_new(triggers, tree_text(action, "mutate"), json_true());
    return triggers;
}

uint64_t scenario_hash(uint64_t key, const json_t *value)
{
    char *text = scenario_key(value);
    uint64_t hash = choice_hash(key, text, strlen(text));
    free(text);
    return hash;
}

struct fingerprint scenario_fingerprint(const json_t *scenario, struct failure failure)
{
    json_t *identity =
        must(json_pack("{ssso}", "expect", failure.expect, "targets", scenario_triggers(scenario)));
    char *key = scenario_key(identity);
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((const uint8_t *)key, strlen(key), digest);
    free(key);
    json_decref(identity);

    struct fingerprint fingerprint = {""};
    memcpy(fingerprint.text, digest, sizeof fingerprint.text - 1);
    return fingerprint;
}

struct fingerprint scenario_wide_fingerprint(const json_t *scenario, struct failure failure)
{
    json_t *wide = scenario_copy(scenario);
    for (size_t i = 0; i < scenario_rule_count(wide); i++) {
        json_object_del(scenario_rule(wide, i), "command");
        json_object_del(scenario_rule(wide, i), "per");
    }
    struct fingerprint fingerprint = scenario_fingerprint(wide, failure);
    json_decref(wide);
    return fingerprint;
}
