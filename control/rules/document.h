/* Whole documents: their settings, their rules' ids, and the readers of each format. */
#ifndef SNAG_CONTROL_RULES_DOCUMENT_H
#define SNAG_CONTROL_RULES_DOCUMENT_H

#include "control/rules/draft.h"

/* What may stand beside the rules. Each is read and printed like a rule's key. */
extern const struct rules_key document_settings[];
extern const size_t document_setting_count;

/* NULL if there is none of that name. */
const struct rules_key *setting_find(const char *name);
void setting_unknown(const char *name, struct rules_error *error);

struct collection {
    struct rules_error *error;
    json_t *settings;
    json_t *rules;
    json_t *ids;   /* as a set */
    size_t weight; /* of the rules */
};

struct collection collection_begin(struct rules_error *error);

/* These take over `value` and `rule`, which are NULL if they were refused. */
bool collection_set(struct collection *collection, const struct rules_key *setting, json_t *value);
bool collection_add(struct collection *collection, json_t *rule);

/* Frees the collection. If `read` is true, returns the canonical document. */
json_t *collection_finish(struct collection *collection, bool read);

/* `file` and `files` are as for rules_from_text. The INI reader changes `text`. */
json_t *document_from_json(const json_t *json, const char *file, enum rules_files files,
                           struct rules_error *error);
json_t *document_from_ini(char *text, const char *file, enum rules_files files,
                          struct rules_error *error);
json_t *document_from_model(const json_t *model, struct rules_error *error);

#endif
