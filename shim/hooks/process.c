/* The calls that end a process or start a program. Inside libc they reach each other directly, so
 * each needs a hook of its own. */
#include "shim/process.h"

#include "shim/real.h"

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): libc's own names */
SNAG_HOOK void _exit(int status)
{
    process_exit();
    REAL(_exit)(status);
    __builtin_unreachable();
}

SNAG_HOOK void _Exit(int status)
{
    _exit(status);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

static int failed(int result)
{
    process_after_exec();
    return result;
}

SNAG_HOOK int execve(const char *path, char *const arguments[], char *const environment[])
{
    process_before_exec(environment);
    return failed(REAL(execve)(path, arguments, environment));
}

SNAG_HOOK int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    process_before_exec(environment);
    return failed(REAL(execvpe)(name, arguments, environment));
}

SNAG_HOOK int fexecve(int fd, char *const arguments[], char *const environment[])
{
    process_before_exec(environment);
    return failed(REAL(fexecve)(fd, arguments, environment));
}

SNAG_HOOK int execveat(int folder, const char *path, char *const arguments[],
                       char *const environment[], int flags)
{
    process_before_exec(environment);
    return failed(REAL(execveat)(folder, path, arguments, environment, flags));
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
    process_before_spawn(environment);
    return REAL(posix_spawn)(pid, path, actions, attributes, arguments, environment);
}

SNAG_HOOK int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const arguments[],
                           char *const environment[])
{
    process_before_spawn(environment);
    return REAL(posix_spawnp)(pid, name, actions, attributes, arguments, environment);
}

SNAG_HOOK int system(const char *command)
{
    process_before_spawn(environ);
    return REAL(system)(command);
}

SNAG_HOOK FILE *popen(const char *command, const char *mode)
{
    process_before_spawn(environ);
    return REAL(popen)(command, mode);
}
