#include "control/relay/enclose.h"

#include "control/daemon/reach.h"
#include "control/relay/filter.h"
#include "control/relay/loopback.h"
#include "control/util/message.h"
#include "control/util/proc.h"
#include "control/util/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char *explain(const char *missing, int error, const char *remedy)
{
    return text_printf(
        "the relay cannot run here: %s%s%s. %s, or put a port in front of the server: "
        "snag proxy --listen HOST:PORT --to HOST:PORT",
        missing, error ? ": " : "", error ? strerror(error) : "", remedy);
}

static char *explain_filter(int error)
{
    if (error == ENOEXEC)
        return explain("it does not know this processor's system calls", 0, "Use x86-64 or ARM64");
    if (error == EINVAL)
        return explain("the kernel lacks seccomp's WAIT_KILLABLE_RECV", 0,
                       "Use Linux 5.19 or later");
    if (error == EBUSY)
        return explain(
            "another seccomp supervisor has this process, and the kernel allows only one", 0,
            "Run snag outside it");
    return explain("seccomp fails", error, "Allow that call in the container's seccomp profile");
}

static char *explain_reach(const char *failure, int error)
{
    char scope[8];
    proc_read(getpid(), "root/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    return explain(
        failure, error,
        *scope >= '2'
            ? "Set the sysctl kernel.yama.ptrace_scope to 1"
            : "Grant CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE), and allow that call in "
              "the seccomp profile");
}

static char *check_machine(void)
{
    enum loopback_health health = loopback_open() ? loopback_test() : LOOPBACK_DOWN;
    if (health == LOOPBACK_DOWN)
        return explain("it cannot use 127.0.0.1", 0, "Bring loopback up (ip link set lo up)");
    if (health == LOOPBACK_UNSEEN)
        return explain("the kernel does not describe TCP sockets", 0,
                       "Load the module tcp_diag, and allow netlink sockets");
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) < 0 || strtol(self, NULL, 10) != getpid())
        return explain("/proc is missing, or of another PID namespace", 0,
                       "Mount this namespace's");
    return NULL;
}

/* Taking the descriptor from the child needs the rights that attending to its calls will. */
static char *take_traps(struct enclosed *child, int channel)
{
    int number = -EPERM; /* if a policy kills it for the call */
    if (read(channel, &number, sizeof number) != sizeof number || number < 0)
        return explain_filter(-number);
    if (!proc_peek(child->pid, (uintptr_t)&child, &(char){0}, 1))
        return explain_reach("process_vm_readv fails", errno);
    int pidfd = reach_process(child->pid);
    child->traps_fd = pidfd < 0 ? pidfd : reach_descriptor(pidfd, number);
    if (pidfd >= 0)
        close(pidfd);
    return child->traps_fd < 0 ? explain_reach("pidfd_getfd fails", -child->traps_fd) : NULL;
}

char *enclose_child(struct enclosed *child, int (*start)(const void *context), const void *context)
{
    char *problem = check_machine();
    int channel[2];
    if (problem || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0 ||
        (child->pid = fork()) < 0)
        return problem ?: text_printf("cannot start a process: %m");
    char word = 0;
    if (!child->pid) {
        close(channel[0]);
        int number = filter_install();
        bool goes =
            write(channel[1], &number, sizeof number) > 0 && read(channel[1], &word, 1) == 1;
        _exit(goes ? start(context) : EXIT_FAILURE);
    }
    close(channel[1]);
    problem = take_traps(child, channel[0]);
    if (!problem && send(channel[0], &word, 1, MSG_NOSIGNAL) == 1)
        recv(channel[0], &word, 1, 0);
    close(channel[0]);
    if (problem)
        waitpid(child->pid, NULL, 0);
    return problem;
}

static int do_nothing(const void *context)
{
    (void)context;
    return EXIT_SUCCESS;
}

char *enclose_check(void)
{
    struct enclosed child = {0};
    char *problem = enclose_child(&child, do_nothing, NULL);
    loopback_close();
    if (!problem) {
        close(child.traps_fd);
        waitpid(child.pid, NULL, 0);
    }
    return problem;
}

enum enclosure enclose_find(const char *socket_path)
{
    int tag = (int)TEMP_FAILURE_RETRY(getsockopt(ENCLOSURE_FD, SOL_SOCKET, SO_ERROR, NULL, NULL));
    struct stat status;
    return enclosure_of(tag, socket_path && stat(socket_path, &status) == 0 ? status.st_ino : 0);
}

bool enclose_is_absent(void)
{
    if (!enclose_find(NULL))
        return true;
    message("this runs under the relay of another snag, which has all its connections already; add "
            "the rules to that one, or start this outside it");
    return false;
}
