#include "control/cli/foreground.h"

#include "control/cli/fault_log.h"
#include "control/cli/log.h"
#include "control/cli/outcome.h"
#include "control/cli/reload.h"
#include "control/daemon/socket_path.h"
#include "control/launcher/launcher.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/proc.h"
#include "core/shared/attach.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICKS_BEFORE_ATTACH_WARNING 2

static const struct timeval tick_interval = {.tv_sec = 1};

struct foreground {
    const struct foreground_options *options;
    struct event_base *base;
    struct daemon *daemon;
    struct reload rules;
    struct services services;
    bool is_starting; /* its services */
    bool is_called_off;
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
    options.document = foreground->rules.document;
    options.is_starting = foreground->is_starting;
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
    size_t count = json_array_size(json_object_get(foreground->rules.document, "rules"));
    message("%zu rule%s, seed %s", count, count == 1 ? "" : "s", daemon_seed(foreground->daemon));
    if (!foreground->moved_socket)
        message("socket %s", socket_path);
    if (dashboard_url)
        message("dashboard %s", dashboard_url);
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
        reload_now(&foreground->rules, foreground->daemon);
        return true;
    }
    struct signalfd_siginfo stop = *received;
    stop.ssi_signo = SIGTERM;
    stop.ssi_code = SI_USER;
    return has_command(foreground) && !foreground->is_starting &&
           family_signal(&foreground->family, &stop);
}

static bool handle_signal(struct foreground *foreground, const struct signalfd_siginfo *received)
{
    int number = (int)received->ssi_signo;
    bool is_all_ours = !has_command(foreground) || foreground->options->launch.is_ours;
    if (number == SIGHUP && is_all_ours)
        return handle_hangup(foreground, received);
    if (!has_command(foreground))
        return !family_asks_to_stop(number);
    if (foreground->is_starting) {
        if (family_asks_to_stop(number) || number == SIGHUP)
            foreground->family.wait_status = W_EXITCODE(0, number);
        return !foreground->family.wait_status;
    }
    if (number == SIGCHLD)
        return handle_children(foreground);
    return family_signal(&foreground->family, received);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct foreground *foreground = context;
    struct signalfd_siginfo received;
    if (read(fd, &received, sizeof received) != sizeof received ||
        handle_signal(foreground, &received))
        return;
    foreground->is_called_off = true;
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

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct foreground *foreground = context;
    fault_log_tick(&foreground->log);
    if (!has_command(foreground) || foreground->is_starting)
        return;
    if (++foreground->ticks == TICKS_BEFORE_ATTACH_WARNING)
        warn_if_unattached(foreground);
    if (!foreground->told_of_orphans && !foreground->options->quiet)
        foreground->told_of_orphans =
            family_tell_of_orphans(&foreground->family, foreground->options->launch.argv[0]);
}

static void on_look(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct foreground *foreground = context;
    reload_look(&foreground->rules, foreground->daemon);
}

static bool start_command(struct foreground *foreground, const char *library)
{
    const struct foreground_options *options = foreground->options;
    json_t *more = daemon_variables(foreground->daemon, NULL, options->no_wait);
    if (!more) {
        message(NO_VARIABLES_FORMAT);
        return false;
    }
    struct ward ward = foreground_ward(options);
    ward.stays = !options->no_wait;
    char **environment = launcher_environment(
        &(struct attaching){daemon_socket_path(foreground->daemon), library, more,
                            ward.launch.is_relayed, ward.name, ward.name != NULL});
    json_decref(more);
    char **argv = ward.name ? warden_arguments(&ward) : NULL;
    struct launch launch =
        argv ? (struct launch){.program = proc_own_file(), .argv = argv} : ward.launch;
    launch.environment = environment;
    log_flush();
    bool started = family_start(&foreground->family, &launch);
    launcher_free(argv);
    launcher_free(environment);
    return started;
}

static bool start_services(struct foreground *foreground, const char *library)
{
    struct service_site site = {foreground->daemon, foreground->base, library, STDERR_FILENO,
                                &foreground->is_called_off};
    if (foreground->is_starting)
        log_flush();
    bool are_ready = services_start(&foreground->services, &foreground->options->services, &site);
    if (foreground->services.problem)
        message("%s", foreground->services.problem);
    else if (are_ready && foreground->is_starting && !foreground->options->quiet)
        message("the services are ready");
    foreground->is_starting = !are_ready;
    if (are_ready)
        daemon_note_ready(foreground->daemon);
    return are_ready;
}

/* False if what it was to start has not started. */
static bool serve(struct foreground *foreground, const char *library, int signal_fd)
{
    struct event_base *base = foreground->base;
    struct event *signals =
        must(event_new(base, signal_fd, EV_READ | EV_PERSIST, on_signal, foreground));
    struct event *tick = must(event_new(base, -1, EV_PERSIST, on_tick, foreground));
    struct event *look = must(event_new(base, -1, EV_PERSIST, on_look, foreground));
    struct timeval look_interval = clock_timeval(RELOAD_LOOK_NS);
    event_add(signals, NULL);
    event_add(tick, &tick_interval);
    if (foreground->options->watches)
        event_add(look, &look_interval);
    bool has_started = start_services(foreground, library) &&
                       (!has_command(foreground) || start_command(foreground, library));
    if (has_started)
        event_base_dispatch(base);
    if (has_started && has_command(foreground))
        daemon_drain_connections(foreground->daemon, base);
    event_free(look);
    event_free(tick);
    event_free(signals);
    /* Hosts that gave up on a stopped daemon are still to be accepted, read and reported. */
    for (int turn = 0; turn < 3; turn++)
        event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
    return has_started;
}

/* The last word on the rules. A failure of the command's own comes before that of --strict. */
static int conclude(struct foreground *foreground)
{
    json_t *stats = daemon_lifetime_stats(foreground->daemon);
    fault_log_tick(&foreground->log);
    if (has_command(foreground))
        warn_if_unattached(foreground);
    bool all_well =
        outcome_report(stats, foreground->rules.document) && !foreground->saw_skipped_fault;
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
    if (serve(foreground, library, signal_fd))
        return conclude(foreground);
    return foreground->is_called_off ? EXIT_SUCCESS : EXIT_FAILURE;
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
    services_end(&foreground->services, NEVER, signal_fd);
    event_base_free(foreground->base);
    close(signal_fd);
    return status;
}

struct ward foreground_ward(const struct foreground_options *options)
{
    return (struct ward){options->launch,
                         options->name,
                         .service_fd = -1,
                         services_find(&options->services.checks, options->name),
                         options->services.ready_ns,
                         .is_quiet = options->quiet};
}

int foreground_run(const struct foreground_options *options)
{
    struct foreground foreground = {
        .options = options,
        .is_starting = options->services.commands.count,
        .log = {.coloured = fault_log_wants_colour(STDERR_FILENO), .quiet = options->quiet},
        .had_terminal = isatty(STDERR_FILENO),
    };
    if (!reload_begin(&foreground.rules, &options->rules, options->daemon.seed))
        return EXIT_USAGE;
    bool preloads = launch_preloads(&options->launch) || options->services.commands.count;
    char *library = preloads ? launcher_find_library() : NULL;
    int status = preloads && !library ? EXIT_FAILURE : serve_with_log(&foreground, library);
    free(library);
    json_decref(foreground.rules.document);
    json_decref(foreground.family.stopped);

    /* Stopping a server is the usual way to end a run, and must not hide --strict's verdict. */
    int wait_status = foreground.family.wait_status;
    bool was_stopped =
        WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == foreground.family.stop_signal;
    return wait_status && !(status && was_stopped) ? family_mirror_status(wait_status) : status;
}
