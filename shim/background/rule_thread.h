/* The thread that brings changes to connections whose host is asleep: new rules, a window's edge,
 * a request to cut, and the daemon's death or return. It holds no descriptor.
 *
 * It runs while the process has a link that does not rest. Otherwise the daemon does its work from
 * outside, so it stays only where the daemon cannot, or where the host has threads anyway. */
#ifndef SNAG_SHIM_BACKGROUND_RULE_THREAD_H
#define SNAG_SHIM_BACKGROUND_RULE_THREAD_H

#include "shim/conn/link.h"

/* What the thread does for the process, outside the guard. */
struct rule_thread_duties {
    void (*find_daemon)(void);
    void (*sweep)(void);
    void (*outlive)(void); /* the host's main thread has ended */
};

/* Once, before main. */
void rule_thread_prepare(struct rule_thread_duties duties);

/* Starts it if it is needed. `fd` is any open descriptor. Inside the guard. */
void rule_thread_review(int fd);

/* Whether it is needed for this link, which starts it. With the conn locked. */
void rule_thread_engage(struct link *link, bool engages);

/* Whether the kernel's descriptor table has been grown for the thread's sake. Anywhere. */
bool rule_thread_has_grown_table(void);

/* The pump cannot be had, so the rule thread settles every link at its next tick. */
void rule_thread_stand_in(void);

/* In a forked child, which has fewer threads. */
void rule_thread_forked(void);

#endif
