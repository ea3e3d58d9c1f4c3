#include "shim/runtime/arrivals.h"

#include "shim/runtime/pool.h"

#define LIST_BYTES (ARRIVALS_MAX * sizeof(struct arrival))

static void make_room(struct arrivals *arrivals)
{
    uint32_t stride = arrivals->count > ARRIVALS_MAX * 3 / 4 ? 2 : 1;
    uint32_t kept = 0;
    for (uint32_t i = (arrivals->count - 1) % stride; i < arrivals->count; i += stride)
        arrivals->list[kept++] = arrivals->list[arrivals->first + i];
    arrivals->first = 0;
    arrivals->count = kept;
}

void arrivals_add(struct arrivals *arrivals, struct arrival arrival)
{
    if (arrival.end <= arrivals_end(arrivals) ||
        (!arrivals->list && !(arrivals->list = pool_take(LIST_BYTES))))
        return;
    if (arrivals->first + arrivals->count == ARRIVALS_MAX)
        make_room(arrivals);
    arrivals->list[arrivals->first + arrivals->count++] = arrival;
}

struct arrival arrivals_find(struct arrivals *arrivals, uint64_t position, struct arrival otherwise)
{
    for (; arrivals->count; arrivals->first++, arrivals->count--)
        if (arrivals->list[arrivals->first].end > position)
            return arrivals->list[arrivals->first];
    arrivals_clear(arrivals);
    return otherwise;
}

void arrivals_clear(struct arrivals *arrivals)
{
    pool_give(arrivals->list, LIST_BYTES);
    *arrivals = (struct arrivals){0};
}
