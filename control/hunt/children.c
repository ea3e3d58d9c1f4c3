#include "control/hunt/children.h"

#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/offspring.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void children_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

pid_t children_start(const json_t *arguments, char *const *environment, int output_fd)
{
    size_t count = json_array_size(arguments);
    char **vector = allocate(count + 1, sizeof *vector);
    for (size_t i = 0; i < count; i++)
        vector[i] = (char *)json_string_value(json_array_get(arguments, i));

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t pid;
    int error =
        count ? posix_spawnp(&pid, vector[0], &files, &attributes, vector, environment) : ENOENT;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    free(vector);
    errno = error;
    return error ? -1 : pid;
}

bool children_exist(void)
{
    siginfo_t status;
    return waitid(P_ALL, 0, &status, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* A child's id cannot be reused before we reap it, so this never hits a stranger. */
static bool kill_one_generation(void)
{
    json_t *children = offspring_list(getpid());
    bool killed_any = false;
    const char *key = NULL;
    const json_t *name = NULL;
    json_object_foreach (children, key, name) {
        pid_t pid = (pid_t)strtol(key, NULL, 10);
        if (getpgid(pid) == pid)
            kill(-pid, SIGKILL);
        if (kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid)
            killed_any = true;
    }
    json_decref(children);
    return killed_any;
}

void children_kill_all(void)
{
    while (children_exist())
        if (!kill_one_generation()) {
            message("cannot end a process that the case left behind");
            return;
        }
}
