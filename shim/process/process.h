/* The life of the host process: its start, its forks, and changes to what it is and may do.
 *
 * Outside the guard. Each may be called in a vfork child, and keeps errno. */
#ifndef SNAG_SHIM_PROCESS_PROCESS_H
#define SNAG_SHIM_PROCESS_PROCESS_H

#include <linux/filter.h>
#include <stdbool.h>

/* Another process is about to get the host's sockets. */
void process_share(void);

/* Around a fork that runs no handlers, with the flags of clone. */
struct bare_fork {
    bool is_followed;
    bool host_has_threads;
    bool shares_descriptors;
};
struct bare_fork process_before_bare_fork(unsigned long flags);
void process_after_bare_fork(struct bare_fork fork, bool is_child);

/* Around a call that needs the process to have one thread, or that changes the caller alone. The
 * second takes the result of the first. */
bool process_before_change(void);
void process_after_change(bool is_followed);

/* In place of the first of those, for a seccomp filter, or with NULL the strict mode. */
bool process_before_filter(const struct sock_fprog *filter);

/* The calling thread is about to end past glibc. */
void process_before_thread_exit(void);

#endif
