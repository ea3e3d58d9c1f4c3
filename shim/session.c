#include "shim/session.h"

#include "core/attach.h"
#include "shim/guard.h"
#include "shim/handshake.h"
#include "shim/kernel.h"
#include "shim/pool.h"
#include "shim/table.h"

#include <limits.h>
#include <string.h>
#include <sys/prctl.h>

#define FIRST_WAIT_MS 3000
#define RETRY_WAIT_MS 100

static const _Atomic uint32_t detached_generation = UINT32_MAX;

struct session session = {.generation = &detached_generation};

static struct {
    struct lock lock;
    struct mappings mappings;
    const struct bulletin *_Atomic bulletin; /* of the mappings, for readers with no lock */
    struct process_slot *process;
    struct rules *rules;
    /* Of `rules`, again for readers with no lock. */
    const struct rules *_Atomic current;
    _Atomic uint64_t version;
    _Atomic uint64_t next_try_ns;
    const char *_Atomic failure; /* of the first attempt, until it is told or mended */
    bool named;                  /* the user chose the socket */
} tie;

static bool is_alive(const struct bulletin *bulletin, uint64_t now)
{
    uint64_t heartbeat_ns = bulletin ? atomic_load(&bulletin->heartbeat_ns) : 0;
    return heartbeat_ns && now < heartbeat_ns + HEARTBEAT_STALE_NS;
}

/* The slot that this pid had before an exec, or else a free one. */
static struct process_slot *find_process_slot(struct board *board, bool after_exec)
{
    uint32_t used = (uint32_t)least(atomic_load(&board->processes_used), BOARD_PROCESSES);
    for (uint32_t i = 0; after_exec && i < used; i++)
        if (atomic_load(&board->processes[i].pid) == session.host.pid)
            return &board->processes[i];

    for (uint32_t i = 0; i < BOARD_PROCESSES; i++) {
        int32_t none = 0;
        if (atomic_load(&board->processes[i].pid) ||
            !atomic_compare_exchange_strong(&board->processes[i].pid, &none, session.host.pid))
            continue;
        while (used <= i && !atomic_compare_exchange_weak(&board->processes_used, &used, i + 1))
            continue;
        return &board->processes[i];
    }
    return NULL;
}

static void post_notice(struct board *board, const char *reason)
{
    struct event event = {.type = EVENT_NOTICE, .pid = session.host.pid, .time_ns = now_ns()};
    memcpy(event.process, session.host.name, sizeof event.process - 1);
    memcpy(event.reason, reason, strnlen(reason, sizeof event.reason - 1));
    board_post(board, &event);
}

/* Adopts the mappings, or with no process slot to be had, detaches. Under the lock. */
static void join(struct mappings mappings, bool after_exec)
{
    struct process_slot *process = find_process_slot(mappings.board, after_exec);
    if (process) {
        memcpy(process->name, session.host.name, sizeof process->name);
        atomic_fetch_add(&process->attachments, 1);
    } else {
        post_notice(mappings.board,
                    "more than 4096 processes are attached: this one is left alone");
    }
    tie.mappings = mappings;
    tie.process = process;
    atomic_store(&tie.failure, NULL);
    atomic_store(&tie.version, 0);
    atomic_store(&tie.bulletin, mappings.bulletin);
    futex_wake(atomic_exchange(&session.generation, &mappings.bulletin->generation), INT_MAX);
}

static const char *attach(int wait_ms)
{
    struct mappings mappings;
    const char *failure = handshake(session.socket_path, !tie.named, wait_ms, &mappings);
    if (failure || !guard_enter())
        return failure;
    lock_take(&tie.lock);
    struct mappings previous = tie.mappings;
    if (previous.bulletin && previous.identity == mappings.identity) {
        handshake_unmap(mappings); /* the same daemon, which was only stopped for a while */
    } else {
        join(mappings, true);
        if (previous.bulletin)
            handshake_retire(previous);
    }
    lock_drop(&tie.lock);
    guard_leave();
    return NULL;
}

static bool find_socket(void)
{
    char *path = session.socket_path;
    const char *named = getenv(ENV_SOCKET);
    tie.named = named && *named;
    if (!tie.named)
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
    session.host = (struct host){.take = pool_take, .give = pool_give, .pid = getpid()};
    prctl(PR_GET_NAME, session.host.name);
    memcpy(session.host.program, program_invocation_short_name,
           strnlen(program_invocation_short_name, sizeof session.host.program - 1));
    session.servers_only = is_set_to(ENV_SIDE, "server");
    session.allows_io_uring = is_set_to(ENV_IO_URING, "1");

    bool found = find_socket();
    atomic_store(&tie.failure, found ? attach(FIRST_WAIT_MS) : "the path is too long");
    atomic_store(&tie.next_try_ns, found ? 0 : NEVER);
    session.started = true;
}

void session_forked(void)
{
    session.host.pid = getpid();
    session.forks++;
    if (tie.mappings.bulletin)
        join(tie.mappings, false);
}

void session_leave(void)
{
    lock_take(&tie.lock);
    int32_t pid = session.host.pid;
    if (tie.process)
        atomic_compare_exchange_strong(&tie.process->pid, &pid, 0);
    lock_drop(&tie.lock);
}

bool session_is_mine(void)
{
    return session.started && getpid() == session.host.pid;
}

void session_retry(void)
{
    uint64_t now = now_ns();
    uint64_t next_try_ns = atomic_load(&tie.next_try_ns);
    if (is_alive(atomic_load(&tie.bulletin), now) || now < next_try_ns ||
        !atomic_compare_exchange_strong(&tie.next_try_ns, &next_try_ns, now + NS_PER_S))
        return;
    int saved_errno = errno;
    attach(RETRY_WAIT_MS);
    errno = saved_errno;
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
        uint32_t generation = atomic_load(&bulletin->generation);
        const struct ruleset *shared = (const void *)bulletin->sets[generation % 2];
        size_t size = alive ? shared->size_bytes : 0;
        size = least(greatest(size, sizeof *shared), RULESET_MAX_BYTES);
        struct ruleset *set = pool_take(size);
        if (!set)
            return NULL;
        memcpy(set, shared, size);
        /* An operation with release order, so that the copy is complete before the check. */
        atomic_fetch_or(&tie.version, 0);
        if (atomic_load(&bulletin->generation) != generation) {
            pool_give(set, size);
            continue;
        }
        set->size_bytes = (uint32_t)size;
        set->generation = generation;
        if (!alive)
            set->rule_count = set->enabled = set->trace = 0;
        return set;
    }
}

static void update_rules(const struct bulletin *bulletin, uint64_t now)
{
    bool alive = is_alive(bulletin, now);
    if (atomic_load(&tie.version) == version_of(atomic_load(&bulletin->generation), alive))
        return;
    struct ruleset *set = copy_set(bulletin, alive && tie.process);
    uint32_t generation = set ? set->generation : atomic_load(&bulletin->generation);
    struct rules *rules =
        set ? rules_open(&session.host, tie.mappings.board, tie.process, set) : NULL;
    if (rules) {
        rules_release(tie.rules);
        tie.rules = rules;
        atomic_store(&tie.current, rules);
    } else {
        post_notice(tie.mappings.board, "out of memory: this process cannot take up the new rules");
    }
    atomic_store(&tie.version, version_of(generation, alive));
}

struct rules *session_newer_rules(const struct rules *known, uint64_t now)
{
    const struct bulletin *bulletin = atomic_load(&tie.bulletin);
    if (!bulletin)
        return NULL;
    uint64_t version = version_of(atomic_load(&bulletin->generation), is_alive(bulletin, now));
    if (LIKELY(atomic_load(&tie.version) == version && atomic_load(&tie.current) == known))
        return NULL;

    lock_take(&tie.lock);
    update_rules(tie.mappings.bulletin, now);
    struct rules *rules = tie.rules && tie.rules != known ? rules_hold(tie.rules) : NULL;
    lock_drop(&tie.lock);
    return rules;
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

void session_notice(const char *reason)
{
    lock_take(&tie.lock);
    if (tie.mappings.board)
        post_notice(tie.mappings.board, reason);
    lock_drop(&tie.lock);
}

void session_untracked(const char *reason)
{
    lock_take(&tie.lock);
    if (tie.process)
        atomic_fetch_add(&tie.process->untracked, 1);
    lock_drop(&tie.lock);
    session_notice(reason);
}
