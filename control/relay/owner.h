/* The processes whose connections pass through the relay, as rules and the daemon see them. */
#ifndef SNAG_CONTROL_RELAY_OWNER_H
#define SNAG_CONTROL_RELAY_OWNER_H

#include "control/relay/loop.h"
#include "core/rules/unit.h"

struct owner {
    struct identity identity;
    pid_t pid;
    uint16_t member;     /* of the board's rosters, or 0 without a process slot */
    struct watch pidfd;  /* closed once the process has ended */
    unsigned references; /* one for its life, and one for each user */
    const char *lapse;   /* the last that was reported */
    bool has_stray;
    uint64_t image_at;   /* where the kernel put the random bytes of its last exec */
    uint8_t image[16];   /* those bytes */
    uint64_t trusted_ns; /* when it last opened a trust file; NEVER if it is not to be waited for */
    enum { LIBCURL_UNKNOWN, LIBCURL_ABSENT, LIBCURL_LOADED } libcurl;
    enum { RESOLVER_UNKNOWN, RESOLVER_OF_LIBC, RESOLVER_OWN, RESOLVER_UNHOOKED } resolver;
    uint64_t told_instance; /* the newest rule that was reported as blind to its lookups */
    struct owner *next;
};

/* From now on, each process is known to have a slot of its own besides the relay's. */
void owners_are_hosts(void);

/* The relay itself. */
struct owner *owner_of_proxy(void);

/* Stands for a process that cannot be opened, in a report. */
struct owner *owner_of_nobody(void);

/* The process of that thread, or NULL if it has gone or cannot be opened. */
struct owner *owner_of_thread(pid_t tid);

/* Takes up the names of the program that the process runs now. */
void owner_follow_exec(struct owner *owner, pid_t tid);

bool owner_has_libcurl(struct owner *owner);

struct owner *owner_hold(struct owner *owner);
void owner_release(struct owner *owner);

/* A duplicate of a thread's descriptor, or a negative errno. */
int owner_take(const struct owner *owner, pid_t tid, int fd);

/* Reports, once, that connections of the process have no faults. `reason` is a constant. */
void owner_lapse(struct owner *owner, const char *reason);
void owner_notice(const struct owner *owner, const char *reason);

/* For a descriptor of the process's that has no facade: says so, once, if it is a TCP connection.
 */
void owner_notice_stray(struct owner *owner, int copy);

/* Writes on the board that the port is that of the process's node. */
void owner_show_listener(const struct owner *owner, const struct socket_address *own);

/* Lists them all on a new board. */
void owners_join_board(void);

/* Frees every slot, as the relay ends. */
void owners_leave_board(void);

#endif
