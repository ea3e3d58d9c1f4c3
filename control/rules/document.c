#include "control/rules/document.h"

#include "control/rules/error.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"

#include <stdlib.h>
#include <string.h>

#define TEXT_SETTING .type = TYPE_TEXT, .maximum = 1 << 20

const struct rules_key document_settings[] = {
    {"seed", .type = TYPE_TEXT, .maximum = RULES_ID_MAX_BYTES, .example = "staging-1"},
    {"redact_headers", .type = TYPE_NAME, .repeats = true, .example = "X-Secret"},
    {"metadata", .type = TYPE_JSON, .maximum = 65536, .example = "{}"},
    {"command", TEXT_SETTING, .example = "./tests"},
    {"server", TEXT_SETTING, .example = "./server"},
    {"options", TEXT_SETTING, .example = "--relay"},
    {"oracle", TEXT_SETTING, .repeats = true, .example = "./check"},
    {"expect", TEXT_SETTING, .example = "exit 1"},
    {"fingerprint", TEXT_SETTING, .example = "3f9a"},
    {"case_time", .type = TYPE_DURATION, .minimum = 1, .maximum = DURATION_MAX_NS,
     .example = "30s"},
    {"action", .type = TYPE_JSON, .maximum = 1 << 20, .repeats = true, .example = "{}"},
};
const size_t document_setting_count = sizeof document_settings / sizeof *document_settings;

const struct rules_key *setting_find(const char *name)
{
    for (size_t i = 0; i < document_setting_count; i++)
        if (same_name(name, document_settings[i].name))
            return &document_settings[i];
    return NULL;
}

void setting_unknown(const char *name, struct rules_error *error)
{
    const char *names[sizeof document_settings / sizeof *document_settings + 1] = {0};
    for (size_t i = 0; i < document_setting_count; i++)
        names[i] = document_settings[i].name;
    error_unknown(error, "setting", name, names);
}

struct collection collection_begin(struct rules_error *error)
{
    return (struct collection){error, must(json_object()), must(json_array()), must(json_object()),
                               0};
}

bool collection_set(struct collection *collection, const struct rules_key *setting, json_t *value)
{
    if (!value)
        return false;
    json_t *earlier = json_object_get(collection->settings, setting->name);
    if (earlier && setting->repeats)
        json_array_extend(earlier, value);
    else
        json_object_set(collection->settings, setting->name, value);
    bool bad_seed = !strcmp(setting->name, "seed") &&
                    !(json_is_string(value) &&
                      is_printable(json_string_value(value), json_string_length(value)));
    json_decref(value);
    if (bad_seed)
        return REFUSE(collection->error, "seed must be printable text");
    if (earlier && !setting->repeats)
        return REFUSE(collection->error, "%s is given twice; keep one", setting->name);
    return !earlier || json_array_size(earlier) <= RULES_ITEMS_MAX ||
           REFUSE(collection->error, "%s is given more than the limit of %d times", setting->name,
                  RULES_ITEMS_MAX);
}

static const char *id_of(const json_t *rule)
{
    return json_string_value(json_object_get(rule, "id"));
}

bool collection_add(struct collection *collection, json_t *rule)
{
    if (!rule)
        return false;
    const char *id = id_of(rule);
    json_array_append_new(collection->rules, rule);
    error_at_rule(collection->error, id);
    if (json_array_size(collection->rules) > RULES_MAX)
        return REFUSE(collection->error, "there are more than the limit of %d rules", RULES_MAX);
    collection->weight += json_weight(rule);
    if (collection->weight > JSON_WEIGHT_MAX)
        return REFUSE(collection->error, "the rules " JSON_WEIGHT_LIMIT);
    if (id && json_object_get(collection->ids, id))
        return REFUSE(collection->error, "an earlier rule has the same id; rename one");
    if (id)
        json_object_set_new(collection->ids, id, json_true());
    error_at_rule(collection->error, NULL);
    return true;
}

static void name_rules(struct collection *collection)
{
    unsigned number = 0;
    for (size_t i = 0; i < json_array_size(collection->rules); i++) {
        json_t *rule = json_array_get(collection->rules, i);
        if (id_of(rule))
            continue;
        char id[32];
        do
            snprintf(id, sizeof id, "rule-%u", ++number);
        while (json_object_get(collection->ids, id));
        json_t *named = must(json_pack("{ss}", "id", id));
        json_object_update(named, rule);
        json_array_set_new(collection->rules, i, named);
    }
}

json_t *collection_finish(struct collection *collection, bool read)
{
    json_t *document = read ? must(json_object()) : NULL;
    if (read) {
        for (size_t i = 0; i < document_setting_count; i++) {
            json_t *value = json_object_get(collection->settings, document_settings[i].name);
            if (value)
                json_object_set(document, document_settings[i].name, value);
        }
        name_rules(collection);
        json_object_set(document, "rules", collection->rules);
    }
    json_decref(collection->settings);
    json_decref(collection->rules);
    json_decref(collection->ids);
    return document;
}

json_t *rules_document_new(void)
{
    return must(json_pack("{s[]}", "rules"));
}

bool rules_document_add(json_t *document, const json_t *rule, struct rules_error *error)
{
    error_begin(error, NULL);
    json_t *rules = json_object_get(document, "rules");
    struct collection collection = collection_begin(error);
    bool added = true;
    for (size_t i = 0; added && i < json_array_size(rules); i++)
        added = collection_add(&collection, json_incref(json_array_get(rules, i)));
    added = added && collection_add(&collection, must(json_deep_copy(rule)));
    if (added) {
        name_rules(&collection);
        json_array_append(rules, json_array_get(collection.rules, json_array_size(rules)));
    }
    collection_finish(&collection, false);
    return added;
}
