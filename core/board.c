#include "core/board.h"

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
    cell->event = *event;
    atomic_store_explicit(&cell->published, position + 1, memory_order_release);
}

bool board_read(const struct board *board, uint64_t position, struct event *event)
{
    const struct event_cell *cell = &board->events[position % BOARD_EVENTS];
    if (atomic_load_explicit(&cell->published, memory_order_acquire) != position + 1)
        return false;
    *event = cell->event;
    TERMINATE(event->process);
    TERMINATE(event->method);
    TERMINATE(event->host);
    TERMINATE(event->target);
    TERMINATE(event->reason);
    return true;
}
