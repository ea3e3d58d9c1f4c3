/* The relay's one thread: descriptors to watch, and alarms on the daemon's clock.
 *
 * Both lie in whatever they concern, so a connection costs no allocation here. */
#ifndef SNAG_CONTROL_RELAY_LOOP_H
#define SNAG_CONTROL_RELAY_LOOP_H

#include "core/base/timers.h"

#include <sys/epoll.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct watch {
    int fd; /* -1 once it is closed */
    void (*on_ready)(struct watch *watch, uint32_t events);
};

struct alarm {
    struct timer timer;
    void (*ring)(struct alarm *alarm);
};

/* Raises the limit on descriptors too. False, with errno set, on failure. */
bool loop_open(void);
void loop_run(void);
void loop_stop(void);

/* The watch must have the socket's only descriptor, since closing that is what removes it, or
 * else be forgotten first. */
void loop_watch(struct watch *watch, uint32_t events);
void loop_forget(struct watch *watch);
void loop_close(struct watch *watch);

/* Whether there are descriptors for one more connection, and for the calls of those there are. */
bool loop_has_room(void);
#define REASON_NO_DESCRIPTORS                                                                      \
    "the relay is out of descriptors, so connections pass untouched; raise the hard limit "        \
    "(ulimit -Hn)"

/* An alarm rings once. NEVER takes it back. */
void loop_set(struct alarm *alarm, uint64_t due_ns);

uint64_t loop_now_ns(void);

/* The daemon may be in another time namespace. */
void loop_shift_clock(uint64_t shift_ns);

#endif
