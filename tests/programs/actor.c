/* actor CONDUCTOR DATA PASSAGE
 *
 * Makes the calls that tests/differential asks of it, one at a time, and answers with what each
 * gave. CONDUCTOR is the abstract name to call, DATA a descriptor of the file that it writes from,
 * and PASSAGE the first of a pair of sockets through which actors hand each other descriptors. */
#include "tests/programs/harness.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>

#define PATIENCE_MS 8000
#define IS(name) (strcmp(how, name) == 0)

static char **arguments;
static int conductor = -1, data_fd, passage, set = -1;
static const char *data;
static char buffer[4 << 20];
static char how[32];
static long words[3];

__attribute__((format(printf, 1, 2))) static void answer(const char *format, ...)
{
    char line[128];
    va_list rest;
    va_start(rest, format);
    int size = vsnprintf(line, sizeof line, format, rest);
    va_end(rest);
    CHECK(send(conductor, line, (size_t)size, 0) == size);
}

static void answer_result(long result)
{
    answer(result < 0 ? "%s" : "ok", strerrorname_np(errno));
}

static socklen_t abstract(struct sockaddr_un *address, const char *name)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, name, strlen(name));
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
}

static void call_conductor(void)
{
    struct sockaddr_un address;
    socklen_t size = abstract(&address, arguments[1]);
    if (conductor >= 0)
        close(conductor);
    conductor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    CHECK(!connect(conductor, (struct sockaddr *)&address, size));
    answer("%d", getpid());
}

/* `how` is an address of the family words[0], and words[1] its port. */
static int open_socket(struct sockaddr_storage *address, socklen_t *size)
{
    struct sockaddr_in6 *v6 = (struct sockaddr_in6 *)address;
    struct sockaddr_in *v4 = (struct sockaddr_in *)address;
    *address = (struct sockaddr_storage){.ss_family = (sa_family_t)words[0]};
    *size = sizeof *v6;
    v4->sin_port = htons((uint16_t)words[1]);
    if (words[0] == AF_UNIX)
        *size = abstract((struct sockaddr_un *)address, how);
    else
        inet_pton((int)words[0], how, words[0] == AF_INET ? (void *)&v4->sin_addr : &v6->sin6_addr);
    int fd = socket((int)words[0], SOCK_STREAM, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static void do_dial(void)
{
    struct sockaddr_storage address;
    socklen_t size;
    int fd = open_socket(&address, &size);
    CHECK(!connect(fd, (struct sockaddr *)&address, size));
    answer("%d", fd);
}

static void do_accept(void)
{
    struct sockaddr_storage address;
    socklen_t size;
    int listener = open_socket(&address, &size);
    CHECK(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 1));
    CHECK(!getsockname(listener, (struct sockaddr *)&address, &size));
    answer("%d", ntohs(((struct sockaddr_in *)&address)->sin_port));
    int fd = accept(listener, NULL, NULL);
    close(listener);
    answer("%d", fd);
}

static ssize_t write_once(int fd, off_t offset, size_t size)
{
    struct iovec parts[] = {{(char *)data + offset, size / 2},
                            {(char *)data + offset + size / 2, size - size / 2}};
    if (IS("write"))
        return write(fd, data + offset, size);
    if (IS("writev"))
        return writev(fd, parts, 2);
    if (IS("sendfile"))
        return sendfile(fd, data_fd, &offset, size);
    if (IS("sendmsg"))
        return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
    if (IS("poll"))
        poll(&(struct pollfd){fd, POLLOUT, 0}, 1, PATIENCE_MS);
    return send(fd, data + offset, size, MSG_NOSIGNAL | (IS("poll") ? MSG_DONTWAIT : 0));
}

static void do_write(void)
{
    ssize_t sent = 0;
    for (long done = 0; done < words[2] && sent >= 0; done += sent) {
        sent = write_once((int)words[0], words[1] + done, (size_t)(words[2] - done));
        if (sent < 0 && (errno == EINTR || errno == EAGAIN))
            sent = 0;
    }
    answer_result(sent);
}

static int wait_for_input(int fd, int waiter, int timeout_ms)
{
    fd_set readable = {0};
    FD_SET(fd, &readable);
    if (waiter >= 0)
        return epoll_wait(waiter, &(struct epoll_event){0}, 1, timeout_ms);
    if (IS("select"))
        return select(fd + 1, &readable, NULL, NULL, &(struct timeval){timeout_ms / 1000, 0});
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms);
}

static ssize_t read_once(int fd, char *to, size_t size, int waiter)
{
    struct iovec parts[] = {{to, size / 3}, {to + size / 3, size - size / 3}};
    if (IS("read"))
        return read(fd, to, size);
    if (IS("readv"))
        return readv(fd, parts, 2);
    if (IS("waitall") || IS("peek"))
        return recv(fd, to, size, MSG_WAITALL | (IS("peek") ? MSG_PEEK : 0));
    ssize_t got = recvmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_DONTWAIT);
    if (got >= 0 || errno != EAGAIN)
        return got;
    if (IS("oneshot"))
        epoll_ctl(waiter, EPOLL_CTL_MOD, fd, &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {0}});
    errno = wait_for_input(fd, waiter, PATIENCE_MS) ? EINTR : ETIMEDOUT;
    return -1;
}

static void do_read(void)
{
    int fd = (int)words[0];
    int waiter = IS("edge") || IS("oneshot") ? epoll_create1(EPOLL_CLOEXEC) : -1;
    if (waiter >= 0)
        epoll_ctl(waiter, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLET, {0}});
    long done = 0;
    ssize_t got = 1;
    while (done < words[1] && (got > 0 || (got < 0 && errno == EINTR))) {
        done = IS("peek") ? 0 : done;
        got = read_once(fd, buffer + done, (size_t)(words[1] - done), waiter);
        done += got > 0 ? got : 0;
    }
    uint32_t hash = 0;
    for (long i = 0; i < done; i++)
        hash = hash * 31 + (unsigned char)buffer[i];
    answer("%ld bytes, hash %x, %s", done, hash, got < 0 ? strerrorname_np(errno) : "no error");
    if (waiter >= 0)
        close(waiter);
}

static void do_wait(void)
{
    int ready = 0;
    int count = 0;
    /* A window that opens between the two calls holds bytes that were ready. */
    for (int tries = 0; tries < 2 && !count; tries += ready >= 0) {
        ready = wait_for_input((int)words[0], -1, words[1] ? PATIENCE_MS : 0);
        ioctl((int)words[0], FIONREAD, &count);
        count = ready < 0 ? 0 : count;
    }
    answer("%d ready, with %s", ready, count ? "bytes" : "no bytes");
}

static void do_register(void)
{
    if (set < 0)
        set = epoll_create1(EPOLL_CLOEXEC);
    answer_result(epoll_ctl(set, IS("add") ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, (int)words[0],
                            &(struct epoll_event){EPOLLIN, {.u64 = 1ULL << words[1]}}));
}

/* Waits until the registrations of words[0] have been reported, and answers with all that were. */
static void do_epoll(void)
{
    uint64_t seen = 0;
    double limit_s = now_s() + PATIENCE_MS / 1000.0;
    do {
        struct epoll_event events[16];
        for (int count = epoll_wait(set, events, 16, words[0] ? 100 : 0); count-- > 0;)
            seen |= events[count].data.u64;
    } while ((words[0] & ~seen) && now_s() < limit_s);
    answer("%jx", (uintmax_t)seen);
}

static void do_duplicate(void)
{
    int fd = (int)words[0];
    if (IS("dup2"))
        answer("%d", dup2(fd, (int)words[1]));
    else
        answer("%d", IS("dup") ? dup(fd) : fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

static void do_close(void)
{
    unsigned fd = (unsigned)words[0];
    if (IS("syscall"))
        answer_result(syscall(SYS_close, fd));
    else
        answer_result(IS("close") ? close((int)fd) : close_range(fd, fd, 0));
}

static void do_shutdown(void)
{
    answer_result(shutdown((int)words[0], SHUT_WR));
}

static void do_pass(void)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = (struct cmsghdr *)control;
    *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    int fd = (int)words[0];
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    CHECK((IS("send") ? sendmsg(passage, &message, 0) : recvmsg(passage + 1, &message, 0)) == 1);
    memcpy(&fd, CMSG_DATA(header), sizeof fd);
    answer("%d", fd);
}

static void tick(int number)
{
    (void)number;
}

static void set_ticks(long interval_us)
{
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){{0, interval_us}, {0, interval_us}}, NULL));
}

static void do_tick(void)
{
    CHECK(
        !sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL));
    set_ticks(words[0]);
    answer("ok");
}

static void do_exec(void)
{
    set_ticks(0);
    execv(arguments[0], arguments);
    _exit(99);
}

static void do_fork(void)
{
    pid_t pid = 1;
    if (IS("spawn"))
        CHECK(!posix_spawn(&pid, arguments[0], NULL, NULL, arguments, environ));
    else if (IS("vfork") && !vfork()) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        _exit(execv(arguments[0], arguments));
    else if (IS("clone"))
        pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    else if (!IS("vfork"))
        pid = IS("daemon") ? daemon(1, 1) : IS("_Fork") ? _Fork() : fork();
    if (pid)
        return;
    if (!IS("daemon") && set >= 0) {
        close(set);
        set = -1;
    }
    call_conductor();
}

static void raise_again(int number)
{
    (void)raise(number);
}

static void do_end(void)
{
    if (IS("exit"))
        exit((int)words[0]);
    if (IS("quick_exit"))
        quick_exit((int)words[0]);
    if (IS("exit_group"))
        syscall(SYS_exit_group, words[0]);
    if (IS("resethand"))
        sigaction((int)words[0],
                  &(struct sigaction){.sa_handler = raise_again, .sa_flags = SA_RESETHAND}, NULL);
    if (!IS("_exit"))
        kill(getpid(), (int)words[0]);
    _exit((int)words[0]);
}

static void do_adopt(void)
{
    answer_result(prctl(PR_SET_CHILD_SUBREAPER, 1));
}

static void do_reap(void)
{
    int status = 0;
    CHECK(waitpid((pid_t)words[0], &status, 0) == words[0]);
    answer("status %d", status);
}

int main(int count, char **given)
{
    static const struct scenario commands[] = {
        {"dial", do_dial},         {"accept", do_accept}, {"write", do_write},
        {"read", do_read},         {"wait", do_wait},     {"register", do_register},
        {"epoll", do_epoll},       {"dup", do_duplicate}, {"close", do_close},
        {"shutdown", do_shutdown}, {"pass", do_pass},     {"tick", do_tick},
        {"exec", do_exec},         {"fork", do_fork},     {"end", do_end},
        {"reap", do_reap},         {"adopt", do_adopt},   {NULL, NULL}};
    CHECK(count == 4);
    arguments = given;
    data_fd = (int)strtol(given[2], NULL, 10);
    passage = (int)strtol(given[3], NULL, 10);
    data = mmap(NULL, (size_t)lseek(data_fd, 0, SEEK_END), PROT_READ, MAP_SHARED, data_fd, 0);
    call_conductor();
    for (;;) {
        char line[128] = "";
        char name[16];
        if (recv(conductor, line, sizeof line - 1, 0) <= 0)
            return 0;
        /* NOLINTNEXTLINE(cert-err34-c): the conductor writes the numbers */
        CHECK(sscanf(line, "%15s %31s %ld %ld %ld", name, how, words, words + 1, words + 2) >= 2);
        CHECK(!run_scenario(commands, (char *[]){NULL, name}));
    }
}
