/* A rule while it is being read. Words, INI, JSON and models all fill a draft, so they accept and
 * refuse the same things. Each function takes its place from the draft's error, and moves it on. */
#ifndef SNAG_CONTROL_RULES_DRAFT_H
#define SNAG_CONTROL_RULES_DRAFT_H

#include "control/rules/value.h"

/* The keys of the rule itself, or of one step. */
struct fields {
    json_t *values[KEYS]; /* canonical; NULL if absent */
    unsigned lines[KEYS];
    unsigned line; /* where they begin */
};

struct draft {
    struct rules_error *error;
    enum rules_files files;
    const char *file; /* `body_file` is relative to its folder; NULL for the working directory */
    char *id;
    struct fields rule;
    struct fields *steps;
    size_t step_count;
    size_t weight;    /* of its values */
    bool lists_steps; /* its steps come from `step` lines or a `steps` array */
    bool in_step;     /* so rule keys are refused */
};

struct draft draft_begin(enum rules_files files, const char *file, struct rules_error *error);

bool draft_name(struct draft *draft, const char *id);

/* The key of that name, or a refusal with a suggestion. */
const struct rules_key *draft_key(struct draft *draft, const char *name);

/* `text` is spelled as in words, with its quotes removed. */
bool draft_set_text(struct draft *draft, const struct rules_key *key, const char *text);
bool draft_set_json(struct draft *draft, const struct rules_key *key, const json_t *json);

/* Brackets one `step` line, or one entry of `steps`. */
bool draft_open_step(struct draft *draft);
void draft_close_step(struct draft *draft);

/* `then`. */
bool draft_next_step(struct draft *draft);

/* Frees the draft. If `read` is true, checks it first, and returns the canonical rule. */
json_t *draft_finish(struct draft *draft, bool read);

/* Refuses combinations that cannot act. Defined in combination.c. */
bool draft_can_act(const struct draft *draft);

/* Reads words into the draft. With `comments`, a word that starts with ; or # ends them. Defined in
 * words.c. */
bool draft_add_words(struct draft *draft, const char *words, bool comments);
bool draft_add_word(struct draft *draft, const char *word);

#endif
