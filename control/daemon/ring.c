#include "control/daemon/ring.h"

#include "control/daemon/board_reader.h"
#include "control/daemon/redact.h"

static bool clean(struct event *raw)
{
    _Static_assert(sizeof raw->target <= REDACT_MAX_BYTES, "targets must fit redact_target");
    raw->effects &= ALL_EFFECTS;
    board_reader_clean_endpoints(&raw->ends);
    if (!redact_target(raw->target, sizeof raw->target))
        raw->marks |= MARK_SHORT_TARGET;
    return raw->type < EVENT_TYPES && raw->rule_counter < BOARD_RULES;
}

/* Whether the host that claimed the head must have died before publishing it. */
static bool is_abandoned(struct ring_reader *reader, uint64_t tail, uint64_t now_ns)
{
    if (now_ns == NEVER)
        return true;
    if (reader->suspect_tail - reader->head - 1 >= BOARD_EVENTS) {
        reader->suspect_tail = tail;
        reader->suspect_ns = now_ns;
    }
    return now_ns - reader->suspect_ns >= RING_PATIENCE_NS;
}

enum ring_result ring_take(struct ring_reader *reader, struct board *board, uint64_t now_ns,
                           struct event *raw)
{
    uint64_t tail = atomic_load(&board->events_tail);
    if (tail - reader->head > BOARD_EVENTS)
        reader->head = tail; /* a host has overwritten the tail */

    enum ring_result result = RING_EMPTY;
    while (result == RING_EMPTY && reader->head != tail) {
        bool published = board_read(board, reader->head, raw);
        if (!published && !is_abandoned(reader, tail, now_ns)) {
            result = RING_STALLED;
            break;
        }
        reader->head++;
        if (published && clean(raw))
            result = RING_EVENT;
        else
            reader->lost++;
    }
    atomic_store_explicit(&board->events_head, reader->head, memory_order_release);
    return result;
}
