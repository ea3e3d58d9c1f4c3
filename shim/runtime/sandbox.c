#include "shim/runtime/sandbox.h"

#include "shim/runtime/filter.h"
#include "shim/runtime/real.h"

#include <link.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

/* The linker's name for this library's own ELF header. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

_Atomic unsigned sandbox_forbidden;

/* Stand for any descriptor, any address, and any other number. */
#define FD 40
#define AT 0x7f000000
#define N 64

#define THREAD_FLAGS                                                                               \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |            \
     CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* The shim can do without a call that `may_fail`, so a filter may answer it with an errno. */
/* clang-format off */
#define CALL(need, name, ...) {#name, SYS_##name, need, false, {__VA_ARGS__}}
#define MAY_FAIL(name, ...) {#name, SYS_##name, NEED_CORE, true, {__VA_ARGS__}}
/* clang-format on */
#define CORE(name, ...) CALL(NEED_CORE, name, __VA_ARGS__)
#define OPTION(level, name) CORE(getsockopt, FD, level, name, AT, AT)
#define SET_OPTION(level, name) CORE(setsockopt, FD, level, name, AT, sizeof(int))

static const struct own_call {
    const char *name;
    short number;
    uint8_t need;
    bool may_fail;
    int arguments[6];
} own_calls[] = {
    OPTION(SOL_SOCKET, SO_DOMAIN),
    OPTION(SOL_SOCKET, SO_TYPE),
    OPTION(SOL_SOCKET, SO_PROTOCOL),
    OPTION(SOL_SOCKET, SO_ACCEPTCONN),
    OPTION(SOL_SOCKET, SO_COOKIE),
    OPTION(SOL_SOCKET, SO_LINGER),
    OPTION(SOL_SOCKET, SO_MEMINFO),
    OPTION(SOL_SOCKET, SO_PEEK_OFF),
    OPTION(SOL_SOCKET, SO_PEERCRED),
    OPTION(SOL_SOCKET, SO_PEERNAME),
    OPTION(SOL_SOCKET, SO_RCVBUF),
    OPTION(SOL_SOCKET, SO_RCVLOWAT),
    OPTION(SOL_SOCKET, SO_RCVTIMEO),
    OPTION(SOL_SOCKET, SO_REUSEADDR),
    OPTION(SOL_SOCKET, SO_SNDTIMEO),
    OPTION(IPPROTO_TCP, TCP_INFO),
    OPTION(IPPROTO_TCP, TCP_NODELAY),
    OPTION(IPPROTO_TCP, TCP_ULP),
    SET_OPTION(SOL_SOCKET, SO_LINGER),
    SET_OPTION(SOL_SOCKET, SO_RCVLOWAT),
    SET_OPTION(SOL_SOCKET, SO_RCVTIMEO),
    SET_OPTION(SOL_SOCKET, SO_SNDTIMEO),
    SET_OPTION(IPPROTO_TCP, TCP_NODELAY),
    CORE(getsockname, FD, AT, AT),
    CORE(getpeername, FD, AT, AT),
    CORE(sendmsg, FD, AT, MSG_DONTWAIT | MSG_NOSIGNAL),
    CORE(sendto, FD, AT, 0, MSG_DONTWAIT | MSG_NOSIGNAL),
    CORE(recvmsg, FD, AT, MSG_DONTWAIT | MSG_PEEK),
    CORE(recvmsg, FD, AT, MSG_DONTWAIT | MSG_TRUNC),
    CORE(recvfrom, FD, AT, 1, MSG_DONTWAIT | MSG_PEEK),
    CORE(shutdown, FD, SHUT_WR),
    CORE(ioctl, FD, FIONREAD, AT),
    CORE(ioctl, FD, SIOCOUTQ, AT),
    CORE(ioctl, FD, SIOCOUTQNSD, AT),
    CORE(fcntl, FD, F_GETFL),
    CORE(fcntl, FD, F_GETFD),
    CORE(fcntl, FD, F_SETFD, FD_CLOEXEC),
    CORE(fcntl, FD, F_DUPFD_CLOEXEC, FD),
    CORE(read, FD, AT, N),
    CORE(pread64, FD, AT, N),
    CORE(write, FD, AT, N),
    CORE(close, FD),
    CORE(ppoll, AT, 1, AT),
    CORE(eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK),
    CORE(epoll_create1, EPOLL_CLOEXEC),
    CORE(epoll_ctl, FD, EPOLL_CTL_ADD, FD, AT),
    CORE(epoll_pwait, FD, AT, N, N),
    CORE(timerfd_create, CLOCK_MONOTONIC, TFD_CLOEXEC),
    CORE(timerfd_settime, FD, TFD_TIMER_ABSTIME, AT),
    CORE(futex, AT, FUTEX_WAIT_BITSET, N, AT, 0, FUTEX_BITSET_MATCH_ANY),
    CORE(futex, AT, FUTEX_WAKE, N),
    CORE(mmap, 0, N, READ_WRITE, ANONYMOUS, -1),
    CORE(mmap, 0, N, PROT_NONE, ANONYMOUS | MAP_STACK, -1),
    CORE(mprotect, AT, N, READ_WRITE),
    CORE(mremap, AT, N, N, MREMAP_MAYMOVE),
    CORE(munmap, AT, N),
    CORE(rt_sigprocmask, SIG_BLOCK, AT, AT, 8),
    CORE(rt_sigaction, SIGTERM, AT, AT, 8),
    CORE(getpid, 0),
    CORE(gettid, 0),
    CORE(tgkill, N, N, 0),
    CORE(exit, 0),
    CORE(rseq, AT, 32),
#ifdef SYS_newfstatat
    CORE(newfstatat, FD, AT, AT, AT_EMPTY_PATH),
#endif
    /* Without threads, faults that need timing are reported as skipped. */
    MAY_FAIL(clone3, AT, N),
    MAY_FAIL(clone, THREAD_FLAGS, AT, AT, AT, AT),
    MAY_FAIL(set_robust_list, AT, 24),
    MAY_FAIL(get_robust_list, N, AT, AT),
    MAY_FAIL(prlimit64, 0, RLIMIT_NOFILE, 0, AT),
    MAY_FAIL(madvise, AT, N, MADV_DONTNEED),
    MAY_FAIL(madvise, AT, N, MADV_REMOVE),
    MAY_FAIL(clock_gettime, CLOCK_MONOTONIC, AT),
    MAY_FAIL(sched_yield, 0),
    CALL(NEED_SOCKET, socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC),
    CALL(NEED_SOCKET, socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC),
    CALL(NEED_SOCKET, socket, AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG),
    CALL(NEED_SOCKET, bind, FD, AT, N),
    CALL(NEED_HOPS, setsockopt, FD, IPPROTO_IP, IP_MINTTL, AT, sizeof(int)),
    CALL(NEED_HOPS, setsockopt, FD, IPPROTO_IPV6, IPV6_MINHOPCOUNT, AT, sizeof(int)),
    CALL(NEED_CONNECT, connect, FD, AT, N),
    CALL(NEED_ERRAND, socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC),
    CALL(NEED_ERRAND, recvmsg, FD, AT, MSG_CMSG_CLOEXEC),
    CALL(NEED_ERRAND, dup3, FD, FD + 1, O_CLOEXEC),
    CALL(NEED_FILES, openat, AT_FDCWD, AT, O_RDONLY | O_CLOEXEC),
    CALL(NEED_FILES, faccessat2, AT_FDCWD, AT, R_OK, AT_EACCESS),
#ifdef SYS_readlink
    CALL(NEED_FILES, readlink, AT, AT, N),
#endif
    CALL(NEED_FILES, readlinkat, AT_FDCWD, AT, AT, N),
    CALL(NEED_PROCESS, prctl, PR_SET_NAME, AT),
    CALL(NEED_PROCESS, prctl, PR_GET_NAME, AT),
    CALL(NEED_PROCESS, prctl, PR_SET_TIMERSLACK, 1),
    CALL(NEED_PROCESS, prctl, PR_GET_DUMPABLE),
    CALL(NEED_PROCESS, getppid, 0),
    CALL(NEED_PROCESS, getuid, 0),
    CALL(NEED_PROCESS, geteuid, 0),
    CALL(NEED_PROCESS, getgid, 0),
    CALL(NEED_PROCESS, getegid, 0),
    CALL(NEED_PROCESS, kill, N, SIGTERM),
};

static const struct own_call host_connections[] = {
    CORE(connect, FD, AT, N),
    CORE(accept4, FD, AT, AT, SOCK_CLOEXEC),
#ifdef SYS_accept
    CORE(accept, FD, AT, AT),
#endif
};

static bool passes(const struct sock_fprog *filter, const struct own_call *call)
{
    struct seccomp_data data = {
        .nr = call->number,
        .arch = own_header.e_machine | (__WORDSIZE == 64 ? __AUDIT_ARCH_64BIT : 0) |
                (__BYTE_ORDER == __LITTLE_ENDIAN ? __AUDIT_ARCH_LE : 0),
        .instruction_pointer = (uintptr_t)libc.syscall,
    };
    for (int i = 0; i < 6; i++)
        data.args[i] = (uint64_t)call->arguments[i];
    uint32_t action = filter_run(filter, &data) & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
           (action == SECCOMP_RET_ERRNO && call->may_fail);
}

struct sandbox_verdict sandbox_judge(const struct sock_fprog *filter)
{
    struct sandbox_verdict verdict = {0};
    for (size_t i = 0; i < sizeof own_calls / sizeof *own_calls; i++) {
        if (filter && passes(filter, &own_calls[i]))
            continue;
        verdict.forbidden |= own_calls[i].need;
        if (!verdict.call && own_calls[i].need == NEED_CORE)
            verdict.call = own_calls[i].name;
    }
    for (size_t i = 0; filter && i < sizeof host_connections / sizeof *host_connections; i++)
        verdict.host_may_connect |= passes(filter, &host_connections[i]);
    return verdict;
}
