/* The calls that start a program. Inside libc they reach each other directly, so each needs a hook
 * of its own. */
#include "shim/conn/conn.h"
#include "shim/process/child.h"
#include "shim/process/ending.h"
#include "shim/process/process.h"

#include <alloca.h>

/* The arguments of any of the calls, but for the environment. */
struct exec_call {
    enum { EXECVE, EXECVPE, FEXECVE, EXECVEAT, SPAWN, SPAWNP } call;
    const char *path;
    char *const *arguments;
    int fd;
    int flags;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int call(const struct exec_call *launch, char *const environment[])
{
    switch (launch->call) {
    case EXECVE:
        return REAL(execve)(launch->path, launch->arguments, environment);
    case EXECVPE:
        return REAL(execvpe)(launch->path, launch->arguments, environment);
    case FEXECVE:
        return REAL(fexecve)(launch->fd, launch->arguments, environment);
    case EXECVEAT:
        return REAL(execveat)(launch->fd, launch->path, launch->arguments, environment,
                              launch->flags);
    default:
        return (launch->call == SPAWN ? REAL(posix_spawn) : REAL(posix_spawnp))(
            launch->pid, launch->path, launch->actions, launch->attributes, launch->arguments,
            environment);
    }
}

static int start(struct exec_call launch, char *const environment[])
{
    struct child child = {launch.path, launch.call == EXECVPE || launch.call == SPAWNP,
                          .environment = environment};
    char by_descriptor[256];
    if (launch.call == FEXECVE ||
        (launch.call == EXECVEAT && launch.fd != AT_FDCWD && *launch.path != '/')) {
        (void)snprintf(by_descriptor, sizeof by_descriptor, "/proc/self/fd/%d%s%s", launch.fd,
                       *launch.path ? "/" : "", launch.path);
        child.path = by_descriptor;
    }
    child_examine(&child);
    environment = child_strip(&child, alloca(child_stripped_bytes(&child) + 1));
    process_share();

    if (launch.call == SPAWN || launch.call == SPAWNP) {
        pid_t pid;
        launch.pid = launch.pid ? launch.pid : &pid;
        child_make_way(&child, false);
        int error = call(&launch, environment);
        if (!error)
            child_report(&child, *launch.pid);
        return error;
    }
    ending_drain();
    child_make_way(&child, true);
    ending_before_exec();
    child_report(&child, attachment.started ? getpid() : 0);
    int result = call(&launch, environment);
    int error = errno;
    ending_after_exec();
    errno = error;
    return result;
}

SNAG_HOOK int execve(const char *path, char *const arguments[], char *const environment[])
{
    return start((struct exec_call){EXECVE, path, .arguments = arguments}, environment);
}

SNAG_HOOK int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return start((struct exec_call){EXECVPE, name, .arguments = arguments}, environment);
}

SNAG_HOOK int fexecve(int fd, char *const arguments[], char *const environment[])
{
    return start((struct exec_call){FEXECVE, "", arguments, .fd = fd}, environment);
}

SNAG_HOOK int execveat(int folder, const char *path, char *const arguments[],
                       char *const environment[], int flags)
{
    return start((struct exec_call){EXECVEAT, path, arguments, folder, .flags = flags},
                 environment);
}

SNAG_HOOK int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

SNAG_HOOK int execvp(const char *name, char *const arguments[])
{
    return execvpe(name, arguments, environ);
}

typedef int exec_function(const char *, char *const[], char *const[]);

static int exec_list(exec_function *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, has_environment ? va_arg(rest, char **) : environ);
}

SNAG_HOOK int execl(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, false);
    va_end(rest);
    return result;
}

SNAG_HOOK int execle(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, true);
    va_end(rest);
    return result;
}

SNAG_HOOK int execlp(const char *name, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execvpe, name, first, rest, false);
    va_end(rest);
    return result;
}

SNAG_HOOK int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const arguments[],
                          char *const environment[])
{
    return start((struct exec_call){SPAWN, path, arguments, .pid = pid, actions, attributes},
                 environment);
}

SNAG_HOOK int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const arguments[],
                           char *const environment[])
{
    return start((struct exec_call){SPAWNP, name, arguments, .pid = pid, actions, attributes},
                 environment);
}

SNAG_HOOK int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t *actions, int fd,
                                               int child_fd)
{
    struct conn *conn = table_get(fd, ENTRY_CONN);
    if (conn)
        atomic_store(&conn->is_handed_on, true);
    return REAL(posix_spawn_file_actions_adddup2)(actions, fd, child_fd);
}

static void start_shell(void)
{
    struct child shell = {"/bin/sh", .environment = environ};
    child_examine(&shell);
    if (shell.shuns_library)
        child_strip_in_place();
    process_share();
    child_make_way(&shell, false);
    child_report(&shell, 0);
}

SNAG_HOOK int system(const char *command)
{
    start_shell();
    return REAL(system)(command);
}

SNAG_HOOK FILE *popen(const char *command, const char *mode)
{
    start_shell();
    return REAL(popen)(command, mode);
}
