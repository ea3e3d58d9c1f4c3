/* The commands that leave the rules as they are. */
#include "control/cli/commands.h"
#include "control/cli/output.h"
#include "control/util/clock.h"
#include "control/util/text.h"

#include "control/cli/client.h"
#include "control/rules/rules.h"
#include "control/util/memory.h"
#include "control/util/message.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define WAIT_SLICE_NS (5 * NS_PER_S)

/* Takes over `value`. */
static void set_state(const struct client *client, const char *member, json_t *value)
{
    json_decref(client_call(client, "PATCH", "/v1/state", must(json_pack("{so}", member, value))));
}

static int flip_switch(struct syntax syntax, bool enabled, int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {CLIENT_OPTIONS(&client), {0}};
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
        CLIENT_OPTIONS(&client),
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

/* The result of POST /v1/cut, for those ids. */
static json_t *cut_by_ids(const struct client *client, char **ids)
{
    for (char **id = ids; *id; id++)
        if (!**id || (*id)[strspn(*id, "0123456789")])
            exit(usage_error("'%s' is not a connection's id; 'snag conns' lists them", *id));
    json_t *cut = must(json_array());
    for (char **id = ids; *id; id++) {
        char *route = client_route("/v1/connections/", *id);
        json_decref(client_call(client, "DELETE", route, NULL));
        json_array_append_new(cut, json_integer(strtoll(*id, NULL, 10)));
        free(route);
    }
    return must(json_pack("{sIso}", "cut", (json_int_t)json_array_size(cut), "connections", cut));
}

static json_t *cut_by_keys(const struct client *client, char **words)
{
    json_t *keys = must(json_object());
    for (; *words; words++) {
        size_t size = strcspn(*words, "=");
        if (!(*words)[size] || json_object_getn(keys, *words, size) ||
            json_object_setn_new(keys, *words, size, json_string(*words + size + 1)) != 0)
            exit(usage_error("'%s': give either ids, or match keys such as port=5432, each once",
                             *words));
    }
    json_t *result = client_call(client, "POST", "/v1/cut", keys);
    json_int_t count = json_integer_value(json_object_get(result, "cut"));
    if (!count)
        message("no open connection matches; 'snag conns' lists them");
    else if (!client->json)
        printf("cut %lld connection%s\n", count, count == 1 ? "" : "s");
    return result;
}

int cut_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {
        client_json_option(&client), CLIENT_OPTIONS(&client), {0}};
    const struct syntax syntax = {
        .name = "cut",
        .operands = "CONN... | WORDS...",
        .description =
            "Resets live connections: by the ids that 'snag conns' shows, or all that the\n"
            "keys side, port, peer, unix, process, node, peer_node and sni select.\n",
        .examples = "snag cut 17\n"
                    "snag cut side=client port=5432\n",
        .min_operands = 1,
        .max_operands = OPERANDS_ANY,
        .options = options,
    };
    char **words = options_parse(&syntax, argc, argv);
    json_t *result = (strchr(*words, '=') ? cut_by_keys : cut_by_ids)(&client, words);
    if (client.json)
        output_json(result);
    json_decref(result);
    return EXIT_SUCCESS;
}

/* Each request is short, so that a daemon that has stopped is noticed. */
static json_t *await_rule(const struct client *client, const char *id, uint64_t times,
                          uint64_t timeout_ns)
{
    uint64_t began_ns = clock_now_ns();
    char *rule = client_route("/v1/wait/", id);
    json_t *result = NULL;
    for (uint64_t spent_ns = 0;
         !result || (spent_ns < timeout_ns && !json_is_true(json_object_get(result, "fired")));
         spent_ns = clock_now_ns() - began_ns) {
        char *timeout = rules_format_duration(least(timeout_ns - spent_ns, WAIT_SLICE_NS));
        char *route = text_printf("%s?times=%" PRIu64 "&timeout=%s", rule, times, timeout);
        json_decref(result);
        result = client_call(client, "GET", route, NULL);
        free(route);
        free(timeout);
    }
    free(rule);
    return result;
}

int wait_command(int argc, char **argv)
{
    struct client client = {0};
    const char *timeout = NULL;
    const char *times = NULL;
    const struct option_spec options[] = {
        {"times", "N", "until it has fired this often (default: 1)", .value = &times},
        {"timeout", "DURATION", "give up after this long (default: never)", .value = &timeout},
        client_json_option(&client),
        CLIENT_OPTIONS(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "wait",
        .operands = "RULE",
        .description = "Returns once the rule has fired, which it may have done already. The exit\n"
                       "status is 1 if the time runs out first.\n",
        .examples = "snag wait lost-commit --timeout 30s\n",
        .min_operands = 1,
        .max_operands = 1,
        .options = options,
    };
    const char *id = options_parse(&syntax, argc, argv)[0];
    uint64_t count = options_number("times", times ?: "1", 1, INT_MAX);
    uint64_t timeout_ns = NEVER;
    struct rules_error error;
    if (!*id)
        return usage_error("a rule's id cannot be empty");
    if (timeout && !rules_parse_duration("--timeout", timeout, &timeout_ns, &error))
        return usage_error("%s", error.text);

    json_t *result = await_rule(&client, id, count, timeout_ns);
    bool has_fired = json_is_true(json_object_get(result, "fired"));
    if (client.json)
        output_json(result);
    if (!has_fired)
        message("after %s, rule %s has fired %lld of %" PRIu64 " times", timeout, id,
                json_integer_value(json_object_get(result, "applied")), count);
    json_decref(result);
    return has_fired ? EXIT_SUCCESS : EXIT_FAILURE;
}
