#include "control/rules/draft.h"

#include "control/rules/error.h"
#include "control/rules/source.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <stdlib.h>
#include <string.h>

/* What other tools, or a first guess, call our keys. */
static const char *const synonyms[][2] = {
    {"latency", "delay"},      {"lag", "delay"},          {"sleep", "delay"},
    {"rate", "bandwidth"},     {"throttle", "bandwidth"}, {"toxicity", "probability"},
    {"chance", "probability"}, {"prob", "probability"},   {"percent", "probability"},
    {"reset", "cut"},          {"hang", "cut"},           {"loss_rate", "loss"},
    {"drop", "cut"},           {"url", "path"},           {"route", "path"},
    {"regex", "path_regex"},   {"code", "status"},        {"status_code", "status"},
    {"direction", "stream"},   {"weight", "count"},       {"ip", "peer"},
    {"address", "peer"},       {"slicer", "drip"},        {"limit_data", "cut_after"},
};

struct draft draft_begin(enum rules_files files, const char *file, struct rules_error *error)
{
    error_at_rule(error, NULL);
    return (struct draft){.error = error, .files = files, .file = file, .rule.line = error->line};
}

bool draft_name(struct draft *draft, const char *id)
{
    size_t size = strlen(id);
    error_at_key(draft->error, "id");
    if (!size || size > RULES_ID_MAX_BYTES)
        return REFUSE(draft->error, "a rule's id has 1 to %d bytes", RULES_ID_MAX_BYTES);
    if (strchr(id, '='))
        return REFUSE(draft->error, "'%s' is not an id; give the rule a name before its keys", id);
    if (!is_printable(id, size) || strpbrk(id, "[]") || strchr("-{ ", *id) || id[size - 1] == ' ' ||
        strspn(id, ".") == size)
        return REFUSE(draft->error,
                      "'%s' cannot be an id: use printable text without [ ] or =, that does not "
                      "start with - or { and is not just dots",
                      id);
    if (draft->id && strcmp(draft->id, id) != 0)
        return REFUSE(draft->error, "its id is also given as '%s'", id);
    if (!draft->id)
        draft->id = text_printf("%s", id);
    error_at_rule(draft->error, id);
    return true;
}

static const char *suggest_key(const char *typed)
{
    enum { SYNONYMS = sizeof synonyms / sizeof *synonyms };
    const char *names[KEYS + SYNONYMS + 2] = {"step"};
    for (size_t i = 0; i < KEYS; i++)
        names[1 + i] = rules_keys[i].name;
    for (size_t i = 0; i < SYNONYMS; i++)
        names[1 + KEYS + i] = synonyms[i][0];
    const char *nearest = nearest_name(typed, names);
    for (size_t i = 0; i < SYNONYMS; i++)
        if (nearest == synonyms[i][0])
            return synonyms[i][1];
    return nearest;
}

const struct rules_key *draft_key(struct draft *draft, const char *name)
{
    const struct rules_key *key = rules_key_find(name);
    error_at_key(draft->error, key ? key->name : name);
    if (key)
        return key;
    if (same_name(name, "seed"))
        return REFUSE_NULL(draft->error, "seed is not a key of one rule; put it above the first "
                                         "rule of a file, or use --seed");
    if (same_name(name, "timeout"))
        return REFUSE_NULL(draft->error,
                           "unknown key '%s'; to make a program time out, write cut=hang, or "
                           "connect=timeout for its dial",
                           name);
    const char *nearest = suggest_key(name);
    if (nearest && !strcmp(nearest, "step"))
        return REFUSE_NULL(draft->error,
                           "unknown key '%s'; steps are set apart by 'then' in words, are 'step' "
                           "lines in INI, and a 'steps' array in JSON",
                           name);
    if (nearest)
        return REFUSE_NULL(draft->error, "unknown key '%s'; did you mean '%s'?", name, nearest);
    return REFUSE_NULL(draft->error, "unknown key '%.60s'; 'snag add --help' lists the keys", name);
}

static bool add_step(struct draft *draft)
{
    if (draft->step_count == RULES_STEPS_MAX)
        return REFUSE(draft->error, "has more than the limit of %d steps; count repeats a step",
                      RULES_STEPS_MAX);
    if (!(draft->step_count & (draft->step_count - 1))) /* the room doubles */
        draft->steps =
            must(reallocarray(draft->steps, 2 * draft->step_count + 1, sizeof *draft->steps));
    draft->steps[draft->step_count++] = (struct fields){.line = draft->error->line};
    draft->error->step = (unsigned)draft->step_count;
    return true;
}

static bool refuse_stray_key(struct draft *draft, const char *name)
{
    error_at_key(draft->error, name);
    draft->error->step = 0;
    return REFUSE(draft->error,
                  "%s belongs to a step, and this rule lists its steps; move it "
                  "into each step that needs it",
                  name);
}

bool draft_open_step(struct draft *draft)
{
    error_at_key(draft->error, NULL);
    for (size_t key = 0; !draft->lists_steps && draft->step_count && key < KEYS; key++)
        if (draft->steps->values[key]) {
            draft->error->line = draft->steps->lines[key];
            return refuse_stray_key(draft, rules_keys[key].name);
        }
    draft->lists_steps = draft->in_step = true;
    return add_step(draft);
}

void draft_close_step(struct draft *draft)
{
    draft->in_step = false;
    draft->error->step = 0;
}

bool draft_next_step(struct draft *draft)
{
    error_at_key(draft->error, NULL);
    if (!draft->step_count)
        return REFUSE(draft->error, "no effect comes before 'then'; for none, write 'pass then'");
    draft->in_step = true;
    return add_step(draft);
}

/* Where the key goes, or NULL if it may not stand here. */
static struct fields *fields_for(struct draft *draft, const struct rules_key *key)
{
    error_at_key(draft->error, key->name);
    if (!key_of_step(key) && draft->in_step)
        return REFUSE_NULL(draft->error, "%s belongs to the whole rule; move it %s", key->name,
                           draft->lists_steps ? "out of the step" : "before the first 'then'");
    if (!key_of_step(key)) {
        draft->error->step = 0;
        return &draft->rule;
    }
    if (draft->lists_steps && !draft->in_step) {
        refuse_stray_key(draft, key->name);
        return NULL;
    }
    if (!draft->step_count)
        add_step(draft);
    draft->error->step = (unsigned)draft->step_count;
    return &draft->steps[draft->step_count - 1];
}

/* Takes `value` over. It is NULL if it was refused. */
static bool store(struct draft *draft, struct fields *fields, const struct rules_key *key,
                  json_t *value)
{
    json_t **place = &fields->values[key_id(key)];
    if (!value)
        return false;
    draft->weight += json_weight(value);
    if (draft->weight > JSON_WEIGHT_MAX) {
        json_decref(value);
        return REFUSE(draft->error, "the rule " JSON_WEIGHT_LIMIT);
    }
    if (!*place) {
        *place = value;
        fields->lines[key_id(key)] = draft->error->line;
        return true;
    }
    if (key->repeats)
        json_array_extend(*place, value);
    json_decref(value);
    if (key->repeats)
        return json_array_size(*place) <= RULES_ITEMS_MAX ||
               REFUSE(draft->error, "%s is given more than the limit of %d times", key->name,
                      RULES_ITEMS_MAX);
    if (key->list)
        return REFUSE(draft->error,
                      "%s is given twice; give it once, with commas between its items", key->name);
    return REFUSE(draft->error, "%s is given twice; keep one%s", key->name,
                  key_of_step(key) ? ", or start another step" : "");
}

static bool read_body_file(struct draft *draft, const char *name, struct bytes *body)
{
    if (draft->files != RULES_READ_FILES)
        return REFUSE(draft->error, "body_file is refused here, since the daemon reads no files; "
                                    "send the text as body");
    if (!name || !*name)
        return REFUSE(draft->error, "body_file takes the name of a file");
    const char *slash = draft->file && *name != '/' ? strrchr(draft->file, '/') : NULL;
    char *path = slash ? text_printf("%.*s/%s", (int)(slash - draft->file), draft->file, name)
                       : text_printf("%s", name);
    const char *problem = source_read(path, RULES_BODY_MAX_BYTES, body);
    if (problem)
        error_write(draft->error, "body_file=%s: %s", path, problem);
    free(path);
    return !problem;
}

bool draft_set_text(struct draft *draft, const struct rules_key *key, const char *text)
{
    struct fields *fields = fields_for(draft, key);
    struct bytes literal;
    if (!fields)
        return false;
    if (key->type == TYPE_FILE) {
        if (!read_body_file(draft, text, &literal))
            return false;
        key = &rules_keys[KEY_BODY];
    } else if (!value_has_escapes(key)) {
        literal = bytes_copy(text, strlen(text));
    } else if (!unescape(text, &literal)) {
        return REFUSE(draft->error, "%s: \\x needs two hex digits; write a plain backslash as \\\\",
                      key->name);
    }
    json_t *value = value_from_text(key, literal, draft->error);
    free(literal.data);
    return store(draft, fields, key, value);
}

bool draft_set_json(struct draft *draft, const struct rules_key *key, const json_t *json)
{
    if (json_is_null(json))
        return true;
    if (key->type == TYPE_FILE)
        return draft_set_text(draft, key, plain_string(json));
    struct fields *fields = fields_for(draft, key);
    return fields && store(draft, fields, key, value_from_json(key, json, draft->error));
}

static void drop_defaults(struct fields *fields)
{
    for (size_t id = 0; id < KEYS; id++) {
        const struct rules_key *key = &rules_keys[id];
        if (!fields->values[id] || !key->fallback)
            continue;
        struct bytes text = value_text(key, fields->values[id]);
        if (!strcmp(text.data, key->fallback)) {
            json_decref(fields->values[id]);
            fields->values[id] = NULL;
        }
        free(text.data);
    }
}

static json_t *with_fields(json_t *object, const struct fields *fields)
{
    for (size_t key = 0; key < KEYS; key++)
        if (fields->values[key])
            json_object_set_nocheck(object, rules_keys[key].name, fields->values[key]);
    return object;
}

static json_t *canonical_rule(struct draft *draft)
{
    drop_defaults(&draft->rule);
    for (size_t i = 0; i < draft->step_count; i++)
        drop_defaults(&draft->steps[i]);
    if (!draft_can_act(draft))
        return NULL;

    json_t *rule = with_fields(must(json_pack("{ss*}", "id", draft->id)), &draft->rule);
    json_t *steps = must(json_array());
    for (size_t i = 0; i < draft->step_count; i++)
        json_array_append_new(steps, with_fields(must(json_object()), &draft->steps[i]));
    json_object_set_new(rule, "steps", steps);
    return rule;
}

static void clear_fields(struct fields *fields)
{
    for (size_t key = 0; key < KEYS; key++)
        json_decref(fields->values[key]);
}

json_t *draft_finish(struct draft *draft, bool read)
{
    json_t *rule = read ? canonical_rule(draft) : NULL;
    clear_fields(&draft->rule);
    for (size_t i = 0; i < draft->step_count; i++)
        clear_fields(&draft->steps[i]);
    free(draft->steps);
    free(draft->id);
    *draft = (struct draft){0};
    return rule;
}
