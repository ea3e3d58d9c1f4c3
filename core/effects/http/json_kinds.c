/* What each of `mutate_kinds` does to a leaf. */
#include "core/base/choice.h"
#include "core/effects/http/json.h"

#include <string.h>

#define TIMES_4(text) text text text text
#define TIMES_4096(text) TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(text))))))

static const struct json_change keep = {JSON_KEEP, {"", 0}};

static struct json_change replacement(const struct json_leaf *leaf, const char *value)
{
    struct text text = {value, strlen(value)};
    return text_equals(text, leaf->text) ? keep : (struct json_change){JSON_REPLACE, text};
}

/* One of `count` values, other than the leaf's own. */
static struct json_change one_of(const struct json_leaf *leaf, const char *const *values,
                                 size_t count, uint64_t bits)
{
    size_t index = choice_below(bits, count);
    struct json_change change = replacement(leaf, values[index]);
    return change.action == JSON_KEEP ? replacement(leaf, values[(index + 1) % count]) : change;
}

static struct json_change classic(const struct json_leaf *leaf)
{
    if (leaf->type == LEAF_NUMBER)
        return replacement(leaf, "-999");
    if (leaf->type == LEAF_BOOLEAN)
        return replacement(leaf, leaf->text.data[0] == 't' ? "false" : "true");
    if (leaf->type == LEAF_STRING && leaf->is_member)
        return (struct json_change){JSON_DROP, TEXT("")};
    return replacement(leaf, "null");
}

static struct json_change other_type(const struct json_leaf *leaf, uint64_t bits)
{
    static const char *const values[] = {
        [LEAF_STRING] = "\"snag\"", [LEAF_NUMBER] = "42", [LEAF_BOOLEAN] = "true", "[]", "{}"};
    size_t count = sizeof values / sizeof *values;
    if (leaf->type == LEAF_NULL)
        return one_of(leaf, values, count, bits);
    return replacement(leaf, values[(leaf->type + 1 + choice_below(bits, count - 1)) % count]);
}

static struct json_change edge(const struct json_leaf *leaf, uint64_t bits)
{
    static const char *const numbers[] = {"0", "-1", "9007199254740992"};
    /* Escapes, so that they are valid in any encoding that the document may have. */
    static const char *const strings[] = {
        "\"\"",
        ("\"" TIMES_4096("x") "\""),
        "\"<b>'\\\"&;%s\\\\/{}$,\\n\"",
        "\"\\u202e\\u05e9\\u05dc\\u05d5\\u05dd \\u0633\\u0644\\u0627\\u0645\"",
        "\"\\ud83d\\udca5\\ud83d\\udc69\\u200d\\ud83d\\udcbb\"",
    };
    if (leaf->type == LEAF_NUMBER)
        return one_of(leaf, numbers, sizeof numbers / sizeof *numbers, bits);
    if (leaf->type == LEAF_STRING)
        return one_of(leaf, strings, sizeof strings / sizeof *strings, bits);
    return keep;
}

static struct json_change change_of_kind(const struct json_leaf *leaf, enum mutate_kind kind,
                                         uint64_t bits)
{
    switch (kind) {
    case MUTATE_CLASSIC:
        return classic(leaf);
    case MUTATE_NULL:
        return replacement(leaf, "null");
    case MUTATE_TYPE:
        return other_type(leaf, bits);
    case MUTATE_EDGE:
        return edge(leaf, bits);
    default:
        return leaf->is_member ? (struct json_change){JSON_ADD_MEMBER, TEXT("\"snag\"")} : keep;
    }
}

struct json_change json_choose_change(const struct json_leaf *leaf, uint32_t kinds, uint64_t key)
{
    /* Draws among the kinds that change this leaf. */
    struct json_change changes[MUTATE_EXTRA + 1];
    size_t count = 0;
    for (enum mutate_kind kind = MUTATE_CLASSIC; kind <= MUTATE_EXTRA; kind++) {
        if (!(kinds & BIT(kind)))
            continue;
        changes[count] = change_of_kind(leaf, kind, choice_mix(key, 0));
        count += changes[count].action != JSON_KEEP;
    }
    return count ? changes[choice_below(choice_mix(key, 1), count)] : keep;
}
