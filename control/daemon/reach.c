#include "control/daemon/reach.h"

#include "control/daemon/networks.h"
#include "control/util/clock.h"
#include "control/util/proc.h"
#include "control/util/text.h"
#include "core/shared/board.h"

#include <dirent.h>
#include <errno.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int reach_process(int32_t pid)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    return pidfd < 0 ? -errno : pidfd;
}

int reach_descriptor(int pidfd, int fd)
{
    int copy = (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
    return copy < 0 ? -errno : copy;
}

/* kill(pid, 0) would take a zombie for alive. A pidfd is readable once every thread has ended. */
bool reach_has_died(int32_t pid)
{
    struct pollfd exit = {.fd = reach_process(pid), .events = POLLIN};
    if (exit.fd < 0)
        return exit.fd == -ESRCH || exit.fd == -EINVAL || exit.fd == -ENOENT;
    bool died = poll(&exit, 1, 0) == 1;
    close(exit.fd);
    return died;
}

static bool may_trace_anyone(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(CAP_SYS_PTRACE)].effective & CAP_TO_MASK(CAP_SYS_PTRACE);
}

struct attach_facts reach_examine(int socket_fd)
{
    struct ucred host = {0};
    getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &host, &(socklen_t){sizeof host});
    int pidfd = reach_process(host.pid);
    /* The kernel checks the permission before it looks for the descriptor. */
    bool reaches = pidfd >= 0 && reach_descriptor(pidfd, -1) == -EBADF;
    if (pidfd >= 0)
        close(pidfd);
    enum reach reach = may_trace_anyone() ? REACH_ALWAYS : REACH_UNCHANGED;
    return (struct attach_facts){clock_now_ns(), host.pid, reaches ? reach : REACH_NONE,
                                 networks_identify(socket_fd)};
}

int reach_open(int32_t pid)
{
    int pidfd = reach_process(pid);
    if (pidfd < 0 || proc_maps(pid, "/memfd:" BOARD_FILE_NAME) > 0)
        return pidfd;
    close(pidfd);
    return reach_has_died(pid) ? -ESRCH : -EPERM;
}

int reach_socket_at(int pidfd, int fd, uint64_t cookie)
{
    int copy = reach_descriptor(pidfd, fd);
    if (copy < 0)
        return copy == -EBADF ? -ENOENT : copy;
    uint64_t found = 0;
    if (!getsockopt(copy, SOL_SOCKET, SO_COOKIE, &found, &(socklen_t){sizeof found}) &&
        found == cookie)
        return copy;
    close(copy);
    return -ENOENT;
}

int reach_take_socket(int pidfd, int32_t pid, int likely_fd, uint64_t cookie)
{
    int copy = reach_socket_at(pidfd, likely_fd, cookie);
    if (copy != -ENOENT)
        return copy;
    char *path = text_printf("/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    copy = folder || errno == ENOENT ? -ENOENT : -errno;
    free(path);
    for (struct dirent *entry; folder && copy == -ENOENT && (entry = readdir(folder));) {
        /* Closing a duplicate flushes some kinds of file, so only sockets are taken. */
        char target[sizeof "socket:"] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            strcmp(target, "socket:") == 0)
            copy = reach_socket_at(pidfd, (int)strtol(entry->d_name, NULL, 10), cookie);
    }
    if (folder)
        closedir(folder);
    return copy;
}
