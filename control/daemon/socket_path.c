#include "control/daemon/socket_path.h"

#include "control/daemon/failure.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/shared/attach.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define LOCK_WAIT_NS (2 * NS_PER_S)

static char *folder_of(const char *path)
{
    char *copy = must(strdup(path));
    char *folder = must(strdup(dirname(copy)));
    free(copy);
    return folder;
}

static bool make_own_folder(const char *folder, struct daemon_error *error)
{
    struct stat status;
    if ((mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return daemon_fail(error, DAEMON_FAILED, "cannot make %s: %m; name a socket with --socket",
                           folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        (status.st_mode & (S_IRWXG | S_IRWXO)))
        return daemon_fail(error, DAEMON_FAILED,
                           "%s is not a folder of your own with mode 0700; remove it, or name a "
                           "socket with --socket",
                           folder);
    return true;
}

char *socket_path_default(struct daemon_error *error)
{
    char path[PATH_MAX];
    if (!attach_default_socket(path, sizeof path, getenv("XDG_RUNTIME_DIR"), geteuid())) {
        daemon_fail(error, DAEMON_FAILED, "XDG_RUNTIME_DIR is too long");
        return NULL;
    }
    char *folder = folder_of(path);
    bool safe = make_own_folder(folder, error);
    free(folder);
    return safe ? must(strdup(path)) : NULL;
}

char *socket_path_private(struct daemon_error *error)
{
    static unsigned calls;
    char *usual = socket_path_default(error);
    if (!usual)
        return NULL;
    char *path = text_printf("%s/%d-%u.sock", dirname(usual), getpid(), ++calls);
    free(usual);
    return path;
}

json_t *socket_path_list_live(void)
{
    json_t *paths = must(json_array());
    char *usual = socket_path_default(&(struct daemon_error){0});
    if (!usual)
        return paths;

    const char *folder = dirname(usual);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = text_printf("%s/%s", folder, entries[i]->d_name);
        if (socket_path_is_live(path))
            json_array_append_new(paths, json_string_nocheck(path));
        free(path);
        free(entries[i]);
    }
    free((void *)entries);
    free(usual);
    return paths;
}

static bool fill_address(struct sockaddr_un *address, const char *path)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return *path && memccpy(address->sun_path, path, '\0', sizeof address->sun_path);
}

int socket_path_dial(const char *path)
{
    struct sockaddr_un address;
    errno = ENAMETOOLONG;
    int fd = fill_address(&address, path) ? socket(AF_UNIX, SOCKET_FLAGS, 0) : -1;
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

/* 0 if a listener is there, or else the errno of connecting. */
static int knock(const char *path)
{
    int fd = socket_path_dial(path);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno == EAGAIN ? 0 : errno; /* that is a full backlog */
}

bool socket_path_is_live(const char *path)
{
    return knock(path) == 0;
}

/* Between bind and listen a socket looks stale, so daemons take turns. The lock is on the folder,
 * which leaves no file behind. Returns the descriptor that holds it, or -1. */
static int lock_folder(const char *path, struct daemon_error *error)
{
    char *folder = folder_of(path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        daemon_fail(error, DAEMON_FAILED, "cannot listen on %s: %s: %m", path, folder);

    uint64_t deadline_ns = clock_now_ns() + LOCK_WAIT_NS;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || clock_now_ns() > deadline_ns) {
            daemon_fail(error, DAEMON_FAILED, "cannot lock the socket's folder %s: %m", folder);
            close(fd);
            fd = -1;
        }
        usleep(200);
    }
    free(folder);
    return fd;
}

static bool clear_stale_file(const struct sockaddr_un *address, struct daemon_error *error)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    int refusal = knock(path);
    if (!refusal)
        return daemon_fail(error, DAEMON_SOCKET_IN_USE, "%s is in use", path);
    if (!S_ISSOCK(status.st_mode))
        return daemon_fail(error, DAEMON_FAILED, "%s exists, and is not a socket", path);
    if (refusal != ECONNREFUSED && refusal != ENOENT)
        return daemon_fail(error, DAEMON_SOCKET_IN_USE, "%s may be in use: %s", path,
                           strerror(refusal));
    return unlink(path) == 0 || errno == ENOENT ||
           daemon_fail(error, DAEMON_FAILED, "cannot remove the stale socket %s: %m", path);
}

static int bind_privately(const struct sockaddr_un *address, struct daemon_error *error)
{
    /* Linux gives the file the socket's own mode, so it is never open to others. */
    int fd = socket(AF_UNIX, SOCKET_FLAGS, 0);
    if (fd >= 0 && fchmod(fd, S_IRUSR | S_IWUSR) == 0 &&
        bind(fd, (const struct sockaddr *)address, sizeof *address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    daemon_fail(error, DAEMON_FAILED, "cannot listen on %s: %m", address->sun_path);
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool find_group(const char *text, gid_t *gid, struct daemon_error *error)
{
    uint64_t number = 0;
    const struct group *named = text_to_number(text, &number) ? NULL : getgrnam(text);
    *gid = named ? named->gr_gid : (gid_t)number;
    return named || (text_to_number(text, &number) && number < UINT32_MAX) ||
           daemon_fail(error, DAEMON_BAD_OPTION, "--socket-group: there is no group '%s'", text);
}

/* Returns `fd`, or closes it. */
static int open_to_group(int fd, const char *path, gid_t gid, struct daemon_error *error)
{
    if (lchown(path, (uid_t)-1, gid) == 0 &&
        chmod(path, S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP) == 0)
        return fd;
    daemon_fail(error, DAEMON_FAILED,
                "--socket-group: cannot give %s to group %u: %m; the daemon's user must be in it",
                path, gid);
    unlink(path);
    close(fd);
    return -1;
}

int socket_path_listen(const char *path, const char *group, struct daemon_error *error)
{
    gid_t gid = 0;
    if (group && !find_group(group, &gid, error))
        return -1;
    struct sockaddr_un address;
    if (!fill_address(&address, path)) {
        daemon_fail(error, DAEMON_BAD_OPTION, "a socket's path takes 1 to %zu bytes: '%s'",
                    sizeof address.sun_path - 1, path);
        return -1;
    }
    int lock = lock_folder(path, error);
    if (lock < 0)
        return -1;
    int fd = clear_stale_file(&address, error) ? bind_privately(&address, error) : -1;
    if (fd >= 0 && group)
        fd = open_to_group(fd, path, gid, error);
    close(lock);
    return fd;
}
