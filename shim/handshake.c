#include "shim/handshake.h"

#include "core/attach.h"
#include "shim/kernel.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>

static const char *const other_version = "the daemon is of another version of snag";

static const char *call(int fd, const char *path, bool same_user, int wait_ms)
{
    struct timeval wait = {wait_ms / 1000, wait_ms % 1000 * 1000L};
    REAL(setsockopt)(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait);
    REAL(setsockopt)(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strnlen(path, sizeof address.sun_path - 1));
    if (REAL(connect)(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return errno == EACCES ? "permission denied (it runs as another user than the daemon)"
                               : "no daemon is listening there yet";

    struct ucred daemon;
    socklen_t size = sizeof daemon;
    if (same_user && (REAL(getsockopt)(fd, SOL_SOCKET, SO_PEERCRED, &daemon, &size) != 0 ||
                      (daemon.uid && daemon.uid != geteuid())))
        return "the daemon belongs to another user";
    REAL(send)(fd, ATTACH_REQUEST, strlen(ATTACH_REQUEST), MSG_NOSIGNAL);
    return NULL;
}

static const char *receive_files(int fd, int files[2])
{
    char reply[sizeof ATTACH_REPLY];
    alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
    struct iovec part = {reply, sizeof reply};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size;
    do
        size = REAL(recvmsg)(fd, &message, MSG_CMSG_CLOEXEC);
    while (size < 0 && errno == EINTR);
    if (size <= 0)
        return "the daemon does not answer";

    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(files, CMSG_DATA(header), least(header->cmsg_len - CMSG_LEN(0), 2 * sizeof(int)));
    if (message.msg_flags & MSG_CTRUNC)
        return "out of descriptors";
    return files[1] < 0 ? "what listens there is no snag daemon" : NULL;
}

static const char *map_file(int file, size_t size, int protection, void **memory,
                            uint64_t *identity)
{
    struct stat status;
    if (fstat(file, &status) != 0 || (size_t)status.st_size < size)
        return other_version;
    *identity = status.st_ino;
    *memory = mmap(NULL, size, protection, MAP_SHARED, file, 0);
    if (*memory == MAP_FAILED) {
        *memory = NULL;
        return "out of memory";
    }
    madvise(*memory, size, MADV_DONTDUMP);
    return NULL;
}

static const char *map_files(const int files[2], struct mappings *mappings)
{
    void *bulletin = NULL;
    void *board = NULL;
    const char *failure =
        map_file(files[0], sizeof(struct bulletin), PROT_READ, &bulletin, &mappings->identity);
    if (!failure)
        failure = map_file(files[1], sizeof(struct board), PROT_READ | PROT_WRITE, &board,
                           &mappings->identity);
    mappings->bulletin = bulletin;
    mappings->board = board;
    if (!failure && mappings->bulletin->layout_version != LAYOUT_VERSION)
        failure = other_version;
    if (failure)
        handshake_unmap(*mappings);
    return failure;
}

const char *handshake(const char *path, bool same_user, int wait_ms, struct mappings *mappings)
{
    int fd = REAL(socket)(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return "out of descriptors";
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

    int files[2] = {-1, -1};
    const char *failure = call(fd, path, same_user, wait_ms);
    if (!failure)
        failure = receive_files(fd, files);
    if (!failure)
        failure = map_files(files, mappings);

    for (int i = 0; i < 2 && files[i] >= 0; i++)
        REAL(close)(files[i]);
    REAL(close)(fd);
    pthread_setcancelstate(cancel_state, NULL);
    return failure;
}

void handshake_unmap(struct mappings mappings)
{
    if (mappings.bulletin)
        munmap((void *)mappings.bulletin, sizeof *mappings.bulletin);
    if (mappings.board)
        munmap(mappings.board, sizeof *mappings.board);
}

void handshake_retire(struct mappings mappings)
{
    /* The bulletin stays as it is: a zeroed generation would make busy connections look idle. */
    (void)!mmap(mappings.board, sizeof *mappings.board, PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}
