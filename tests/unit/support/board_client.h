/* A host's side of the shared mappings, without the shim: for tests of the daemon. */
#ifndef SNAG_TESTS_UNIT_SUPPORT_BOARD_CLIENT_H
#define SNAG_TESTS_UNIT_SUPPORT_BOARD_CLIENT_H

#include "core/shared/board.h"

struct board_client {
    const struct published_rules *published_rules;
    struct board *board;
    int published_fd;
    int board_fd;
};

/* Connects to a daemon's socket and sends `request`. Returns the descriptor, or -1. */
int board_client_ask(const char *socket_path, const char *request);

/* Waits for the answer to ATTACH_REQUEST on `fd`, which it closes, and maps what came. */
bool board_client_attach(struct board_client *client, int fd);
void board_client_detach(struct board_client *client);

const struct ruleset *board_client_rules(const struct board_client *client);

/* Each takes the next slot that has never been used, and returns its index. */
uint32_t board_add_process(struct board *board, int32_t pid, const char *name);
uint32_t board_add_connection(struct board *board, uint32_t process_index);

/* What a host would post when `rule` fires on an accepted connection. */
struct event board_fault_of(const struct rule *rule);

#endif
