#include "control/rules/error.h"

#include "control/rules/spelling.h"
#include "control/util/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define NAME_MAX_BYTES 32

/* Cuts between characters, so that the copy is still UTF-8. */
static void copy_printable(char *buffer, size_t capacity, const char *text)
{
    char *printable = text_printable(text ? text : "");
    size_t size = least(strlen(printable), capacity - 1);
    while (size && (printable[size] & 0xc0) == 0x80)
        size--;
    memcpy(buffer, printable, size);
    buffer[size] = '\0';
    free(printable);
}

void error_begin(struct rules_error *error, const char *file)
{
    *error = (struct rules_error){0};
    if (file)
        copy_printable(error->file, sizeof error->file, file);
}

void error_at_rule(struct rules_error *error, const char *id)
{
    copy_printable(error->rule, sizeof error->rule, id);
    error->key[0] = '\0';
    error->step = 0;
}

void error_at_key(struct rules_error *error, const char *name)
{
    copy_printable(error->key, sizeof error->key, name);
}

void error_write(struct rules_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *reason = text_vprintf(format, arguments);
    va_end(arguments);

    struct writer text;
    FILE *out = writer_open(&text);
    if (*error->file && error->line)
        fprintf(out, "%s:%u: ", error->file, error->line);
    else if (*error->file)
        fprintf(out, "%s: ", error->file);
    else if (error->line)
        fprintf(out, "line %u: ", error->line);
    if (*error->rule)
        fprintf(out, "rule %s: ", error->rule);
    if (error->step > 1)
        fprintf(out, "step %u: ", error->step);
    fputs(reason, out);
    copy_printable(error->text, sizeof error->text, writer_close(&text));
    free(text.text);
    free(reason);
}

/* Letters added, dropped, changed or swapped with their neighbour. */
static size_t edit_distance(const char *typed, size_t rows, const char *name, size_t columns)
{
    size_t cost[NAME_MAX_BYTES + 1][NAME_MAX_BYTES + 1];
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            bool differs = tolower((unsigned char)typed[i - 1]) != tolower(name[j - 1]);
            cost[i][j] =
                least(cost[i - 1][j - 1] + differs, least(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[rows][columns];
}

const char *nearest_name(const char *typed, const char *const names[])
{
    size_t size = strnlen(typed, NAME_MAX_BYTES);
    size_t best = size <= 4 ? 2 : 3;
    const char *nearest = NULL;
    for (; *names; names++) {
        size_t distance = edit_distance(typed, size, *names, strnlen(*names, NAME_MAX_BYTES));
        if (distance < best) {
            best = distance;
            nearest = *names;
        }
    }
    return nearest;
}

char *list_names(const char *const names[])
{
    struct writer text;
    FILE *out = writer_open(&text);
    for (size_t i = 0; names[i]; i++) {
        if (i)
            fputs(names[i + 1] ? ", " : " or ", out);
        fputs(names[i], out);
    }
    return writer_close(&text);
}

void error_unknown(struct rules_error *error, const char *what, const char *typed,
                   const char *const names[])
{
    const char *nearest = nearest_name(typed, names);
    char *all = list_names(names);
    if (nearest)
        error_write(error, "unknown %s '%.60s'; did you mean '%s'?", what, typed, nearest);
    else
        error_write(error, "unknown %s '%.60s'; use %s", what, typed, all);
    free(all);
}
