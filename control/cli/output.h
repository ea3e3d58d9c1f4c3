/* Reports on stdout: JSON for scripts, and aligned tables for people. */
#ifndef SNAG_CONTROL_CLI_OUTPUT_H
#define SNAG_CONTROL_CLI_OUTPUT_H

#include <jansson.h>

/* Indented, in ASCII, with a newline. */
void output_json(const json_t *value);

/* Prints and takes over `rows`, an array of arrays of cells. Text is made printable, a column with
 * integers in it is aligned to the right, and null shows as a dash. */
void output_table(json_t *rows);

/* A byte count rounded for reading, such as "88.2 kB", as a new JSON string. */
json_t *output_size(const json_t *bytes);

/* `list`, which may be NULL, and then `item` after a comma. Takes over both. */
json_t *output_extend(json_t *list, json_t *item);

/* The first few of the API's processes as a new JSON string, or NULL if there are none. */
json_t *output_processes(const json_t *processes);

#endif
