#include "core/protocols/commands/prepared.h"

/* Each weighs at least a KiB, which bounds the search as well as the memory. */
#define LEAST_WEIGHT 1024
#define MOST_WEIGHT (4 << 20)

static void drop(struct preparations *all, const struct runtime *runtime, struct prepared **place)
{
    struct prepared *prepared = *place;
    *place = prepared->next;
    all->weight -= greatest(prepared->size, LEAST_WEIGHT);
    runtime->give(prepared, sizeof *prepared + prepared->size + 1);
}

const struct prepared *prepared_find(struct preparations *all, uint64_t name)
{
    struct prepared **place = &all->latest;
    while (*place && (*place)->name != name)
        place = &(*place)->next;
    struct prepared *found = *place;
    if (found) {
        *place = found->next;
        found->next = all->latest;
        all->latest = found;
    }
    return found;
}

void prepared_forget(struct preparations *all, const struct runtime *runtime, uint64_t name)
{
    if (prepared_find(all, name))
        drop(all, runtime, &all->latest);
}

void prepared_keep(struct preparations *all, const struct runtime *runtime, uint64_t name,
                   struct text text, bool is_cut)
{
    struct prepared *fresh = runtime->take(sizeof *fresh + text.size + 1);
    if (fresh) {
        *fresh = (struct prepared){.name = name, .size = text.size, .is_cut = is_cut};
        *(char *)mempcpy(fresh->text, text.data, text.size) = ';';
    }
    prepared_forget(all, runtime, name);
    if (!fresh)
        return;
    all->weight += greatest(text.size, LEAST_WEIGHT);
    while (all->weight > MOST_WEIGHT && all->latest) {
        struct prepared **last = &all->latest;
        while ((*last)->next)
            last = &(*last)->next;
        drop(all, runtime, last);
    }
    fresh->next = all->latest;
    all->latest = fresh;
}

void prepared_clear(struct preparations *all, const struct runtime *runtime)
{
    while (all->latest)
        drop(all, runtime, &all->latest);
}
