#include "control/daemon/deputy.h"

#include "control/daemon/board_reader.h"
#include "control/daemon/deafness.h"
#include "control/daemon/reach.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "core/stream/closing.h"
#include "core/stream/schedule.h"

#include <errno.h>
#include <event2/event.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

struct deputy {
    struct shared_memory *memory;
    int timer_fd; /* libevent's own timers go by the coarse clock */
    struct event *timer;
    /* When to stop waiting for the bytes before each slot's reset or dead link, or 0 if none is
     * under way. */
    uint64_t *patience_ns;
    struct deafness_watch watch;
    bool needs_watch;
};

/* One look at all the connections. */
struct round {
    struct plan plan; /* of the connection in hand; first, for find_records */
    struct deputy *deputy;
    struct board *board;
    struct runtime runtime;
    struct identity identity;
    struct snapshot snapshot;
    uint32_t index;
    struct connection_copy connection;
    int32_t open_pid; /* the process of `pidfd`, or 0 */
    int pidfd;
    uint64_t next_ns;
    bool is_dead; /* the link of the connection in hand */
};

static struct connection_slot *slot_of(const struct round *round)
{
    return BOARD_SLOT(round->board, round->index);
}

static struct draw_record *find_records(struct scope *scope, struct connection_slot **slot)
{
    struct round *round = (struct round *)scope;
    *slot = slot_of(round);
    return BOARD_RECORDS(round->board, round->index);
}

static void close_process(struct round *round)
{
    if (round->open_pid && round->pidfd >= 0)
        close(round->pidfd);
}

static int take_socket(struct round *round)
{
    int32_t pid = atomic_load(&round->identity.slot->pid);
    if (pid <= 0)
        return pid ? -EPERM : -ESRCH;
    if (pid != round->open_pid) {
        close_process(round);
        round->open_pid = pid;
        round->pidfd = reach_open(pid);
    }
    return round->pidfd < 0 ? round->pidfd
                            : reach_take_socket(round->pidfd, pid, atomic_load(&slot_of(round)->fd),
                                                atomic_load(&round->board->cookies[round->index]));
}

/* Rules see the connection as its latest holder would. */
static void take_part_of_holder(struct round *round)
{
    board_reader_process(round->board, round->connection.process_index, &round->identity);
    round->identity.slot = &round->board->processes[round->connection.process_index];
}

/* A host that sleeps through the end of its dial has not told of it. */
static bool is_established(struct round *round)
{
    if (atomic_load(&slot_of(round)->is_established))
        return true;
    int fd = take_socket(round);
    struct sockaddr peer;
    bool established = fd >= 0 && getpeername(fd, &peer, &(socklen_t){sizeof peer}) == 0;
    if (fd >= 0)
        close(fd);
    return established;
}

/* Returns the CUTS_ bits of the cuts that the rules have made due. */
static unsigned follow_rules(struct round *round, unsigned made)
{
    struct plan *plan = &round->plan;
    plan_update(plan, &round->snapshot, PLAN_OPEN);
    if (plan->unit || round->connection.active_count)
        scope_show_firings(&plan->scope, slot_of(round));
    if (plan->is_unrecorded)
        scope_report(&plan->scope, EVENT_NOTICE, NULL,
                     "more than 16 rules match an idle connection: the others act when its process "
                     "next uses it");

    unsigned due = 0;
    for (int direction = UP; plan->unit && direction >= DOWN; direction--) {
        struct stream stream = {.state = made & CUTS_HALF_CLOSE << direction ? STREAM_ENDED
                                                                             : STREAM_OPEN};
        struct schedule_result result = schedule_advance(&stream, plan, direction);
        while (!result.cut && result.next_ns <= plan->scope.now_ns) /* a hang has begun */
            result = schedule_advance(&stream, plan, direction);
        if (result.cut == CUT_BLACKHOLE) {
            round->is_dead = true;
            unit_release(result.unit);
            break;
        }
        round->next_ns = least(round->next_ns, result.next_ns);
        if (result.cut == CUT_RESET || result.cut == CUT_CLOSE)
            return result.cut == CUT_RESET ? CUTS_RESET : CUTS_CLOSE;
        due |= result.cut ? CUTS_HALF_CLOSE << direction : 0;
    }
    return due;
}

static void reset(struct round *round, int fd)
{
    struct scope *scope = &round->plan.scope;
    if (scope->ends.is_unix) {
        scope_report(scope, EVENT_NOTICE, NULL, NOTICE_UNIX_RESET);
        shutdown(fd, SHUT_RDWR);
        return;
    }
    int unsent_bytes = 0;
    ioctl(fd, SIOCOUTQNSD, &unsent_bytes);
    uint64_t *patience_ns = &round->deputy->patience_ns[round->index];
    bool waits = unsent_bytes && scope->now_ns < *patience_ns;
    if (unsent_bytes && !waits)
        scope_report(scope, EVENT_NOTICE, NULL, NOTICE_RESET_OVERTOOK);
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    if (!waits && (connect(fd, &nowhere, sizeof nowhere) == 0 || errno != EBUSY)) {
        *patience_ns = 0;
        return;
    }
    if (!waits) /* Linux 6.4 and 6.5 refuse while the host is blocked on the socket. */
        shutdown(fd, SHUT_RD);
    round->next_ns = least(round->next_ns, scope->now_ns + RESET_POLL_NS);
}

/* A rule thread that comes meanwhile begins with a look at every connection. */
static void report_out_of_reach(struct round *round, int error)
{
    static const char reason[] =
        "the daemon may not take the socket from its process, which is asleep: the cut comes when "
        "that wakes" USE_RELAY;
    struct process_slot *process = round->identity.slot;
    if (error == ENOENT || error == ESRCH || atomic_load(&process->awaits_rule_thread) ||
        atomic_load(&process->rule_thread))
        return;
    atomic_store(&process->needs_rule_thread, true);
    scope_report(&round->plan.scope, EVENT_NOTICE, NULL, reason);
    FOR_LIVE_FIRINGS (firing, round->plan.unit)
        if (firing->step->effects & BIT(EFFECT_CUT))
            firing_skipped(round->plan.unit, firing, reason);
}

/* Shutting the socket for reading is what wakes a host that waits for it. */
static void cut(struct round *round, unsigned cuts)
{
    enum direction out = round->connection.ends.side == SIDE_SERVER ? DOWN : UP;
    int fd = take_socket(round);
    if (fd < 0 || round->connection.ends.is_unix)
        round->deputy->patience_ns[round->index] = 0;
    if (fd < 0) {
        report_out_of_reach(round, -fd);
        return;
    }
    if (cuts & CUTS_RESET) {
        reset(round, fd);
    } else {
        if (cuts & (CUTS_CLOSE | CUTS_HALF_CLOSE << out))
            shutdown(fd, SHUT_WR);
        if (cuts & (CUTS_CLOSE | CUTS_HALF_CLOSE << !out))
            shutdown(fd, SHUT_RD);
    }
    close(fd);
}

static void follow_dead_link(struct round *round)
{
    struct deputy *deputy = round->deputy;
    struct connection_slot *slot = slot_of(round);
    uint64_t now_ns = round->plan.scope.now_ns;
    bool is_dead = round->is_dead && !round->connection.ends.is_unix;
    if (is_dead == !!atomic_load(&slot->is_deaf))
        return;
    int fd = take_socket(round);
    if (fd < 0) {
        report_out_of_reach(round, -fd);
        return;
    }
    uint64_t *patience_ns = &deputy->patience_ns[round->index];
    bool waits = is_dead && !deafness_can_begin(fd) && (!*patience_ns || now_ns < *patience_ns);
    if (is_dead)
        *patience_ns = !waits ? 0 : *patience_ns ?: now_ns + DEAF_PATIENCE_NS;
    if (waits) {
        round->next_ns = least(round->next_ns, now_ns + RESET_POLL_NS);
    } else if (is_dead && deputy->needs_watch && !deafness_watch(&deputy->watch, round->board)) {
        scope_report(&round->plan.scope, EVENT_NOTICE, NULL,
                     "the daemon cannot start a process: the link dies when its host next uses it");
    } else {
        atomic_store(&slot->is_deaf, is_dead);
        deafness_set(fd, is_dead);
    }
    close(fd);
}

static void attend(struct round *round)
{
    round->is_dead = false;
    struct connection_slot *slot = slot_of(round);
    struct scope *scope = &round->plan.scope;
    uint64_t *patience_ns = &round->deputy->patience_ns[round->index];
    unsigned made = board_cuts(slot);
    unsigned due = made & CUTS_REQUESTED ? CUTS_RESET : 0;
    if (!due && !(made & (CUTS_RESET | CUTS_CLOSE)) && !atomic_load(&slot->is_obstructed))
        due = follow_rules(round, made);
    due &= due ? ~board_add_cuts(slot, scope->id, due) : 0;
    if (due & CUTS_RESET) {
        *patience_ns = scope->now_ns + RESET_PATIENCE_NS;
        if (made & CUTS_REQUESTED)
            scope_report(scope, EVENT_CUT, NULL, NULL);
    } else if ((made & CUTS_RESET) && *patience_ns) {
        due = CUTS_RESET;
    }
    follow_dead_link(round);
    if (due)
        cut(round, due);
}

static void visit(struct round *round)
{
    struct connection_copy *connection = &round->connection;
    const struct connection_slot *slot = slot_of(round);
    if (!board_reader_connection(round->board, round->index, connection) ||
        connection->ends.engine == ENGINE_RELAY || atomic_load(&slot->line) ||
        atomic_load(&round->board->processes[connection->process_index].rule_thread))
        return;
    take_part_of_holder(round);
    if (!is_established(round))
        return;
    round->plan = (struct plan){
        .scope = {.identity = &round->identity,
                  .snapshot = snapshot_hold(&round->snapshot),
                  .now_ns = clock_now_ns(),
                  .id = connection->id,
                  .ends = connection->ends,
                  .is_shared = atomic_load(&slot->is_shared),
                  .unix_path = connection->ends.is_unix ? connection->name : NULL},
        .seen_ns = connection->opened_ns,
    };
    if (connection->ends.is_greeted && !connection->ends.is_unix)
        scope_name_server(&round->plan.scope, connection->name);
    attend(round);
    plan_clear(&round->plan);
}

static void make_round(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct deputy *deputy = context;
    struct ruleset *set = (struct ruleset *)mappings_published(deputy->memory);
    struct round round = {
        .deputy = deputy,
        .board = deputy->memory->board,
        .runtime = {.take = malloc,
                    .give = memory_give,
                    .find_records = find_records,
                    .is_deputy = true},
        .snapshot = {.references = 1, &round.runtime, deputy->memory->board, .set = set},
        .next_ns = ruleset_next_edge_ns(set, clock_now_ns()),
    };
    for (uint32_t slots = board_reader_connection_slots(round.board); round.index < slots;
         round.index++)
        visit(&round);
    close_process(&round);

    struct itimerspec time = {0};
    if (round.next_ns != NEVER)
        time.it_value = clock_timespec(greatest(counted_since(round.next_ns, clock_now_ns()), 1));
    timerfd_settime(deputy->timer_fd, 0, &time, NULL);
}

static void on_publish(void *context)
{
    struct deputy *deputy = context;
    event_active(deputy->timer, EV_READ, 0);
}

struct deputy *deputy_open(struct event_base *base, struct shared_memory *memory, bool may_outlive)
{
    int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timer_fd < 0)
        return NULL;
    struct deputy *deputy = allocate(1, sizeof *deputy);
    *deputy = (struct deputy){
        memory, timer_fd, must(event_new(base, timer_fd, EV_READ | EV_PERSIST, make_round, deputy)),
        allocate(BOARD_CONNECTIONS, sizeof(uint64_t)), .needs_watch = may_outlive};
    event_add(deputy->timer, NULL);
    memory->on_publish = on_publish;
    memory->context = deputy;
    on_publish(deputy);
    return deputy;
}

void deputy_close(struct deputy *deputy)
{
    if (!deputy)
        return;
    deputy->memory->on_publish = NULL;
    deafness_end_watch(&deputy->watch);
    event_free(deputy->timer);
    close(deputy->timer_fd);
    free(deputy->patience_ns);
    free(deputy);
}
