#include "shim/attach/handshake.h"

#include "shim/runtime/kernel.h"
#include "shim/runtime/sandbox.h"

#include <stdalign.h>
#include <string.h>
#include <sys/un.h>

#define LOOK_US 20000
#define BLIND_PATIENCE_NS NS_PER_S

static const char no_answer[] = "the daemon does not answer, so faults have lapsed";

static const char *call(int fd, const char *path, bool same_user, struct ucred *daemon)
{
    struct timeval wait = {0, LOOK_US};
    REAL(setsockopt)(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait);
    REAL(setsockopt)(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strnlen(path, sizeof address.sun_path - 1));
    if (REAL(connect)(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        if (errno == EACCES)
            return "permission denied (it runs as another user than the daemon)";
        return errno == EAGAIN ? no_answer : "no daemon is listening there yet";
    }
    if (REAL(getsockopt)(fd, SOL_SOCKET, SO_PEERCRED, daemon, &(socklen_t){sizeof *daemon}) != 0 ||
        (same_user && daemon->uid && daemon->uid != geteuid()))
        return "the daemon belongs to another user";
    REAL(send)(fd, ATTACH_REQUEST, strlen(ATTACH_REQUEST), MSG_NOSIGNAL);
    return NULL;
}

/* A busy daemon is worth a wait, and a stopped one is not. */
static uint64_t patience_with(pid_t daemon, uint64_t patience_ns)
{
    char path[32];
    char line[64] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/stat", daemon);
    if (sandbox_allows(NEED_FILES))
        kernel_read_text(path, line, sizeof line);
    const char *name_end = strrchr(line, ')');
    if (!name_end)
        return least(patience_ns, BLIND_PATIENCE_NS);
    return strncmp(name_end, ") T", strlen(") T")) == 0 ? 0 : patience_ns;
}

static const char *receive(int fd, struct handshake *handshake, pid_t daemon, uint64_t patience_ns)
{
    char reply[sizeof ATTACH_REPLY - 1];
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof handshake->files)];
    struct iovec parts[] = {{reply, sizeof reply}, {&handshake->facts, sizeof handshake->facts}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = 2,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size;
    do
        size = from_libc(REAL(recvmsg)(fd, &message, MSG_CMSG_CLOEXEC));
    while ((size == -EINTR || size == -EAGAIN) &&
           now_ns() < handshake->asked_ns + patience_with(daemon, patience_ns));
    if (size <= 0)
        return no_answer;
    handshake->answered_ns = now_ns();

    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(handshake->files, CMSG_DATA(header),
               least(header->cmsg_len - CMSG_LEN(0), sizeof handshake->files));
    if (message.msg_flags & MSG_CTRUNC)
        return "out of descriptors";
    return handshake->files[1] < 0 ? "what listens there is no snag daemon" : NULL;
}

const char *handshake_open(struct handshake *handshake, const char *path, bool same_user,
                           uint64_t patience_ns)
{
    *handshake = (struct handshake){.files = {-1, -1}, .asked_ns = now_ns()};
    int fd = REAL(socket)(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return "out of descriptors";
    struct ucred daemon;
    const char *failure =
        call(fd, path, same_user, &daemon) ?: receive(fd, handshake, daemon.pid, patience_ns);
    REAL(close)(fd);
    return failure;
}

void handshake_close(struct handshake *handshake)
{
    for (int i = 0; i < 2 && handshake->files[i] >= 0; i++)
        REAL(close)(handshake->files[i]);
}
