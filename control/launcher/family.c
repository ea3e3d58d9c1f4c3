#include "control/launcher/family.h"

#include "control/launcher/launcher.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/offspring.h"
#include "control/util/proc.h"
#include "control/util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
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

void family_restore_signals(void)
{
    (void)signal(SIGCHLD, original_child_handler);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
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

/* Replaces this process with a keeper. */
static int exec_keeper(const struct launch *launch, int channel)
{
    size_t count = 0;
    while (launch->argv[count])
        count++;
    char *first[] = {"snag", "_keeper", text_printf("%d", channel),
                     launch->is_tied ? "tied" : "free"};
    char **argv =
        memcpy(allocate(sizeof first + (count + 1) * sizeof *argv, 1), first, sizeof first);
    memcpy(argv + sizeof first / sizeof *first, launch->argv, count * sizeof *argv);
    fcntl(channel, F_SETFD, 0);
    return family_exec(&(struct launch){proc_own_file(), argv, .environment = launch->environment});
}

static bool hear_keeper(const struct family *family, int *number, int flags)
{
    return recv(family->channel, number, sizeof *number, flags) == sizeof *number;
}

bool family_start(struct family *family, const struct launch *launch)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t parent = getpid();
    int channel[2] = {-1, -1};
    bool is_ready =
        !launch->is_relayed || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) == 0;
    pid_t child = is_ready ? fork() : -1;
    if (child < 0) {
        message("cannot start %s: %m", launch->program);
        return false;
    }
    if (child == 0) {
        if (launch->is_ours)
            (void)signal(SIGHUP, SIG_IGN);
        if (launch->is_ours || (launch->is_tied && !launch->is_relayed)) {
            prctl(PR_SET_PDEATHSIG, launch->is_ours ? SIGTERM : SIGKILL);
            if (getppid() != parent)
                _exit(EXIT_FAILURE);
        }
        family_restore_signals();
        _exit(!launch->is_relayed ? family_exec(launch) : exec_keeper(launch, channel[1]));
    }
    *family = (struct family){
        .command_pid = child, .stopped = must(json_object()), .channel = channel[0]};
    if (!launch->is_relayed)
        return true;
    close(channel[1]);
    family->keeper_pid = child;
    if (hear_keeper(family, &family->command_pid, 0))
        return true;
    waitpid(child, NULL, 0); /* it has said why */
    return false;
}

static json_t *list_children(const struct family *family)
{
    return offspring_list(family->keeper_pid ?: getpid());
}

bool family_has_orphans(const struct family *family)
{
    json_t *children = family->command_pid ? NULL : list_children(family);
    bool has_any = json_object_size(children) != 0;
    json_decref(children);
    return has_any;
}

bool family_tell_of_orphans(const struct family *family, const char *command)
{
    if (!family_has_orphans(family))
        return false;
    json_t *children = list_children(family);
    char *list = must(strdup(""));
    const char *pid = NULL;
    const json_t *name = NULL;
    json_object_foreach (children, pid, name) {
        char *longer =
            text_printf("%s%s%s (%s)", list, *list ? ", " : "", json_string_value(name), pid);
        free(list);
        list = longer;
    }
    message("%s has ended; staying for %s", command, list);
    json_decref(children);
    free(list);
    return true;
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
    json_t *children = list_children(family);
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

static void note_end(struct family *family, int status)
{
    family->command_pid = 0;
    family->wait_status = family->wait_status ?: status;
    /* A Ctrl-C that CMD survived, as a shell does, was no request to stop. */
    if (family->stop_signal != SIGTERM &&
        !(WIFSIGNALED(status) && WTERMSIG(status) == family->stop_signal))
        family->stop_signal = 0;
}

/* With no relay, they have lost their connections, and can open no others. */
static void abandon(struct family *family)
{
    message("the relay has died, and the program's connections with it; stopping the program");
    family->wait_status = W_EXITCODE(EXIT_FAILURE, 0);
    family->stop_signal = SIGTERM;
    signal_orphans(family, NULL);
}

bool family_reap(struct family *family)
{
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == family->command_pid)
            note_end(family, status);
        if (pid == family->check_pid) {
            family->check_pid = 0;
            family->check_status = status;
        }
        if (pid != family->keeper_pid)
            continue;
        family->keeper_pid = 0;
        if (status)
            abandon(family);
    }
    if (family->stopped && family->channel >= 0 && hear_keeper(family, &status, MSG_DONTWAIT))
        note_end(family, status);
    bool any_left = pid == 0;
    if (any_left && !family->command_pid && family->stop_signal)
        signal_orphans(family, NULL);
    return any_left;
}

bool family_signal(struct family *family, const struct signalfd_siginfo *received)
{
    int number = (int)received->ssi_signo;
    bool asked_before = family->stop_signal;
    if (family_asks_to_stop(number) && family->stop_signal != SIGTERM)
        family->stop_signal = number;
    if (!family->command_pid) {
        signal_orphans(family, received);
        return !(family_asks_to_stop(number) && asked_before);
    }
    if (!has_had_it(family->command_pid, received))
        kill(family->command_pid, number);
    return true;
}

void family_clear(struct family *family)
{
    if (family->stopped && family->channel >= 0)
        close(family->channel);
    json_decref(family->stopped);
    *family = (struct family){0};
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
