#include "control/cli/family.h"

#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/offspring.h"
#include "control/util/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

static const int taken_signals[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD};

static sigset_t original_mask;
static sighandler_t original_child_handler;

int family_take_signals(void)
{
    sigset_t taken;
    sigemptyset(&taken);
    for (size_t i = 0; i < sizeof taken_signals / sizeof *taken_signals; i++)
        sigaddset(&taken, taken_signals[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&taken, number);
    sigset_t blocked = taken;
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, &original_mask);
    original_child_handler = signal(SIGCHLD, SIG_DFL); /* if ignored, there is no status to get */
    return signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
}

int family_exec(const struct launch *launch)
{
    execvpe(launch->program, launch->argv, launch->environment);
    int error = errno;
    /* Not through `stderr`: after a fork, nobody is left to write what that holds. */
    char *name = text_printable(launch->program);
    dprintf(STDERR_FILENO, "snag: cannot run %s: %s\n", name, strerror(error));
    free(name);
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}

bool family_start(struct family *family, const struct launch *launch)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0) {
        message("cannot start %s: %m", launch->program);
        return false;
    }
    if (child == 0) {
        if (launch->is_ours) {
            (void)signal(SIGHUP, SIG_IGN);
            prctl(PR_SET_PDEATHSIG, SIGTERM);
            if (getppid() != parent)
                _exit(EXIT_FAILURE);
        }
        (void)signal(SIGCHLD, original_child_handler);
        sigprocmask(SIG_SETMASK, &original_mask, NULL);
        _exit(family_exec(launch));
    }
    *family = (struct family){.command_pid = child, .stopped = must(json_object())};
    return true;
}

char *family_describe_children(void)
{
    json_t *children = offspring_list();
    char *list = must(strdup(""));
    const char *pid = NULL;
    const json_t *name = NULL;
    json_object_foreach (children, pid, name) {
        char *longer =
            text_printf("%s%s%s (%s)", list, *list ? ", " : "", json_string_value(name), pid);
        free(list);
        list = longer;
    }
    json_decref(children);
    return list;
}

/* The terminal signals its whole foreground group, but tells only the session's leader of a
 * hang-up. */
static bool has_had_it(pid_t pid, const struct signalfd_siginfo *received)
{
    if (received->ssi_code != SI_KERNEL || received->ssi_signo == SIGALRM ||
        (received->ssi_signo == SIGHUP && getsid(0) == getpid()))
        return false;
    return getpgid(pid) == getpgrp();
}

/* With no `received`, sends the stop signal to those that have not had it. */
static void signal_orphans(struct family *family, const struct signalfd_siginfo *received)
{
    json_t *children = offspring_list();
    const char *key = NULL;
    json_t *name = NULL;
    json_object_foreach (children, key, name) {
        pid_t pid = (pid_t)strtol(key, NULL, 10);
        if (received && !has_had_it(pid, received))
            kill(pid, (int)received->ssi_signo);
        else if (!received && !json_object_get(family->stopped, key))
            kill(pid, family->stop_signal);
        if (family->stop_signal)
            json_object_set(family->stopped, key, name);
    }
    json_decref(children);
}

bool family_reap(struct family *family)
{
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != family->command_pid)
            continue;
        family->command_pid = 0;
        family->wait_status = status;
        /* A Ctrl-C that CMD survived, as a shell does, was no request to stop. */
        if (family->stop_signal != SIGTERM &&
            !(WIFSIGNALED(status) && WTERMSIG(status) == family->stop_signal))
            family->stop_signal = 0;
    }
    bool any_left = pid == 0;
    if (any_left && !family->command_pid && family->stop_signal)
        signal_orphans(family, NULL);
    return any_left;
}

bool family_signal(struct family *family, const struct signalfd_siginfo *received)
{
    int number = (int)received->ssi_signo;
    bool asks_to_stop = number == SIGINT || number == SIGTERM || number == SIGQUIT;
    bool asked_before = family->stop_signal;
    if (asks_to_stop && family->stop_signal != SIGTERM)
        family->stop_signal = number;
    if (!family->command_pid) {
        signal_orphans(family, received);
        return !(asks_to_stop && asked_before);
    }
    if (!has_had_it(family->command_pid, received))
        kill(family->command_pid, number);
    return true;
}

int family_mirror_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* a core of ours would replace CMD's */
    (void)signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
    return EXIT_SIGNAL_BASE + number; /* as process 1, which cannot signal itself */
}
