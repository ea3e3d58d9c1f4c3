#include "core/shared/board.h"

#include "core/shared/nodes.h"

#include <string.h>

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

void board_post(struct board *board, const struct event *event)
{
    uint64_t position = atomic_load(&board->events_tail);
    do {
        /* Signed, since the head may have passed a position that was read a while ago. */
        if ((int64_t)(position - atomic_load(&board->events_head)) >= BOARD_EVENTS) {
            atomic_fetch_add(&board->events_dropped, 1);
            return;
        }
    } while (!atomic_compare_exchange_weak(&board->events_tail, &position, position + 1));

    struct event_cell *cell = &board->events[position % BOARD_EVENTS];
    memcpy(cell->event, event, sizeof cell->event);
    atomic_store_explicit(&cell->published, position + 1, memory_order_release);
    /* The ring is larger than the caches, and the next poster would wait for its cell. */
    for (size_t offset = 0; offset < sizeof *cell; offset += 64)
        __builtin_prefetch((char *)&board->events[(position + 1) % BOARD_EVENTS] + offset, 1);
}

bool board_read(const struct board *board, uint64_t position, struct event *event)
{
    const struct event_cell *cell = &board->events[position % BOARD_EVENTS];
    if (atomic_load_explicit(&cell->published, memory_order_acquire) != position + 1)
        return false;
    memcpy(event, cell->event, sizeof cell->event);
    nodes_name(board, event->node, event->node_name);
    TERMINATE(event->process);
    TERMINATE(event->method);
    TERMINATE(event->host);
    TERMINATE(event->server_name);
    TERMINATE(event->target);
    TERMINATE(event->reason);
    return true;
}

static unsigned cuts_of(uint64_t word, uint64_t id)
{
    return word >> CUTS_BITS == id ? word & (BIT(CUTS_BITS) - 1) : 0;
}

unsigned board_cuts(const struct connection_slot *slot)
{
    return cuts_of(atomic_load(&slot->cuts), atomic_load(&slot->id));
}

unsigned board_add_cuts(struct connection_slot *slot, uint64_t id, unsigned cuts)
{
    uint64_t word = atomic_load(&slot->cuts);
    while (!atomic_compare_exchange_weak(&slot->cuts, &word,
                                         id << CUTS_BITS | cuts_of(word, id) | cuts))
        continue;
    return cuts_of(word, id);
}

/* A run of bits from the lowest, one for each cell. */
static uint64_t cells_for(uint64_t size_bytes)
{
    uint64_t count = (size_bytes + PUSHBACK_CELL_BYTES - 1) / PUSHBACK_CELL_BYTES;
    return count && count <= 64 ? UINT64_MAX >> (64 - count) : 0;
}

union pushback board_take_cells(struct board *board, uint64_t size_bytes)
{
    uint64_t run = cells_for(size_bytes);
    for (unsigned cell = 0; run && cell < PUSHBACK_WORDS * 64; cell++) {
        _Atomic uint64_t *word = &board->pushback_cells[cell / 64];
        uint64_t wanted = run << cell % 64;
        uint64_t used = atomic_load(word);
        while (wanted >> cell % 64 == run && !(used & wanted))
            if (atomic_compare_exchange_weak(word, &used, used | wanted))
                return (union pushback){{cell, size_bytes, 0}};
    }
    return (union pushback){.word = 0};
}

void board_give_cells(struct board *board, union pushback pushback)
{
    atomic_fetch_and(&board->pushback_cells[pushback.first_cell / 64],
                     ~(cells_for(pushback.size_bytes) << pushback.first_cell % 64));
}
