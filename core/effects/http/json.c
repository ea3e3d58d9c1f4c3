/* jsmn finds the extent of each leaf. The structure around the leaves is followed here, because
 * jsmn accepts much that is not JSON, and its tokens take up to ten times the document's size. */
#include "core/effects/http/json.h"

#include "core/base/choice.h"

#define JSMN_STATIC
#include <jsmn.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct walk {
    struct text document;
    const struct json_mutation *mutation;
    struct buffer *output;
    size_t at;
    size_t copied;       /* the output stands for the document up to here */
    size_t member_start; /* where to cut in order to drop the current member */
    uint64_t leaves;
    uint32_t depth;
    bool changed;
    bool kept_one; /* the innermost container has an item that stays */
    uint8_t is_object[JSON_MAX_DEPTH / 8];
};

/* Steps over white space. Returns the next character, or NUL at the end. */
static char peek(struct walk *walk)
{
    for (; walk->at < walk->document.size; walk->at++) {
        char character = walk->document.data[walk->at];
        if (character != ' ' && character != '\t' && character != '\r' && character != '\n')
            return character;
    }
    return '\0';
}

static bool in_object(const struct walk *walk)
{
    uint32_t level = walk->depth - 1;
    return walk->depth && (walk->is_object[level / 8] & BIT(level % 8));
}

static void substitute(struct walk *walk, size_t start, size_t end, struct text text)
{
    buffer_add(walk->output, text_after(text_first(walk->document, start), walk->copied));
    buffer_add(walk->output, text);
    walk->copied = end;
    walk->changed = true;
}

static bool take_one_of(struct text *text, struct text characters)
{
    bool found = text->size && text_find(characters, text->data[0]) < characters.size;
    *text = text_after(*text, found);
    return found;
}

static bool take_digits(struct text *text)
{
    size_t count = 0;
    while (count < text->size && text->data[count] >= '0' && text->data[count] <= '9')
        count++;
    *text = text_after(*text, count);
    return count;
}

static bool is_number(struct text text)
{
    take_one_of(&text, TEXT("-"));
    if (!take_one_of(&text, TEXT("0")) && !take_digits(&text))
        return false;
    if (take_one_of(&text, TEXT(".")) && !take_digits(&text))
        return false;
    if (!take_one_of(&text, TEXT("eE")))
        return !text.size;
    take_one_of(&text, TEXT("+-"));
    return take_digits(&text) && !text.size;
}

static bool read_leaf(struct walk *walk, struct json_leaf *leaf)
{
    struct text rest = text_after(walk->document, walk->at);
    jsmn_parser parser;
    jsmntok_t token;
    jsmn_init(&parser);
    /* With room for one token, jsmn stops at the second; its result says only that. */
    jsmn_parse(&parser, rest.data, rest.size, &token, 1);
    if (!parser.toknext)
        return false;
    bool quoted = token.type == JSMN_STRING;
    if (token.start != quoted || (quoted ? rest.data[0] != '"' : token.type != JSMN_PRIMITIVE))
        return false;

    leaf->text = text_first(rest, (size_t)token.end + quoted);
    leaf->is_member = in_object(walk);
    walk->at += leaf->text.size;
    if (quoted)
        leaf->type = LEAF_STRING;
    else if (text_equals(leaf->text, TEXT("true")) || text_equals(leaf->text, TEXT("false")))
        leaf->type = LEAF_BOOLEAN;
    else
        leaf->type = text_equals(leaf->text, TEXT("null")) ? LEAF_NULL : LEAF_NUMBER;
    return leaf->type != LEAF_NUMBER || is_number(leaf->text);
}

static void add_member(struct walk *walk, struct text value)
{
    struct digits digits;
    substitute(walk, walk->at, walk->at, TEXT(",\"snag_extra_"));
    buffer_add(walk->output, text_number(&digits, walk->leaves, 10));
    buffer_add(walk->output, TEXT("\":"));
    buffer_add(walk->output, value);
}

static void mutate_leaf(struct walk *walk, const struct json_leaf *leaf)
{
    uint64_t key = choice_mix(walk->mutation->key, walk->leaves++);
    struct json_change change = {JSON_KEEP, TEXT("")};
    if (choice_chance(key, walk->mutation->probability))
        change = json_choose_change(leaf, walk->mutation->kinds, key);

    if (change.action == JSON_REPLACE)
        substitute(walk, walk->at - leaf->text.size, walk->at, change.text);
    else if (change.action == JSON_DROP)
        substitute(walk, walk->member_start, walk->at, TEXT(""));
    else if (change.action == JSON_ADD_MEMBER)
        add_member(walk, change.text);
    walk->kept_one |= change.action != JSON_DROP;
}

/* Moves to the value of a container's next item. */
static bool begin_item(struct walk *walk)
{
    if (!in_object(walk))
        return true;
    struct json_leaf name;
    if (peek(walk) != '"')
        return false;
    if (!walk->kept_one)
        walk->member_start = walk->at;
    if (!read_leaf(walk, &name) || peek(walk) != ':')
        return false;
    walk->at++;
    return true;
}

static void enter(struct walk *walk, bool is_object)
{
    uint8_t *bits = &walk->is_object[walk->depth / 8];
    uint8_t bit = (uint8_t)BIT(walk->depth % 8);
    *bits = is_object ? *bits | bit : *bits & ~bit;
    walk->depth++;
    walk->at++;
    walk->kept_one = false;
}

static bool leave(struct walk *walk)
{
    if (!walk->depth || peek(walk) != (in_object(walk) ? '}' : ']'))
        return false;
    walk->depth--;
    walk->at++;
    walk->kept_one = true;
    return true;
}

/* A dropped member takes the comma before it along; the first one, the comma after it. */
static bool pass_comma(struct walk *walk)
{
    if (peek(walk) != ',')
        return false;
    walk->member_start = walk->at++;
    if (!walk->kept_one)
        substitute(walk, walk->member_start, walk->at, TEXT(""));
    return true;
}

static enum json_result walk_values(struct walk *walk)
{
    for (;;) {
        char first = peek(walk);
        bool is_first_item = first == '{' || first == '[';
        struct json_leaf leaf;
        if (is_first_item && walk->depth == JSON_MAX_DEPTH)
            return JSON_TOO_DEEP;
        if (is_first_item)
            enter(walk, first == '{');
        else if (first && read_leaf(walk, &leaf))
            mutate_leaf(walk, &leaf);
        else
            return JSON_INVALID;

        while (leave(walk))
            is_first_item = false;
        if (!walk->depth)
            return walk->changed ? JSON_CHANGED : JSON_UNCHANGED;
        if ((!is_first_item && !pass_comma(walk)) || !begin_item(walk))
            return JSON_INVALID;
    }
}

enum json_result json_mutate(struct text document, const struct json_mutation *mutation,
                             struct buffer *output)
{
    struct walk walk = {.document = document, .mutation = mutation, .output = output};
    if (text_begins(document, TEXT(BYTE_ORDER_MARK)))
        walk.at = TEXT(BYTE_ORDER_MARK).size;
    enum json_result result = walk_values(&walk);
    if (result == JSON_TOO_DEEP)
        return result;
    if (text_trim(text_after(document, walk.at)).size)
        return JSON_INVALID;
    if (result == JSON_CHANGED && !buffer_add(output, text_after(document, walk.copied)))
        return JSON_NO_MEMORY;
    return result;
}

size_t json_split(struct json_splitter *splitter, struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        char character = text.data[i];
        if (splitter->escaped) {
            splitter->escaped = false;
        } else if (splitter->in_string) {
            splitter->escaped = character == '\\';
            splitter->in_string = character != '"';
        } else if (character == '"') {
            splitter->in_string = true;
        } else if (character == '{' || character == '[') {
            splitter->depth++;
        } else if ((character == '}' || character == ']') && splitter->depth &&
                   !--splitter->depth) {
            splitter->documents++;
            return i + 1;
        }
    }
    return 0;
}
