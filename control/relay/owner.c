#include "control/relay/owner.h"

#include "control/daemon/board_reader.h"
#include "control/daemon/reach.h"
#include "control/relay/sockets.h"
#include "control/relay/tie.h"
#include "control/util/file.h"
#include "control/util/memory.h"
#include "control/util/proc.h"
#include "control/util/text.h"
#include "core/shared/nodes.h"
#include "core/shared/slots.h"

#include <elf.h>
#include <envz.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_NAME_MAX 15
#define OPEN_THREAD O_EXCL /* PIDFD_THREAD, of Linux 6.9 */

static struct owner *owners;
static struct process_slot unlisted;
static bool are_hosts;

void owners_are_hosts(void)
{
    are_hosts = true;
}

static void join_board(struct owner *owner)
{
    bool is_relay = owner->pid == getpid();
    int32_t pid = is_relay ? tie.pid : tie.shares_pids ? owner->pid : -owner->pid;
    owner->identity.pid = abs(pid);
    owner->member = slots_take_process(tie.board, pid);
    owner->identity.slot = owner->member ? &tie.board->processes[owner->member - 1] : &unlisted;
    atomic_store(&owner->identity.slot->relay_pid, tie.relay_pid);
    atomic_store(&owner->identity.slot->is_twin, are_hosts);
    owner->identity.network = tie.network;
    slots_name_process(tie.board, &owner->identity);
    owner->lapse = NULL;
    if (*owner->identity.node_name && !owner->identity.node)
        owner_notice(owner, NOTICE_TOO_MANY_NODES);
    if (!owner->member)
        owner_notice(owner,
                     "more than 4096 processes are attached: this one is not listed or counted");
}

static void leave_board(struct owner *owner)
{
    atomic_store(&owner->identity.slot->relay_pid, 0);
    atomic_store(&owner->identity.slot->is_twin, false);
    atomic_store(&owner->identity.slot->pid, 0);
}

void owners_join_board(void)
{
    for (struct owner *owner = owners; owner; owner = owner->next)
        join_board(owner);
}

void owners_leave_board(void)
{
    for (struct owner *owner = owners; owner; owner = owner->next)
        leave_board(owner);
}

static void on_process_end(struct watch *watch, uint32_t events)
{
    (void)events;
    loop_close(watch);
    owner_release(CONTAINER_OF(watch, struct owner, pidfd));
}

static struct owner *add_owner(pid_t pid, int pidfd)
{
    struct owner *owner = allocate(1, sizeof *owner);
    *owner = (struct owner){
        .pid = pid, .pidfd = {pidfd, on_process_end}, .references = 1, .next = owners};
    return owners = owner;
}

struct owner *owner_of_nobody(void)
{
    static struct owner nobody;
    return &nobody;
}

static bool name_node(struct owner *owner, const char *name)
{
    return name && nodes_name_is_valid(name) &&
           memccpy(owner->identity.node_name, name, '\0', NODE_NAME_BYTES);
}

static struct owner *find_owner(pid_t pid)
{
    struct owner *owner = owners;
    while (owner && (owner->pid != pid || owner->pidfd.fd < 0))
        owner = owner->next;
    return owner;
}

static void copy_node_of_host(struct owner *owner)
{
    struct identity host;
    for (uint32_t i = board_reader_process_slots(tie.board); i--;)
        if (board_reader_process(tie.board, i, &host) && host.pid == owner->pid &&
            !atomic_load(&tie.board->processes[i].relay_pid))
            name_node(owner, host.node_name);
}

/* A server that sets its title writes over what /proc shows of its environment, and a program may
 * clear it. Such a process has the name of its parent, or else the relay's. */
static void read_node(struct owner *owner, pid_t tid)
{
    char *path = text_printf("/proc/%d/environ", tid);
    struct buffer variables = HEAP_BUFFER;
    file_read(path, SIZE_MAX, &variables);
    buffer_add(&variables, (struct text){"", 1});
    if (!name_node(owner, envz_get(variables.data, variables.size, ENV_NAME)) &&
        !*owner->identity.node_name) {
        const struct owner *parent = find_owner((pid_t)proc_status(tid, "PPid"));
        name_node(owner, parent ? parent->identity.node_name : getenv(ENV_NAME));
    }
    buffer_clear(&variables);
    free(path);
}

struct owner *owner_of_proxy(void)
{
    struct owner *owner = add_owner(getpid(), -1);
    name_node(owner, getenv(ENV_NAME));
    prctl(PR_GET_NAME, owner->identity.name);
    (void)snprintf(owner->identity.program, sizeof owner->identity.program, "%s",
                   program_invocation_short_name);
    join_board(owner);
    return owner;
}

/* An entry of the vector that the kernel gave the program at its exec. A 32-bit program's has
 * shorter words, which shows in the first. */
static uint64_t auxiliary_value(const uint64_t *vector, size_t count, uint64_t type)
{
    bool is_narrow = vector[0] > UINT32_MAX;
    for (size_t i = 0; i + 1 < count; i += is_narrow ? 1 : 2)
        if ((is_narrow ? (uint32_t)vector[i] : vector[i]) == type)
            return is_narrow ? vector[i] >> 32 : vector[i + 1];
    return 0;
}

/* As under the shim, the name is the one that the process had at its exec, whatever it is now. */
static void read_names(struct owner *owner, pid_t tid)
{
    uint64_t vector[128] = {0};
    size_t count = proc_read(tid, "auxv", vector, sizeof vector) / sizeof *vector;
    owner->image_at = auxiliary_value(vector, count, AT_RANDOM);
    proc_peek(tid, owner->image_at, owner->image, sizeof owner->image);

    struct identity *identity = &owner->identity;
    char text[PATH_MAX] = "";
    if (!proc_peek(tid, auxiliary_value(vector, count, AT_EXECFN), text, sizeof text - 1)) {
        proc_read(owner->pid, "comm", text, sizeof text);
        text[strcspn(text, "\n")] = '\0';
    }
    (void)snprintf(identity->name, sizeof identity->name, "%.*s", KERNEL_NAME_MAX, basename(text));
    proc_read(tid, "cmdline", text, sizeof text);
    (void)snprintf(identity->program, sizeof identity->program, "%.63s", basename(text));
}

static void tell_of_lost_privilege(struct owner *owner, pid_t tid)
{
    char path[32];
    struct stat file;
    (void)snprintf(path, sizeof path, "/proc/%d/exe", tid);
    if (stat(path, &file) == 0 && (file.st_mode & (S_ISUID | S_ISGID)) &&
        proc_status(tid, "NoNewPrivs") == 1)
        owner_notice(owner, "the program is setuid or setgid, but gains no privileges under the "
                            "relay unless snag has CAP_SYS_ADMIN");
}

void owner_follow_exec(struct owner *owner, pid_t tid)
{
    uint8_t image[sizeof owner->image];
    if (proc_peek(tid, owner->image_at, image, sizeof image) == sizeof image &&
        memcmp(image, owner->image, sizeof image) == 0)
        return;
    read_names(owner, tid);
    if (are_hosts)
        copy_node_of_host(owner);
    else
        read_node(owner, tid);
    owner->trusted_ns = 0;
    owner->libcurl = LIBCURL_UNKNOWN;
    owner->resolver = RESOLVER_UNKNOWN;
    if (owner->identity.slot)
        slots_name_process(tie.board, &owner->identity);
    else
        join_board(owner);
    if (!are_hosts)
        tell_of_lost_privilege(owner, tid);
}

bool owner_has_libcurl(struct owner *owner)
{
    if (!owner->libcurl)
        owner->libcurl = !proc_maps(owner->pid, "/libcurl") ? LIBCURL_ABSENT : LIBCURL_LOADED;
    return owner->libcurl == LIBCURL_LOADED;
}

/* Signal 0 tells whether a remembered answer still holds, far sooner than /proc can. */
static pid_t process_of(pid_t tid)
{
    static pid_t remembered[1024];
    pid_t *pid = &remembered[(size_t)tid % (sizeof remembered / sizeof *remembered)];
    if (!*pid || (syscall(SYS_tgkill, *pid, tid, 0) != 0 && errno == ESRCH))
        *pid = (pid_t)proc_status(tid, "Tgid");
    return *pid;
}

struct owner *owner_of_thread(pid_t tid)
{
    pid_t pid = process_of(tid);
    struct owner *owner = find_owner(pid);
    if (owner)
        return owner;
    int pidfd = reach_process(pid);
    if (pidfd < 0)
        return NULL;
    owner = add_owner(pid, pidfd);
    loop_watch(&owner->pidfd, EPOLLIN);
    owner_follow_exec(owner, tid);
    return owner;
}

struct owner *owner_hold(struct owner *owner)
{
    owner->references++;
    return owner;
}

void owner_release(struct owner *owner)
{
    if (--owner->references)
        return;
    struct owner **place = &owners;
    while (*place != owner)
        place = &(*place)->next;
    *place = owner->next;
    leave_board(owner);
    free(owner);
}

int owner_take(const struct owner *owner, pid_t tid, int fd)
{
    int copy = reach_descriptor(owner->pidfd.fd, fd);
    if (copy != -ESRCH)
        return copy;
    /* The main thread has ended, and its descriptors with it. */
    int thread_fd = (int)syscall(SYS_pidfd_open, tid, OPEN_THREAD);
    if (thread_fd < 0)
        return copy;
    copy = reach_descriptor(thread_fd, fd);
    close(thread_fd);
    return copy;
}

static void post(const struct owner *owner, enum event_type type, const char *reason)
{
    const struct identity *identity = &owner->identity;
    struct event event = {.type = type, .pid = identity->pid, .time_ns = loop_now_ns()};
    memcpy(event.process, identity->name, sizeof event.process - 1);
    event.node = identity->node;
    if (type == EVENT_LAPSE)
        memcpy(event.host, identity->program, sizeof event.host - 1);
    (void)snprintf(event.reason, sizeof event.reason, "%s", reason);
    board_post(tie.board, &event);
}

void owner_lapse(struct owner *owner, const char *reason)
{
    if (owner->lapse != reason)
        post(owner, EVENT_LAPSE, reason);
    owner->lapse = reason;
}

void owner_notice(const struct owner *owner, const char *reason)
{
    post(owner, EVENT_NOTICE, reason);
}

void owner_show_listener(const struct owner *owner, const struct socket_address *own)
{
    if (own->any.sa_family != AF_INET && own->any.sa_family != AF_INET6)
        return;
    struct address host = address_of(own);
    nodes_note_listener(tie.board, owner->identity.node, tie.network, &host, address_port(own));
}

void owner_notice_stray(struct owner *owner, int copy)
{
    struct socket_address peer = {.size = sizeof peer.storage};
    if (owner->has_stray || owner->lapse || getpeername(copy, &peer.any, &peer.size) != 0 ||
        (peer.any.sa_family != AF_INET && peer.any.sa_family != AF_INET6) ||
        socket_option(copy, SOL_SOCKET, SO_TYPE) != SOCK_STREAM)
        return;
    owner->has_stray = true;
    owner_notice(
        owner,
        "the process has a connection that was opened outside the relay, which has no faults");
}
