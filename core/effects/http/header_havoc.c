/* `header_havoc`: draws one field, and one of three things to do to it. */
#include "core/base/choice.h"
#include "core/effects/http/effects.h"
#include "core/protocols/http1/head.h"

enum havoc { HAVOC_DELETE, HAVOC_REVERSE, HAVOC_WRONG_VALUE, HAVOCS };

/* Whether the field says where a message or its connection ends. */
static bool is_framing(struct text name)
{
    return text_is(name, TEXT("Content-Length")) || text_is(name, TEXT("Transfer-Encoding")) ||
           text_is(name, TEXT("Connection")) || text_is(name, TEXT("Upgrade")) ||
           text_is(name, TEXT("Trailer")) || text_is(name, TEXT("Expect"));
}

static bool is_eligible(const struct firing *firing, struct text name)
{
    struct span list = firing->step->havoc_headers;
    const struct span *names = ruleset_at(firing->snapshot->set, list);
    for (uint32_t i = 0; i < list.count; i++)
        if (text_is(name, text_of(firing->snapshot->set, names[i])))
            return true;
    return !list.count && !is_framing(name);
}

static bool draw_field(struct text head, const struct firing *firing, uint64_t bits,
                       struct field *field)
{
    uint64_t count = 0;
    for (*field = (struct field){0}; head_next(head, field);)
        count += is_eligible(firing, field->name);
    uint64_t index = choice_below(bits, count);
    for (*field = (struct field){0}; head_next(head, field);)
        if (is_eligible(firing, field->name) && index-- == 0)
            return true;
    return false;
}

/* False if that changes nothing, or would put the line end of a folded value the wrong way
 * round. */
static bool reverse(char *value, size_t size)
{
    if (text_find((struct text){value, size}, '\n') < size)
        return false;
    bool changed = false;
    for (size_t i = 0; i < size / 2; i++) {
        char first = value[i];
        value[i] = value[size - 1 - i];
        value[size - 1 - i] = first;
        changed |= first != value[i];
    }
    return changed;
}

/* A value of the same form where the form is plain, so that it gets past a first check. */
static struct text wrong_value(const struct field *field)
{
    struct text value = field->value;
    if (text_is(field->name, TEXT("Content-Type")))
        return text_begins(value, TEXT("text/html")) ? TEXT("application/json") : TEXT("text/html");
    if (text_mentions(value, TEXT(" GMT")) && !text_mentions(value, TEXT("1970")))
        return TEXT("Thu, 01 Jan 1970 00:00:00 GMT");
    if (value.size && value.data[0] >= '0' && value.data[0] <= '9')
        return text_equals(value, TEXT("999999")) ? TEXT("0") : TEXT("999999");
    return text_equals(value, TEXT("snag-wrong-value")) ? TEXT("0") : TEXT("snag-wrong-value");
}

static bool header_havoc(struct buffer *head, const struct firing *firing)
{
    uint64_t key = choice_mix(firing->key, CHOICE_HAVOC);
    struct field field;
    if (!draw_field(buffer_text(head), firing, choice_mix(key, 0), &field))
        return false;

    enum havoc havoc = (enum havoc)choice_below(choice_mix(key, 1), HAVOCS);
    if (havoc == HAVOC_DELETE || !field.value.size)
        return buffer_splice(head, field.offset, field.size, TEXT(""));
    size_t offset = (size_t)(field.value.data - head->data);
    if (havoc == HAVOC_REVERSE && reverse(head->data + offset, field.value.size))
        return true;
    return buffer_splice(head, offset, field.value.size, wrong_value(&field));
}

const struct head_editor header_havoc_effect = {header_havoc};
