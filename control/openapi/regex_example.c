/* Walks a pattern's groups, choices and quantifiers. Which characters an atom takes is left to the
 * library: it is asked about each of a few. */
#include "control/openapi/regex.h"

#include "control/util/file.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <ctype.h>
#include <stdlib.h>

#define LEVELS_MAX 32
#define STEPS_MAX 100000
#define ALPHABETS_MAX 4096
#define FOREIGN "éЖλ中あ한אع😀"

struct example {
    struct dice *dice;
    struct regex_taste taste;
    struct buffer text;
    size_t steps;
};

static size_t character_size(struct text text)
{
    size_t size = text.size > 0;
    while (size < text.size && (text.data[size] & 0xc0) == 0x80)
        size++;
    return size;
}

static size_t escape_size(struct text text)
{
    char letter = text.size > 1 ? text.data[1] : '\0';
    if (text.size > 2 && text.data[2] == '{' && strchr("pP", letter))
        return text_find(text, '}') + 1;
    return letter == 'u' ? 6 : letter == 'x' ? 4 : 1 + character_size(text_after(text, 1));
}

/* Of the character, escape, class or group at the start. It may be more than there is. */
static size_t atom_size(struct text text)
{
    size_t size = 0;
    bool in_class = false;
    for (size_t level = 0; size < text.size && (!size || in_class || level);) {
        struct text rest = text_after(text, size);
        char first = *rest.data;
        level += !in_class && first == '(' ? 1 : !in_class && level && first == ')' ? -1 : 0;
        in_class = in_class ? first != ']' : first == '[';
        size += first == '\\' ? escape_size(rest) : character_size(rest);
    }
    return size;
}

static void offer(json_t *letters, const char *pattern, struct text letter)
{
    if (regex_search(pattern, letter) == REGEX_MATCHES)
        json_array_append_new(letters, json_stringn(letter.data, letter.size));
}

static void offer_each(json_t *letters, const char *pattern, struct text text)
{
    for (size_t size; (size = character_size(text)); text = text_after(text, size))
        offer(letters, pattern, text_first(text, size));
}

/* Dialects disagree on the classes of other characters, so those are only a last resort. */
static void offer_rare(json_t *letters, const char *pattern, struct text atom)
{
    offer_each(letters, pattern, TEXT("\n\t\r" FOREIGN));
    offer_each(letters, pattern, atom);
    for (const char *at = pattern; (at = strstr(at, "\\u")); at++) {
        char *quoted = text_printf("\"%.6s\"", at);
        json_t *letter = json_loads(quoted, JSON_DECODE_ANY, NULL);
        if (letter)
            offer(letters, pattern,
                  (struct text){json_string_value(letter), json_string_length(letter)});
        json_decref(letter);
        free(quoted);
    }
}

/* Two arrays of characters that the atom takes: the letters and digits, and all. Borrowed. */
static const json_t *alphabets_of(struct text atom)
{
    static json_t *known;
    known = known ?: must(json_object());
    char *pattern = text_printf("^(?:%.*s)$", (int)atom.size, atom.data);
    json_t *alphabets = json_object_get(known, pattern);
    if (!alphabets) {
        alphabets = must(json_pack("[[][]]"));
        for (int letter = ' '; letter <= '~'; letter++)
            for (size_t i = !isalnum(letter); i < 2; i++)
                offer(json_array_get(alphabets, i), pattern,
                      (struct text){&(char){(char)letter}, 1});
        if (!json_array_size(json_array_get(alphabets, 1)))
            offer_rare(json_array_get(alphabets, 1), pattern, atom);
        if (json_object_size(known) == ALPHABETS_MAX)
            json_object_clear(known);
        json_object_set_new_nocheck(known, pattern, alphabets);
    }
    free(pattern);
    return alphabets;
}

/* Moves past the quantifier, if there is one. */
static uint64_t draw_repeats(struct example *example, struct text *rest)
{
    char start[32] = "";
    memcpy(start, rest->data, least(rest->size, sizeof start - 1));
    uint64_t low = *start == '+';
    uint64_t high = *start == '?' ? 1 : NEVER;
    char *end = start;
    if (*start == '{' && isdigit((unsigned char)start[1])) {
        low = high = strtoull(start + 1, &end, 10);
        if (*end == ',')
            high = *++end == '}' ? NEVER : strtoull(end, &end, 10);
        if (*end != '}')
            return 1;
    } else if (!*start || !strchr("*+?", *start)) {
        return 1;
    }
    *rest = text_after(*rest, (size_t)(end - start) + 1 + (end[1] == '?'));
    uint64_t wanted =
        example->taste.repeats ?: low + dice_below(example->dice, least(high - low, 8) + 1);
    return greatest(low, least(high, wanted));
}

static void write_choice(struct example *example, struct text pattern, int level);

static void write_atom(struct example *example, struct text atom, int level)
{
    if (*atom.data != '(') {
        const json_t *alphabets = alphabets_of(atom);
        const json_t *letter =
            dice_item(example->dice, json_array_get(alphabets, !example->taste.is_tame))
                ?: dice_item(example->dice, json_array_get(alphabets, 1));
        buffer_add(&example->text,
                   (struct text){json_string_value(letter), json_string_length(letter)});
        return;
    }
    struct text inside = text_after(text_first(atom, atom.size - 1), 1);
    if (text_begins(inside, TEXT("?=")) || text_begins(inside, TEXT("?!")) ||
        text_begins(inside, TEXT("?<=")) || text_begins(inside, TEXT("?<!")))
        return;
    if (text_begins(inside, TEXT("?")))
        inside =
            text_after(inside, text_find(inside, text_begins(inside, TEXT("?<")) ? '>' : ':') + 1);
    if (level < LEVELS_MAX)
        write_choice(example, inside, level + 1);
}

static void write_choice(struct example *example, struct text pattern, int level)
{
    struct text chosen = pattern;
    uint64_t count = 1;
    example->steps += pattern.size / 16;
    for (struct text rest = pattern; rest.size; rest = text_after(rest, atom_size(rest)))
        if (*rest.data == '|' && dice_one_in(example->dice, ++count))
            chosen = text_after(rest, 1);
    while (chosen.size && *chosen.data != '|') {
        struct text atom = text_first(chosen, atom_size(chosen));
        chosen = text_after(chosen, atom.size);
        for (uint64_t left = draw_repeats(example, &chosen); left && example->steps++ < STEPS_MAX;
             left--)
            write_atom(example, atom, level);
    }
}

char *regex_example(const char *pattern, struct dice *dice, struct regex_taste taste)
{
    struct example example = {dice, taste, HEAP_BUFFER, 0};
    write_choice(&example, (struct text){pattern, strlen(pattern)}, 0);
    char *text = text_printf("%.*s", (int)example.text.size, example.text.data ?: "");
    buffer_clear(&example.text);
    return text;
}
