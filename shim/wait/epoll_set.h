/* One of the host's epoll sets, and the events that the shim adds to it.
 *
 * An entry on a virtual link is taken out of the kernel's set, and is reported from a ready list.
 * An eventfd in the set, the doorbell, is readable while that list has entries: it wakes threads
 * that are waiting already, and any set that this one is nested in.
 *
 * A host that waits without libc would be handed the doorbell's event. So until a set is *proven*,
 * by a wait that came through a hook, each ready entry has a *stand-in* instead: an eventfd that is
 * registered with the host's own data, and that the kernel reports as readable or writable.
 *
 * A set's memory is only ever reused for another set. Functions are for use inside the guard,
 * unless they say otherwise. */
#ifndef SNAG_SHIM_WAIT_EPOLL_SET_H
#define SNAG_SHIM_WAIT_EPOLL_SET_H

#include "shim/conn/conn.h"

/* One registration of a conn. Changing it takes the conn's lock and the set's. */
struct epoll_entry {
    struct epoll_entry *next_of_conn;
    struct epoll_set *set;
    struct epoll_event event;
    int fd;
    bool in_kernel;
    bool is_virtual;
    /* These take the set's lock alone. */
    bool spent;    /* a oneshot that has been reported */
    bool stood_in; /* since it was last armed */
    uint32_t ready;
    _Atomic int stand_in;
    struct epoll_entry *next_ready; /* in a ring, or NULL */
    struct epoll_entry *previous_ready;
    struct epoll_entry *next_oneshot;
};

/* A fork shares the kernel's set, and which process goes on with it shows only at its next use. */
enum set_claim {
    SET_OWN,
    SET_LENT,      /* in the parent: no entry leaves the kernel's set */
    SET_INHERITED, /* in the child: the kernel's set is not touched at all */
};

struct epoll_set {
    _Atomic enum set_claim claim;
    _Atomic bool is_proven;
    _Atomic uint32_t oneshot_count;
    struct lock lock;
    _Atomic int fd; /* one of its descriptors, or -1 */
    uint32_t references;
    uint32_t virtual_count;
    _Atomic int doorbell;
    struct epoll_entry *ready;
    struct epoll_entry **oneshots; /* hashed by their data, which is all that an event tells */
    struct epoll_set *next_free;
    struct epoll_set *next_ever;
};

/* With the set locked. */
#define FOR_READY_ENTRIES(entry, set)                                                              \
    for (struct epoll_entry *entry = (set)->ready; entry;                                          \
         entry = entry->next_ready == (set)->ready ? NULL : entry->next_ready)

/* Set for good once the results of some set's real wait may need a look. Read anywhere. */
extern __attribute__((visibility("hidden"))) _Atomic bool epoll_sets_intervene;

/* Tracks `fd` as a new set. NULL for want of memory. */
struct epoll_set *epoll_set_create(int fd);
void epoll_set_duplicate(struct epoll_set *set, int fd);
void epoll_set_close(struct epoll_set *set, int fd);

/* With the set locked. Releasing unlocks it. */
void epoll_set_release(struct epoll_set *set);
bool epoll_set_add_virtual(struct epoll_set *set);
void epoll_set_remove_virtual(struct epoll_set *set);
void epoll_set_list(struct epoll_entry *entry);
void epoll_set_unlist(struct epoll_entry *entry);
void epoll_set_add_oneshot(struct epoll_entry *entry);
void epoll_set_remove_oneshot(struct epoll_entry *entry);

/* Outside the guard. */
void epoll_set_prove(struct epoll_set *set);

/* Turns what the real wait gave into what the host is to get. Outside the guard. */
int epoll_set_amend(struct epoll_set *set, struct epoll_event *events, int count, int capacity);

/* Before a fork, after which either process may hear the other's doorbell; and in the child. */
void epoll_sets_share(void);
void epoll_sets_forked(void);

#endif
