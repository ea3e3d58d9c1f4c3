/* The daemon's ties to the *wardens*: the parents of a --service or of a named run, which pause,
 * stop and start it on the daemon's orders.
 *
 * A tie is a SOCK_SEQPACKET pair. Each order is one byte, and gets one report as its answer, in
 * turn. A warden also reports when its node changes by itself. That of a named run asks for its end
 * of the pair at WARDEN_PATH, followed by its name. */
#ifndef SNAG_CONTROL_DAEMON_WARDENS_H
#define SNAG_CONTROL_DAEMON_WARDENS_H

#include "control/daemon/daemon.h"
#include "core/shared/attach.h"

#define WARDEN_PATH ATTACH_PATH "/warden/"

enum order {
    ORDER_PAUSE,
    ORDER_RESUME,
    ORDER_STOP,
    ORDER_KILL,
    ORDER_START,
    ORDER_RESTART,
    ORDER_END, /* as if the tie had closed; it has no answer */
};

enum node_state {
    NODE_STARTING,
    NODE_RUNNING,
    NODE_PAUSED,
    NODE_STOPPED,
    NODE_EXITED,
    NODE_STATES
};

struct warden_report {
    uint8_t state;
    uint8_t is_answer;
    int wait_status;   /* of its command, once that has ended */
    char problem[400]; /* why an order failed, or what happened without one; or empty */
};

struct warden;

/* Takes over `fd`. */
void wardens_add(struct daemon *daemon, const char *name, int fd, bool is_service);

/* For a named run that asks on that connection. */
void wardens_admit(struct daemon *daemon, const char *name, int connection_fd);

/* Gives the order to each warden of that name, and calls `done` once all have answered, with the
 * first problem or NULL. False, with no call, if there is none. */
bool wardens_order(struct daemon *daemon, const char *name, enum order order,
                   void (*done)(void *context, const char *problem), void *context);

/* False if that name has no warden. */
bool wardens_describe(const struct daemon *daemon, const char *name, enum node_state *state,
                      bool *is_service);

/* Fails the orders that are under way. */
void wardens_close(struct daemon *daemon);

#endif
