/* CMD and the processes that it leaves behind, as their parent sees them.
 *
 * CMD stays in our process group, so the terminal and its signals reach it directly. Whatever it
 * orphans, such as a server that daemonizes, becomes our child.
 *
 * Under the relay, both are the children of a *keeper*, which is ours. It writes two ints to us:
 * CMD's pid, and later its wait status. It sends us SIGCHLD whenever one of its children ends. */
#ifndef SNAG_CONTROL_LAUNCHER_FAMILY_H
#define SNAG_CONTROL_LAUNCHER_FAMILY_H

#include <jansson.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

struct family {
    pid_t command_pid; /* 0 once it has ended */
    int wait_status;   /* its own */
    int stop_signal;   /* asked of us, and owed to each orphan; or 0 */
    json_t *stopped;   /* the orphans that have had it, by pid */
    pid_t keeper_pid;  /* or 0 */
    int channel;       /* from the keeper */
    pid_t check_pid;   /* another child, which is no part of CMD; or 0 */
    int check_status;
};

struct launch {
    const char *program; /* found as by execvp */
    char *const *argv;
    char *const *environment;
    bool is_ours; /* part of snag: it ends with us, and leaves SIGHUP to us */
    bool is_relayed;
    bool is_tied; /* CMD is killed if we are */
};

/* Under the relay, the library is there for its hooks on lookups and trust files alone. */
static inline bool launch_preloads(const struct launch *launch)
{
    return launch->program && !launch->is_ours;
}

/* Blocks the signals that are handled or passed on, and returns a non-blocking signalfd for them.
 * Call it first: CMD gets the mask and dispositions from before. */
int family_take_signals(void);
void family_restore_signals(void);

/* Replaces this process. If it cannot, says why and returns the status to exit with. */
int family_exec(const struct launch *launch);

/* False, with a message, if there can be no new process. */
bool family_start(struct family *family, const struct launch *launch);

/* Collects the children that have ended. True while any is left. */
bool family_reap(struct family *family);

/* Passes a signal on to CMD or, after its end, to the orphans. False if they have outlived a
 * request to stop and this is another: the user does not want to wait for them. */
bool family_signal(struct family *family, const struct signalfd_siginfo *received);

/* Whether CMD has ended, and has left processes behind. */
bool family_has_orphans(const struct family *family);

/* If so, says that snag stays for them, and returns true. */
bool family_tell_of_orphans(const struct family *family, const char *command);

/* Frees what it holds, and leaves it zeroed. */
void family_clear(struct family *family);

static inline bool family_asks_to_stop(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGQUIT;
}

/* Ends as CMD did, by the same signal, or else returns its exit status. */
int family_mirror_status(int wait_status);

#endif
