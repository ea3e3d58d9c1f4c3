/* The process's tie to the daemon: its settings, its slot on the board, and its copy of the rules.
 *
 * Until the shim has started, and after it has withdrawn, it tracks nothing. Functions are for use
 * inside the guard unless they say otherwise. */
#ifndef SNAG_SHIM_ATTACH_ATTACHMENT_H
#define SNAG_SHIM_ATTACH_ATTACHMENT_H

#include "core/rules/unit.h"
#include "core/shared/wall.h"

#include <sys/un.h>

/* NOLINTNEXTLINE(readability-redundant-declaration): it is missing without --clock */
extern __attribute__((weak, visibility("default"))) const char snag_clock_library;

/* How often a process with connections looks for a daemon, while it has none. */
#define RETRY_NS (50 * NS_PER_MS)

struct attachment {
    /* That of the published rules, or a constant while detached. */
    const union edition *_Atomic edition;
    struct runtime runtime;
    struct identity identity; /* its pid is the one that the daemon knows */
    _Atomic bool started;
    _Atomic bool only_looks_on; /* a relay has its sockets, and the shim follows its lookups */
    bool servers_only;
    bool allows_io_uring;
    bool socket_is_named; /* the user chose it */
    char socket_path[sizeof(struct sockaddr_un){0}.sun_path];

    /* These change only while the guard is excluded. */
    struct board *board; /* or NULL */
    uint16_t member;     /* of the board's rosters, or 0 without a process slot */
    int32_t own_pid;
    uint32_t forks; /* that lie between the start and this process */

    _Atomic uint32_t spawns; /* grows whenever another process may have got the host's sockets */
    _Atomic bool leaving;    /* the process is exiting, and takes no more slots */
};

extern __attribute__((visibility("hidden"))) struct attachment attachment;

/* Differs whenever the rules, or the daemon's being alive, may. Never 0. Anywhere. */
static inline uint64_t attachment_edition(void)
{
    return atomic_load(&atomic_load_explicit(&attachment.edition, memory_order_acquire)->both);
}

/* Reads the settings and attaches. Once, before main. False if the shim is to leave this process
 * alone, as it does under a relay. */
bool attachment_start(void);

/* In a forked child: takes a process slot of its own. */
void attachment_forked(void);

/* After that, once the child's main thread has a robust list: see lifeline.h. */
void attachment_tie_lifeline(void);

/* Frees the process slot. */
void attachment_leave(void);

/* Stops following the daemon, for good. Takes no lock. */
void attachment_withdraw(void);

/* Whether the table is this process's to change: a vfork child runs in its parent's memory.
 * Anywhere. */
bool attachment_is_mine(void);

/* Tries to attach if the daemon has gone, but not too often. `detach` is called first, with the
 * guard excluded, and may refuse. Returns whether it has attached. Outside the guard. */
bool attachment_retry(bool (*detach)(void));

/* For a process that only looks on: attaches again if the daemon has gone, and takes the relay's
 * slot for its counts. Outside the guard. */
void attachment_look_on(void);

/* The word of its `union wall_clock`, which is 0 with no daemon. Anywhere. */
int64_t attachment_wall_clock(void);

/* That of the daemon to which it is attached. */
const struct desk *attachment_desk(void);

bool attachment_has_live_daemon(uint64_t now_ns);

/* The same, for a caller that knows the daemon's process to be there: it may have been stopped. */
bool attachment_hears_daemon(uint64_t now_ns);

/* The rules in force, with a reference, unless they are `known`: then NULL. An empty set while the
 * daemon is dead, and NULL if there never was one. */
struct snapshot *attachment_newer_snapshot(const struct snapshot *known, uint64_t now_ns);

/* The present edition, if `rules` are a live daemon's and belong to it. Otherwise 0. */
uint64_t attachment_edition_of(const struct snapshot *snapshot);

/* Whether the daemon can take this process's sockets, and so be its deputy. The answer is kept
 * until the process's privileges change. */
bool attachment_is_within_reach(void);
void attachment_privileges_changed(void);

/* Tells the board whether a rule thread is on its way. */
void attachment_await_rule_thread(bool awaits);

/* For the rule thread: tells the board that it runs, or with a `tid` of 0 that it does not. */
void attachment_show_rule_thread(struct epitaph *epitaph, int32_t tid);

/* Wakes the rule threads of all hosts. The second has that member's look at its connections too. */
void attachment_rouse(void);
void attachment_nudge(uint16_t member);

/* Says once on stderr why no daemon was ever reached, if none was. */
void attachment_explain(void);

/* Posts a notice that concerns the whole process. Anywhere. */
void attachment_notice(const char *reason);

/* Counts a connection that passed untracked, with a notice. */
void attachment_untracked(const char *reason);

/* Reports that a process gets no faults from the rules newer than `instance`. `pid` is one in this
 * process's namespace, and `program` is NULL for this one's. Anywhere. */
void attachment_lapse(int32_t pid, const char *program, uint64_t instance, const char *reason);

#endif
