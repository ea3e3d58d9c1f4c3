/* A call that the filter has stopped. Its thread waits until it is answered or passed. */
#ifndef SNAG_CONTROL_RELAY_TRAP_H
#define SNAG_CONTROL_RELAY_TRAP_H

#include "control/relay/filter.h"
#include "control/relay/owner.h"

struct trap {
    uint64_t id;
    pid_t tid;
    enum trapped_call call;
    uint64_t arguments[6]; /* a send that dials has the address where connect has it */
    /* For whoever attends to it to fill in. */
    struct owner *owner;
    /* A duplicate of the call's socket, or -1. It is closed before the thread goes on, or the
     * program's own close would not take the socket out of its epoll sets. */
    int copy;
};

/* Takes the descriptor from filter_install. */
void traps_open(int fd);

/* False if the call has been taken back meanwhile. */
bool trap_receive(struct trap *trap);

/* The program's descriptor. */
static inline int trap_fd(const struct trap *trap)
{
    return (int)trap->arguments[0];
}

void trap_close_copy(struct trap *trap);

/* Ends the call with that result, or negative errno. */
void trap_answer(struct trap *trap, int result);

/* Has the kernel make the call after all. */
void trap_pass(struct trap *trap);

/* Whether its thread still waits. */
bool trap_is_live(const struct trap *trap);

/* Gives the program a duplicate of `fd`. Returns its number there, or a negative errno. */
int trap_install(const struct trap *trap, int fd, bool closes_on_exec);

/* The address that the second and third arguments give. False if the kernel would refuse it. */
bool trap_read_address(const struct trap *trap, struct socket_address *address);

/* Writes to the buffer at argument `index`, whose size is at the next one. That size becomes the
 * value's, even if the value is cut to fit. Returns 0, or a negative errno. */
int trap_write(const struct trap *trap, int index, const void *value, socklen_t size);

#endif
