#include "control/relay/trap.h"

#include "control/util/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of Linux 6.6: the caller and the relay hand each other the processor. */
#define SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNCHRONOUS_WAKE_UP 1

static int traps_fd;

void traps_open(int fd)
{
    traps_fd = fd;
    ioctl(fd, SET_FLAGS, SYNCHRONOUS_WAKE_UP);
}

static void find_send_address(struct trap *trap, bool is_sendto)
{
    struct msghdr message = {0};
    if (!is_sendto)
        proc_peek(trap->tid, trap->arguments[1], &message, sizeof message);
    trap->arguments[1] = is_sendto ? trap->arguments[4] : (uintptr_t)message.msg_name;
    trap->arguments[2] = is_sendto ? trap->arguments[5] : message.msg_namelen;
}

bool trap_receive(struct trap *trap)
{
    struct seccomp_notif notice = {0};
    if (ioctl(traps_fd, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0)
        return false;
    unsigned indirect;
    *trap = (struct trap){notice.id, (pid_t)notice.pid,
                          .call = filter_identify(&notice.data, &indirect), .copy = -1};
    memcpy(trap->arguments, notice.data.args, sizeof trap->arguments);
    if (indirect) {
        uint32_t words[sizeof trap->arguments / sizeof *trap->arguments] = {0};
        proc_peek(trap->tid, notice.data.args[1], words, indirect * sizeof *words);
        for (unsigned i = 0; i < indirect; i++)
            trap->arguments[i] = words[i];
    }
    if (trap->call == CALL_FAST_OPEN)
        find_send_address(trap, notice.data.nr == SYS_sendto);
    return true;
}

void trap_close_copy(struct trap *trap)
{
    if (trap->copy >= 0)
        close(trap->copy);
    trap->copy = -1;
}

void trap_answer(struct trap *trap, int result)
{
    struct seccomp_notif_resp response = {trap->id, result < 0 ? 0 : result,
                                          result < 0 ? result : 0, 0};
    trap_close_copy(trap);
    ioctl(traps_fd, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void trap_pass(struct trap *trap)
{
    struct seccomp_notif_resp response = {trap->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    trap_close_copy(trap);
    ioctl(traps_fd, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

bool trap_is_live(const struct trap *trap)
{
    return ioctl(traps_fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &trap->id) == 0;
}

int trap_install(const struct trap *trap, int fd, bool closes_on_exec)
{
    struct seccomp_notif_addfd request = {trap->id, .srcfd = (unsigned)fd,
                                          .newfd_flags = closes_on_exec ? O_CLOEXEC : 0};
    int number = ioctl(traps_fd, SECCOMP_IOCTL_NOTIF_ADDFD, &request);
    return number < 0 ? -errno : number;
}

bool trap_read_address(const struct trap *trap, struct socket_address *address)
{
    *address = (struct socket_address){.size = (socklen_t)trap->arguments[2]};
    return address->size >= sizeof(sa_family_t) && address->size <= sizeof address->storage &&
           proc_peek(trap->tid, trap->arguments[1], &address->storage, address->size) ==
               address->size;
}

int trap_write(const struct trap *trap, int index, const void *value, socklen_t size)
{
    int capacity;
    if (proc_peek(trap->tid, trap->arguments[index + 1], &capacity, sizeof capacity) !=
        sizeof capacity)
        return -EFAULT;
    if (capacity < 0)
        return -EINVAL;
    size_t fitting = least((unsigned)capacity, size);
    bool is_written =
        proc_poke(trap->tid, trap->arguments[index], value, fitting) == fitting &&
        proc_poke(trap->tid, trap->arguments[index + 1], &size, sizeof size) == sizeof size;
    return is_written ? 0 : -EFAULT;
}
