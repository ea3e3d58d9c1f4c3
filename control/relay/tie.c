#include "control/relay/tie.h"

#include "control/relay/loop.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "core/shared/attach.h"
#include "core/shared/layout.h"
#include "core/shared/nodes.h"
#include "core/shared/slots.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_PATIENCE_MS 3000
#define RETRY_NS (50 * NS_PER_MS)
#define PULSE_NS (250 * NS_PER_MS)
#define TRIM_BYTES (256 << 10)

enum { RULES_FILE, BOARD_FILE, BELL_FILE, TLS_FILE, FILES };

struct tie tie;

static struct {
    struct tie_duties duties;
    const struct published_rules *published_rules;
    struct snapshot *snapshot;
    uint64_t edition; /* of the snapshot */
    bool is_alive;    /* the same */
    bool is_news;     /* on_rules has yet to hear of it */
    struct watch bell;
    struct watch call; /* to the daemon, while its answer is awaited */
    uint64_t asked_ns;
    struct alarm pulse;
    size_t most_bytes; /* that were in use since the heap was last trimmed */
} state = {.bell = {-1, NULL}, .call = {-1, NULL}};

static void *take(size_t size)
{
    void *memory = malloc(size);
    tie.bytes_in_use += memory ? size : 0;
    state.most_bytes = greatest(state.most_bytes, tie.bytes_in_use);
    return memory;
}

static void give(void *memory, size_t size)
{
    tie.bytes_in_use -= memory ? size : 0;
    free(memory);
}

static uint64_t nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = NODE_NAP_NS}, NULL);
    return loop_now_ns();
}

static struct runtime runtime = {.take = take, .give = give, .nap = nap};

static bool read_set(void *copy, uint32_t offset, uint32_t size_bytes)
{
    memcpy(copy, state.published_rules->sets + offset, size_bytes);
    return true;
}

static bool has_no_daemon(void)
{
    return state.bell.fd < 0 ||
           (atomic_load(&state.published_rules->edition.owner) & FUTEX_OWNER_DIED);
}

struct snapshot *tie_snapshot(uint64_t now_ns)
{
    uint64_t edition = atomic_load(&state.published_rules->edition.both);
    bool is_alive = !has_no_daemon() && published_is_fresh(state.published_rules, now_ns);
    if (LIKELY(edition == state.edition && is_alive == state.is_alive && state.snapshot))
        return state.snapshot;
    snapshot_release(state.snapshot);
    state.snapshot =
        must(snapshot_copy(&runtime, tie.board, state.published_rules, read_set, is_alive));
    state.edition = edition;
    state.is_alive = is_alive;
    state.is_news = true;
    loop_set(&state.pulse, now_ns);
    return state.snapshot;
}

static void *map(const void *address, size_t size, int protection, int file)
{
    int flags = (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED) |
                (address ? MAP_FIXED : 0);
    void *memory = mmap((void *)address, size, protection, flags, file, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

/* A later daemon's files take the same addresses, since old snapshots point to the board. */
static bool map_files(int rules_file, int board_file)
{
    state.published_rules =
        map(state.published_rules, sizeof *state.published_rules, PROT_READ, rules_file);
    tie.board = map(tie.board, sizeof *tie.board, PROT_READ | PROT_WRITE, board_file);
    return state.published_rules && tie.board;
}

static bool is_our_version(int rules_file)
{
    uint32_t version = 0;
    return pread(rules_file, &version, sizeof version, 0) == sizeof version &&
           version == LAYOUT_VERSION;
}

static void on_bell(struct watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    tie_snapshot(loop_now_ns());
}

/* For a daemon that cannot tell by the relay's pid whether it lives. Returns the slot as a member.
 */
static uint16_t take_own_slot(void)
{
    static struct epitaph epitaph;
    uint16_t member = slots_take_process(tie.board, tie.pid);
    if (!member)
        return 0;
    struct process_slot *slot = &tie.board->processes[member - 1];
    atomic_store(&slot->is_twin, true);
    atomic_store(&slot->lifeline, (uint32_t)getpid());
    epitaph_aim(&epitaph, &slot->lifeline);
    syscall(SYS_set_robust_list, &epitaph.head, sizeof epitaph.head);
    return member;
}

static void adopt(const int files[FILES], const struct attach_facts *facts)
{
    must(map_files(files[RULES_FILE], files[BOARD_FILE]) ? tie.board : NULL);
    uint64_t now_ns = loop_now_ns();
    if (facts->now_ns < state.asked_ns || facts->now_ns > now_ns)
        loop_shift_clock(facts->now_ns - now_ns);
    tie.pid = facts->pid ?: -getpid();
    tie.relay_pid = facts->pid ?: -take_own_slot();
    tie.network = facts->network;
    tie.shares_pids = facts->pid == getpid();
    /* Other relays have the old bell too, so it stays in the loop's set, where nothing rings it. */
    loop_close(&state.bell);
    state.bell = (struct watch){fcntl(files[BELL_FILE], F_DUPFD_CLOEXEC, 0), on_bell};
    loop_watch(&state.bell, EPOLLIN | EPOLLET);
    if (files[TLS_FILE] >= 0 && !state.snapshot)
        tie.tls = tls_settings_unpack(files[TLS_FILE]);
    state.edition = 0;
    state.duties.on_board();
    tie_snapshot(loop_now_ns());
}

/* NULL, or why the answer is of no use. */
static const char *take_answer(void)
{
    int files[FILES] = {-1, -1, -1, -1};
    struct attach_facts facts;
    char reply[sizeof ATTACH_REPLY - 1];
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof files)];
    struct iovec parts[] = {{reply, sizeof reply}, {&facts, sizeof facts}};
    struct msghdr answer = {.msg_iov = parts,
                            .msg_iovlen = 2,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    bool has_come = recvmsg(state.call.fd, &answer, MSG_CMSG_CLOEXEC) > 0;
    struct cmsghdr *header = has_come ? CMSG_FIRSTHDR(&answer) : NULL;
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(files, CMSG_DATA(header), least(header->cmsg_len - CMSG_LEN(0), sizeof files));
    loop_close(&state.call);
    bool fits = files[BELL_FILE] >= 0 && is_our_version(files[RULES_FILE]);
    if (fits)
        adopt(files, &facts);
    for (int i = 0; i < FILES && files[i] >= 0; i++)
        close(files[i]);
    if (!has_come)
        return "the daemon does not answer";
    return fits ? NULL : "the daemon is of another version of snag";
}

static void on_answer(struct watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    take_answer();
}

static bool call_daemon(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, tie.socket_path,
           strnlen(tie.socket_path, sizeof address.sun_path - 1));
    state.asked_ns = loop_now_ns();
    state.call =
        (struct watch){socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on_answer};
    if (state.call.fd < 0)
        return false;
    loop_watch(&state.call, EPOLLIN);
    if (connect(state.call.fd, &address, sizeof address) == 0 &&
        send(state.call.fd, ATTACH_RELAY_REQUEST, strlen(ATTACH_RELAY_REQUEST), MSG_NOSIGNAL) > 0)
        return true;
    loop_close(&state.call);
    return false;
}

static void give_memory_back(void)
{
    if (state.most_bytes < 4 * tie.bytes_in_use + TRIM_BYTES)
        return;
    malloc_trim(0);
    state.most_bytes = tie.bytes_in_use;
}

/* A daemon that is killed or stopped rings no bell. */
static void take_pulse(struct alarm *alarm)
{
    uint64_t now_ns = loop_now_ns();
    tie_snapshot(now_ns);
    loop_set(alarm, now_ns + (has_no_daemon() ? RETRY_NS : PULSE_NS));
    if (has_no_daemon() && state.call.fd < 0)
        call_daemon();
    if (state.is_news) {
        state.is_news = false;
        state.duties.on_rules();
    } else {
        give_memory_back();
    }
}

bool tie_open(const char *socket_path, struct tie_duties duties)
{
    tie.socket_path = socket_path;
    state.duties = duties;
    runtime.find_records = duties.find_records;
    state.pulse.ring = take_pulse;
    if (!map_files(-1, -1))
        return false;
    const char *failure = "no daemon is listening there";
    if (call_daemon()) {
        poll(&(struct pollfd){state.call.fd, POLLIN, 0}, 1, FIRST_PATIENCE_MS);
        failure = take_answer();
    }
    if (failure)
        message("no faults for now: cannot attach to %s: %s", socket_path, failure);
    tie_snapshot(loop_now_ns());
    return true;
}
