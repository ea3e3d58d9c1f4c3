#include "shim/session.h"

#include "shim/guard.h"
#include "shim/handshake.h"
#include "shim/kernel.h"
#include "shim/mappings.h"
#include "shim/pool.h"
#include "shim/sandbox.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>

#define FIRST_PATIENCE_NS (3 * NS_PER_S)
#define RETRY_PATIENCE_NS (100 * NS_PER_MS)

#define COPY_TEXT(field, text) memcpy(field, text, strnlen(text, sizeof(field) - 1))

static const union edition detached = {{UINT32_MAX, FUTEX_OWNER_DIED}};

struct session session = {.edition = &detached};

static struct {
    struct lock lock;
    const struct bulletin *_Atomic bulletin;
    struct rules *rules;
    /* Of `rules`, for readers with no lock. */
    const struct rules *_Atomic current;
    _Atomic uint64_t version;
    _Atomic uint64_t next_try_ns;
    const char *_Atomic failure; /* of the first attempt, until it is told or mended */
    bool has_left;

    bool pid_is_foreign;  /* host.pid means nothing to the daemon */
    bool proc_is_daemons; /* /proc shows the daemon's PID namespace */
    enum reach reach;
    uid_t uid; /* at the time of `reach` */
    _Atomic enum { UNASKED, WITHIN_REACH, OUT_OF_REACH } reach_now;
} tie;

static bool has_died(const union edition *edition)
{
    return atomic_load(&edition->owner) & FUTEX_OWNER_DIED;
}

bool session_has_live_daemon(uint64_t now)
{
    if (has_died(atomic_load(&session.edition)))
        return false;
    uint64_t heartbeat_ns = atomic_load(&tie.bulletin->heartbeat_ns);
    return heartbeat_ns && now < heartbeat_ns + HEARTBEAT_STALE_NS;
}

/* The slot that this pid had before an exec, or else a free one, as a member. An exec ends the
 * watcher, so the daemon clears the slot of a process that had one. */
static uint16_t find_process_slot(struct board *board, bool after_exec)
{
    int32_t pid = tie.pid_is_foreign ? -session.host.pid : session.host.pid;
    uint32_t used = (uint32_t)least(atomic_load(&board->processes_used), BOARD_PROCESSES);
    for (uint32_t i = 0; after_exec && pid > 0 && i < used; i++)
        if (atomic_load(&board->processes[i].pid) == pid &&
            !atomic_load(&board->processes[i].watcher))
            return (uint16_t)(i + 1);

    for (uint32_t i = 0; i < BOARD_PROCESSES; i++) {
        int32_t none = 0;
        if (atomic_load(&board->processes[i].pid) ||
            !atomic_compare_exchange_strong(&board->processes[i].pid, &none, pid))
            continue;
        while (used <= i && !atomic_compare_exchange_weak(&board->processes_used, &used, i + 1))
            continue;
        return (uint16_t)(i + 1);
    }
    return 0;
}

static void join(bool after_exec)
{
    session.member = find_process_slot(session.board, after_exec);
    tie.has_left = false;
    atomic_store(&tie.reach_now, UNASKED);
    atomic_store(&tie.version, 0);
    if (!session.member) {
        session_lapse(session.own_pid, NULL, 0,
                      "more than 4096 processes are attached: this one is left alone");
        return;
    }
    struct process_slot *process = session_process();
    memcpy(process->name, session.host.name, sizeof process->name);
    memcpy(process->program, session.host.program, sizeof process->program);
    atomic_store(&process->needs_watcher, false);
    atomic_fetch_add(&process->attachments, 1);
}

static int32_t pid_in_proc(void)
{
    char number[16] = "";
    bool found =
        sandbox_allows(NEED_FILES) && readlink("/proc/self", number, sizeof number - 1) > 0;
    return found ? (int32_t)strtol(number, NULL, 10) : 0;
}

static const char *adopt(const struct handshake *handshake)
{
    struct mappings mappings = {tie.bulletin, session.board};
    const char *failure = mappings_adopt(handshake->files, &mappings);
    if (failure)
        return failure;
    const struct attach_facts *facts = &handshake->facts;
    if (facts->now_ns < handshake->asked_ns || facts->now_ns > handshake->answered_ns)
        clock_shift_ns += facts->now_ns - handshake->answered_ns;
    session.host.pid = facts->pid ?: session.own_pid;
    tie.pid_is_foreign = !facts->pid;
    tie.proc_is_daemons =
        facts->pid == session.own_pid || (facts->pid && facts->pid == pid_in_proc());
    tie.reach = facts->reach;
    tie.uid = geteuid();
    session.board = mappings.board;
    atomic_store(&tie.bulletin, mappings.bulletin);
    atomic_store(&tie.failure, NULL);
    join(true);
    atomic_store(&session.edition, &mappings.bulletin->edition);
    return NULL;
}

static const char *attach(uint64_t patience_ns, bool (*detach)(void))
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct handshake handshake;
    const char *failure =
        handshake_open(&handshake, session.socket_path, !session.socket_is_named, patience_ns);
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
    char *path = session.socket_path;
    const char *named = getenv(ENV_SOCKET);
    session.socket_is_named = named && *named;
    if (!session.socket_is_named)
        return attach_default_socket(path, sizeof session.socket_path, getenv("XDG_RUNTIME_DIR"),
                                     geteuid());
    /* The host may change its directory before a later attempt. */
    char directory[sizeof session.socket_path] = "";
    bool relative = *named != '/' && getcwd(directory, sizeof directory);
    return (size_t)snprintf(path, sizeof session.socket_path, "%s%s%s", relative ? directory : "",
                            relative ? "/" : "", named) < sizeof session.socket_path;
}

static bool is_set_to(const char *variable, const char *value)
{
    const char *found = getenv(variable);
    return found && strcmp(found, value) == 0;
}

void session_start(void)
{
    session.host.take = pool_take;
    session.host.give = pool_give;
    session.host.pid = session.own_pid = getpid();
    REAL(prctl)(PR_GET_NAME, session.host.name);
    COPY_TEXT(session.host.program, program_invocation_short_name);
    session.servers_only = is_set_to(ENV_SIDE, "server");
    session.allows_io_uring = is_set_to(ENV_IO_URING, "1");

    bool found = find_socket();
    atomic_store(&tie.failure, found ? attach(FIRST_PATIENCE_NS, NULL) : "the path is too long");
    atomic_store(&tie.next_try_ns, found ? 0 : NEVER);
    session.started = true;
}

void session_forked(void)
{
    bool is_nested = tie.pid_is_foreign || session.host.pid != session.own_pid ||
                     (sandbox_allows(NEED_PROCESS) && !getppid());
    session.host.pid = session.own_pid = getpid();
    int32_t outer_pid = is_nested && tie.proc_is_daemons ? pid_in_proc() : 0;
    tie.pid_is_foreign = is_nested && (!outer_pid || outer_pid == session.own_pid);
    if (is_nested && !tie.pid_is_foreign)
        session.host.pid = outer_pid;
    session.forks++;
    session.host.is_ending = session.leaving = false;
    if (session.board)
        join(false);
}

void session_leave(void)
{
    lock_take(&tie.lock);
    if (session.member && !tie.has_left) {
        struct process_slot *process = session_process();
        atomic_fetch_add(&process->lost_bytes, atomic_exchange(&process->held_bytes, 0));
        atomic_store(&process->watcher, 0);
        atomic_store(&process->pid, 0);
    }
    tie.has_left = true;
    lock_drop(&tie.lock);
}

void session_withdraw(void)
{
    session.started = false;
    atomic_store(&session.leaving, true);
    atomic_store(&tie.next_try_ns, NEVER);
    atomic_store(&session.edition, &detached);
}

bool session_is_mine(void)
{
    if (session.started)
        guard_notice_fork();
    return session.started && getpid() == session.own_pid;
}

bool session_retry(bool (*detach)(void))
{
    uint64_t next_try_ns = atomic_load(&tie.next_try_ns);
    if (LIKELY(!has_died(atomic_load(&session.edition))) || next_try_ns == NEVER)
        return false;
    uint64_t now = now_ns();
    if (now < next_try_ns || !sandbox_allows(NEED_SOCKET | NEED_CONNECT) ||
        atomic_load(&session.leaving) || !session_is_mine() ||
        !atomic_compare_exchange_strong(&tie.next_try_ns, &next_try_ns, now + NS_PER_S))
        return false;
    int saved_errno = errno;
    attach(RETRY_PATIENCE_NS, detach);
    errno = saved_errno;
    bool attached = !has_died(atomic_load(&session.edition));
    /* A daemon that does not answer costs the host at most a fiftieth of its time. */
    atomic_store(&tie.next_try_ns, attached ? 0 : now + greatest(RETRY_NS, 50 * (now_ns() - now)));
    return attached;
}

/* Tells one state of the bulletin from another. Never 0. */
static uint64_t version_of(uint32_t generation, bool alive)
{
    return (uint64_t)generation << 2 | (uint64_t)alive << 1 | 1;
}

/* A private copy of what is published, or an empty set. NULL for want of memory. */
__attribute__((nonnull)) static struct ruleset *copy_set(const struct bulletin *bulletin,
                                                         bool alive)
{
    for (;;) {
        uint32_t generation = atomic_load(&bulletin->edition.generation);
        uint32_t offset = atomic_load(&bulletin->places[generation % 2].offset);
        uint32_t size = alive ? atomic_load(&bulletin->places[generation % 2].size_bytes) : 0;
        size = (uint32_t)least(greatest(size, sizeof(struct ruleset)), RULESET_MAX_BYTES);
        if (atomic_load(&bulletin->edition.generation) != generation)
            continue;
        struct ruleset *set = pool_take(size);
        bool copied = set && mappings_copy_set(set, offset, size);
        /* An operation with release order, so that the copy is complete before the check. */
        atomic_fetch_or(&tie.version, 0);
        if (!copied || atomic_load(&bulletin->edition.generation) != generation) {
            pool_give(set, size);
            if (!copied)
                return NULL;
            continue;
        }
        set->size_bytes = size;
        set->generation = generation;
        if (!alive)
            set->rule_count = set->enabled = set->trace = 0;
        return set;
    }
}

static void update_rules(const struct bulletin *bulletin, bool alive)
{
    uint32_t generation = atomic_load(&bulletin->edition.generation);
    if (atomic_load(&tie.version) == version_of(generation, alive))
        return;
    struct ruleset *set = copy_set(bulletin, alive && session.member);
    generation = set ? set->generation : generation;
    struct rules *rules = set ? rules_open(&session.host, session.board,
                                           session.member ? session_process() : NULL, set)
                              : NULL;
    if (rules) {
        rules_release(tie.rules);
        tie.rules = rules;
        atomic_store(&tie.current, rules);
    } else {
        session_lapse(session.own_pid, NULL, 0,
                      "out of memory: this process cannot take up the new rules");
    }
    atomic_store(&tie.version, version_of(generation, alive));
}

struct rules *session_newer_rules(const struct rules *known, uint64_t now)
{
    const struct bulletin *bulletin = atomic_load(&tie.bulletin);
    if (!bulletin || !session.started)
        return NULL;
    bool alive = session_has_live_daemon(now);
    uint64_t version = version_of(atomic_load(&bulletin->edition.generation), alive);
    if (LIKELY(atomic_load(&tie.version) == version && atomic_load(&tie.current) == known))
        return NULL;

    lock_take(&tie.lock);
    update_rules(bulletin, alive);
    struct rules *rules = tie.rules && tie.rules != known ? rules_hold(tie.rules) : NULL;
    lock_drop(&tie.lock);
    return rules;
}

uint64_t session_edition_of(const struct rules *rules)
{
    union edition edition = {.both = session_edition()};
    bool is_current = rules && !has_died(&edition) && rules == atomic_load(&tie.current) &&
                      rules->set->generation == edition.generation &&
                      atomic_load(&tie.version) == version_of(edition.generation, true);
    return is_current ? edition.both : 0;
}

bool session_is_within_reach(void)
{
    if (!session.member)
        return true; /* there is nothing to be reached for */
    if (atomic_load(&tie.reach_now) == UNASKED) {
        bool is_unchanged = tie.reach == REACH_UNCHANGED && sandbox_allows(NEED_PROCESS) &&
                            REAL(prctl)(PR_GET_DUMPABLE) == 1 && geteuid() == tie.uid;
        bool reaches = !tie.pid_is_foreign && (tie.reach == REACH_ALWAYS || is_unchanged);
        atomic_store(&tie.reach_now, reaches ? WITHIN_REACH : OUT_OF_REACH);
    }
    return atomic_load(&tie.reach_now) == WITHIN_REACH &&
           !atomic_load(&session_process()->needs_watcher);
}

void session_privileges_changed(void)
{
    atomic_store(&tie.reach_now, UNASKED);
}

void session_show_watcher(struct epitaph *epitaph, int32_t tid)
{
    lock_take(&tie.lock);
    if (session.member && !tie.has_left) {
        epitaph_aim(epitaph, &session_process()->watcher);
        atomic_store(&session_process()->watcher, (uint32_t)tid);
    }
    lock_drop(&tie.lock);
}

void session_explain(void)
{
    const char *failure = atomic_load(&tie.failure) ? atomic_exchange(&tie.failure, NULL) : NULL;
    if (!failure || kernel_option(STDERR_FILENO, SOL_SOCKET, SO_DOMAIN) > AF_UNIX)
        return;
    char line[320];
    int size =
        snprintf(line, sizeof line, "snag: no faults in process %d: cannot attach to %s: %s\n",
                 session.host.pid, session.socket_path, failure);
    REAL(write)(STDERR_FILENO, line, least((size_t)size, sizeof line - 1));
}

static struct event event_of(enum event_type type, const char *process, const char *reason)
{
    struct event event = {.type = type, .pid = session.host.pid, .time_ns = now_ns()};
    COPY_TEXT(event.process, process);
    COPY_TEXT(event.reason, reason);
    return event;
}

void session_notice(const char *reason)
{
    struct event event = event_of(EVENT_NOTICE, session.host.name, reason);
    if (session.board)
        board_post(session.board, &event);
}

void session_untracked(const char *reason)
{
    if (session.member)
        atomic_fetch_add(&session_process()->untracked, 1);
    session_notice(reason);
}

void session_lapse(int32_t pid, const char *program, uint64_t instance, const char *reason)
{
    struct event event = event_of(EVENT_LAPSE, program ? program : session.host.name, reason);
    COPY_TEXT(event.host, program ? program : session.host.program);
    event.rule_instance = instance;
    if (pid != session.own_pid)
        event.pid = session.host.pid == session.own_pid ? pid : 0;
    if (session.board)
        board_post(session.board, &event);
}
