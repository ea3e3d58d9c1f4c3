/* `rate_limit`: a fixed window for each rule, step and peer, which opens at the peer's first
 * request.
 *
 * The windows are on the board, so that worker processes share them. A window's state is one word,
 * its end and its count, so no update can be left half done. */
#include "core/base/choice.h"
#include "core/effects/http/effects.h"

#define COUNT_BITS 24
#define COUNT_MAX (BIT(COUNT_BITS) - 1)
#define PROBES 64

static uint64_t end_ns(uint64_t state)
{
    return (state >> COUNT_BITS) * NS_PER_MS;
}

/* The window with that key, or else one that has closed and now gets the key. */
static struct rate_window *find_window(struct board *board, uint64_t key, uint64_t now_ns)
{
    uint64_t first = choice_below(key, BOARD_RATE_WINDOWS);
    for (uint64_t i = first; i < first + PROBES; i++)
        if (atomic_load(&board->rate_windows[i % BOARD_RATE_WINDOWS].key) == key)
            return &board->rate_windows[i % BOARD_RATE_WINDOWS];

    for (uint64_t i = first; i < first + PROBES; i++) {
        struct rate_window *window = &board->rate_windows[i % BOARD_RATE_WINDOWS];
        uint64_t owner = atomic_load(&window->key);
        if (end_ns(atomic_load(&window->state)) <= now_ns &&
            atomic_compare_exchange_strong(&window->key, &owner, key))
            return window;
        if (owner == key)
            return window;
    }
    return NULL;
}

/* Counts a request in its peer's window. Returns how long the peer must wait, or 0. */
static uint64_t wait_ns(struct unit *unit, struct firing *firing)
{
    const struct scope *scope = unit->scope;
    const struct step *step = firing->step;
    const struct step *steps = ruleset_at(firing->snapshot->set, firing->rule->steps);
    uint64_t key = choice_hash(choice_mix(firing->rule->instance, (uint64_t)(step - steps)),
                               &scope->ends.peer, sizeof scope->ends.peer);
    struct rate_window *window = find_window(firing->snapshot->board, key | 1, scope->now_ns);
    if (!window) {
        firing_skipped(unit, firing, "too many peers have a rate_limit window open");
        return 0;
    }

    uint64_t state = atomic_load(&window->state);
    for (;;) {
        uint64_t current = state;
        if (end_ns(state) <= scope->now_ns) {
            uint64_t end_ms = (scope->now_ns + step->rate_limit.time_ns - 1) / NS_PER_MS + 1;
            current = end_ms << COUNT_BITS;
        }
        uint64_t count = current & COUNT_MAX;
        if (count >= step->rate_limit.amount)
            return least(end_ns(current) - scope->now_ns, step->rate_limit.time_ns);
        if (atomic_compare_exchange_weak(&window->state, &state, current + (count < COUNT_MAX)))
            return 0;
    }
}

static bool refuse_excess(struct unit *unit, struct answer *answer)
{
    answer->status = answer->status ?: 429;
    answer->retry_after_s = (wait_ns(unit, answer->firing) + NS_PER_S - 1) / NS_PER_S;
    return answer->retry_after_s != 0;
}

const struct answerer rate_limit_effect = {refuse_excess};
