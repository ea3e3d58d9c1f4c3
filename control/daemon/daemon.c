/* Starting and stopping a daemon, and what it does by the clock. */
#include "control/daemon/daemon.h"

#include "control/daemon/failure.h"
#include "control/daemon/parts.h"
#include "control/daemon/reaper.h"
#include "control/daemon/render.h"
#include "control/daemon/router.h"
#include "control/daemon/routes.h"
#include "control/daemon/socket_path.h"
#include "control/daemon/wardens.h"
#include "control/tls/variables.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/shared/wall.h"

#include <event2/event.h>
#include <event2/util.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The ring holds 80 ms of events at 100,000 a second. */
#define DRAIN_BUSY_NS (5 * NS_PER_MS)
#define DRAIN_QUIET_NS (20 * NS_PER_MS)
#define CHORES_PER_S 4
#define TICK_AFTER_CHANGE_NS (30 * NS_PER_MS)

static void schedule(struct event *timer, uint64_t wait_ns)
{
    struct timeval wait = clock_timeval(wait_ns);
    evtimer_add(timer, &wait);
}

static void deliver(const struct daemon_event *event, void *context)
{
    struct daemon *daemon = context;
    if (daemon->on_event)
        daemon->on_event(event, daemon->context);
    bool is_trace = event->raw.type == EVENT_OPENED || event->raw.type == EVENT_REQUEST ||
                    event->raw.type == EVENT_CLOSED;
    if (!is_trace)
        subscribers_send_event(daemon->subscribers, event);
}

static void on_drain_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct daemon *daemon = context;
    unsigned count = feed_drain(&daemon->feed, true);
    subscribers_send_batches(daemon->subscribers);
    uint64_t wait_ns = count ? DRAIN_BUSY_NS : DRAIN_QUIET_NS;
    schedule(daemon->drain_timer, count >= BOARD_EVENTS / 2 ? 0 : wait_ns);
}

json_t *daemon_state(const struct daemon *daemon)
{
    const struct rulebook *book = &daemon->book;
    int64_t spike_ms = counted_since(book->spike_until_ns, clock_now_ns()) / (int64_t)NS_PER_MS;
    return must(json_pack(
        "{sb sb sf ss so ss si so sf sb sb sb sb so}", "enabled", book->enabled, "spike",
        spike_ms > 0, "spike_remaining_s", (double)spike_ms / 1e3, "seed", book->seed,
        "rules_version", render_count(book->version), "version", SNAG_VERSION, "pid", getpid(),
        "socket", render_text(daemon->socket_path), "started", daemon->started_unix_s, "tls",
        daemon->tls != NULL, "clock", daemon->has_clock, "ready", !book->is_held, "stopping",
        daemon->is_stopping, "rules_file_error", render_name(daemon->rules_file_error ?: "")));
}

json_t *daemon_tick(struct daemon *daemon, json_t *sample)
{
    return must(json_pack("{ss so so so}", "type", "tick", "state", daemon_state(daemon), "stats",
                          daemon_stats(daemon), "sample", sample));
}

static void send_tick(struct daemon *daemon, bool with_sample)
{
    if (!subscribers_wants_ticks(daemon->subscribers))
        return;
    json_t *tick =
        daemon_tick(daemon, with_sample ? stats_last_sample(&daemon->stats) : json_null());
    subscribers_send_tick(daemon->subscribers, tick);
    json_decref(tick);
}

static void on_tick_timer(evutil_socket_t fd, short what, void *daemon)
{
    (void)fd;
    (void)what;
    send_tick(daemon, false);
}

void daemon_announce_change(struct daemon *daemon)
{
    if (!evtimer_pending(daemon->tick_timer, NULL))
        schedule(daemon->tick_timer, TICK_AFTER_CHANGE_NS);
}

static void report_drops(struct daemon *daemon)
{
    subscribers_report_drops(daemon->subscribers,
                             atomic_load(&daemon->memory.board->events_dropped) +
                                 daemon->feed.reader.lost);
}

static void report_lapse(struct daemon *daemon)
{
    if (daemon->tls && tls_relay_has_died(daemon->tls))
        feed_post_lapse(&daemon->feed, "the relay of --tls has died, and the connections that "
                                       "preloaded programs had handed to it; new ones stay closed");
    uint64_t lapse_ns = heartbeat_take_lapse_ns(daemon->heartbeat);
    if (!lapse_ns)
        return;
    char *reason = text_printf("faults lapsed for %.1f s, while the daemon was stopped or starved",
                               (double)lapse_ns / 1e9);
    feed_post_lapse(&daemon->feed, reason);
    free(reason);
}

static void on_chores_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct daemon *daemon = context;
    report_drops(daemon);
    report_lapse(daemon);
    rulebook_follow_nodes(&daemon->book);
    if (++daemon->chores_done % CHORES_PER_S)
        return;
    daemon_live_processes(daemon);
    daemon_review_clocks(daemon, NULL);
    stats_take_sample(&daemon->stats, clock_now_ns());
    send_tick(daemon, true);
    malloc_trim(0); /* glibc would keep what a large request has taken */
}

static void start_timers(struct daemon *daemon, struct event_base *base)
{
    daemon->drain_timer = must(evtimer_new(base, on_drain_timer, daemon));
    daemon->tick_timer = must(evtimer_new(base, on_tick_timer, daemon));
    daemon->chores_timer = must(event_new(base, -1, EV_PERSIST, on_chores_timer, daemon));
    schedule(daemon->drain_timer, DRAIN_QUIET_NS);
    schedule(daemon->chores_timer, NS_PER_S / CHORES_PER_S);
}

void daemon_warn_of_rule(struct daemon *daemon, const struct entry *entry,
                         struct evhttp_request *request)
{
    const struct rule *rule = entry_rule(entry);
    const char *warning = rules_compiled_warning(entry->compiled);
    if (daemon->is_proxy && rule->match.side >= SIDE_CLIENT)
        warning = "the proxy's connections are all on the server's side, so this rule can act only "
                  "in a program that attaches; leave out side=client, dns and connect=accept";
    if (!warning)
        return;
    struct event notice = {.type = EVENT_NOTICE,
                           .time_ns = clock_now_ns(),
                           .rule_instance = rule->instance,
                           .rule_counter = rule->counter};
    (void)snprintf(notice.reason, sizeof notice.reason, "%s", warning);
    board_post(daemon->memory.board, &notice);
    char *text = text_printf("rule %s: %s", source_id(entry->source), warning);
    if (request)
        reply_warning(request, text);
    free(text);
}

bool daemon_replace_rules(struct daemon *daemon, const json_t *document, struct daemon_error *error)
{
    daemon_drain_events(daemon);
    struct batch batch = {0};
    batch.document = rules_canonical_document(document, &batch.error);
    bool done = batch.document && batch_compile(&batch) && rulebook_replace(&daemon->book, &batch);
    for (size_t i = 0; done && i < daemon->book.count; i++)
        daemon_warn_of_rule(daemon, &daemon->book.entries[i], NULL);
    batch_release(&batch);
    daemon_announce_change(daemon);
    return done || daemon_fail(error, DAEMON_BAD_RULES, "%s", batch.error.text);
}

void daemon_note_ready(struct daemon *daemon)
{
    daemon_drain_events(daemon);
    rulebook_release(&daemon->book);
    daemon_announce_change(daemon);
}

void daemon_note_rules_file(struct daemon *daemon, const char *error)
{
    free(daemon->rules_file_error);
    daemon->rules_file_error = error ? must(strdup(error)) : NULL;
    daemon_announce_change(daemon);
}

static bool load_rules(struct daemon *daemon, const struct daemon_options *options,
                       struct daemon_error *error)
{
    char random_seed[sizeof "4294967295"];
    (void)snprintf(random_seed, sizeof random_seed, "%" PRIu32, arc4random());
    daemon->is_proxy = options->is_proxy;
    rulebook_open(&daemon->book, &daemon->memory, options, random_seed);
    if (options->document && !daemon_replace_rules(daemon, options->document, error))
        return false;
    if (!options->seed)
        return true;

    json_t *given = json_string(options->seed);
    struct rules_error problem = {.text = "the seed is not UTF-8 text"};
    char *seed = given ? rulebook_read_seed(given, &problem) : NULL;
    json_decref(given);
    if (!seed)
        return daemon_fail(error, DAEMON_BAD_OPTION, "%s", problem.text);
    rulebook_set_state(&daemon->book, true, 0, seed);
    free(seed);
    return true;
}

static bool serve_socket(struct daemon *daemon, struct event_base *base,
                         const struct daemon_options *options, struct daemon_error *error)
{
    const char *path = options->socket_path;
    int fd = socket_path_listen(path, options->socket_group, error);
    if (fd < 0)
        return false;
    char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
    daemon->socket_path = folder ? text_printf("%s/%s", folder, path) : must(strdup(path));
    free(folder);
    lstat(path, &daemon->socket_file);
    daemon->local = listener_open(base, fd, NULL, router_serve_local, daemon);
    return true;
}

/* Somebody may have removed the file, and another daemon taken its name. */
static void remove_socket(const struct daemon *daemon)
{
    struct stat now;
    if (daemon->socket_path && lstat(daemon->socket_path, &now) == 0 &&
        now.st_dev == daemon->socket_file.st_dev && now.st_ino == daemon->socket_file.st_ino)
        unlink(daemon->socket_path);
}

static char *random_token(void)
{
    uint64_t bits[2];
    arc4random_buf(bits, sizeof bits);
    return text_printf("%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
}

static bool serve_dashboard(struct daemon *daemon, struct event_base *base,
                            const struct daemon_options *options, struct daemon_error *error)
{
    if (options->token && !auth_token_is_valid(options->token))
        return daemon_fail(error, DAEMON_BAD_OPTION,
                           "a token takes 1 to %d ASCII letters, digits and signs, with no space",
                           TOKEN_MAX_BYTES);
    if (!options->dashboard)
        return true;
    struct port port;
    bool opened = port_open(&port, options->dashboard, options->dashboard_may_move, error);
    if (opened) {
        char *token = options->token ? must(strdup(options->token)) : random_token();
        char *encoded = must(evhttp_uriencode(token, -1, 0));
        auth_set_token(&daemon->auth, token);
        daemon->auth.loopback_name = port.is_loopback ? must(strdup(port.name)) : NULL;
        daemon->dashboard_url = text_printf("http://%s/?token=%s", port.authority, encoded);
        daemon->remote = listener_open(base, port.fd, &daemon->auth, router_serve_remote, daemon);
        free(encoded);
        free(token);
    }
    free(port.name);
    free(port.authority);
    return opened;
}

static bool start_helpers(struct daemon *daemon, struct event_base *base,
                          struct daemon_error *error)
{
    daemon->jobs = jobs_open(base);
    daemon->heartbeat = daemon->jobs ? heartbeat_start(daemon->memory.published_rules) : NULL;
    daemon->deputy =
        daemon->heartbeat ? deputy_open(base, &daemon->memory, !daemon->ends_last) : NULL;
    return daemon->deputy || daemon_fail(error, DAEMON_FAILED, "cannot start the daemon: %m");
}

static bool open_tls(struct daemon *daemon, const struct tls_options *options,
                     struct daemon_error *error)
{
    if (options->is_on) {
        daemon->tls = tls_relay_open(options, error);
        if (daemon->tls)
            daemon->memory.published_rules->desk = daemon->tls->settings->desk;
        return daemon->tls;
    }
    char *problem = tls_options_problem(options);
    bool is_fine = !problem || daemon_fail(error, DAEMON_BAD_OPTION, "%s", problem);
    free(problem);
    return is_fine;
}

struct daemon *daemon_open(struct event_base *base, const struct daemon_options *options,
                           struct daemon_error *error)
{
    struct daemon *daemon = allocate(1, sizeof *daemon);
    daemon->on_event = options->on_event;
    daemon->on_service_end = options->on_service_end;
    daemon->context = options->context;
    daemon->has_clock = options->has_clock;
    daemon->ends_last = options->ends_last;
    daemon->started_unix_s = clock_unix_s(clock_now_ns());
    daemon->feed.book = daemon->stats.book = &daemon->book;
    daemon->feed.deliver = deliver;
    daemon->feed.context = daemon;
    daemon->stats.reader = &daemon->feed.reader;
    daemon->subscribers = subscribers_open();
    start_timers(daemon, base);

    if (mappings_open(&daemon->memory, error) && open_tls(daemon, &options->tls, error) &&
        load_rules(daemon, options, error) && start_helpers(daemon, base, error) &&
        serve_socket(daemon, base, options, error) &&
        serve_dashboard(daemon, base, options, error) &&
        (!daemon->tls || tls_relay_start(daemon->tls, daemon->socket_path, error)))
        return daemon;
    daemon_close(daemon);
    return NULL;
}

/* Tells of the part of a second since the last sample. */
static void send_last_tick(struct daemon *daemon)
{
    daemon->is_stopping = true;
    if (!subscribers_wants_ticks(daemon->subscribers))
        return;
    daemon_live_processes(daemon);
    stats_take_sample(&daemon->stats, clock_now_ns());
    send_tick(daemon, true);
}

void daemon_close(struct daemon *daemon)
{
    if (!daemon)
        return;
    remove_socket(daemon);
    send_last_tick(daemon);
    wardens_close(daemon);
    deputy_close(daemon->deputy);
    heartbeat_stop(daemon->heartbeat);
    if (daemon->book.memory) {
        mappings_retire(&daemon->memory);
        feed_drain(&daemon->feed, false);
        report_drops(daemon);
    }
    tls_relay_close(daemon->tls);
    route_end_waits(daemon);
    jobs_close(daemon->jobs);
    subscribers_close(daemon->subscribers);
    listener_close(daemon->remote);
    listener_close(daemon->local);
    event_free(daemon->drain_timer);
    event_free(daemon->chores_timer);
    event_free(daemon->tick_timer);
    rulebook_close(&daemon->book);
    mappings_close(&daemon->memory);
    free(daemon->auth.loopback_name);
    free(daemon->rules_file_error);
    free(daemon->dashboard_url);
    free(daemon->socket_path);
    free(daemon);
}

const char *daemon_socket_path(const struct daemon *daemon)
{
    return daemon->socket_path;
}

const char *daemon_dashboard_url(const struct daemon *daemon)
{
    return daemon->dashboard_url;
}

const char *daemon_seed(const struct daemon *daemon)
{
    return daemon->book.seed;
}

json_t *daemon_variables(struct daemon *daemon, const json_t *given, bool lends)
{
    json_t *own = given || !daemon->tls ? NULL : variables_of_caller();
    json_t *variables =
        daemon->tls ? variables_for(daemon->tls->settings, given ?: own) : must(json_object());
    json_decref(own);
    if (daemon->tls)
        daemon->tls->is_lent |= lends && !daemon->ends_last;
    if (daemon->has_clock)
        json_object_set_new(variables, ENV_CLOCK, json_string("1"));
    return variables;
}

void daemon_drain_connections(struct daemon *daemon, struct event_base *base)
{
    if (daemon->tls)
        tls_relay_drain(daemon->tls, base);
}

void daemon_drain_events(struct daemon *daemon)
{
    feed_drain(&daemon->feed, true);
}

static json_t *fresh_stats(struct daemon *daemon, enum stats_span span)
{
    daemon_live_processes(daemon);
    report_lapse(daemon);
    daemon_drain_events(daemon);
    return stats_json(&daemon->stats, span);
}

json_t *daemon_stats(struct daemon *daemon)
{
    return fresh_stats(daemon, SINCE_RESET);
}

json_t *daemon_lifetime_stats(struct daemon *daemon)
{
    return fresh_stats(daemon, SINCE_START);
}

unsigned daemon_live_processes(struct daemon *daemon)
{
    return reaper_run(daemon->memory.board, clock_now_ns());
}

bool daemon_ever_attached(const struct daemon *daemon)
{
    return board_reader_process_slots(daemon->memory.board) > 0;
}
