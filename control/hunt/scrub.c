#include "control/hunt/scrub.h"

#include "control/hunt/files.h"
#include "control/util/memory.h"
#include "control/util/message.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SECRET_PREFIX "{{secret-"
#define ESCAPED_BRACES "{{braces}}"

static const char *const sensitive_headers[] = {"authorization", "proxy-authorization", "cookie",
                                                "set-cookie", "x-api-key"};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* How many bytes of `text` spell the secret, any of them percent-encoded; 0 if they do not. */
static size_t encoded_length(const char *text, const char *secret)
{
    const char *at = text;
    for (; *secret; secret++) {
        char escape[4] = "";
        if (*at == '%')
            snprintf(escape, sizeof escape, "%%%02x", (unsigned char)*secret);
        if (*at == '%' && strncasecmp(at, escape, 3) == 0)
            at += 3;
        else if (*at == *secret || (*at == '+' && *secret == ' '))
            at++;
        else
            return 0;
    }
    return (size_t)(at - text);
}

/* The length of the longest secret that `text` starts with, and its number. */
static size_t secret_at(const json_t *secrets, const char *text, bool encoded, size_t *number)
{
    size_t longest = 0;
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const char *secret = json_string_value(json_array_get(secrets, i));
        size_t length = starts_with(text, secret) ? strlen(secret) : 0;
        if (!length && encoded)
            length = encoded_length(text, secret);
        if (length > longest) {
            longest = length;
            *number = i + 1;
        }
    }
    return longest;
}

static bool in_name(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '-';
}

/* Without trailing slashes, so the root folder has length 0. */
static size_t folder_length(const char *folder)
{
    size_t length = folder && *folder == '/' ? strlen(folder) : 0;
    while (length && folder[length - 1] == '/')
        length--;
    return length;
}

static size_t folder_at(const char *text, const char *folder)
{
    size_t length = folder_length(folder);
    return folder && length && strncmp(text, folder, length) == 0 && !in_name(text[length]) ? length
                                                                                            : 0;
}

static size_t replace_folder(const char *text, bool reversibly, FILE *out)
{
    size_t home = folder_at(text, getenv("HOME"));
    size_t temporary = folder_at(text, files_temporary_root());
    if (!home && !temporary && !reversibly)
        temporary = folder_at(text, "/tmp");
    if (home || temporary)
        fputs(home > temporary ? "{{home}}" : "{{tmp}}", out);
    return home > temporary ? home : temporary;
}

/* The length of `Name:`, or of `Name":` as in a printed dictionary. */
static size_t named_header_at(const char *text, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(text, name, length) != 0)
        return 0;
    length += strspn(text + length, "\"'\\");
    return text[length] == ':' ? length + 1 : 0;
}

static size_t header_at(const struct scrubber *scrubber, const char *text)
{
    size_t length = 0;
    for (size_t i = 0; !length && i < sizeof sensitive_headers / sizeof *sensitive_headers; i++)
        length = named_header_at(text, sensitive_headers[i]);
    for (size_t i = 0; !length && i < json_array_size(scrubber->headers); i++)
        length = named_header_at(text, json_string_value(json_array_get(scrubber->headers, i)));
    return length;
}

static char *replace_headers(struct scrubber *scrubber, const char *text)
{
    char *result;
    size_t size;
    FILE *out = must(open_memstream(&result, &size));
    while (*text) {
        size_t length = header_at(scrubber, text);
        if (length) {
            fprintf(out, "%.*s REDACTED", (int)length, text);
            text += strcspn(text, "\r\n");
            scrubber->header_count++;
        } else {
            fputc(*text++, out);
        }
    }
    fclose(out);
    return must(result);
}

static bool looks_like_placeholder(const char *text)
{
    return starts_with(text, "{{home}}") || starts_with(text, "{{tmp}}") ||
           starts_with(text, SECRET_PREFIX) || starts_with(text, ESCAPED_BRACES);
}

static char *replace_values(struct scrubber *scrubber, const char *text, bool reversibly)
{
    char *result;
    size_t size;
    FILE *out = must(open_memstream(&result, &size));
    for (const char *at = text; *at;) {
        size_t number = 0;
        size_t length = secret_at(scrubber->secrets, at, !reversibly, &number);
        if (length) {
            fprintf(out, SECRET_PREFIX "%zu}}", number);
            scrubber->secret_count++;
        } else if (*at == '/' && !scrubber->keeps_paths &&
                   (at == text || !(in_name(at[-1]) || at[-1] == '.'))) {
            length = replace_folder(at, reversibly, out);
            scrubber->path_count += length != 0;
        } else if (reversibly && looks_like_placeholder(at)) {
            fputs(ESCAPED_BRACES, out);
            length = 2;
        }
        if (length)
            at += length;
        else
            fputc(*at++, out);
    }
    fclose(out);
    return must(result);
}

char *scrub_values(struct scrubber *scrubber, const char *text)
{
    return replace_values(scrubber, text, false);
}

char *scrub_text(struct scrubber *scrubber, const char *text)
{
    char *without_values = scrub_values(scrubber, text);
    char *result = replace_headers(scrubber, without_values);
    free(without_values);
    return result;
}

char *scrub_reversibly(struct scrubber *scrubber, const char *text)
{
    return replace_values(scrubber, text, true);
}

/* Writes what the placeholder at `text` stands for. False if there is none. */
static bool expand_placeholder(const json_t *secrets, const char *text, FILE *out, size_t *missing)
{
    if (starts_with(text, "{{home}}") || starts_with(text, "{{tmp}}")) {
        const char *folder = text[2] == 'h' ? getenv("HOME") : files_temporary_root();
        fprintf(out, "%.*s", (int)folder_length(folder), folder ? folder : "");
        return true;
    }
    if (starts_with(text, ESCAPED_BRACES)) {
        fputs("{{", out);
        return true;
    }
    if (!starts_with(text, SECRET_PREFIX))
        return false;
    char *end;
    size_t number = strtoul(text + strlen(SECRET_PREFIX), &end, 10);
    if (!number || !starts_with(end, "}}"))
        return false;
    if (number > json_array_size(secrets))
        *missing = number;
    else
        fputs(json_string_value(json_array_get(secrets, number - 1)), out);
    return true;
}

static char *expand_text(const json_t *secrets, const char *text, size_t *missing)
{
    char *result;
    size_t size;
    FILE *out = must(open_memstream(&result, &size));
    *missing = 0;
    while (*text)
        if (expand_placeholder(secrets, text, out, missing))
            text = strchr(text, '}') + 2;
        else
            fputc(*text++, out);
    fclose(out);
    if (!*missing)
        return must(result);
    free(result);
    return NULL;
}

bool scrub_strings(json_t *value, char *(*change)(void *context, const char *text), void *context)
{
    if (json_is_string(value)) {
        char *changed = change(context, json_string_value(value));
        if (!changed)
            return false;
        json_string_set_nocheck(value, changed);
        free(changed);
        return true;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!scrub_strings(json_array_get(value, i), change, context))
            return false;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!scrub_strings(json_object_iter_value(at), change, context))
            return false;
    return true;
}

struct expansion {
    const json_t *secrets;
    size_t missing;
};

static char *expand_one(void *context, const char *text)
{
    struct expansion *expansion = context;
    return expand_text(expansion->secrets, text, &expansion->missing);
}

bool scrub_expand(const json_t *secrets, json_t *value, const char *path)
{
    struct expansion expansion = {.secrets = secrets};
    if (scrub_strings(value, expand_one, &expansion))
        return true;
    message("%s needs secret number %zu: give the hunt's --secret options, in the same order", path,
            expansion.missing);
    return false;
}

/* A value with `$` or `{` is a reference to the secret, and not the secret. */
static bool needs_no_declaring(const json_t *secrets, const char *value)
{
    return strpbrk(value, "${") || strlen(value) < SECRET_MIN_BYTES ||
           strlen(value) > SECRET_MAX_BYTES || scrub_finds_secret(secrets, value);
}

static char *declare_one(void *context, const char *text)
{
    const struct scrubber *scrubber = context;
    for (const char *at = text; *at; at++) {
        size_t length = header_at(scrubber, at);
        if (!length || strcspn(at, "\"'\\") < length)
            continue;
        const char *start = at + length + strspn(at + length, " ");
        char *value = must(strndup(start, strcspn(start, "\"'\\\r\n")));
        if (!needs_no_declaring(scrubber->secrets, value)) {
            json_array_append_new((json_t *)scrubber->secrets, json_string_nocheck(value));
            message("the value after '%.*s' counts as --secret number %zu, which a replay needs",
                    (int)length, at, json_array_size(scrubber->secrets));
        }
        free(value);
    }
    return must(strdup(text));
}

void scrub_declare_headers(json_t *secrets, const json_t *headers, json_t *value)
{
    scrub_strings(value, declare_one, &(struct scrubber){.secrets = secrets, .headers = headers});
}

bool scrub_finds_secret(const json_t *secrets, const char *text)
{
    size_t number;
    for (; *text; text++)
        if (secret_at(secrets, text, true, &number))
            return true;
    return false;
}

size_t scrub_before_cut_secret(const json_t *secrets, const char *text)
{
    size_t length = 0;
    for (; text[length]; length++)
        for (size_t i = 0; i < json_array_size(secrets); i++)
            if (starts_with(json_string_value(json_array_get(secrets, i)), text + length))
                return length;
    return length;
}
