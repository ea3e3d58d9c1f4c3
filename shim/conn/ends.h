/* Works out who is at each end of a socket. Inside the guard, with the conn locked. */
#ifndef SNAG_SHIM_CONN_ENDS_H
#define SNAG_SHIM_CONN_ENDS_H

#include "shim/conn/conn.h"

/* Takes an address from the host. False if the kernel would refuse it. Anywhere. */
bool ends_copy(struct socket_address *copy, const void *address, socklen_t size);

/* Gives one to the host, cut to fit as the kernel does. Anywhere. */
void ends_give(const struct socket_address *address, void *to, socklen_t *size);

/* Whether sockets of that kind are tracked: TCP, and Unix streams. */
bool ends_are_tracked(int family, int type, int protocol);

/* The same for a socket that is open. */
bool ends_are_of_tracked_socket(int fd, int family);

/* Each fills in the conn's ends, and is false if it is to be left alone: a socket pair, snag's own
 * control socket, or a dial under SNAG_SIDE=server. */
bool ends_of_accepted(struct conn *conn, const struct socket_address *peer);
bool ends_of_dialled(struct conn *conn, const struct socket_address *target);
bool ends_of_found(struct conn *conn, const struct socket_address *peer, enum side known_side);

/* As getpeername, which fails once both ends have finished, though input may still wait. */
bool ends_learn_peer(int fd, int family, struct socket_address *peer);

/* Gives the socket of a held dial the address that the kernel's own dial to `target` would have. */
void ends_foresee_own(struct conn *conn, const struct socket_address *target,
                      struct socket_address *own);

/* Binds a stub's socket, and gives the address at which it dials itself. */
struct socket_address ends_loop_back(struct conn *conn, const struct socket_address *target);

/* For an unconnected conn whose socket leads to the relay: keeps the real ends, and gives the
 * address of one. The second is for use anywhere. */
void ends_keep(struct conn *conn, const struct endpoints *ends);
struct socket_address ends_recall(const struct conn *conn, bool is_own);

/* A dialled socket has its own address only once the dial has begun. */
void ends_learn_local(struct conn *conn);

/* Writes on the board that the socket's port is this node's. False if it has no port yet.
 * Anywhere. */
bool ends_show_listener(int fd);

#endif
