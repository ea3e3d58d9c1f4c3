/* The commands that read, change and list rules. Rules are read here, so that errors give their
 * place in the user's own text, and so that the daemon never has to open a file. */
#include "control/cli/commands.h"

#include "control/cli/client.h"
#include "control/cli/output.h"
#include "control/rules/rules.h"
#include "control/util/message.h"

#include <stdlib.h>
#include <string.h>

#define RULES_ROUTE "/v1/rules"

static int refuse(const struct rules_error *error)
{
    message("%s", error->text);
    return EXIT_USAGE;
}

/* Takes over `body`. */
static void change_rule(const struct client *client, const char *method, const char *id,
                        json_t *body)
{
    char *route = client_route(RULES_ROUTE "/", id);
    json_decref(client_call(client, method, route, body));
    free(route);
}

static void print_keys(void)
{
    char *help = rules_keys_help();
    printf("\n%s", help);
    free(help);
}

/* Whether the words were quoted as one, as --rule wants them. */
static bool holds_several_words(char *const *words)
{
    const char *space = words[1] ? NULL : strchr(words[0], ' ');
    struct rules_error error;
    json_t *rule = space ? rules_from_words("rule", words[0], RULES_NO_FILES, &error) : NULL;
    bool is_rule = rule;
    json_decref(rule);
    return is_rule;
}

int add_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {CLIENT_OPTIONS(&client), {0}};
    const struct syntax syntax = {
        .name = "add",
        .operands = "ID WORDS...",
        .description =
            "Adds a rule, or replaces the one with that id. It is in force when the command\n"
            "returns. Each word is key=value; 'then' starts the step for the next match, and\n"
            "'pass' is a step with no effect.\n",
        .examples = "snag add slow-db side=client port=5432 delay=200ms jitter=50ms\n"
                    "snag add cut-off path='/files/*' cut=reset cut_after=1kB\n"
                    "snag add outage path=/verify status=500 then delay=2s then pass\n",
        .min_operands = 1,
        .max_operands = OPERANDS_ANY,
        .options = options,
        .print_more_help = print_keys,
    };
    char **operands = options_parse(&syntax, argc, argv);
    const char *id = operands[0];
    if (strchr(id, '='))
        return usage_error("the rule's id comes first, as in: snag add my-rule %s", id);
    int count = 0;
    while (operands[count + 1])
        count++;
    if (!count)
        return usage_error("rule %s needs words, such as delay=200ms", id);

    struct rules_error error;
    json_t *rule = rules_from_argv(id, count, operands + 1, RULES_READ_FILES, &error);
    if (!rule && holds_several_words(operands + 1))
        return usage_error(
            "%s; give each word as an argument of its own, with no quotes around them all",
            error.text);
    if (!rule)
        return refuse(&error);
    change_rule(&client, "PUT", id, rule);
    client_warn_if_off(&client);
    return EXIT_SUCCESS;
}

int rm_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {CLIENT_OPTIONS(&client), {0}};
    const struct syntax syntax = {
        .name = "rm",
        .operands = "ID...",
        .description = "Removes rules, and stops at one that is not there. Bytes that a rule held\n"
                       "back are delivered.\n",
        .examples = "snag rm slow-db\n",
        .min_operands = 1,
        .max_operands = OPERANDS_ANY,
        .options = options,
    };
    char **ids = options_parse(&syntax, argc, argv);
    for (char **id = ids; *id; id++)
        if (!**id)
            return usage_error("a rule's id cannot be empty");
    for (char **id = ids; *id; id++)
        change_rule(&client, "DELETE", *id, NULL);
    return EXIT_SUCCESS;
}

int clear_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {CLIENT_OPTIONS(&client), {0}};
    const struct syntax syntax = {
        .name = "clear",
        .description = "Removes all rules. 'snag off' stops the faults and keeps the rules.\n",
        .examples = "snag clear\n",
        .options = options,
    };
    options_parse(&syntax, argc, argv);
    json_decref(client_call(&client, "DELETE", RULES_ROUTE, NULL));
    return EXIT_SUCCESS;
}

static void print_as_words(const json_t *document)
{
    json_t *rows = json_array();
    size_t index = 0;
    json_t *rule = NULL;
    json_array_foreach (json_object_get(document, "rules"), index, rule) {
        char *words = rules_to_words(rule);
        json_array_append_new(rows, json_pack("[Os]", json_object_get(rule, "id"), words));
        free(words);
    }
    if (!json_array_size(rows))
        message("no rules; add one with 'snag add'");
    output_table(rows);
}

/* Prints and takes over a canonical document. */
static void print_rules(json_t *document, bool as_json, bool as_ini)
{
    if (as_json) {
        output_json(document);
    } else if (as_ini) {
        char *ini = rules_to_ini(document);
        (void)fputs(ini, stdout);
        free(ini);
    } else {
        print_as_words(document);
    }
    json_decref(document);
}

int rules_command(int argc, char **argv)
{
    struct client client = {0};
    bool ini = false;
    const struct option_spec options[] = {
        {"ini", NULL, "print a rules file, which -c and 'snag load' read", .flag = &ini},
        client_json_option(&client),
        CLIENT_OPTIONS(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "rules",
        .description = "Lists the rules in force, in the order in which they stack.\n",
        .examples = "snag rules\n"
                    "snag rules --ini > faults.ini\n",
        .options = options,
    };
    options_parse(&syntax, argc, argv);
    if (ini && client.json)
        return usage_error("--ini does not go with --json");
    print_rules(client_call(&client, "GET", RULES_ROUTE, NULL), client.json, ini);
    return EXIT_SUCCESS;
}

int load_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {CLIENT_OPTIONS(&client), {0}};
    const struct syntax syntax = {
        .name = "load",
        .operands = "FILE",
        .description =
            "Replaces all rules at once with those of an INI file, a JSON file or a\n"
            "transport-fault model; '-' is standard input. After an error, nothing has changed.\n",
        .examples = "snag load faults.ini\n",
        .min_operands = 1,
        .max_operands = 1,
        .options = options,
    };
    struct rules_error error;
    json_t *document = rules_load_file(options_parse(&syntax, argc, argv)[0], &error);
    if (!document)
        return refuse(&error);
    bool is_empty = !json_array_size(json_object_get(document, "rules"));
    json_decref(client_call(&client, "PUT", RULES_ROUTE, document));
    if (is_empty)
        message("the file holds no rules, so none is in force now");
    client_warn_if_off(&client);
    return EXIT_SUCCESS;
}

/* Some faults, such as a `redirect` to a name that does not resolve, show only now. */
static bool compiles(const json_t *document, struct rules_error *error)
{
    size_t index = 0;
    const json_t *rule = NULL;
    json_array_foreach (json_object_get(document, "rules"), index, rule) {
        struct compiled_rule *compiled = rules_compile(rule, error);
        if (!compiled)
            return false;
        if (rules_compiled_warning(compiled))
            message("warning: rule %s: %s", json_string_value(json_object_get(rule, "id")),
                    rules_compiled_warning(compiled));
        rules_compiled_free(compiled);
    }
    return true;
}

int check_command(int argc, char **argv)
{
    struct client client = {0};
    bool ini = false;
    const struct option_spec options[] = {
        {"ini", NULL, "print the rules as a canonical rules file", .flag = &ini},
        client_json_option(&client),
        client_socket_option(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "check",
        .operands = "FILE",
        .description =
            "Validates a rules file, with no daemon. The exit status is 2 if it is bad.\n",
        .examples = "snag check faults.ini\n"
                    "snag check --ini model.json > faults.ini\n",
        .min_operands = 1,
        .max_operands = 1,
        .options = options,
    };
    const char *file = options_parse(&syntax, argc, argv)[0];
    if (ini && client.json)
        return usage_error("--ini does not go with --json");
    struct rules_error error;
    json_t *document = rules_load_file(file, &error);
    if (!document || !compiles(document, &error)) {
        json_decref(document);
        return refuse(&error);
    }
    if (ini || client.json) {
        print_rules(document, client.json, ini);
        return EXIT_SUCCESS;
    }
    size_t count = json_array_size(json_object_get(document, "rules"));
    printf("ok: %zu rule%s\n", count, count == 1 ? "" : "s");
    json_decref(document);
    return EXIT_SUCCESS;
}
