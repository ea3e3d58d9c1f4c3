/* The `snag` program: finds the command, and leaves the rest to it. */
#include "control/cli/commands.h"
#include "control/hunt/hunt.h"
#include "control/launcher/warden.h"
#include "control/rules/error.h"
#include "control/usage/options.h"
#include "control/util/message.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Tells a preloaded libsnag.so to leave this program alone. */
__attribute__((visibility("default"))) const char snag_program = 1;

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary; /* NULL keeps it out of --help */
    const char *heading; /* of the group that it starts */
} commands[] = {
    {"run", run_command, "run a program under the rules", "Start"},
    {"daemon", daemon_command, "serve rules to programs that you preload yourself", NULL},
    {"env", env_command, "print the variables that preload a program", NULL},
    {"ca", ca_command, "print the CA certificate of --tls", NULL},
    {"proxy", proxy_command, "relay a port under the rules, in front of any server", NULL},
    {"doctor", doctor_command, "say which engine can take a program, and why", NULL},
    {"add", add_command, "add or replace a rule", "Steer"},
    {"rm", rm_command, "remove rules", NULL},
    {"clear", clear_command, "remove all rules", NULL},
    {"load", load_command, "replace all rules with those of a file", NULL},
    {"check", check_command, "validate a rules file", NULL},
    {"on", on_command, "turn the master switch on", NULL},
    {"off", off_command, "turn it off: no faults, but the rules stay", NULL},
    {"spike", spike_command, "raise every probability to 80% for 30 s", NULL},
    {"cut", cut_command, "reset live connections", NULL},
    {"partition", partition_command, "cut the network between two groups of nodes", NULL},
    {"heal", heal_command, "end all partitions", NULL},
    {"service", service_command, "pause, stop, restart or disconnect a node", NULL},
    {"clock", clock_command, "freeze, advance or skew the wall clock", NULL},
    {"rules", rules_command, "list the rules", "Watch"},
    {"stats", stats_command, "show the counters", NULL},
    {"conns", conns_command, "list live connections", NULL},
    {"nodes", nodes_command, "list the named nodes", NULL},
    {"events", events_command, "follow faults as they fire", NULL},
    {"wait", wait_command, "wait until a rule has fired", NULL},
    {"capabilities", capabilities_command, "show which faults are exact or emulated", NULL},
    {"hunt", hunt_command, "find the faults that break a program, and shrink them", "Search"},
    {"replay", replay_command, "run one finding again", NULL},
    {"_proxy", proxy_relay_command, NULL, NULL},
    {"_desk", desk_command, NULL, NULL},
    {"_keeper", keeper_command, NULL, NULL},
    {"_warden", warden_command, NULL, NULL},
    {NULL, NULL, NULL, NULL},
};

static void print_help(FILE *stream)
{
    (void)fputs("Usage: snag COMMAND [OPTION]... [ARGUMENT]...\n\n"
                "Injects faults into the sockets of any Linux program.\n",
                stream);
    for (const struct command *command = commands; command->name; command++) {
        if (command->heading)
            (void)fprintf(stream, "\n%s:\n", command->heading);
        if (command->summary)
            (void)fprintf(stream, "  %-13s %s\n", command->name, command->summary);
    }
    (void)fputs("\nExamples:\n"
                "  snag run --rule 'delay=300ms' -- python3 -m http.server -b 127.0.0.1 8000\n"
                "  snag add cut-off cut=reset cut_after=1kB\n"
                "  snag add outage path=/verify status=500 then delay=2s then pass\n"
                "  snag stats\n\n"
                "'snag COMMAND --help' explains a command, and 'snag add --help' lists the keys "
                "of a rule.\n'snag --version' prints the version.\n",
                stream);
}

static int dispatch(int argc, char **argv)
{
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(argv[0], command->name) == 0)
            return command->run(argc, argv);
    if (argv[0][0] == '-')
        return usage_error("'%s' is not a command; options follow the command", argv[0]);

    const char *names[sizeof commands / sizeof *commands] = {0};
    size_t count = 0;
    for (const struct command *command = commands; command->name; command++)
        if (command->summary)
            names[count++] = command->name;
    const char *nearest = nearest_name(argv[0], names);
    if (nearest)
        return usage_error("unknown command '%s'; did you mean '%s'?", argv[0], nearest);
    return usage_error("unknown command '%s'", argv[0]);
}

/* A socket that took a closed descriptor's number would get our messages. These close on exec, so
 * CMD finds them as we did. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            exit(EXIT_FAILURE);
}

static int answer(int argc, char **argv)
{
    if (argc == 0) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    bool asks_for_help = strcmp(argv[0], "help") == 0;
    if (asks_for_help && argc > 1 && argv[1][0] != '-')
        return dispatch(2, (char *[]){argv[1], "--help", NULL});
    if (asks_for_help || strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
        print_help(stdout);
    else if (strcmp(argv[0], "--version") == 0)
        printf("snag %s\n", SNAG_VERSION);
    else
        return dispatch(argc, argv);
    return EXIT_SUCCESS;
}

static void check_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        message("cannot write the output: %m");
        _exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    (void)atexit(check_output);
    return answer(argc - 1, argv + 1);
}
