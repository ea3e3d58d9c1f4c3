/* Rules files: reading them, and telling INI from JSON. */
#include "control/rules/source.h"

#include "control/rules/document.h"
#include "control/rules/error.h"
#include "control/util/json_text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *read_stream(FILE *in, size_t limit_bytes, struct bytes *contents)
{
    struct writer text;
    FILE *out = writer_open(&text);
    char block[65536];
    for (size_t total = 0; total <= limit_bytes && !feof(in) && !ferror(in);)
        total += fwrite(block, 1, fread(block, 1, sizeof block, in), out);
    const char *problem = ferror(in) ? strerror(errno) : NULL;
    writer_close(&text);

    static _Thread_local char too_large[64];
    snprintf(too_large, sizeof too_large, "is larger than the limit of %zuMiB", limit_bytes >> 20);
    if (text.size > limit_bytes)
        problem = too_large;
    if (problem)
        free(text.text);
    else
        *contents = (struct bytes){text.text, text.size};
    return problem;
}

const char *source_read(const char *path, size_t limit_bytes, struct bytes *contents)
{
    FILE *in = fopen(path, "rbe");
    if (!in)
        return strerror(errno);
    const char *problem = read_stream(in, limit_bytes, contents);
    fclose(in);
    return problem;
}

/* A section's name may start with anything but these, and an array of rules with nothing else. */
static bool looks_like_json(const char *text)
{
    text += strspn(text, BLANKS);
    if (*text != '[')
        return *text == '{';
    text += 1 + strspn(text + 1, BLANKS);
    return *text == '{' || (*text == ']' && !text[1 + strspn(text + 1, BLANKS)]);
}

static json_t *read_json(const char *text, const char *file, enum rules_files files,
                         struct rules_error *error)
{
    json_error_t fault;
    json_t *json = json_text_read(text, strlen(text), JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL,
                                  JSON_DOCUMENT_LEVELS, &fault);
    if (!json && !fault.line)
        return REFUSE_NULL(error, "%s", fault.text);
    if (!json) {
        error->line = fault.line > 0 ? (unsigned)fault.line : 0;
        return REFUSE_NULL(error, "bad JSON at column %d: %s", fault.column, fault.text);
    }
    json_t *document = document_from_json(json, file, files, error);
    json_decref(json);
    return document;
}

json_t *rules_from_text(const char *text, size_t size, const char *file, enum rules_files files,
                        struct rules_error *error)
{
    error_begin(error, file);
    if (size > RULES_FILE_MAX_BYTES)
        return REFUSE_NULL(error, "is larger than the limit of %uMiB", RULES_FILE_MAX_BYTES >> 20);
    if (memchr(text, '\0', size))
        return REFUSE_NULL(error, "holds NUL bytes, so it is UTF-16 or not text; save it as UTF-8");

    struct bytes copy = bytes_copy(text, size);
    char *start = copy.data;
    while (!strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        start += strlen(BYTE_ORDER_MARK);
    json_t *document = looks_like_json(start) ? read_json(start, file, files, error)
                                              : document_from_ini(start, file, files, error);
    free(copy.data);
    return document;
}

json_t *rules_load_file(const char *path, struct rules_error *error)
{
    bool piped = !strcmp(path, "-");
    const char *file = piped ? "standard input" : path;
    struct bytes text = {0};
    const char *problem = piped ? read_stream(stdin, RULES_FILE_MAX_BYTES, &text)
                                : source_read(path, RULES_FILE_MAX_BYTES, &text);
    error_begin(error, file);
    if (!text.data)
        return REFUSE_NULL(error, "%s", problem);
    json_t *document = rules_from_text(text.data, text.size, file, RULES_READ_FILES, error);
    free(text.data);
    return document;
}
