/* The process's tie to the daemon: its settings, the shared mappings, and its copy of the rules.
 *
 * Until the shim has started, it tracks nothing. Functions are for use inside the guard unless they
 * say otherwise. */
#ifndef SNAG_SHIM_SESSION_H
#define SNAG_SHIM_SESSION_H

#include "core/host.h"

#include <sys/un.h>

struct session {
    /* The bulletin's generation, or a constant while detached. */
    const _Atomic uint32_t *_Atomic generation;
    struct host host;
    bool started;
    bool servers_only;
    bool allows_io_uring;
    char socket_path[sizeof(struct sockaddr_un){0}.sun_path];

    uint32_t forks;          /* that lie between the start and this process */
    _Atomic uint32_t spawns; /* grows whenever another process may have got the host's sockets */
    _Atomic bool leaving;    /* the process is exiting, and takes no more slots */
};

extern __attribute__((visibility("hidden"))) struct session session;

static inline uint32_t session_generation(void)
{
    return atomic_load(atomic_load_explicit(&session.generation, memory_order_acquire));
}

/* Reads the settings and attaches. Once, before main. */
void session_start(void);

/* In a forked child: takes a process slot of its own. */
void session_forked(void);

/* Frees the process slot, at exit. */
void session_leave(void);

/* Whether the table is this process's to change: a vfork child runs in its parent's memory.
 * Anywhere. */
bool session_is_mine(void);

/* Tries to attach if there is no live daemon, at most once a second. Outside the guard. */
void session_retry(void);

/* The rules in force, with a reference, unless they are `known`: then NULL. An empty set while the
 * daemon is dead, and NULL if there never was one. */
struct rules *session_newer_rules(const struct rules *known, uint64_t now_ns);

/* Says once on stderr why no daemon was ever reached, if none was. */
void session_explain(void);

/* Posts a notice that concerns the whole process, and counts a connection that passed untracked. */
void session_notice(const char *reason);
void session_untracked(const char *reason);

#endif
