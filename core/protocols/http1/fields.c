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

/* As text_is for a constant word, at a tenth of the cost. */
__attribute__((always_inline)) static inline bool is_word(struct text text, struct text word)
{
    size_t run = least(word.size, 8);
    size_t middle = (word.size - run) / 2;
    size_t last = word.size - run;
    return text.size == word.size && run_matches(text.data, word.data, run) &&
           (word.size <= 16 || run_matches(text.data + middle, word.data + middle, run)) &&
           run_matches(text.data + last, word.data + last, run);
}

static enum framing_name name_of(struct text name)
{
    if (is_word(name, TEXT("content-length")))
        return NAME_LENGTH;
    if (is_word(name, TEXT("connection")) || is_word(name, TEXT("proxy-connection")))
        return NAME_CONNECTION;
    if (is_word(name, TEXT("transfer-encoding")))
        return NAME_CODING;
    return is_word(name, TEXT("upgrade")) ? NAME_UPGRADE : NAME_OTHER;
}

/* The same length may be given again. */
static bool take_length(struct fields_found *found, struct text digits)
{
    uint64_t length = 0;
    for (size_t i = 0; i < digits.size; i++) {
        unsigned digit = (unsigned char)digits.data[i] - (unsigned)'0';
        if (digit > 9 || length > LENGTH_MAX / 10)
            return false;
        length = 10 * length + digit;
    }
    bool agrees = !found->has_length || found->length == length;
    found->length = length;
    found->has_length = true;
    return agrees;
}

static bool take_item(struct fields_found *found, enum framing_name name, struct text item)
{
    if (name == NAME_LENGTH)
        return take_length(found, item);
    if (name == NAME_CONNECTION) {
        found->says_keep_alive |= is_word(item, TEXT("keep-alive"));
        found->says_close |= is_word(item, TEXT("close"));
        found->says_upgrade |= is_word(item, TEXT("upgrade"));
    } else if (name == NAME_UPGRADE) {
        found->has_upgrade = true;
    } else if (!is_word(item, TEXT("identity"))) {
        found->has_coding = true;
        found->is_chunked = is_word(item, TEXT("chunked"));
    }
    return true;
}

static bool take_value(struct fields_found *found, enum framing_name name, struct text value)
{
    while (value.size) {
        size_t comma = text_find(value, ',');
        struct text item = text_trim(text_first(value, comma));
        if (item.size && !take_item(found, name, item))
            return false;
        value = text_after(value, comma + 1);
    }
    return true;
}

static inline bool may_concern_framing(char first)
{
    first |= 'a' - 'A';
    return first == 'c' || first == 't' || first == 'u' || first == 'p';
}

/* `line` is not empty, and lacks its LF. */
static inline bool take_line(struct field_scanner *scanner, struct text line)
{
    bool is_cut = line.size > FIELD_WINDOW_BYTES;
    struct text value = text_first(line, FIELD_WINDOW_BYTES);
    if (*line.data != ' ' && *line.data != '\t') {
        scanner->last_name = NAME_OTHER;
        if (scanner->kind != FIELDS_OF_REQUEST && !may_concern_framing(*line.data))
            return true;
        size_t colon = text_find(value, ':');
        if (colon == value.size) /* clients step over such a line, and servers refuse it */
            return is_cut || scanner->kind != FIELDS_OF_REQUEST;
        if (scanner->kind != FIELDS_OF_TRAILER && may_concern_framing(*line.data))
            scanner->last_name = name_of(text_trim(text_first(value, colon)));
        value = text_after(value, colon + 1);
    }
    enum framing_name name = scanner->last_name;
    if (name == NAME_OTHER)
        return true;
    scanner->found.names_length |= name == NAME_LENGTH;
    return !(is_cut && (name == NAME_LENGTH || name == NAME_CODING)) &&
           take_value(&scanner->found, name, value);
}

static struct text carry(struct field_scanner *scanner, struct text text)
{
    text = text_first(text, sizeof scanner->carry - scanner->carry_size);
    memcpy(scanner->carry + scanner->carry_size, text.data, text.size);
    scanner->carry_size += text.size;
    return (struct text){scanner->carry, scanner->carry_size};
}

void fields_begin(struct field_scanner *scanner, enum fields_kind kind)
{
    scanner->found = (struct fields_found){0};
    scanner->kind = (uint8_t)kind;
    scanner->last_name = NAME_OTHER;
    scanner->carry_size = 0;
}

enum scan fields_scan(struct field_scanner *scanner, struct text *input)
{
    const char *at = input->data;
    const char *end = at + input->size;
    for (const char *line_end; (line_end = memchr(at, '\n', (size_t)(end - at)));) {
        struct text line = {at, (size_t)(line_end - at)};
        at = line_end + 1;
        if (scanner->carry_size) {
            line = carry(scanner, line);
            scanner->carry_size = 0;
        }
        if (!line.size || *line.data == '\r') {
            *input = (struct text){at, (size_t)(end - at)};
            bool is_valid =
                line.size <= 1 && scanner->found.names_length == scanner->found.has_length;
            return is_valid ? SCAN_DONE : SCAN_FAILED;
        }
        if (!take_line(scanner, line))
            return SCAN_FAILED;
    }
    carry(scanner, (struct text){at, (size_t)(end - at)});
    *input = (struct text){end, 0};
    return SCAN_MORE;
}
