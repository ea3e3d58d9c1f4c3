#include "control/cli/rule_options.h"

/* Takes over `rule`, which is NULL if `error` is already filled in. */
static bool append(json_t *document, json_t *rule, struct rules_error *error)
{
    bool added = rule && rules_document_add(document, rule, error);
    json_decref(rule);
    return added;
}

static bool append_all(json_t *document, const struct rule_options *options,
                       struct rules_error *error)
{
    for (size_t i = 0; i < options->words.count; i++) {
        json_t *rule = rules_from_words(NULL, options->words.items[i], RULES_READ_FILES, error);
        if (!append(document, rule, error))
            return false;
    }
    double probability = 0;
    return !options->chaos ||
           (rules_parse_probability("--chaos", options->chaos, &probability, error) &&
            append(document, rules_chaos(probability, options->match, options->faults, error),
                   error));
}

json_t *rule_options_read(const struct rule_options *options, struct rules_error *error)
{
    json_t *document = options->file ? rules_load_file(options->file, error) : rules_document_new();
    if (document && append_all(document, options, error))
        return document;
    json_decref(document);
    return NULL;
}
