#include "control/cli/foreground.h"

#include "control/cli/fault_log.h"
#include "control/cli/log.h"
#include "control/cli/outcome.h"
#include "control/daemon/socket_path.h"
#include "control/launcher/launcher.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "core/shared/attach.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICKS_BEFORE_ATTACH_WARNING 2

static const struct timeval tick_interval = {.tv_sec = 1};

struct foreground {
    const struct foreground_options *options;
    struct event_base *base;
    struct daemon *daemon;
    json_t *document; /* the rules from the options, as last read */
    struct fault_log log;
    struct family family;
    bool had_terminal;
    bool moved_socket;
    bool saw_skipped_fault;
    bool warned_unattached;
    bool told_of_orphans;
    unsigned ticks;
};

static bool has_command(const struct foreground *foreground)
{
    return foreground->options->launch.program != NULL;
}

static void on_event(const struct daemon_event *event, void *context)
{
    struct foreground *foreground = context;
    foreground->saw_skipped_fault |= event->raw.type == EVENT_SKIPPED;
    fault_log_event(&foreground->log, event);
}

/* Takes over `socket_path`, which is NULL if `error` is already filled in. */
static void open_at(struct foreground *foreground, char *socket_path, struct daemon_error *error)
{
    struct daemon_options options = foreground->options->daemon;
    options.socket_path = socket_path;
    options.document = foreground->document;
    options.on_event = on_event;
    options.context = foreground;
    if (socket_path)
        foreground->daemon = daemon_open(foreground->base, &options, error);
    free(socket_path);
}

static int open_daemon(struct foreground *foreground)
{
    const char *named = foreground->options->daemon.socket_path;
    const char *preferred = named ? named : getenv(ENV_SOCKET);
    struct daemon_error error = {0};
    open_at(foreground,
            preferred && *preferred ? must(strdup(preferred)) : socket_path_default(&error),
            &error);
    if (!foreground->daemon && error.kind == DAEMON_SOCKET_IN_USE && !named &&
        has_command(foreground)) {
        open_at(foreground, socket_path_private(&error), &error);
        foreground->moved_socket = true;
    }
    if (foreground->daemon)
        return EXIT_SUCCESS;
    message("%s", error.text);
    bool is_usage = error.kind == DAEMON_BAD_OPTION || error.kind == DAEMON_BAD_RULES;
    return is_usage ? EXIT_USAGE : EXIT_FAILURE;
}

static void announce(const struct foreground *foreground)
{
    const char *socket_path = daemon_socket_path(foreground->daemon);
    const char *dashboard_url = daemon_dashboard_url(foreground->daemon);
    if (foreground->moved_socket)
        message("another daemon has the usual socket; steer this one with --socket %s",
                socket_path);
    if (foreground->options->quiet)
        return;
    size_t count = json_array_size(json_object_get(foreground->document, "rules"));
    message("%zu rule%s, seed %s", count, count == 1 ? "" : "s", daemon_seed(foreground->daemon));
    if (!foreground->moved_socket)
        message("socket %s", socket_path);
    if (dashboard_url)
        message("dashboard %s", dashboard_url);
}

static void reload(struct foreground *foreground)
{
    const char *file = foreground->options->rules.file;
    struct stat status;
    if (!file) {
        message("nothing to reload: there is no -c FILE");
        return;
    }
    /* A pipe has been read to its end, and would now give no rules, or block. */
    if (strcmp(file, "-") == 0 || (stat(file, &status) == 0 && !S_ISREG(status.st_mode))) {
        message("cannot reload %s: it is not a regular file", file);
        return;
    }
    json_t *document = rule_options_read(&foreground->options->rules);
    if (document && foreground->options->daemon.seed)
        json_object_del(document, "seed");
    struct daemon_error error;
    if (!document || !daemon_replace_rules(foreground->daemon, document, &error)) {
        if (document)
            message("%s", error.text);
        message("not reloaded; the rules stay as they were");
        json_decref(document);
        return;
    }
    json_decref(foreground->document);
    foreground->document = document;
    size_t count = json_array_size(json_object_get(document, "rules"));
    message("reloaded %s: %zu rule%s", file, count, count == 1 ? "" : "s");
}

/* Each of these three is true if the daemon goes on. */
static bool handle_children(struct foreground *foreground)
{
    if (!family_reap(&foreground->family))
        return false;
    return !foreground->options->no_wait || !family_has_orphans(&foreground->family);
}

static bool handle_hangup(struct foreground *foreground, const struct signalfd_siginfo *received)
{
    bool terminal_is_gone = foreground->had_terminal && !isatty(STDERR_FILENO);
    if (!terminal_is_gone) {
        reload(foreground);
        return true;
    }
    struct signalfd_siginfo stop = *received;
    stop.ssi_signo = SIGTERM;
    stop.ssi_code = SI_USER;
    return has_command(foreground) && family_signal(&foreground->family, &stop);
}

static bool handle_signal(struct foreground *foreground, const struct signalfd_siginfo *received)
{
    int number = (int)received->ssi_signo;
    bool is_all_ours = !has_command(foreground) || foreground->options->launch.is_ours;
    if (number == SIGHUP && is_all_ours)
        return handle_hangup(foreground, received);
    if (!has_command(foreground))
        return number != SIGINT && number != SIGTERM && number != SIGQUIT;
    if (number == SIGCHLD)
        return handle_children(foreground);
    return family_signal(&foreground->family, received);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct foreground *foreground = context;
    struct signalfd_siginfo received;
    if (read(fd, &received, sizeof received) == sizeof received &&
        !handle_signal(foreground, &received))
        event_base_loopbreak(foreground->base);
}

static void warn_if_unattached(struct foreground *foreground)
{
    if (foreground->warned_unattached || daemon_ever_attached(foreground->daemon))
        return;
    foreground->warned_unattached = true;
    message("no process has attached, so no rule can act: %s did not load libsnag.so, or cannot "
            "reach the socket; see 'snag doctor', and try --relay",
            foreground->options->launch.argv[0]);
}

static void tell_of_orphans(struct foreground *foreground)
{
    if (foreground->told_of_orphans || foreground->options->quiet ||
        !family_has_orphans(&foreground->family))
        return;
    foreground->told_of_orphans = true;
    char *orphans = family_describe_orphans(&foreground->family);
    message("%s has ended; staying for %s", foreground->options->launch.argv[0], orphans);
    free(orphans);
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct foreground *foreground = context;
    fault_log_tick(&foreground->log);
    if (!has_command(foreground))
        return;
    if (++foreground->ticks == TICKS_BEFORE_ATTACH_WARNING)
        warn_if_unattached(foreground);
    tell_of_orphans(foreground);
}

static void serve(struct foreground *foreground, int signal_fd)
{
    struct event *signals =
        must(event_new(foreground->base, signal_fd, EV_READ | EV_PERSIST, on_signal, foreground));
    struct event *tick = must(event_new(foreground->base, -1, EV_PERSIST, on_tick, foreground));
    event_add(signals, NULL);
    event_add(tick, &tick_interval);
    event_base_dispatch(foreground->base);
    if (has_command(foreground))
        daemon_drain_connections(foreground->daemon, foreground->base);
    event_free(tick);
    event_free(signals);
    /* Hosts that gave up on a stopped daemon are still to be accepted, read and reported. */
    for (int turn = 0; turn < 3; turn++)
        event_base_loop(foreground->base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
}

static bool start_command(struct foreground *foreground, const char *library)
{
    struct launch launch = foreground->options->launch;
    json_t *more = daemon_variables(foreground->daemon, NULL, foreground->options->no_wait);
    if (!more) {
        message(NO_VARIABLES_FORMAT);
        return false;
    }
    char **environment = launcher_environment(&(struct attaching){
        daemon_socket_path(foreground->daemon), library, more, launch.way != DIRECT});
    json_decref(more);
    launch.environment = environment;
    log_flush();
    bool started = family_start(&foreground->family, &launch);
    launcher_free(environment);
    return started;
}

/* The last word on the rules. A failure of the command's own comes before that of --strict. */
static int conclude(struct foreground *foreground)
{
    json_t *stats = daemon_lifetime_stats(foreground->daemon);
    fault_log_tick(&foreground->log);
    if (has_command(foreground))
        warn_if_unattached(foreground);
    bool all_well = outcome_report(stats, foreground->document) && !foreground->saw_skipped_fault;
    json_decref(stats);
    if (all_well || !foreground->options->strict)
        return EXIT_SUCCESS;
    message("--strict: a rule never fired, a fault was skipped, or held bytes were lost");
    return EXIT_FAILURE;
}

static int open_and_serve(struct foreground *foreground, const char *library, int signal_fd)
{
    int status = open_daemon(foreground);
    if (status)
        return status;
    announce(foreground);
    if (has_command(foreground) && !start_command(foreground, library))
        return EXIT_FAILURE;
    serve(foreground, signal_fd);
    return conclude(foreground);
}

static int serve_with_log(struct foreground *foreground, const char *library)
{
    int signal_fd = family_take_signals();
    foreground->base = signal_fd < 0 ? NULL : event_base_new();
    if (!foreground->base) {
        message("cannot start the event loop: %m");
        return EXIT_FAILURE;
    }
    log_start();
    int status = open_and_serve(foreground, library, signal_fd);
    daemon_close(foreground->daemon);
    log_stop();
    event_base_free(foreground->base);
    close(signal_fd);
    return status;
}

int foreground_run(const struct foreground_options *options)
{
    struct foreground foreground = {
        .options = options,
        .document = rule_options_read(&options->rules),
        .log = {.coloured = fault_log_wants_colour(STDERR_FILENO), .quiet = options->quiet},
        .had_terminal = isatty(STDERR_FILENO),
    };
    if (!foreground.document)
        return EXIT_USAGE;
    bool preloads = launch_preloads(&options->launch);
    char *library = preloads ? launcher_find_library() : NULL;
    int status = preloads && !library ? EXIT_FAILURE : serve_with_log(&foreground, library);
    free(library);
    json_decref(foreground.document);
    json_decref(foreground.family.stopped);

    /* Stopping a server is the usual way to end a run, and must not hide --strict's verdict. */
    int wait_status = foreground.family.wait_status;
    bool was_stopped =
        WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == foreground.family.stop_signal;
    return wait_status && !(status && was_stopped) ? family_mirror_status(wait_status) : status;
}
