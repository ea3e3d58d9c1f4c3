/* Rules as words: `key=value ... then ...`. */
#include "control/rules/draft.h"
#include "control/rules/error.h"
#include "control/util/memory.h"

#include <stdlib.h>
#include <string.h>

static bool refuse_bare_word(struct draft *draft, const char *word)
{
    const struct rules_key *key = rules_key_find(word);
    if (key) {
        error_at_key(draft->error, key->name);
        return REFUSE(draft->error, "%s needs a value, with no space around the =, as in %s=%s",
                      key->name, key->name, key->example);
    }
    if (*draft->error->key)
        return REFUSE(draft->error,
                      "'%.60s' is not key=value, then or pass; if it belongs to %s, put that whole "
                      "value in quotes",
                      word, draft->error->key);
    return REFUSE(draft->error, "'%.60s' is not key=value, then or pass", word);
}

bool draft_add_word(struct draft *draft, const char *word)
{
    if (same_name(word, "then"))
        return draft_next_step(draft);
    if (same_name(word, "pass"))
        return draft_set_text(draft, &rules_keys[KEY_PASS], "yes");
    const char *equals = strchr(word, '=');
    if (!equals || equals == word)
        return refuse_bare_word(draft, word);

    if (!strncmp(word, "id=", 3))
        return draft_name(draft, equals + 1);

    char *name = must(strndup(word, (size_t)(equals - word)));
    const struct rules_key *key = draft_key(draft, name);
    free(name);
    return key && draft_set_text(draft, key, equals + 1);
}

/* Writes one word, and returns what follows it, or NULL. A quote counts only where a word or its
 * value starts, so that body={"a":1} and contains=it's keep theirs. */
static const char *split_word(const char *words, FILE *out, struct rules_error *error)
{
    size_t name_size = strcspn(words, BLANKS "=\"'");
    size_t plain_size = words[name_size] == '=' ? name_size + 1 : 0;
    if (starts_with_curly_quote(words + plain_size)) {
        error_at_key(error, NULL);
        return REFUSE_NULL(error, "%.60s has a curly quote; use straight quotes around the value",
                           words);
    }
    if (words[plain_size] != '"' && words[plain_size] != '\'') {
        plain_size = strcspn(words, BLANKS);
        if (memmem(words, plain_size, NO_BREAK_SPACE, 2)) {
            error_at_key(error, NULL);
            return REFUSE_NULL(
                error,
                "'%.*s' holds a no-break space; type a plain one, or put the value in quotes",
                (int)least(plain_size, 60), words);
        }
        fwrite(words, 1, plain_size, out);
        return words + plain_size;
    }
    fwrite(words, 1, plain_size, out);
    const char *rest = unquote(words + plain_size, out);
    if (rest && (!*rest || strchr(BLANKS, *rest)))
        return rest;
    error_at_key(error, plain_size ? strndupa(words, least(name_size, sizeof error->key)) : NULL);
    if (!rest)
        return REFUSE_NULL(error, "the quote in %.60s is never closed", words);
    return REFUSE_NULL(error,
                       "text follows the closing quote in %.60s; quote the whole value, with the "
                       "other kind of quote inside",
                       words);
}

bool draft_add_words(struct draft *draft, const char *words, bool comments)
{
    for (;;) {
        words += strspn(words, BLANKS);
        if (!*words || (comments && strchr(";#", *words)))
            return true;
        struct writer word;
        words = split_word(words, writer_open(&word), draft->error);
        writer_close(&word);
        bool added = words && draft_add_word(draft, word.text);
        free(word.text);
        if (!added)
            return false;
    }
}

json_t *rules_from_words(const char *id, const char *words, enum rules_files files,
                         struct rules_error *error)
{
    error_begin(error, NULL);
    struct draft draft = draft_begin(files, NULL, error);
    bool read = (!id || draft_name(&draft, id)) && draft_add_words(&draft, words, false);
    return draft_finish(&draft, read);
}

json_t *rules_from_argv(const char *id, int count, char *const words[], enum rules_files files,
                        struct rules_error *error)
{
    error_begin(error, NULL);
    struct draft draft = draft_begin(files, NULL, error);
    bool read = !id || draft_name(&draft, id);
    for (int i = 0; read && i < count; i++)
        read = draft_add_word(&draft, words[i]);
    return draft_finish(&draft, read);
}

static bool holds_only_match_keys(struct draft *draft)
{
    if (draft->id)
        return REFUSE(draft->error, "id is not a match key");
    for (enum key_id key = 0; key < KEYS; key++) {
        bool given = draft->rule.values[key] || (draft->step_count && draft->steps->values[key]);
        if (given && rules_keys[key].group != GROUP_MATCH) {
            error_at_key(draft->error, rules_keys[key].name);
            return REFUSE(draft->error,
                          "%s is not a match key; here, use keys such as port, host "
                          "or path",
                          rules_keys[key].name);
        }
    }
    return true;
}

json_t *rules_match_from_words(const char *words, struct rules_error *error)
{
    error_begin(error, NULL);
    struct draft draft = draft_begin(RULES_NO_FILES, NULL, error);
    bool read = draft_add_words(&draft, words ? words : "", false) &&
                holds_only_match_keys(&draft) && draft_add_word(&draft, "pass");
    json_t *match = draft_finish(&draft, read);
    json_object_del(match, "steps");
    return match;
}
