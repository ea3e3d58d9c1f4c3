#include "shim/process/child.h"

#include "core/shared/attach.h"
#include "core/shared/executable.h"
#include "shim/conn/line.h"
#include "shim/process/trust.h"
#include "shim/runtime/sandbox.h"

#include <limits.h>
#include <string.h>
#include <sys/syscall.h>

#define PRELOAD "LD_PRELOAD="
#define SEPARATORS " :"
#define INTERPRETERS_MAX 5 /* as in the kernel */

static char *value_in(char *const *environment, const char *prefix)
{
    for (; environment && *environment; environment++)
        if (strncmp(*environment, prefix, strlen(prefix)) == 0)
            return *environment + strlen(prefix);
    return NULL;
}

/* The library's entry in a value of LD_PRELOAD, or NULL. */
static char *library_in(char *preloads, size_t *size)
{
    for (; preloads && *preloads; preloads += *size + (preloads[*size] != '\0')) {
        *size = strcspn(preloads, SEPARATORS);
        const char *slash = memrchr(preloads, '/', *size);
        if (strncmp(slash ? slash + 1 : preloads, "libsnag", strlen("libsnag")) == 0)
            return preloads;
    }
    return NULL;
}

static bool may_use(const char *path, int mode)
{
    return faccessat(AT_FDCWD, path, mode, AT_EACCESS) == 0;
}

static bool is_runnable(const char *path, struct stat *status)
{
    return kernel_stat(AT_FDCWD, path, status) && S_ISREG(status->st_mode) && may_use(path, X_OK);
}

/* False if the exec is going to fail. */
static bool locate(const struct child *child, char path[PATH_MAX], struct stat *status)
{
    size_t name_size = strlen(child->path) + 1;
    const char *folders = getenv("PATH") ?: "/bin:/usr/bin";
    if (!child->is_searched || strchr(child->path, '/'))
        folders = "";
    for (;; folders++) {
        size_t size = strcspn(folders, ":");
        if (size + 1 + name_size <= PATH_MAX) {
            memcpy(mempcpy(mempcpy(path, folders, size), "/", size ? 1 : 0), child->path,
                   name_size);
            if (is_runnable(path, status))
                return true;
        }
        if (!*(folders += size))
            return false;
    }
}

static void find(struct child *child, const char *obstacle, const char *remedy, bool shuns_library)
{
    child->obstacle = obstacle;
    child->remedy = remedy;
    child->shuns_library = shuns_library;
}

static struct executable read_file(const char *path)
{
    int fd = (int)libc.syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct executable file = executable_read(path, fd, pread64);
    if (fd >= 0)
        libc.syscall(SYS_close, fd);
    return file;
}

static void examine_file(struct child *child, char path[PATH_MAX], struct stat *status)
{
    struct executable file = read_file(path);
    for (int i = 0; i < INTERPRETERS_MAX && file.format == FORMAT_SCRIPT; i++) {
        memcpy(path, file.interpreter, sizeof file.interpreter);
        if (!is_runnable(path, status))
            return;
        file = read_file(path);
    }
    if (file.format == FORMAT_FOREIGN_ELF)
        find(child, "is built for another architecture", USE_RELAY, true);
    else if (file.format == FORMAT_MUSL)
        find(child, "is built on musl", USE_RELAY, true);
    else if (file.format == FORMAT_GO)
        find(child, "is a Go program", USE_RELAY, strstr(file.interpreter, "ld-musl"));
    else if (file.format == FORMAT_STATIC)
        find(child, "is statically linked", USE_RELAY, false);
    else if (((status->st_mode & S_ISUID) ? status->st_uid : geteuid()) != getuid() ||
             ((status->st_mode & S_ISGID) ? status->st_gid : getegid()) != getgid())
        find(child, "runs setuid or setgid", USE_RELAY ", as root", false);
}

static void examine_access(struct child *child, char path[PATH_MAX])
{
    size_t size = 0;
    const char *library = library_in(value_in(child->environment, PRELOAD), &size);
    const char *socket = value_in(child->environment, ENV_SOCKET "=");
    if (!library || (attachment.socket_is_named && !socket)) {
        find(child, library ? "starts without SNAG_SOCKET" : "starts without LD_PRELOAD",
             USE_RELAY ", or pass on LD_PRELOAD and SNAG_SOCKET", false);
        return;
    }
    if (!sandbox_allows(NEED_ALL)) {
        find(child, "inherits a seccomp filter that forbids the shim's calls", USE_RELAY, true);
        return;
    }
    if (strncmp(library, FOR_GLIBC_ALONE, strlen(FOR_GLIBC_ALONE)) == 0) {
        library += strlen(FOR_GLIBC_ALONE);
        size -= strlen(FOR_GLIBC_ALONE);
    }
    *(char *)mempcpy(path, library, least(size, PATH_MAX - 1)) = '\0';
    if (*path == '/' && !may_use(path, R_OK))
        find(child, "cannot read libsnag.so", USE_RELAY ", or install snag where it can", true);
    else if (!may_use(socket && *socket ? socket : attachment.socket_path, W_OK) &&
             attachment_has_live_daemon(now_ns()))
        find(child, "cannot reach the daemon's socket", USE_RELAY ", or run snag as its user",
             false);
}

void child_examine(struct child *child)
{
    int saved_errno = errno;
    char path[PATH_MAX];
    struct stat status;
    bool may_look = sandbox_allows(NEED_FILES | NEED_CORE);
    if ((attachment.own_pid || trust_is_wanted()) && child->path &&
        (!may_look || locate(child, path, &status))) {
        const char *slash = strrchr(child->path, '/');
        const char *name = slash ? slash + 1 : child->path;
        memcpy(child->name, name, strnlen(name, sizeof child->name - 1));
        if (may_look)
            examine_file(child, path, &status);
        if (!child->obstacle || (!child->shuns_library && !sandbox_allows(NEED_ALL)))
            examine_access(child, path);
    }
    errno = saved_errno;
}

static size_t count_variables(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

size_t child_stripped_bytes(const struct child *child)
{
    const char *preloads = child->shuns_library ? value_in(child->environment, PRELOAD) : NULL;
    if (!preloads)
        return 0;
    return (count_variables(child->environment) + 1) * sizeof(char *) + sizeof PRELOAD +
           strlen(preloads);
}

static void remove_library(char *preloads)
{
    size_t size = 0;
    for (char *library; (library = library_in(preloads, &size));) {
        const char *rest = library + size + strspn(library + size, SEPARATORS);
        memmove(library, rest, strlen(rest) + 1);
    }
}

char *const *child_strip(const struct child *child, char **memory)
{
    if (!child_stripped_bytes(child))
        return child->environment;
    size_t count = count_variables(child->environment);
    const char *variable = value_in(child->environment, PRELOAD) - strlen(PRELOAD);
    char *copy = memcpy(memory + count + 1, variable, strlen(variable) + 1);
    remove_library(copy + strlen(PRELOAD));
    for (size_t i = 0; i <= count; i++)
        memory[i] = child->environment[i] == variable ? copy : child->environment[i];
    return memory;
}

void child_strip_in_place(void)
{
    remove_library(value_in(environ, PRELOAD));
}

void child_make_way(const struct child *child, bool is_exec)
{
    if (!child->obstacle || !attachment.started)
        return;
    /* A spawn or a vfork keeps the parent, and all its connections, waiting. */
    uint64_t patience_ns = is_exec && attachment_is_mine() ? NS_PER_S : 0;
    int saved_errno = errno;
    /* In a vfork child the table is the parent's, and the first three may be anything by now. */
    for (int fd = 0, end = table_end(); fd <= STDERR_FILENO || fd < end; fd++) {
        const struct conn *conn = table_get(fd, ENTRY_CONN);
        if (fd <= STDERR_FILENO ||
            (conn && atomic_load(&conn_slot(conn)->line) &&
             (conn->is_handed_on || !(REAL(fcntl64)(fd, F_GETFD) & FD_CLOEXEC))))
            line_await(fd, patience_ns);
    }
    errno = saved_errno;
}

void child_report(const struct child *child, int32_t pid)
{
    if (!child->obstacle || attachment.only_looks_on)
        return;
    char reason[sizeof(struct event){0}.reason];
    (void)snprintf(reason, sizeof reason, "%.32s %s, so it has no faults%s", child->name,
                   child->obstacle, child->remedy);
    attachment_lapse(pid, child->name, 0, reason);
}
