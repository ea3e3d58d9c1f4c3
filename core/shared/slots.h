/* Taking and freeing slots on the board, for both engines. */
#ifndef SNAG_CORE_SHARED_SLOTS_H
#define SNAG_CORE_SHARED_SLOTS_H

#include "core/rules/unit.h"

/* How one process finds free connection slots. */
struct slot_search {
    struct connection_slot *(*slot_at)(uint32_t index); /* NULL if it cannot be mapped */
    _Atomic uint32_t index;
    _Atomic uint64_t began_ns;
};

static inline uint32_t slots_used(const struct board *board)
{
    return (uint32_t)least(atomic_load(&board->connections_used), BOARD_CONNECTIONS);
}

/* A free process slot for that pid, as a member of rosters, or 0. */
uint16_t slots_take_process(struct board *board, int32_t pid);

/* Writes the names in the identity's slot, and finds the number of its node. */
void slots_name_process(struct board *board, struct identity *identity);

/* Lets the other end of the connection in that slot find the node at this one. */
void slots_show_ends(struct board *board, uint32_t index, const struct scope *scope);

/* Makes `member` the holder of a free connection slot, which is `*index` if that is free. */
bool slots_take(struct board *board, struct slot_search *search, uint16_t member, uint64_t now_ns,
                uint32_t *index);

/* Shows the connection in a slot that was just taken, and gives it an id if it has none. */
void slots_fill(struct board *board, uint32_t index, struct connection_slot *slot,
                struct scope *scope, uint64_t cookie);

/* For whoever was the last to hold it. */
void slots_free(struct board *board, uint32_t index, struct connection_slot *slot);

/* Of the slot's present connection. */
uint64_t slots_bytes(const struct connection_slot *slot, enum direction direction);

/* Each counts it, and reports it under `trace`. */
void slots_count_opening(struct connection_slot *slot, struct scope *scope);
void slots_count_closing(const struct connection_slot *slot, struct scope *scope,
                         uint32_t messages);

#endif
