/* The commands that start a daemon. */
#include "control/cli/commands.h"

#include "control/cli/client.h"
#include "control/cli/foreground.h"
#include "control/cli/reload.h"
#include "control/cli/remote.h"
#include "control/launcher/launcher.h"
#include "control/relay/enclose.h"
#include "control/relay/keeper.h"
#include "control/relay/lodge.h"
#include "control/relay/proxy.h"
#include "control/rules/rules.h"
#include "control/util/message.h"
#include "control/util/proc.h"

#include <stdlib.h>
#include <string.h>

struct serve_options {
    struct foreground_options foreground;
    const char *dashboard;
    const char *queue_limit;
    const char *queue_total;
    const char *drain;
    bool attach;
    bool force;
    bool relays;
};

static uint64_t positive(const char *name, const char *text,
                         bool (*parse)(const char *, const char *, uint64_t *,
                                       struct rules_error *))
{
    uint64_t value = 0;
    struct rules_error error;
    if (text && !parse(name, text, &value, &error))
        exit(usage_error("%s", error.text));
    if (text && !value)
        exit(usage_error("%s must be more than 0", name));
    return value;
}

static void settle_daemon_options(struct serve_options *options)
{
    struct daemon_options *daemon = &options->foreground.daemon;
    const struct rule_options *rules = &options->foreground.rules;
    if ((rules->match || rules->faults) && !rules->chaos)
        exit(usage_error("--%s narrows --chaos, which is not given",
                         rules->match ? "match" : "faults"));
    if (daemon->socket_path && !*daemon->socket_path)
        exit(usage_error("--socket needs a value: PATH"));
    if (daemon->socket_group && !daemon->socket_path)
        exit(usage_error("--socket-group needs --socket, in a folder that the group can reach"));
    if (options->foreground.watches && reload_obstacle(rules))
        exit(usage_error("--watch has no file to follow: %s", reload_obstacle(rules)));
    if (!daemon->token && *(getenv(ENV_TOKEN) ?: ""))
        daemon->token = getenv(ENV_TOKEN);
    char *clock_library = daemon->has_clock ? launcher_find_clock_library() : NULL;
    if (daemon->has_clock && !clock_library)
        exit(EXIT_FAILURE);
    free(clock_library);
    char *problem = services_check(&options->foreground.services, options->foreground.name);
    if (problem) {
        usage_error("%s", problem);
        free(problem);
        exit(EXIT_USAGE);
    }
    daemon->dashboard_may_move = !options->dashboard;
    daemon->dashboard = options->dashboard ? options->dashboard : DAEMON_DEFAULT_DASHBOARD;
    if (strcmp(daemon->dashboard, "off") == 0)
        daemon->dashboard = NULL;
    daemon->queue_limit_bytes = positive("--queue-limit", options->queue_limit, rules_parse_size);
    daemon->queue_total_bytes = positive("--queue-total", options->queue_total, rules_parse_size);
    daemon->drain_ns = positive("--drain", options->drain, rules_parse_duration);
}

/* With --attach there is no daemon of ours for these options to act on. */
static void refuse_with_attach(const struct option_spec *spec)
{
    for (; spec->name; spec++) {
        bool given = (spec->flag && *spec->flag) || (spec->value && *spec->value) ||
                     (spec->list && spec->list->count);
        if (given && strcmp(spec->name, "socket") != 0 && strcmp(spec->name, "quiet") != 0)
            exit(usage_error("--%s does not go with --attach, which joins a daemon as it is; "
                             "change that with 'snag add' or 'snag load'",
                             spec->name));
    }
}

/* A name that is inherited from a named run has its warden already. */
static void settle_name(struct foreground_options *options)
{
    const char *inherited = getenv(ENV_NAME) ?: "";
    if (!options->name && *inherited && strcmp(inherited, getenv(ENV_WARDEN) ?: "") != 0)
        options->name = inherited;
    if (options->name)
        launcher_check_name(options->name);
}

static struct option_spec clock_option(struct serve_options *options)
{
    return (struct option_spec){"clock", NULL, "let 'snag clock' control the programs' wall clock",
                                .flag = &options->foreground.daemon.has_clock};
}

/* Parses a command's own options together with those that all three share. */
static char **parse(struct syntax syntax, struct serve_options *options, int argc, char **argv)
{
    struct foreground_options *foreground = &options->foreground;
    struct rule_options *rules = &foreground->rules;
    const struct option_spec shared[] = {
        {"config", "FILE", "read rules from an INI or JSON file", 'c', .value = &rules->file},
        {"watch", NULL, "load that file again whenever it changes", .flag = &foreground->watches},
        {"rule", "WORDS", "add a rule, such as 'port=5432 delay=200ms'; may repeat",
         .list = &rules->words},
        {"chaos", "P", "add a random HTTP fault to this share of requests, such as 10%",
         .value = &rules->chaos},
        {"match", "WORDS", "narrow --chaos, such as 'exclude_path=/health'",
         .value = &rules->match},
        {"faults", "KINDS", "keep only these effects of --chaos, such as delay,status",
         .value = &rules->faults},
        {"seed", "S", "repeat the random choices of an earlier run",
         .value = &foreground->daemon.seed},
        {"strict", NULL, "fail on a rule that never fired, a skipped fault or lost bytes",
         .flag = &foreground->strict},
        {"quiet", NULL, "print only warnings and errors", 'q', .flag = &foreground->quiet},
        {"socket", "PATH", "the control socket (default: $SNAG_SOCKET, or the user's own)",
         .value = &foreground->daemon.socket_path},
        {"socket-group", "G", "let this group's members attach and steer; needs --socket",
         .value = &foreground->daemon.socket_group},
        {"dashboard", "HOST:PORT",
         "or 'off' (default: " DAEMON_DEFAULT_DASHBOARD ", or a free port)",
         .value = &options->dashboard},
        {"token", "T", "the dashboard's token (default: $SNAG_TOKEN, or random)",
         .value = &foreground->daemon.token},
        {"queue-limit", "SIZE", "the most bytes held back per connection (default: 32MiB)",
         .value = &options->queue_limit},
        {"queue-total", "SIZE", "the most bytes held back per process (default: 1GiB)",
         .value = &options->queue_total},
        {"drain", "DURATION", "how long an ending process waits for held bytes (default: 10s)",
         .value = &options->drain},
        TLS_OPTION_SPECS(&foreground->daemon.tls),
        {0},
    };
    syntax.more_options = shared;
    char **operands = options_parse(&syntax, argc, argv);
    const struct option_spec of_daemon[] = {
        {"service", .list = &foreground->services.commands}, clock_option(options), {0}};
    if (options->attach) {
        refuse_with_attach(shared);
        refuse_with_attach(of_daemon);
    }
    if (syntax.runs_command)
        settle_name(foreground);
    settle_daemon_options(options);
    return operands;
}

static struct option_spec attach_option(struct serve_options *options)
{
    return (struct option_spec){"attach", NULL, "join a running daemon instead of starting one",
                                .flag = &options->attach};
}

/* Becomes the command, or stands in for it, under a daemon that is known to answer. */
static int join_daemon(const struct foreground_options *options)
{
    char *found = client_find_socket(&(struct client){.socket = options->daemon.socket_path});
    json_t *more = client_variables(&(struct client){.socket = found});
    char *socket_path = realpath(found, NULL);
    struct ward ward = foreground_ward(options);
    ward.socket_path = socket_path ?: found;
    bool is_enclosed = !ward.launch.is_ours && enclose_find(found) == ENCLOSED_FOR_SAME_DAEMON;
    bool preloads = launch_preloads(&ward.launch);
    char *library = preloads ? launcher_find_library() : NULL;
    int status = EXIT_FAILURE;
    if ((is_enclosed || enclose_is_absent()) && (library || !preloads)) {
        char **environment = launcher_environment(&(struct attaching){
            ward.socket_path, library, more, is_enclosed || ward.launch.is_relayed, ward.name,
            ward.name != NULL});
        ward.launch.environment = environment;
        ward.launch.is_relayed &= !is_enclosed;
        ward.launch.is_tied = true;
        status =
            ward.name || ward.launch.is_relayed ? warden_run(&ward) : family_exec(&ward.launch);
        launcher_free(environment);
    }
    json_decref(more);
    free(library);
    free(socket_path);
    free(found);
    return status;
}

/* Goes ahead unless the command's own checks gave a `refusal`, and frees the options. */
static int start(struct serve_options *options, int refusal)
{
    int status = refusal;
    if (!refusal && options->attach)
        status = join_daemon(&options->foreground);
    else if (!refusal)
        status =
            !(options->foreground.launch.program || options->foreground.services.commands.count) ||
                    enclose_is_absent()
                ? foreground_run(&options->foreground)
                : EXIT_FAILURE;
    services_free_options(&options->foreground.services);
    free(options->foreground.rules.words.items);
    free(options->foreground.daemon.tls.ca_files.items);
    return status;
}

int run_command(int argc, char **argv)
{
    struct serve_options options = {0};
    const struct option_spec own[] = {
        attach_option(&options),
        {"relay", NULL, "carry all connections through the relay, instead of preloading",
         .flag = &options.relays},
        {"force", NULL, "preload even a CMD that ignores it; what it starts may not",
         .flag = &options.force},
        {"no-wait", NULL, "end with CMD, even if it leaves processes behind",
         .flag = &options.foreground.no_wait},
        {"name", "N", "name CMD and all that it starts (default: $SNAG_NAME)",
         .value = &options.foreground.name},
        SERVICE_OPTION_SPECS(&options.foreground.services),
        clock_option(&options),
        {0},
    };
    const struct syntax syntax = {
        .name = "run",
        .operands = "-- CMD...",
        .description =
            "Runs CMD with libsnag.so preloaded, serves the control socket and the dashboard, and\n"
            "logs faults as they fire. A static, Go or musl CMD runs under the relay instead. CMD\n"
            "keeps the terminal and gets the signals. snag stays until all that CMD started has\n"
            "ended, and exits as CMD did.\n",
        .examples = "snag run --rule 'delay=300ms' -- python3 -m http.server -b 127.0.0.1 8000\n"
                    "snag run -c faults.ini --seed 7 --strict -- ./integration-tests\n"
                    "snag run --relay --rule 'port=5432 cut=reset times=1' -- go test ./...\n"
                    "snag run --tls --rule 'host=api.example.com status=503' -- node app.js\n"
                    "snag run --clock --service 'cache=redis-server' -- ./integration-tests\n"
                    "snag run --chaos 10% --match 'exclude_path=/health' -- node server.js\n",
        .min_operands = 1,
        .max_operands = OPERANDS_ANY,
        .runs_command = true,
        .options = own,
    };
    char **command = parse(syntax, &options, argc, argv);
    struct launch *launch = &options.foreground.launch;
    *launch = (struct launch){.program = command[0], .argv = command, .is_relayed = options.relays};
    int refusal = options.force
                      ? EXIT_SUCCESS
                      : doctor_admit(command, &launch->is_relayed, options.foreground.quiet);
    if (options.foreground.daemon.has_clock && launch->is_relayed != options.relays)
        message("--clock: %s keeps the real time, since it does not ask glibc for it", command[0]);
    services_choose_engines(&options.foreground.services, options.relays, options.force);
    return start(&options, refusal);
}

int daemon_command(int argc, char **argv)
{
    struct serve_options options = {0};
    const struct option_spec own[] = {
        SERVICE_OPTION_SPECS(&options.foreground.services),
        {"relay", NULL, "carry the services' connections through the relay",
         .flag = &options.relays},
        {"force", NULL, "preload even a service that ignores it", .flag = &options.force},
        clock_option(&options),
        {0},
    };
    const struct syntax syntax = {
        .name = "daemon",
        .options = own,
        .description =
            "Serves the control socket and the dashboard, in the foreground, for programs that\n"
            "are started with the variables of 'snag env' or by 'snag run --attach'. SIGHUP\n"
            "reloads the rules file. SIGTERM or Ctrl-C lifts all faults and ends the daemon.\n",
        .examples = "snag daemon -c faults.ini &\n"
                    "snag run --attach -- redis-server\n",
    };
    parse(syntax, &options, argc, argv);
    services_choose_engines(&options.foreground.services, options.relays, options.force);
    return start(&options, EXIT_SUCCESS);
}

int proxy_command(int argc, char **argv)
{
    struct serve_options options = {0};
    const char *listen_at = NULL;
    const char *forward_to = NULL;
    const struct option_spec own[] = {
        {"listen", "HOST:PORT", "where clients connect; port 0 takes a free one",
         .value = &listen_at},
        {"to", "HOST:PORT", "the real server", .value = &forward_to},
        attach_option(&options),
        {0},
    };
    const struct syntax syntax = {
        .name = "proxy",
        .operands = "--listen HOST:PORT --to HOST:PORT",
        .description =
            "Relays TCP connections under the rules, for a server that snag does not start. Rules\n"
            "see the relay as the server, so 'port' is the listening port. SIGHUP reloads the\n"
            "rules file.\n",
        .examples = "snag proxy --listen 127.0.0.1:9000 --to 127.0.0.1:8080 --rule 'delay=300ms'\n",
        .options = own,
    };
    parse(syntax, &options, argc, argv);
    if (!listen_at || !forward_to)
        return start(&options, usage_error("--%s is missing", listen_at ? "to" : "listen"));

    options.foreground.daemon.is_proxy = true;
    char *relay[] = {"snag", "_proxy", (char *)listen_at, (char *)forward_to, NULL};
    options.foreground.launch =
        (struct launch){.program = proc_own_file(), .argv = relay, .is_ours = true};
    return start(&options, proxy_check(listen_at, forward_to));
}

int proxy_relay_command(int argc, char **argv)
{
    if (argc != 3)
        return usage_error("'%s' is for 'snag proxy' alone", argv[0]);
    return proxy_serve(argv[1], argv[2]);
}

int desk_command(int argc, char **argv)
{
    if (argc != 4)
        return usage_error("'%s' is for --tls alone", argv[0]);
    setenv(ENV_SOCKET, argv[3], true);
    return lodge_run((int)strtol(argv[1], NULL, 10), (int)strtol(argv[2], NULL, 10));
}

int keeper_command(int argc, char **argv)
{
    if (argc < 4)
        return usage_error("'%s' is for 'snag run --relay' alone", argv[0]);
    return keeper_run((int)strtol(argv[1], NULL, 10), strcmp(argv[2], "tied") == 0, argv + 3);
}
