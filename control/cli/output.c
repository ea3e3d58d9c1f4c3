#include "control/cli/output.h"
#include "control/util/tree.h"

#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_COLUMNS 12
#define PROCESSES_SHOWN 8

struct column {
    int width;
    bool numeric;
};

void output_json(const json_t *value)
{
    char *text = json_text_write(value, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    puts(text);
    free(text);
}

static char *cell_text(const json_t *cell)
{
    if (json_is_integer(cell))
        return text_printf("%lld", json_integer_value(cell));
    return text_printable(json_is_string(cell) ? json_string_value(cell) : "-");
}

/* In characters: UTF-8's continuation bytes take no room. */
static int text_width(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static void measure_row(struct column *columns, const json_t *row)
{
    for (size_t i = 0; i < json_array_size(row) && i < MAX_COLUMNS; i++) {
        char *text = cell_text(json_array_get(row, i));
        if (text_width(text) > columns[i].width)
            columns[i].width = text_width(text);
        columns[i].numeric |= json_is_integer(json_array_get(row, i));
        free(text);
    }
}

static void print_row(const struct column *columns, const json_t *row)
{
    int owed = 0; /* spaces, printed only if something follows them */
    for (size_t i = 0; i < json_array_size(row) && i < MAX_COLUMNS; i++) {
        char *text = cell_text(json_array_get(row, i));
        int padding = columns[i].width - text_width(text);
        printf("%*s%s", owed + (columns[i].numeric ? padding : 0), "", text);
        owed = 2 + (columns[i].numeric ? 0 : padding);
        free(text);
    }
    putchar('\n');
}

void output_table(json_t *rows)
{
    struct column columns[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < json_array_size(rows); i++)
        measure_row(columns, json_array_get(rows, i));
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(columns, json_array_get(rows, i));
    json_decref(rows);
}

json_t *output_size(const json_t *bytes)
{
    static const char prefixes[] = "kMGTPE";
    if (json_integer_value(bytes) < 1000)
        return json_sprintf("%lld B", json_integer_value(bytes));
    double amount = json_number_value(bytes) / 1000;
    const char *prefix = prefixes;
    for (; amount >= 999.95; prefix++)
        amount /= 1000;
    return json_sprintf("%.1f %cB", amount, *prefix);
}

json_t *output_extend(json_t *list, json_t *item)
{
    if (!list)
        return item;
    json_t *longer = json_sprintf("%s, %s", json_string_value(list), json_string_value(item));
    json_decref(list);
    json_decref(item);
    return longer;
}

json_t *output_processes(const json_t *processes)
{
    json_t *list = NULL;
    size_t count = json_array_size(processes);
    for (size_t i = 0; i < count && i < PROCESSES_SHOWN; i++) {
        const json_t *process = json_array_get(processes, i);
        list =
            output_extend(list, json_sprintf("%s (%lld)", tree_text(process, "name"),
                                             json_integer_value(json_object_get(process, "pid"))));
    }
    if (count > PROCESSES_SHOWN)
        list = output_extend(list, json_sprintf("and %zu more", count - PROCESSES_SHOWN));
    return list;
}
