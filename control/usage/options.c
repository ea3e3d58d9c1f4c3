#include "control/usage/options.h"

#include "control/rules/error.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_OPTIONS 40
#define FIRST_LONG_CODE 256 /* getopt_long's result for option 0, if it has no letter */
#define HELP_COLUMN 28

static const struct option_spec help_option = {"help", NULL, "show this help", .letter = 'h'};
static const char *current_command;

/* A command's options, in the forms that getopt_long takes. */
struct parser {
    const struct option_spec *specs[MAX_OPTIONS];
    struct option long_options[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + sizeof "+:"];
    bool seen[MAX_OPTIONS];
    int count;
};

int usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vprintf(format, arguments);
    va_end(arguments);
    if (current_command)
        message("%s (see 'snag %s --help')", text, current_command);
    else
        message("%s (see 'snag --help')", text);
    free(text);
    return EXIT_USAGE;
}

static void add_option(struct parser *parser, const struct option_spec *spec)
{
    assert(parser->count < MAX_OPTIONS);
    int index = parser->count++;
    parser->specs[index] = spec;
    parser->long_options[index] = (struct option){
        .name = spec->name,
        .has_arg = spec->value_name ? required_argument : no_argument,
        .val = spec->letter ? spec->letter : FIRST_LONG_CODE + index,
    };
    if (spec->letter) {
        char *end = strchr(parser->letters, '\0');
        end[0] = spec->letter;
        end[1] = spec->value_name ? ':' : '\0';
    }
}

static void add_table(struct parser *parser, const struct option_spec *table)
{
    for (; table && table->name; table++)
        add_option(parser, table);
}

static int find_option(const struct parser *parser, int code)
{
    for (int index = 0; index < parser->count; index++)
        if (parser->long_options[index].val == code)
            return index;
    return -1;
}

static void print_option(const struct option_spec *spec)
{
    int width = spec->letter ? printf("  -%c, --%s", spec->letter, spec->name)
                             : printf("      --%s", spec->name);
    if (spec->value_name)
        width += printf(" %s", spec->value_name);
    printf("%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", spec->help);
}

static void print_help(const struct syntax *syntax, const struct parser *parser)
{
    printf("Usage: snag %s [OPTION]...", syntax->name);
    if (syntax->operands)
        printf(" %s", syntax->operands);
    printf("\n\n%s\nOptions:\n", syntax->description);
    for (int index = 0; index < parser->count; index++)
        print_option(parser->specs[index]);
    if (syntax->print_more_help)
        syntax->print_more_help();
    if (!syntax->examples)
        return;
    printf("\nExamples:\n");
    for (const char *line = syntax->examples; *line;) {
        int length = (int)strcspn(line, "\n");
        printf("  %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}

static int refuse_missing_value(const struct option_spec *spec)
{
    return usage_error("--%s needs a value: %s", spec->name, spec->value_name);
}

static int refuse_long_option(const struct parser *parser, const char *word)
{
    const char *names[MAX_OPTIONS + 1] = {0};
    for (int index = 0; index < parser->count; index++)
        names[index] = parser->specs[index]->name;
    char *typed = must(strndup(word, strcspn(word, "=")));
    const char *nearest = nearest_name(typed + strspn(typed, "-"), names);
    int status = nearest ? usage_error("unknown option '%s'; did you mean '--%s'?", typed, nearest)
                         : usage_error("unknown option '%s'", typed);
    free(typed);
    return status;
}

/* Explains a '?' or ':' from getopt_long. `word` is the argument that it read last. */
static int refuse_option(const struct parser *parser, int code, const char *word)
{
    int index = find_option(parser, optopt);
    if (index < 0 && optopt)
        return usage_error("unknown option '-%c'", optopt);
    if (index < 0)
        return refuse_long_option(parser, word);
    const struct option_spec *spec = parser->specs[index];
    if (code == ':')
        return refuse_missing_value(spec);
    return usage_error("--%s takes no value", spec->name);
}

/* getopt_long takes any word for a value, so `--seed --strict` would lose the second in silence. */
static bool is_option(const struct parser *parser, const char *word)
{
    if (strncmp(word, "--", 2) != 0)
        return false;
    const char *name = word + 2;
    size_t size = strcspn(name, "=");
    for (int index = 0; index < parser->count; index++)
        if (strncmp(name, parser->specs[index]->name, size) == 0 &&
            !parser->specs[index]->name[size])
            return true;
    return !*name;
}

static void store(struct parser *parser, int index, const char *value)
{
    const struct option_spec *spec = parser->specs[index];
    if (spec->flag) {
        *spec->flag = true;
    } else if (spec->list) {
        struct option_list *list = spec->list;
        list->items = must(reallocarray(list->items, list->count + 1, sizeof *list->items));
        list->items[list->count++] = value;
    } else if (parser->seen[index]) {
        exit(usage_error("--%s is given twice", spec->name));
    } else {
        *spec->value = value;
    }
    parser->seen[index] = true;
}

char **options_parse(const struct syntax *syntax, int argc, char **argv)
{
    struct parser parser = {0};
    (void)snprintf(parser.letters, sizeof parser.letters, "%s:", syntax->runs_command ? "+" : "");
    add_table(&parser, syntax->options);
    add_table(&parser, syntax->more_options);
    add_option(&parser, &help_option);
    current_command = syntax->name;

    optind = 0;
    int code = 0;
    while ((code = getopt_long(argc, argv, parser.letters, parser.long_options, NULL)) != -1) {
        int index = find_option(&parser, code);
        if (index < 0)
            exit(refuse_option(&parser, code, argv[optind - 1]));
        const struct option_spec *spec = parser.specs[index];
        if (spec == &help_option) {
            print_help(syntax, &parser);
            exit(EXIT_SUCCESS);
        }
        if (spec->value_name && optarg == argv[optind - 1] && is_option(&parser, optarg))
            exit(refuse_missing_value(spec));
        store(&parser, index, optarg);
    }

    if (argc - optind < syntax->min_operands)
        exit(usage_error("too few arguments: snag %s %s", syntax->name, syntax->operands));
    if (argc - optind > syntax->max_operands)
        exit(usage_error("unexpected argument '%s'", argv[optind + syntax->max_operands]));
    return argv + optind;
}

uint64_t options_number(const char *name, const char *text, uint64_t min, uint64_t max)
{
    char *end = NULL;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || number < min || number > max)
        exit(usage_error("--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                         name, min, max, text));
    return number;
}
