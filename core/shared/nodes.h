/* Nodes: the names that users give to processes, and how one end of a TCP connection finds the name
 * at the other.
 *
 * A node is known by its number on the board, from 1; 0 is no node. A *network* is a hash of a
 * network namespace. A client finds its server by the port that it dials, which belongs to the last
 * process that listened on it. A server finds its client among the dials that are open, or that
 * were closed before it looked. Each entry is one word, so nothing needs a lock. */
#ifndef SNAG_CORE_SHARED_NODES_H
#define SNAG_CORE_SHARED_NODES_H

#include "core/shared/board.h"

#define NODE_NAME_TERMS "1 to 63 letters, digits, dots, dashes and underscores"
#define NOTICE_TOO_MANY_NODES                                                                      \
    "the daemon has seen more than 2047 nodes: no peer_node, service or clock knows this one"
#define NODE_DIAL_PATIENCE_NS (100 * NS_PER_MS)
#define NODE_NAP_NS 50000

/* Set by a process that does not map the whole board. It gives NULL if it cannot map the table. */
extern struct node_table *(*nodes_map_table)(void);

bool nodes_name_is_valid(const char *name);

/* The number of that name, which is added if it is new. 0 if it is empty, or there is no room. */
uint16_t nodes_enrol(struct board *board, const char *name);

/* The same, but 0 if it is new. */
uint16_t nodes_find(const struct board *board, const char *name);

/* Copies out its name, which is empty for no node, and returns that. */
char *nodes_name(const struct board *board, uint16_t node, char name[NODE_NAME_BYTES]);

static inline uint16_t nodes_count(const struct board *board)
{
    return (uint16_t)least(atomic_load(&board->nodes.count), BOARD_NODES);
}

/* That network has this address. Returns whether that is news. */
bool nodes_note_address(struct board *board, uint16_t network, const struct address *address);

/* A process of that node, which may be 0, listens there. */
void nodes_note_listener(struct board *board, uint16_t node, uint16_t network,
                         const struct address *address, uint16_t port);

/* Calls `visit` for each port that belongs to the node, perhaps more than once. */
void nodes_each_port(const struct board *board, uint16_t node,
                     void (*visit)(uint16_t port, void *context), void *context);

/* For the connection in slot `index`. The first comes just before its dial, and the second once its
 * ends are known, which for a dial is as soon as that call has returned. */
void nodes_note_dial(struct board *board, uint32_t index, uint16_t node, uint16_t port,
                     uint64_t now_ns);
void nodes_note_ends(struct board *board, uint32_t index, uint16_t node, uint16_t network,
                     const struct endpoints *ends);
void nodes_note_close(struct board *board, uint32_t index);

/* The node at the other end, or 0. */
uint16_t nodes_find_peer(struct board *board, uint16_t network, const struct endpoints *ends);

/* Whether a node is just now in its call to dial that port, and may be the client of a connection
 * that has been accepted. */
bool nodes_are_dialling(const struct board *board, uint16_t port, uint64_t now_ns);

#endif
