/* Command lines: one table per command drives both its parsing and its --help. */
#ifndef SNAG_CONTROL_USAGE_OPTIONS_H
#define SNAG_CONTROL_USAGE_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Beside EXIT_SUCCESS and EXIT_FAILURE (a failure or a finding): bad usage or bad rules. */
#define EXIT_USAGE 2

#define OPERANDS_ANY 1000000

/* The values of an option that may repeat. They point into argv; `items` is for free(). */
struct option_list {
    const char **items;
    size_t count;
};

/* Set one of `flag`, `value` and `list`. Giving a `value` option twice is a usage error. */
struct option_spec {
    const char *name;       /* without its dashes; NULL ends a table */
    const char *value_name; /* for --help, such as "FILE"; NULL for a flag */
    const char *help;
    char letter; /* the short form, or 0 */
    bool *flag;
    const char **value;
    struct option_list *list;
};

struct syntax {
    const char *name;        /* "add" */
    const char *operands;    /* "ID WORDS...", or NULL */
    const char *description; /* whole lines */
    const char *examples;    /* whole lines, which --help indents; or NULL */
    int min_operands;
    int max_operands;
    bool runs_command; /* the first operand ends the options, as `--` does */
    const struct option_spec *options;
    const struct option_spec *more_options; /* a second table, or NULL */
    void (*print_more_help)(void);          /* or NULL */
};

/* Fills in the options' targets from argv (argv[0] is the command's name), and returns the
 * operands, which end in NULL. Exits after --help, and with EXIT_USAGE after a usage error. */
char **options_parse(const struct syntax *syntax, int argc, char **argv);

/* The value of `--name` as a whole number in a range. Exits with EXIT_USAGE if it is not one. */
uint64_t options_number(const char *name, const char *text, uint64_t min, uint64_t max);

/* Says what is wrong, points to the --help of the command last parsed, and returns EXIT_USAGE. */
int usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
