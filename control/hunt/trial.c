#include "control/hunt/trial.h"

#include "control/daemon/daemon.h"
#include "control/hunt/route.h"
#include "control/hunt/tale.h"
#include "control/hunt/workload.h"
#include "control/util/listeners.h"
#include "control/util/memory.h"
#include "control/util/offspring.h"
#include "control/util/text.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define POLL_NS NS_PER_MS
/* A dying server closes its sockets, and so ends the workload, before it can be waited for. */
#define SERVER_DEATH_NS (100 * NS_PER_MS)
#define SERVER_STOP_NS NS_PER_S
#define CLOSES_NS (200 * NS_PER_MS)

#define SLOWING_EFFECTS                                                                            \
    (BIT(EFFECT_DELAY) | BIT(EFFECT_BANDWIDTH) | BIT(EFFECT_DRIP) | BIT(EFFECT_LOSS))

static int rule_index(const json_t *rules, const char *id)
{
    for (size_t i = 0; id && i < json_array_size(rules); i++)
        if (strcmp(id, json_string_value(json_object_get(json_array_get(rules, i), "id"))) == 0)
            return (int)i;
    return -1;
}

static bool is_service(const struct run *run, const char *node)
{
    return services_find(&run->trial->subject->services.commands, node);
}

static void on_service_end(int wait_status, void *context)
{
    struct run *run = context;
    if (wait_status && !run->fallen_service.ended)
        run->fallen_service = (struct program){.ended = true, .status = wait_status};
}

/* Whether it is of a connection that a workload with actions has opened. */
static bool is_own(const struct run *run, const struct event *event)
{
    const struct subject *subject = run->trial->subject;
    return run->tale && event->ends.port == origin_settle(subject->base, run->server_port).port &&
           (event->ends.side == SIDE_SERVER || run->is_browser_faulted);
}

/* Of that traffic, only what the workload asks for is aimed at. */
static bool is_spared(const struct run *run, const struct event *event)
{
    if (event->type == EVENT_FAULT || event->type == EVENT_SKIPPED || event->type == EVENT_NOTICE ||
        !(is_own(run, event) || run->is_browser_faulted))
        return false;
    if (event->type != EVENT_REQUEST || !is_own(run, event) || !run->aimed_paths)
        return true;
    char *path = route_path(event);
    bool is_asked = json_object_get(run->aimed_paths, path);
    free(path);
    return !is_asked;
}

static void on_event(const struct daemon_event *event, void *context)
{
    struct run *run = context;
    struct outcome *outcome = run->outcome;
    if (run->is_starting)
        return;
    int rule = rule_index(run->trial->rules, event->rule);
    if (rule >= 0 && event->raw.type == EVENT_FAULT)
        outcome->fired[rule] = true;
    run->is_slowed |= event->raw.type == EVENT_FAULT && (event->raw.effects & SLOWING_EFFECTS);
    int opened = is_service(run, event->raw.node_name)
                     ? 0
                     : (event->raw.type == EVENT_OPENED) - (event->raw.type == EVENT_CLOSED);
    run->open_connections += opened;
    run->open_accepted += event->raw.ends.side == SIDE_SERVER ? opened : 0;
    run->has_own_fault |= event->raw.type == EVENT_FAULT && is_own(run, &event->raw);
    if (outcome->sighting_count < TRIAL_EVENTS_MAX && !is_spared(run, &event->raw))
        outcome->sightings[outcome->sighting_count++] = (struct sighting){event->raw, rule};
}

static bool find_listener(struct run *run)
{
    json_t *stats = daemon_stats(run->daemon);
    const json_t *processes = json_object_get(stats, "processes");
    int port = PORT_NONE;
    for (size_t i = 0; port <= PORT_UNIX && i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        if (is_service(run, json_string_value(json_object_get(process, "node"))))
            continue;
        int found = listeners_find_port((pid_t)json_integer_value(json_object_get(process, "pid")));
        port = found > port ? found : port;
    }
    json_decref(stats);
    /* A server that ignores the library is never listed, and must not be waited for in vain. */
    if (port == PORT_NONE && !run->server.ended)
        port = listeners_find_port(run->server.pid);
    run->server_port = port;
    return port != PORT_NONE;
}

static bool server_ended(struct run *run)
{
    return run->server.ended;
}

/* A server may open another socket before the one that actions are sent to. */
static bool can_take_actions(const struct run *run)
{
    const struct origin *base = &run->trial->subject->base;
    if (!*base->host)
        return run->server_port > PORT_UNIX;
    return !origin_is_loopback(base) || listeners_have_port(base->port);
}

static bool server_listens_or_is_gone(struct run *run)
{
    return run_server_is_gone(run) || (find_listener(run) && (!run->tale || can_take_actions(run)));
}

static bool service_has_fallen(struct run *run)
{
    return run->fallen_service.ended;
}

static bool foreground_ended(struct run *run)
{
    return run->foreground.ended;
}

/* Until it has closed the workload's connections, the server may yet die of a fault on them. */
static bool server_is_done(struct run *run)
{
    daemon_drain_events(run->daemon);
    return run_server_is_gone(run) ||
           (run->trial->wait_for_closes ? run->open_connections : run->open_accepted) <= 0;
}

static struct failure run_server_and_workload(struct run *run)
{
    const struct subject *subject = run->trial->subject;
    if (subject->workload->prepare && !subject->workload->prepare(run))
        return failure_none();
    if (subject->server) {
        if (!run_start_shell(run, &run->server, subject->server, true))
            return failure_none();
        if (!run_wait_for(run, server_listens_or_is_gone, subject->case_time_ns, POLL_NS))
            return failure_by_hang(true);
        if (run_server_is_gone(run))
            return failure_of_server(run->server.status);
    }
    bool in_time = subject->workload->perform(run);
    if (run->outcome->error[0])
        return failure_none();

    if (subject->server && in_time) {
        if (run->foreground.status != 0 || !find_listener(run))
            run_wait_for(run, run_server_is_gone, SERVER_DEATH_NS, NEVER);
        else
            run_wait_for(run, server_is_done, CLOSES_NS, POLL_NS);
    }
    if (subject->server && run_server_is_gone(run))
        return failure_of_server(run->server.status);
    if (subject->services.commands.count && in_time && run->foreground.status != 0)
        run_wait_for(run, service_has_fallen, SERVER_DEATH_NS, NEVER);
    if (run->fallen_service.ended)
        return failure_of_server(run->fallen_service.status);
    if (run->outcome->was_moving)
        return failure_none();
    return in_time ? failure_of_command(run->foreground.status) : failure_by_hang(false);
}

/* An oracle's objection says more than an exit status, so it takes that one's place. */
static void consult_oracles(struct run *run)
{
    const struct subject *subject = run->trial->subject;
    if (!run->foreground.ended || !WIFEXITED(run->foreground.status) || run_server_is_gone(run) ||
        run->fallen_service.ended)
        return;
    char *status = text_printf("%d", WEXITSTATUS(run->foreground.status));
    setenv("SNAG_EXIT_STATUS", status, true);
    free(status);

    for (size_t i = 0; i < json_array_size(subject->oracles) && !run->stopped; i++) {
        if (!run_start_shell(run, &run->foreground, json_array_get(subject->oracles, i), false))
            return;
        bool in_time = run_wait_for(run, foreground_ended, subject->case_time_ns, NEVER);
        if (!in_time || run->foreground.status != 0) {
            run->outcome->failure = failure_of_oracle((unsigned)i + 1);
            return;
        }
    }
}

static bool open_daemon(struct run *run)
{
    char *socket_path = text_printf("%s/socket", run->bench->folder);
    json_t *document = must(json_pack("{sO}", "rules", run->trial->rules));
    struct daemon_options options = {
        .socket_path = socket_path,
        .seed = run->trial->seed,
        .document = document,
        .trace = true,
        .is_starting = run->trial->subject->services.commands.count,
        .ends_last = true,
        .tls = run->trial->subject->tls,
        .on_event = on_event,
        .on_service_end = on_service_end,
        .context = run,
    };
    struct daemon_error error;
    run->daemon = daemon_open(run->base, &options, &error);
    if (!run->daemon)
        snprintf(run->outcome->error, sizeof run->outcome->error, "%s", error.text);
    json_decref(document);
    free(socket_path);
    return run->daemon != NULL;
}

/* No fault acts until the services are ready, and nothing before that is aimed at. */
static bool get_under_way(struct run *run)
{
    run->is_starting = run->trial->subject->services.commands.count;
    struct service_site site = {run->daemon, run->base, run->bench->library, run->output_pipe[1],
                                &run->stopped};
    if (!services_start(&run->services, &run->trial->subject->services, &site)) {
        snprintf(run->outcome->error, sizeof run->outcome->error, "%s",
                 run->services.problem ?: "");
        return false;
    }
    daemon_note_ready(run->daemon);
    run->is_starting = false;
    return true;
}

/* Whoever exits, by no signal, before it has answered anything has declined the conditions. */
static void conclude_tale(struct run *run)
{
    if (run->has_conditions && !run->has_answer && run_server_is_gone(run) &&
        WIFEXITED(run->server.status) && WEXITSTATUS(run->server.status) <= 128) {
        json_decref(run->tale);
        run->tale = tale_new();
        tale_count(run, "descriptions", "declined");
        run->outcome->failure = failure_none();
    }
    tale_close(run);
}

static void run_to_the_end(struct run *run)
{
    if (!open_daemon(run))
        return;
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* not before, or the daemon's relay would be one */
    run->outcome->failure = get_under_way(run) ? run_server_and_workload(run) : failure_none();
    /* What a hung program does once the faults are lifted is no part of the outcome. */
    if (run->foreground.pid > 0 && !run->foreground.ended)
        offspring_kill_all();
    if (!run->trial->subject->server && run->trial->wait_for_closes)
        daemon_drain_connections(run->daemon, run->base);
    daemon_drain_events(run->daemon);
    daemon_close(run->daemon);
    run->daemon = NULL;

    bool command_ended = run->foreground.ended;
    consult_oracles(run);
    if (command_ended && run->server.pid > 0 && !run->server.ended) {
        kill(-run->server.pid, SIGTERM);
        run_wait_for(run, server_ended, SERVER_STOP_NS, NEVER);
    }
    offspring_kill_all();
    while (run_read_output(run))
        continue;
    /* What the services say as they end is no part of the outcome, and must not fill the pipe. */
    fcntl(run->output_pipe[1], F_SETFL, O_NONBLOCK);
    services_end(&run->services, SERVER_STOP_NS, -1);
    if (run->tale)
        conclude_tale(run);
    run->outcome->finished = !run->stopped && !run->outcome->error[0];
}

void trial_run(const struct trial *trial, const struct bench *bench, struct outcome *outcome)
{
    struct run run = {.trial = trial, .bench = bench, .outcome = outcome};
    if (!run_open(&run))
        return;
    run.tale = workload_has_actions(trial->subject) ? tale_new() : NULL;
    run_to_the_end(&run);
    json_decref(run.tale);
    json_decref(run.aimed_paths);
    run_close(&run);
}

struct outcome *outcome_copy(const struct outcome *outcome)
{
    size_t size = (size_t)(outcome_tale(outcome) - (const char *)outcome) + outcome->tale_bytes;
    return memcpy(allocate(1, size), outcome, size);
}
