/* The commands that help with preloading by hand. */
#include "control/cli/commands.h"
#include "control/util/tree.h"

#include "control/cli/client.h"
#include "control/cli/output.h"
#include "control/daemon/socket_path.h"
#include "control/launcher/launcher.h"
#include "control/relay/enclose.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"
#include "core/shared/wall.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%"

static const char *const verdict_names[] = {
    [VERDICT_OK] = "ok",
    [VERDICT_UNKNOWN] = "unknown",
    [VERDICT_NOT_FOUND] = "not-found",
    [VERDICT_NOT_EXECUTABLE] = "not-executable",
    [VERDICT_STATIC] = "static",
    [VERDICT_GO] = "go",
    [VERDICT_MUSL] = "musl",
    [VERDICT_SETUID] = "setuid",
    [VERDICT_ARCHITECTURE] = "architecture",
    [VERDICT_ENVIRONMENT] = "environment",
};

/* Hosts change their working directory. Takes over `path`. */
static char *make_absolute(char *path)
{
    char *folder = *path == '/' ? NULL : get_current_dir_name();
    if (!folder)
        return path;
    char *absolute = text_printf("%s/%s", folder, path);
    free(folder);
    free(path);
    return absolute;
}

/* Quotes only where it must, so that `env $(snag env)` works too. */
static void print_assignment(const char *variable)
{
    if (!variable[strspn(variable, SHELL_SAFE)]) {
        puts(variable);
        return;
    }
    const char *value = strchr(variable, '=') + 1;
    printf("%.*s'", (int)(value - variable), variable);
    for (; *value; value++)
        printf(*value == '\'' ? "'\\''" : "%c", *value);
    puts("'");
}

static int print_variables_as_json(char *const *variables)
{
    json_t *object = must(json_object());
    int failed = 0;
    for (; *variables && !failed; variables++) {
        size_t name_length = strcspn(*variables, "=");
        failed = json_object_setn_new(object, *variables, name_length,
                                      json_string(*variables + name_length + 1));
        if (failed)
            message("JSON cannot hold %s, which is not UTF-8", *variables);
    }
    if (!failed)
        output_json(object);
    json_decref(object);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int env_command(int argc, char **argv)
{
    struct client client = {0};
    bool export = false;
    bool has_clock = false;
    const char *name = NULL;
    const struct option_spec options[] = {
        {"export", NULL, "put 'export' before each, for a shell's eval", .flag = &export},
        {"name", "N", "name the program and all that it starts", .value = &name},
        {"clock", NULL, "let a daemon with --clock control its wall clock", .flag = &has_clock},
        client_json_option(&client),
        client_socket_option(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "env",
        .description =
            "Prints the variables that put a program under a daemon, which need not be running\n"
            "yet. Libraries that are already in LD_PRELOAD are kept. A daemon that runs with\n"
            "--tls or --clock adds what those need.\n",
        .examples = "env $(snag env) redis-server\n"
                    "eval \"$(snag env --export)\"\n",
        .options = options,
    };
    options_parse(&syntax, argc, argv);
    if (export && client.json)
        return usage_error("--export does not go with --json");

    if (name)
        launcher_check_name(name);
    char *socket_path = make_absolute(client_find_socket(&client));
    json_t *more = socket_path_is_live(socket_path)
                       ? client_variables(&(struct client){.socket = socket_path})
                   : has_clock ? json_pack("{ss}", ENV_CLOCK, "1")
                               : NULL;
    bool lacks_clock = has_clock && !json_object_get(more, ENV_CLOCK);
    if (lacks_clock)
        message("--clock: the daemon at %s was started without it", socket_path);
    char *library = lacks_clock ? NULL : launcher_find_library();
    if (!library) {
        json_decref(more);
        free(socket_path);
        return EXIT_FAILURE;
    }
    char **variables =
        launcher_variables(&(struct attaching){socket_path, library, more, .name = name});
    json_decref(more);
    int status = client.json ? print_variables_as_json(variables) : EXIT_SUCCESS;
    for (char **variable = variables; *variable && !client.json; variable++) {
        printf("%s", export ? "export " : "");
        print_assignment(*variable);
    }
    launcher_free(variables);
    free(socket_path);
    free(library);
    return status;
}

int ca_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {
        client_json_option(&client),
        CLIENT_OPTIONS(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "ca",
        .description =
            "Prints the CA certificate of a daemon that runs with --tls, for a client whose trust\n"
            "snag cannot reach. It is new for each run.\n",
        .examples = "snag ca > snag-ca.pem\n",
        .options = options,
    };
    options_parse(&syntax, argc, argv);
    json_t *answer = client_call(&client, "GET", "/v1/ca", NULL);
    if (client.json)
        output_json(answer);
    else
        (void)fputs(tree_text(answer, "certificate"), stdout);
    json_decref(answer);
    return EXIT_SUCCESS;
}

static json_t *printable_json(const char *text)
{
    if (!text)
        return json_null();
    char *printable = text_printable(text);
    json_t *string = json_string(printable);
    free(printable);
    return string;
}

static json_t *describe(const struct diagnosis *diagnosis)
{
    json_t *chain = json_array();
    for (unsigned i = 0; i < diagnosis->chain_length; i++)
        json_array_append_new(chain, printable_json(diagnosis->chain[i]));
    json_t *preloadable = diagnosis->verdict == VERDICT_UNKNOWN
                              ? json_null()
                              : json_boolean(diagnosis->verdict == VERDICT_OK);
    bool needs_relay =
        diagnosis->verdict >= VERDICT_STATIC && doctor_fits_relay(diagnosis->verdict);
    char *problem = needs_relay && !enclose_find(NULL) ? enclose_check() : NULL;
    const char *engine = diagnosis->verdict <= VERDICT_UNKNOWN ? "shim"
                         : needs_relay && !problem             ? "relay"
                                                               : NULL;
    json_t *report = must(json_pack("{so ss ss? so so so}", "preloadable", preloadable, "verdict",
                                    verdict_names[diagnosis->verdict], "engine", engine, "chain",
                                    chain, "reason", printable_json(diagnosis->reason), "advice",
                                    printable_json(problem ? problem : diagnosis->advice)));
    free(problem);
    return report;
}

static void print_diagnosis(const json_t *report)
{
    const json_t *chain = json_object_get(report, "chain");
    for (size_t i = 1; i < json_array_size(chain); i++)
        printf("%s starts %s\n", json_string_value(json_array_get(chain, i - 1)),
               json_string_value(json_array_get(chain, i)));
    const json_t *preloadable = json_object_get(report, "preloadable");
    const char *verdict = json_is_true(preloadable) ? "can be preloaded" : "cannot be preloaded";
    printf("%s: %s\n", json_is_null(preloadable) ? "cannot tell" : verdict,
           json_string_value(json_object_get(report, "reason")));
    const char *advice = json_string_value(json_object_get(report, "advice"));
    if (advice)
        puts(advice);
}

int doctor_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {
        client_json_option(&client),
        client_socket_option(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "doctor",
        .operands = "CMD...",
        .description =
            "Says whether CMD can be preloaded, without running it. Follows #! lines and env.\n"
            "Static, Go, musl, setuid and foreign programs cannot be, and the exit status is 1.\n"
            "For those, it says whether the relay can take them on this machine.\n",
        .examples = "snag doctor nginx\n"
                    "snag doctor --json ./server\n",
        .min_operands = 1,
        .max_operands = OPERANDS_ANY,
        .runs_command = true,
        .options = options,
    };
    struct diagnosis diagnosis = doctor_examine(options_parse(&syntax, argc, argv));
    json_t *report = describe(&diagnosis);
    if (client.json)
        output_json(report);
    else
        print_diagnosis(report);
    char *library = launcher_find_library();
    int status = library && diagnosis.verdict <= VERDICT_UNKNOWN ? EXIT_SUCCESS : EXIT_FAILURE;
    free(library);
    json_decref(report);
    diagnosis_free(&diagnosis);
    return status;
}
