/* The daemon's side of the published rules and the board. Pages are touched only as they are
 * needed. */
#ifndef SNAG_CONTROL_DAEMON_MAPPINGS_H
#define SNAG_CONTROL_DAEMON_MAPPINGS_H

#include "control/daemon/daemon.h"
#include "core/shared/attach.h"

struct shared_memory {
    struct published_rules *published_rules;
    struct board *board;
    int published_fd;
    int board_fd;
    int bell_fd;
    void (*on_publish)(void *context); /* or NULL */
    void *context;
};

/* Call mappings_close even after a failure. */
bool mappings_open(struct shared_memory *memory, struct daemon_error *error);

/* Stops the heartbeat, and publishes an empty, disabled set. The board stays readable. */
void mappings_retire(struct shared_memory *memory);
void mappings_close(struct shared_memory *memory);

/* The generation that mappings_publish will store. */
uint32_t mappings_next_generation(const struct shared_memory *memory);

/* Puts a copy of the set in force, and wakes the hosts. */
void mappings_publish(struct shared_memory *memory, const struct ruleset *set);

const struct ruleset *mappings_published(const struct shared_memory *memory);

/* Answers a host's or a relay's request to attach. */
bool mappings_send(const struct shared_memory *memory, int socket_fd, struct attach_facts facts,
                   bool is_relay, int settings_fd);

#endif
