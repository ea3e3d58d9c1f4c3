/* Rules and documents as JSON. */
#include "control/rules/document.h"
#include "control/rules/error.h"

#include <string.h>

static bool read_words(struct draft *draft, const json_t *words)
{
    if (plain_string(words))
        return draft_add_words(draft, plain_string(words), false);
    bool texts = json_is_array(words);
    for (size_t i = 0; texts && i < json_array_size(words); i++) {
        const char *word = plain_string(json_array_get(words, i));
        if (word && !draft_add_word(draft, word))
            return false;
        texts = word != NULL;
    }
    return texts || REFUSE(draft->error, "words takes one string, or an array of strings");
}

static bool read_member(struct draft *draft, const char *name, const json_t *value)
{
    const struct rules_key *key = draft_key(draft, name);
    return key && draft_set_json(draft, key, value);
}

static bool read_step(struct draft *draft, const json_t *step)
{
    if (json_is_string(step))
        return read_words(draft, step);
    if (!json_is_object(step))
        return REFUSE(draft->error, "a step is an object such as {\"delay\": \"1s\"}, or words");
    if (!json_object_size(step))
        return draft_add_word(draft, "pass");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)step, name, value) {
        if (!read_member(draft, name, value))
            return false;
    }
    return true;
}

static bool read_steps(struct draft *draft, const json_t *steps)
{
    error_at_key(draft->error, "steps");
    if (!json_array_size(steps))
        return REFUSE(draft->error, "steps takes an array of one or more steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        if (!draft_open_step(draft) || !read_step(draft, json_array_get(steps, i)))
            return false;
        draft_close_step(draft);
    }
    return true;
}

static bool read_rule(struct draft *draft, const json_t *rule)
{
    if (!json_is_object(rule))
        return REFUSE(draft->error, "a rule is an object such as {\"delay\": \"200ms\"}");
    json_t *id = json_object_get(rule, "id");
    if (id && !json_is_null(id)) {
        error_at_key(draft->error, "id");
        if (!plain_string(id))
            return REFUSE(draft->error, "a rule's id is a string");
        if (!draft_name(draft, plain_string(id)))
            return false;
    }

    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)rule, name, value) {
        bool apart = !strcmp(name, "id") || !strcmp(name, "steps") || !strcmp(name, "words");
        if (!apart && !read_member(draft, name, value))
            return false;
    }
    json_t *steps = json_object_get(rule, "steps");
    json_t *words = json_object_get(rule, "words");
    error_at_key(draft->error, NULL);
    return (!words || read_words(draft, words)) && (!steps || read_steps(draft, steps));
}

json_t *rules_canonical_rule(const char *id, const json_t *rule, struct rules_error *error)
{
    error_begin(error, NULL);
    struct draft draft = draft_begin(RULES_NO_FILES, NULL, error);
    return draft_finish(&draft, (!id || draft_name(&draft, id)) && read_rule(&draft, rule));
}

static bool read_settings(struct collection *collection, const json_t *document)
{
    struct rules_error *error = collection->error;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)document, name, value) {
        const struct rules_key *setting = setting_find(name);
        bool absent = json_is_null(value) || (setting && setting->repeats && json_is_array(value) &&
                                              !json_array_size(value));
        if (!strcmp(name, "rules") || (setting && absent))
            continue;
        error_at_key(error, name);
        if (!setting)
            setting_unknown(name, error);
        if (!setting ||
            !collection_set(collection, setting, value_from_json(setting, value, error)))
            return false;
    }
    return true;
}

json_t *document_from_json(const json_t *json, const char *file, enum rules_files files,
                           struct rules_error *error)
{
    if (json_object_get(json, "schema"))
        return document_from_model(json, error);
    const json_t *rules = json_is_array(json) ? json : json_object_get(json, "rules");
    if (!json_is_array(rules))
        return REFUSE_NULL(error, "expected {\"rules\": [...]}, or an array of rules; put a single "
                                  "rule in [ ]");

    struct collection collection = collection_begin(error);
    bool read = read_settings(&collection, json);
    for (size_t i = 0; read && i < json_array_size(rules); i++) {
        struct draft draft = draft_begin(files, file, error);
        char position[32];
        snprintf(position, sizeof position, "#%zu", i + 1); /* until it has an id */
        error_at_rule(error, position);
        read = read_rule(&draft, json_array_get(rules, i));
        read = collection_add(&collection, draft_finish(&draft, read));
    }
    return collection_finish(&collection, read);
}

json_t *rules_canonical_document(const json_t *document, struct rules_error *error)
{
    error_begin(error, NULL);
    return document_from_json(document, NULL, RULES_NO_FILES, error);
}
