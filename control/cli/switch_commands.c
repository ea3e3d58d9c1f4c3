/* The commands that act at once, and leave the rules as they are. */
#include "control/cli/commands.h"

#include "control/cli/client.h"
#include "control/rules/rules.h"
#include "control/util/memory.h"

#include <stdlib.h>
#include <string.h>

/* Takes over `value`. */
static void set_state(const struct client *client, const char *member, json_t *value)
{
    json_decref(client_call(client, "PATCH", "/v1/state", must(json_pack("{so}", member, value))));
}

static int flip_switch(struct syntax syntax, bool enabled, int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {client_socket_option(&client), {0}};
    syntax.options = options;
    options_parse(&syntax, argc, argv);
    set_state(&client, "enabled", json_boolean(enabled));
    return EXIT_SUCCESS;
}

int on_command(int argc, char **argv)
{
    const struct syntax syntax = {
        .name = "on",
        .description = "Turns the master switch on, as it is when a daemon starts.\n",
        .examples = "snag on\n",
    };
    return flip_switch(syntax, true, argc, argv);
}

int off_command(int argc, char **argv)
{
    const struct syntax syntax = {
        .name = "off",
        .description = "Turns the master switch off: all faults end, and the rules stay.\n",
        .examples = "snag off\n",
    };
    return flip_switch(syntax, false, argc, argv);
}

int spike_command(int argc, char **argv)
{
    struct client client = {0};
    bool cancel = false;
    const struct option_spec options[] = {
        {"cancel", NULL, "end the spike now", .flag = &cancel},
        client_socket_option(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "spike",
        .operands = "[DURATION]",
        .description = "Raises every probability below 80% to it, for 30 s or for DURATION.\n",
        .examples = "snag spike\n"
                    "snag spike 2m\n",
        .max_operands = 1,
        .options = options,
    };
    const char *duration = options_parse(&syntax, argc, argv)[0];
    uint64_t duration_ns = 0;
    struct rules_error error;
    if (duration && cancel)
        return usage_error("--cancel takes no duration");
    if (duration && !rules_parse_duration("spike", duration, &duration_ns, &error))
        return usage_error("%s", error.text);

    set_state(&client, "spike", duration ? json_string(duration) : json_boolean(!cancel));
    if (!cancel)
        client_warn_if_off(&client);
    return EXIT_SUCCESS;
}

int cut_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {client_socket_option(&client), {0}};
    const struct syntax syntax = {
        .name = "cut",
        .operands = "CONN...",
        .description = "Resets live connections, by the ids that 'snag conns' shows.\n",
        .examples = "snag cut 17\n",
        .min_operands = 1,
        .max_operands = OPERANDS_ANY,
        .options = options,
    };
    char **ids = options_parse(&syntax, argc, argv);
    for (char **id = ids; *id; id++)
        if (!**id || (*id)[strspn(*id, "0123456789")])
            return usage_error("'%s' is not a connection's id; 'snag conns' lists them", *id);
    for (char **id = ids; *id; id++) {
        char *route = client_route("/v1/connections/", *id);
        json_decref(client_call(&client, "DELETE", route, NULL));
        free(route);
    }
    return EXIT_SUCCESS;
}
