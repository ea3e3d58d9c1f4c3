#include "control/daemon/deafness.h"

#include "control/daemon/board_reader.h"
#include "control/daemon/reach.h"
#include "core/stream/closing.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void deafness_set(int fd, bool is_deaf)
{
    int hops = is_deaf ? DEAF_HOPS : 0;
    setsockopt(fd, IPPROTO_IP, IP_MINTTL, &hops, sizeof hops);
    setsockopt(fd, IPPROTO_IPV6, IPV6_MINHOPCOUNT, &hops, sizeof hops);
}

bool deafness_can_begin(int fd)
{
    int unacknowledged_bytes = 0;
    ioctl(fd, SIOCOUTQ, &unacknowledged_bytes);
    return !unacknowledged_bytes;
}

/* It allocates nothing, since another of the daemon's threads may have held the heap's lock. */
static void lift_all(struct board *board)
{
    struct connection_copy connection;
    for (uint32_t i = board_reader_connection_slots(board); i--;) {
        const struct connection_slot *slot = BOARD_SLOT(board, i);
        if (!atomic_load(&slot->is_deaf) || !board_reader_connection(board, i, &connection))
            continue;
        int pidfd = reach_process(atomic_load(&board->processes[connection.process_index].pid));
        int fd = reach_socket_at(pidfd, atomic_load(&slot->fd), atomic_load(&board->cookies[i]));
        if (fd >= 0)
            deafness_set(fd, false);
        close(fd);
        close(pidfd);
    }
}

/* The child sends no signal at its end, so those who wait for CMD's processes never see it. */
bool deafness_watch(struct deafness_watch *watch, struct board *board)
{
    int ends[2];
    if (watch->pid > 0 || pipe2(ends, O_CLOEXEC) != 0)
        return watch->pid > 0;
    *watch = (struct deafness_watch){(pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL), ends[1]};
    if (!watch->pid) {
        setsid();
        dup2(ends[0], STDIN_FILENO);
        closefrom(STDIN_FILENO + 1);
        while (read(STDIN_FILENO, &(char){0}, 1) != 0)
            continue;
        lift_all(board);
        syscall(SYS_exit_group, 0);
    }
    close(ends[0]);
    if (watch->pid < 0)
        close(ends[1]);
    return watch->pid > 0;
}

void deafness_end_watch(struct deafness_watch *watch)
{
    if (watch->pid <= 0)
        return;
    close(watch->lifeline);
    waitpid(watch->pid, NULL, (int)__WALL);
}
