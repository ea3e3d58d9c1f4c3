#include "core/protocols/http1/fields.h"

#define LENGTH_MAX (UINT64_C(1) << 63)

enum framing_name { NAME_OTHER, NAME_LENGTH, NAME_CODING, NAME_CONNECTION, NAME_UPGRADE };

/* Compares `size` bytes, at most 8, with those of a word in lower case, in any letter case. */
static inline bool run_matches(const char *data, const char *word, size_t size)
{
    uint64_t got = 0;
    uint64_t wanted = 0;
    memcpy(&got, data, size);
    memcpy(&wanted, word, size);
    return (got | (wanted & 0x4040404040404040) >> 1) == wanted;
}

/* Moves past a constant word of up to 24 bytes, if it is next, at a tenth of text_begins's cost. */
__attribute__((always_inline)) static inline bool skip_word(struct text *text, struct text word)
{
    size_t run = least(word.size, 8);
    size_t last = word.size - run;
    if (text->size < word.size || !run_matches(text->data, word.data, run) ||
        (word.size > 16 && !run_matches(text->data + 8, word.data + 8, run)) ||
        !run_matches(text->data + last, word.data + last, run))
        return false;
    *text = (struct text){text->data + word.size, text->size - word.size};
    return true;
}

static inline bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

/* Moves past blanks and then `mark`. True if that or the end of the text is next. */
static inline bool skip_mark(struct text *text, char mark)
{
    for (; text->size; text->size--) {
        char next = *text->data++;
        if (!is_blank(next)) {
            text->size--;
            return next == mark;
        }
    }
    return mark == ',';
}

/* If the line is a field that bears on framing, moves past its colon. */
static inline enum framing_name take_name(struct text *line)
{
    struct text rest = *line;
    enum framing_name name = NAME_OTHER;
    int first = *line->data | ('a' - 'A');
    if (first == 'c')
        name = skip_word(&rest, TEXT("content-length")) ? NAME_LENGTH
               : skip_word(&rest, TEXT("connection"))   ? NAME_CONNECTION
                                                        : NAME_OTHER;
    else if (first == 't' && skip_word(&rest, TEXT("transfer-encoding")))
        name = NAME_CODING;
    else if (first == 'u' && skip_word(&rest, TEXT("upgrade")))
        name = NAME_UPGRADE;
    else if (first == 'p' && skip_word(&rest, TEXT("proxy-connection")))
        name = NAME_CONNECTION;
    if (name == NAME_OTHER || !skip_mark(&rest, ':'))
        return NAME_OTHER;
    *line = rest;
    return name;
}

/* Moves past an item of a list and its comma, if the item is that word. */
__attribute__((always_inline)) static inline bool skip_item(struct text *list, struct text word)
{
    struct text rest = *list;
    if (!skip_word(&rest, word) || !skip_mark(&rest, ','))
        return false;
    *list = rest;
    return true;
}

/* The same length may be given again. */
static inline bool take_length(struct fields_found *found, struct text *list)
{
    uint64_t length = 0;
    const char *start = list->data;
    for (unsigned digit; list->size && (digit = (unsigned char)*list->data - (unsigned)'0') <= 9;) {
        if (length > LENGTH_MAX / 10)
            return false;
        length = 10 * length + digit;
        *list = (struct text){list->data + 1, list->size - 1};
    }
    bool agrees = !found->has_length || found->length == length;
    found->length = length;
    found->has_length = true;
    return agrees && list->data > start && skip_mark(list, ',');
}

/* False if it is none of the words that matter. */
static inline bool take_word(struct fields_found *found, enum framing_name name, struct text *list)
{
    if (name == NAME_CONNECTION)
        return (skip_item(list, TEXT("keep-alive")) && (found->says_keep_alive = true)) ||
               (skip_item(list, TEXT("close")) && (found->says_close = true)) ||
               (skip_item(list, TEXT("upgrade")) && (found->says_upgrade = true));
    found->has_upgrade |= name == NAME_UPGRADE;
    if (name == NAME_UPGRADE || skip_item(list, TEXT("identity")))
        return name == NAME_CODING;
    found->has_coding = true;
    return found->is_chunked = skip_item(list, TEXT("chunked"));
}

static inline bool take_list(struct fields_found *found, enum framing_name name, struct text list)
{
    if (name == NAME_CONNECTION && text_equals(list, TEXT(" keep-alive\r")))
        return found->says_keep_alive = true;
    found->names_length |= name == NAME_LENGTH;
    while (list.size) {
        if (is_blank(*list.data) || *list.data == ',') {
            list = (struct text){list.data + 1, list.size - 1};
        } else if (name == NAME_LENGTH) {
            if (!take_length(found, &list))
                return false;
        } else if (!take_word(found, name, &list)) {
            list = text_after(list, text_find(list, ','));
        }
    }
    return true;
}

/* `line` is not empty, and lacks its LF. */
static inline bool take_line(struct field_scanner *scanner, struct text line)
{
    bool is_cut = line.size > FIELD_WINDOW_BYTES;
    line = text_first(line, FIELD_WINDOW_BYTES);
    bool is_folded = *line.data == ' ' || *line.data == '\t';
    enum framing_name name = is_folded ? scanner->last_name : take_name(&line);
    scanner->last_name = name;
    /* Clients step over a line with no colon, and servers refuse it. */
    if (name == NAME_OTHER || scanner->kind == FIELDS_OF_TRAILER)
        return scanner->kind != FIELDS_OF_REQUEST || is_folded || is_cut ||
               text_find(line, ':') < line.size;
    return !(is_cut && (name == NAME_LENGTH || name == NAME_CODING)) &&
           take_list(&scanner->found, name, line);
}

OUT_OF_LINE static struct text carry(struct field_scanner *scanner, struct text text)
{
    text = text_first(text, sizeof scanner->carry - scanner->carry_size);
    memcpy(scanner->carry + scanner->carry_size, text.data, text.size);
    scanner->carry_size += text.size;
    return (struct text){scanner->carry, scanner->carry_size};
}

static enum scan finish(const struct field_scanner *scanner, struct text *input, const char *rest)
{
    *input = (struct text){rest, input->size - (size_t)(rest - input->data)};
    return scanner->found.names_length == scanner->found.has_length ? SCAN_DONE : SCAN_FAILED;
}

void fields_begin(struct field_scanner *scanner, enum fields_kind kind)
{
    scanner->found = (struct fields_found){0};
    scanner->kind = (uint8_t)kind;
    scanner->last_name = NAME_OTHER;
    scanner->carry_size = 0;
}

/* The first bytes of the lines that need a look. */
static const bool is_notable[UINT8_MAX + 1] = {
    ['\n'] = true, ['\r'] = true, [' '] = true, ['\t'] = true, ['c'] = true, ['C'] = true,
    ['p'] = true,  ['P'] = true,  ['t'] = true, ['T'] = true,  ['u'] = true, ['U'] = true,
};

enum scan fields_scan(struct field_scanner *scanner, struct text *input)
{
    const char *at = input->data;
    const char *end = at + input->size;
    bool takes_all = scanner->kind == FIELDS_OF_REQUEST;
    for (bool is_carried = scanner->carry_size; at < end; is_carried = false) {
        bool is_skipped = !is_carried && !is_notable[(uint8_t)*at];
        if (!is_skipped && !is_carried && end - at >= 2 && memcmp(at, "\r\n", 2) == 0)
            return finish(scanner, input, at + 2);
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        if (!line_end) {
            carry(scanner, (struct text){at, (size_t)(end - at)});
            break;
        }
        struct text line = {at, (size_t)(line_end - at)};
        at = line_end + 1;
        if (is_skipped && !takes_all) {
            scanner->last_name = NAME_OTHER;
            continue;
        }
        if (is_carried) {
            line = carry(scanner, line);
            scanner->carry_size = 0;
        }
        if (!line.size || *line.data == '\r')
            return line.size > 1 ? SCAN_FAILED : finish(scanner, input, at);
        if (!take_line(scanner, line))
            return SCAN_FAILED;
    }
    *input = (struct text){end, 0};
    return SCAN_MORE;
}
