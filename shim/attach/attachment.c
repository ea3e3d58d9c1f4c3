#include "shim/attach/attachment.h"

#include "core/shared/nodes.h"
#include "core/shared/slots.h"
#include "core/shared/wall.h"
#include "shim/attach/errand.h"
#include "shim/attach/handshake.h"
#include "shim/attach/lifeline.h"
#include "shim/attach/mappings.h"
#include "shim/runtime/guard.h"
#include "shim/runtime/kernel.h"
#include "shim/runtime/pool.h"
#include "shim/runtime/sandbox.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>

#define FIRST_PATIENCE_NS (3 * NS_PER_S)
#define RETRY_PATIENCE_NS (100 * NS_PER_MS)

#define COPY_TEXT(field, text) memcpy(field, text, strnlen(text, sizeof(field) - 1))

/* The `snag` program alone defines this. Its sockets must have no faults but its own relay's. */
extern __attribute__((weak, visibility("default"))) const char snag_program;

static const union edition detached = {{UINT32_MAX, FUTEX_OWNER_DIED}};

struct attachment attachment = {.edition = &detached};

static struct {
    struct lock lock;
    const struct published_rules *_Atomic published_rules;
    struct snapshot *snapshot;
    /* Of `rules`, for readers with no lock. */
    const struct snapshot *_Atomic current;
    _Atomic uint64_t version;
    _Atomic uint64_t next_try_ns;
    const char *_Atomic failure; /* of the first attempt, until it is told or mended */
    bool has_left;

    bool pid_is_foreign;  /* identity.pid means nothing to the daemon */
    bool proc_is_daemons; /* /proc shows the daemon's PID namespace */
    enum reach reach;
    uid_t uid; /* at the time of `reach` */
    _Atomic enum { UNASKED, WITHIN_REACH, OUT_OF_REACH } reach_now;
} tie;

static bool has_died(const union edition *edition)
{
    return atomic_load(&edition->owner) & FUTEX_OWNER_DIED;
}

int64_t attachment_wall_clock(void)
{
    const struct published_rules *published_rules = atomic_load(&tie.published_rules);
    return published_rules && !has_died(&published_rules->edition)
               ? wall_of(attachment.board->nodes.clocks, attachment.identity.node).word
               : 0;
}

bool attachment_hears_daemon(uint64_t now)
{
    return published_is_fresh(tie.published_rules, now);
}

bool attachment_has_live_daemon(uint64_t now)
{
    return !has_died(atomic_load(&attachment.edition)) && attachment_hears_daemon(now);
}

/* The slot that this pid had before an exec, or else a free one, as a member. An exec ends the
 * rule thread, so the daemon clears the slot of a process that had one. */
static uint16_t find_process_slot(struct board *board, bool after_exec)
{
    int32_t pid = tie.pid_is_foreign ? -attachment.identity.pid : attachment.identity.pid;
    uint32_t used = (uint32_t)least(atomic_load(&board->processes_used), BOARD_PROCESSES);
    for (uint32_t i = 0; after_exec && pid > 0 && i < used; i++)
        if (atomic_load(&board->processes[i].pid) == pid &&
            !atomic_load(&board->processes[i].rule_thread) &&
            !atomic_load(&board->processes[i].relay_pid))
            return (uint16_t)(i + 1);
    return slots_take_process(board, pid);
}

static void join(bool after_exec)
{
    lifeline_untie();
    attachment.member = find_process_slot(attachment.board, after_exec);
    attachment.identity.slot =
        attachment.member ? &attachment.board->processes[attachment.member - 1] : NULL;
    tie.has_left = false;
    atomic_store(&tie.reach_now, UNASKED);
    atomic_store(&tie.version, 0);
    if (!attachment.member) {
        attachment_lapse(attachment.own_pid, NULL, 0,
                         "more than 4096 processes are attached: this one is left alone");
        return;
    }
    struct process_slot *process = attachment.identity.slot;
    slots_name_process(attachment.board, &attachment.identity);
    if (*attachment.identity.node_name && !attachment.identity.node)
        attachment_notice(NOTICE_TOO_MANY_NODES);
    atomic_store(&process->has_clock, &snag_clock_library != NULL);
    atomic_store(&process->needs_rule_thread, false);
    atomic_store(&process->awaits_rule_thread, false);
    atomic_fetch_add(&process->attachments, 1);
}

void attachment_tie_lifeline(void)
{
    if (attachment.member && tie.pid_is_foreign)
        lifeline_tie(&attachment.identity.slot->lifeline);
}

static int32_t pid_in_proc(void)
{
    char number[16] = "";
    bool found =
        sandbox_allows(NEED_FILES) && readlink("/proc/self", number, sizeof number - 1) > 0;
    return found ? (int32_t)text_leading_number(number) : 0;
}

static const char *adopt(const struct handshake *handshake)
{
    struct mappings mappings = {tie.published_rules, attachment.board};
    const char *failure = mappings_adopt(handshake->files, &mappings);
    if (failure)
        return failure;
    const struct attach_facts *facts = &handshake->facts;
    if (facts->now_ns < handshake->asked_ns || facts->now_ns > handshake->answered_ns)
        clock_shift_ns += facts->now_ns - handshake->answered_ns;
    attachment.identity.pid = facts->pid ?: attachment.own_pid;
    tie.pid_is_foreign = !facts->pid;
    tie.proc_is_daemons =
        facts->pid == attachment.own_pid || (facts->pid && facts->pid == pid_in_proc());
    attachment.identity.network = facts->network;
    tie.reach = facts->reach;
    tie.uid = geteuid();
    attachment.board = mappings.board;
    atomic_store(&tie.published_rules, mappings.published_rules);
    atomic_store(&tie.failure, NULL);
    atomic_store(&tie.version, 0);
    if (attachment.only_looks_on) {
        attachment.identity.node = nodes_enrol(attachment.board, attachment.identity.node_name);
        return NULL;
    }
    join(true);
    attachment_tie_lifeline();
    atomic_store(&attachment.edition, &mappings.published_rules->edition);
    return NULL;
}

static const char *attach(uint64_t patience_ns, bool (*detach)(void))
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct handshake handshake;
    const char *failure = handshake_open(&handshake, attachment.socket_path,
                                         !attachment.socket_is_named, patience_ns);
    if (!failure) {
        if (guard_exclude() && (!detach || detach()))
            failure = adopt(&handshake);
        guard_admit();
    }
    handshake_close(&handshake);
    pthread_setcancelstate(cancel_state, NULL);
    return failure;
}

static bool find_socket(void)
{
    char *path = attachment.socket_path;
    const char *named = getenv(ENV_SOCKET);
    attachment.socket_is_named = named && *named;
    if (!attachment.socket_is_named)
        return attach_default_socket(path, sizeof attachment.socket_path, getenv("XDG_RUNTIME_DIR"),
                                     geteuid());
    /* The host may change its directory before a later attempt. */
    char directory[sizeof attachment.socket_path] = "";
    bool relative = *named != '/' && getcwd(directory, sizeof directory);
    return (size_t)snprintf(path, sizeof attachment.socket_path, "%s%s%s",
                            relative ? directory : "", relative ? "/" : "",
                            named) < sizeof attachment.socket_path;
}

static bool is_set_to(const char *variable, const char *value)
{
    const char *found = getenv(variable);
    return found && strcmp(found, value) == 0;
}

static enum enclosure find_enclosure(void)
{
    int tag;
    while ((tag = REAL(getsockopt)(ENCLOSURE_FD, SOL_SOCKET, SO_ERROR, &errand_first_desk,
                                   &(socklen_t){sizeof errand_first_desk})) < 0 &&
           errno == EINTR)
        continue;
    struct stat status;
    if (tag < 0)
        return ENCLOSED_BY_NONE;
    /* Another user's socket cannot even be looked at, and the relay is told of that. */
    return kernel_stat(AT_FDCWD, attachment.socket_path, &status) ? enclosure_of(tag, status.st_ino)
                                                                  : ENCLOSED_FOR_SAME_DAEMON;
}

const struct desk *attachment_desk(void)
{
    return &atomic_load(&tie.published_rules)->desk;
}

static uint64_t nap(void)
{
    kernel_nap(NODE_NAP_NS);
    return now_ns();
}

bool attachment_start(void)
{
    bool found = find_socket();
    enum enclosure enclosure = find_enclosure();
    if (&snag_program) {
        errand_first_desk = (struct desk){0};
        return false;
    }
    attachment.only_looks_on = enclosure == ENCLOSED_FOR_SAME_DAEMON;
    attachment.runtime.take = pool_take;
    attachment.runtime.give = pool_give;
    attachment.runtime.find_names = mappings_names;
    nodes_map_table = mappings_nodes;
    attachment.runtime.nap = nap;
    const char *node = getenv(ENV_NAME) ?: "";
    if (nodes_name_is_valid(node))
        COPY_TEXT(attachment.identity.node_name, node);
    attachment.identity.pid = attachment.own_pid = getpid();
    REAL(prctl)(PR_GET_NAME, attachment.identity.name);
    COPY_TEXT(attachment.identity.program, program_invocation_short_name);
    attachment.servers_only = is_set_to(ENV_SIDE, "server");
    attachment.allows_io_uring = attachment.only_looks_on || is_set_to(ENV_IO_URING, "1");

    atomic_store(&tie.failure, found ? attach(FIRST_PATIENCE_NS, NULL) : "the path is too long");
    atomic_store(&tie.next_try_ns, found ? 0 : NEVER);
    attachment.started = !enclosure;
    if (!enclosure && attachment.board)
        errand_first_desk = *attachment_desk();
    if (*node && !*attachment.identity.node_name)
        attachment_notice("the process has no name, since " ENV_NAME " takes " NODE_NAME_TERMS);
    if (enclosure == ENCLOSED_FOR_OTHER_DAEMON)
        attachment_lapse(
            attachment.own_pid, NULL, 0,
            "the process runs under the relay of another snag, so it has no faults from this one");
    return attachment.started;
}

void attachment_forked(void)
{
    bool is_nested = tie.pid_is_foreign || attachment.identity.pid != attachment.own_pid ||
                     (sandbox_allows(NEED_PROCESS) && !getppid());
    attachment.identity.pid = attachment.own_pid = getpid();
    int32_t outer_pid = is_nested && tie.proc_is_daemons ? pid_in_proc() : 0;
    tie.pid_is_foreign = is_nested && (!outer_pid || outer_pid == attachment.own_pid);
    if (is_nested && !tie.pid_is_foreign)
        attachment.identity.pid = outer_pid;
    attachment.forks++;
    attachment.runtime.is_ending = attachment.leaving = false;
    if (attachment.board)
        join(false);
}

void attachment_leave(void)
{
    lock_take(&tie.lock);
    if (attachment.member && !tie.has_left) {
        struct process_slot *process = attachment.identity.slot;
        atomic_fetch_add(&process->lost_bytes, atomic_exchange(&process->held_bytes, 0));
        lifeline_untie();
        atomic_store(&process->lifeline, 0);
        atomic_store(&process->rule_thread, 0);
        atomic_store(&process->pid, 0);
    }
    tie.has_left = true;
    lock_drop(&tie.lock);
}

void attachment_withdraw(void)
{
    attachment.started = false;
    atomic_store(&attachment.leaving, true);
    atomic_store(&tie.next_try_ns, NEVER);
    atomic_store(&attachment.edition, &detached);
}

bool attachment_is_mine(void)
{
    if (attachment.started)
        guard_notice_fork();
    return attachment.started && getpid() == attachment.own_pid;
}

bool attachment_retry(bool (*detach)(void))
{
    uint64_t next_try_ns = atomic_load(&tie.next_try_ns);
    if (LIKELY(!has_died(atomic_load(&attachment.edition))) || next_try_ns == NEVER)
        return false;
    uint64_t now = now_ns();
    if (now < next_try_ns || !sandbox_allows(NEED_SOCKET | NEED_CONNECT) ||
        atomic_load(&attachment.leaving) || !attachment_is_mine() ||
        !atomic_compare_exchange_strong(&tie.next_try_ns, &next_try_ns, now + NS_PER_S))
        return false;
    int saved_errno = errno;
    attach(RETRY_PATIENCE_NS, detach);
    errno = saved_errno;
    bool attached = !has_died(atomic_load(&attachment.edition));
    /* A daemon that does not answer costs the host at most a fiftieth of its time. */
    atomic_store(&tie.next_try_ns, attached ? 0 : now + greatest(RETRY_NS, 50 * (now_ns() - now)));
    return attached;
}

/* A relay lists a process at its first trapped call. */
static struct process_slot *slot_of_relay(void)
{
    static struct process_slot unlisted;
    REAL(getsockopt)(-1, SOL_SOCKET, SO_ERROR, NULL, NULL);
    uint64_t used = least(atomic_load(&attachment.board->processes_used), BOARD_PROCESSES);
    for (struct process_slot *slot = attachment.board->processes; used--; slot++)
        if (atomic_load(&slot->pid) == attachment.identity.pid)
            return slot;
    return &unlisted;
}

void attachment_look_on(void)
{
    static _Atomic uint64_t next_try_ns;
    const struct published_rules *published_rules = atomic_load(&tie.published_rules);
    if ((!published_rules || has_died(&published_rules->edition)) && now_ns() >= next_try_ns &&
        sandbox_allows(NEED_SOCKET | NEED_CONNECT)) {
        attach(RETRY_PATIENCE_NS, NULL);
        next_try_ns = now_ns() + RETRY_NS;
    }
    if (!attachment.board)
        REAL(getsockopt)(UNSEEN_LOOKUP_FD, SOL_SOCKET, SO_ERROR, NULL, NULL);
    if (!guard_enter())
        return;
    lock_take(&tie.lock);
    struct identity *identity = &attachment.identity;
    if (getpid() != attachment.own_pid)
        identity->pid = attachment.own_pid = getpid();
    if (attachment.board && (!identity->slot || atomic_load(&identity->slot->pid) != identity->pid))
        identity->slot = slot_of_relay();
    lock_drop(&tie.lock);
    guard_leave();
}

/* Tells one state of the published rules from another. Never 0. */
static uint64_t version_of(uint32_t generation, bool alive)
{
    return (uint64_t)generation << 2 | (uint64_t)alive << 1 | 1;
}

static void update_rules(const struct published_rules *published_rules, bool alive)
{
    uint32_t generation = atomic_load(&published_rules->edition.generation);
    if (atomic_load(&tie.version) == version_of(generation, alive))
        return;
    struct snapshot *snapshot =
        snapshot_copy(&attachment.runtime, attachment.board, published_rules, mappings_copy_set,
                      alive && (attachment.member || attachment.only_looks_on));
    if (snapshot) {
        generation = snapshot->set->generation;
        snapshot_release(tie.snapshot);
        tie.snapshot = snapshot;
        atomic_store(&tie.current, snapshot);
    } else {
        attachment_lapse(attachment.own_pid, NULL, 0,
                         "out of memory: this process cannot take up the new rules");
    }
    atomic_store(&tie.version, version_of(generation, alive));
}

struct snapshot *attachment_newer_snapshot(const struct snapshot *known, uint64_t now)
{
    const struct published_rules *published_rules = atomic_load(&tie.published_rules);
    if (!published_rules || !(attachment.started || attachment.only_looks_on))
        return NULL;
    bool alive = !has_died(&published_rules->edition) && attachment_hears_daemon(now);
    uint64_t version = version_of(atomic_load(&published_rules->edition.generation), alive);
    if (LIKELY(atomic_load(&tie.version) == version && atomic_load(&tie.current) == known))
        return NULL;

    lock_take(&tie.lock);
    update_rules(published_rules, alive);
    struct snapshot *snapshot =
        tie.snapshot && tie.snapshot != known ? snapshot_hold(tie.snapshot) : NULL;
    lock_drop(&tie.lock);
    return snapshot;
}

uint64_t attachment_edition_of(const struct snapshot *snapshot)
{
    union edition edition = {.both = attachment_edition()};
    bool is_current = snapshot && !has_died(&edition) && snapshot == atomic_load(&tie.current) &&
                      snapshot->set->generation == edition.generation &&
                      atomic_load(&tie.version) == version_of(edition.generation, true);
    return is_current ? edition.both : 0;
}

bool attachment_is_within_reach(void)
{
    if (!attachment.member)
        return true; /* there is nothing to be reached for */
    if (atomic_load(&tie.reach_now) == UNASKED) {
        bool is_unchanged = tie.reach == REACH_UNCHANGED && sandbox_allows(NEED_PROCESS) &&
                            REAL(prctl)(PR_GET_DUMPABLE) == 1 && geteuid() == tie.uid;
        bool reaches = !tie.pid_is_foreign && (tie.reach == REACH_ALWAYS || is_unchanged);
        atomic_store(&tie.reach_now, reaches ? WITHIN_REACH : OUT_OF_REACH);
    }
    return atomic_load(&tie.reach_now) == WITHIN_REACH &&
           !atomic_load(&attachment.identity.slot->needs_rule_thread);
}

void attachment_privileges_changed(void)
{
    atomic_store(&tie.reach_now, UNASKED);
}

void attachment_await_rule_thread(bool awaits)
{
    if (attachment.member && !tie.has_left)
        atomic_store(&attachment.identity.slot->awaits_rule_thread, awaits);
}

void attachment_show_rule_thread(struct epitaph *epitaph, int32_t tid)
{
    lock_take(&tie.lock);
    if (attachment.member && !tie.has_left) {
        epitaph_aim(epitaph, &attachment.identity.slot->rule_thread);
        atomic_store(&attachment.identity.slot->rule_thread, (uint32_t)tid);
        attachment_await_rule_thread(false);
    }
    lock_drop(&tie.lock);
}

void attachment_rouse(void)
{
    futex_wake(&atomic_load(&attachment.edition)->generation, INT_MAX);
}

void attachment_nudge(uint16_t member)
{
    atomic_store(&attachment.board->processes[(member - 1U) % BOARD_PROCESSES].is_nudged, true);
    attachment_rouse();
}

void attachment_explain(void)
{
    const char *failure = atomic_load(&tie.failure) ? atomic_exchange(&tie.failure, NULL) : NULL;
    if (!failure || kernel_option(STDERR_FILENO, SOL_SOCKET, SO_DOMAIN) > AF_UNIX)
        return;
    char line[320];
    int size =
        snprintf(line, sizeof line, "snag: no faults in process %d: cannot attach to %s: %s\n",
                 attachment.identity.pid, attachment.socket_path, failure);
    REAL(write)(STDERR_FILENO, line, least((size_t)size, sizeof line - 1));
}

static struct event event_of(enum event_type type, const char *process, const char *reason)
{
    struct event event = {.type = type, .pid = attachment.identity.pid, .time_ns = now_ns()};
    COPY_TEXT(event.process, process);
    event.node = attachment.identity.node;
    COPY_TEXT(event.reason, reason);
    return event;
}

void attachment_notice(const char *reason)
{
    struct event event = event_of(EVENT_NOTICE, attachment.identity.name, reason);
    if (attachment.board)
        board_post(attachment.board, &event);
}

void attachment_untracked(const char *reason)
{
    if (attachment.member)
        atomic_fetch_add(&attachment.identity.slot->untracked, 1);
    attachment_notice(reason);
}

void attachment_lapse(int32_t pid, const char *program, uint64_t instance, const char *reason)
{
    struct event event =
        event_of(EVENT_LAPSE, program ? program : attachment.identity.name, reason);
    COPY_TEXT(event.host, program ? program : attachment.identity.program);
    event.rule_instance = instance;
    if (pid != attachment.own_pid)
        event.pid = attachment.identity.pid == attachment.own_pid ? pid : 0;
    if (attachment.board)
        board_post(attachment.board, &event);
}
