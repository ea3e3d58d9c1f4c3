#include "control/rules/spelling.h"

#include "control/util/memory.h"
#include "control/util/text.h"

#include <ctype.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>

struct bytes bytes_copy(const char *data, size_t size)
{
    return (struct bytes){memcpy(allocate(size + 1, 1), data, size), size};
}

FILE *writer_open(struct writer *writer)
{
    *writer = (struct writer){0};
    writer->stream = must(open_memstream(&writer->text, &writer->size));
    return writer->stream;
}

char *writer_close(struct writer *writer)
{
    return must(fclose(writer->stream) ? NULL : writer->text);
}

bool same_name(const char *typed, const char *name)
{
    for (; *name; typed++, name++)
        if (tolower((unsigned char)*typed) != tolower((unsigned char)*name) &&
            !(*name == '_' && (*typed == '-' || *typed == ' ')))
            return false;
    return !*typed;
}

char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t size = strlen(text); size && strchr(BLANKS, text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

bool is_utf8(const char *data, size_t size)
{
    json_t *string = json_stringn(data, size);
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}

bool is_printable(const char *data, size_t size)
{
    char *printable = text_printable(data);
    bool same = strlen(data) == size && !strcmp(printable, data);
    free(printable);
    return same;
}

static const char escape_letters[] = "rnt\\";
static const char escape_meanings[] = "\r\n\t\\";

bool unescape(const char *text, struct bytes *result)
{
    char *data = allocate(strlen(text) + 1, 1);
    size_t size = 0;
    while (*text) {
        const char *letter = *text == '\\' && text[1] ? strchr(escape_letters, text[1]) : NULL;
        if (letter) {
            data[size++] = escape_meanings[letter - escape_letters];
            text += 2;
        } else if (strncmp(text, "\\x", 2) != 0) {
            data[size++] = *text++;
        } else if (isxdigit((unsigned char)text[2]) && isxdigit((unsigned char)text[3])) {
            data[size++] = (char)strtoul((char[]){text[2], text[3], '\0'}, NULL, 16);
            text += 4;
        } else {
            free(data);
            return false;
        }
    }
    *result = (struct bytes){data, size};
    return true;
}

char *escape(const char *data, size_t size)
{
    struct writer text;
    FILE *out = writer_open(&text);
    for (size_t i = 0; i < size; i++) {
        const char *meaning = strchr(escape_meanings, data[i]);
        if (!data[i])
            fputs("\\x00", out);
        else if (meaning)
            fprintf(out, "\\%c", escape_letters[meaning - escape_meanings]);
        else
            fputc(data[i], out);
    }
    char *escaped = text_printable(writer_close(&text));
    free(text.text);
    return escaped;
}

const char *unquote(const char *text, FILE *out)
{
    char quote = *text++;
    for (; *text != quote; text++) {
        if (!*text)
            return NULL;
        if (*text == '\\' && text[1] && *++text != quote)
            fputc('\\', out);
        fputc(*text, out);
    }
    return text + 1;
}

bool starts_with_curly_quote(const char *value)
{
    static const char *const quotes[] = {"\xe2\x80\x9c", "\xe2\x80\x98", "\xe2\x80\x9e"};
    for (size_t i = 0; i < sizeof quotes / sizeof *quotes; i++)
        if (!strncmp(value, quotes[i], strlen(quotes[i])))
            return true;
    return false;
}

void write_quoted(FILE *out, const char *text)
{
    char quote = strchr(text, '"') && !strchr(text, '\'') ? '\'' : '"';
    fputc(quote, out);
    for (; *text; text++) {
        if (*text == quote)
            fputc('\\', out);
        fputc(*text, out);
    }
    fputc(quote, out);
}

json_t *bytes_to_json(const char *data, size_t size)
{
    json_t *json = memchr(data, '\0', size) ? NULL : json_stringn(data, size);
    if (json)
        return json;
    size_t capacity = size / 3 * 4 + 8;
    char *base64 = allocate(capacity, 1);
    b64_ntop((const unsigned char *)data, size, base64, capacity);
    json = must(json_pack("{ss}", "base64", base64));
    free(base64);
    return json;
}

bool bytes_from_json(const json_t *json, struct bytes *result)
{
    if (json_is_string(json)) {
        *result = bytes_copy(json_string_value(json), json_string_length(json));
        return true;
    }
    const char *base64 = plain_string(json_object_get(json, "base64"));
    if (!base64 || json_object_size(json) != 1)
        return false;
    /* It may lack its padding, or have the two letters that URLs use. */
    size_t capacity = strlen(base64) + sizeof "==";
    char *padded = allocate(capacity, 1);
    size_t length = 0;
    for (const char *at = base64; *at; at++)
        if (!strchr(BLANKS, *at))
            padded[length++] = (char)(*at == '-' ? '+' : *at == '_' ? '/' : *at);
    memset(padded + length, '=', length % 4 > 1 ? 4 - length % 4 : 0);
    char *data = allocate(capacity, 1);
    int size = b64_pton(padded, (unsigned char *)data, capacity);
    free(padded);
    if (size < 0) {
        free(data);
        return false;
    }
    *result = (struct bytes){data, (size_t)size};
    return true;
}

const char *plain_string(const json_t *json)
{
    const char *text = json_string_value(json);
    return text && strlen(text) == json_string_length(json) ? text : NULL;
}
