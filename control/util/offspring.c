#include "control/util/offspring.h"

#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/proc.h"
#include "control/util/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Of a stat line, which reads "PID (NAME) STATE PARENT ...". */
enum { FIELD_STATE = 3, FIELD_PARENT = 4, FIELD_THREADS = 20, FIELD_EXIT_SIGNAL = 38 };

struct process {
    struct descendant place;
    char name[16];
    bool is_alive;
    bool is_silent;
};

static bool read_process(pid_t pid, struct process *process)
{
    char line[1024];
    proc_read(pid, "stat", line, sizeof line);
    const char *name = strchr(line, '(');
    char *rest = strrchr(line, ')');
    if (!name || !rest)
        return false;
    *rest++ = '\0';
    const char *fields[FIELD_EXIT_SIGNAL + 1];
    for (int i = FIELD_STATE; i <= FIELD_EXIT_SIGNAL; i++)
        fields[i] = strtok_r(NULL, " ", &rest) ?: "";
    *process =
        (struct process){{pid, (pid_t)strtol(fields[FIELD_PARENT], NULL, 10), *fields[FIELD_STATE]},
                         .is_alive = !strchr("ZX", *fields[FIELD_STATE]) ||
                                     strtol(fields[FIELD_THREADS], NULL, 10) > 1,
                         .is_silent = strcmp(fields[FIELD_EXIT_SIGNAL], "0") == 0};
    memccpy(process->name, name + 1, '\0', sizeof process->name - 1);
    return true;
}

/* For free(). */
static struct process *read_all(size_t *count)
{
    struct process *all = NULL;
    DIR *folder = opendir("/proc");
    *count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        all = must(reallocarray(all, *count + 1, sizeof *all));
        *count += pid > 0 && read_process(pid, &all[*count]);
    }
    if (folder)
        closedir(folder);
    return all;
}

json_t *offspring_list(pid_t parent)
{
    json_t *children = must(json_object());
    size_t count;
    struct process *all = read_all(&count);
    for (size_t i = 0; i < count; i++) {
        if (all[i].place.parent != parent || all[i].is_silent)
            continue;
        char *key = text_printf("%d", all[i].place.pid);
        json_object_set_new(children, key, json_string_nocheck(all[i].name));
        free(key);
    }
    free(all);
    return children;
}

struct descendant *offspring_descendants(pid_t root, pid_t spared)
{
    size_t count;
    struct process *all = read_all(&count);
    struct descendant *found = allocate(count + 1, sizeof *found);
    size_t found_count = 0;
    for (size_t next = 0; root; root = found[next++].pid)
        for (struct process *each = all; each < all + count; each++)
            if (each->place.parent == root && each->is_alive && each->place.pid != spared) {
                found[found_count++] = each->place;
                each->is_alive = false; /* /proc is read over time, so it may show a circle */
            }
    free(all);
    return found;
}

pid_t offspring_start(char *const *argv, char *const *environment, int output_fd)
{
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
    int error = *argv ? posix_spawnp(&pid, *argv, &files, &attributes, argv, environment) : ENOENT;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    errno = error;
    return error ? -1 : pid;
}

bool offspring_exist(void)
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

void offspring_kill_all(void)
{
    while (offspring_exist())
        if (!kill_one_generation()) {
            message("cannot end a process that was left behind");
            return;
        }
}
