#include "control/daemon/clocks.h"

#include "control/daemon/board_reader.h"
#include "control/daemon/render.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/proc.h"
#include "control/util/text.h"
#include "core/shared/nodes.h"
#include "core/shared/wall.h"

#include <time.h>

#define US_PER_S 1000000
/* Programs count nanoseconds in 63 bits, which end in 2262. */
#define LAST_US (9214646400LL * US_PER_S)

static int64_t shown_us(union wall_clock clock, int64_t real_us)
{
    return clock.us + (clock.is_frozen ? 0 : real_us);
}

/* Its `is_own` is false if it is out of range. */
static union wall_clock changed(union wall_clock clock, enum clock_action action, int64_t us,
                                int64_t real_us)
{
    int64_t time_us = action == CLOCK_SET    ? us
                      : action == CLOCK_SKEW ? real_us + us
                                             : shown_us(clock, real_us) + us;
    bool is_frozen = action == CLOCK_FREEZE || (clock.is_frozen && action != CLOCK_RESUME);
    return (union wall_clock){
        {time_us >= 0 && time_us < LAST_US, is_frozen, time_us - (is_frozen ? 0 : real_us)}};
}

bool clocks_change(struct board *board, uint16_t node, enum clock_action action, int64_t us)
{
    _Atomic int64_t *clocks = board->nodes.clocks;
    int64_t real_us = clock_unix_us();
    uint16_t last = node ?: nodes_count(board);
    union wall_clock next[BOARD_NODES + 1] = {0};
    for (uint16_t each = node; action != CLOCK_RESET && each <= last; each++) {
        if (each != node && !(union wall_clock){.word = clocks[each]}.is_own)
            continue;
        next[each] = changed(wall_of(clocks, each), action, us, real_us);
        if (!next[each].is_own)
            return false;
    }
    for (uint16_t each = node; each <= last; each++)
        atomic_store(&clocks[each], next[each].word);
    return true;
}

static json_t *render_clock(const char *node, union wall_clock clock, int64_t real_us)
{
    int64_t time_us = shown_us(clock, real_us);
    struct tm parts = {0};
    char text[64];
    gmtime_r(&(time_t){time_us / US_PER_S}, &parts);
    (void)strftime(text, sizeof text, "%FT%T", &parts);
    return json_pack("{so sb so sf}", "node", render_name(node), "frozen", clock.is_frozen, "time",
                     json_sprintf("%s.%06dZ", text, (int)(time_us % US_PER_S)), "offset_s",
                     (double)(time_us - real_us) / US_PER_S);
}

json_t *clocks_json(const struct board *board)
{
    json_t *list = must(json_array());
    int64_t real_us = clock_unix_us();
    char name[NODE_NAME_BYTES];
    for (uint16_t node = 0; node <= nodes_count(board); node++) {
        union wall_clock clock = {.word = board->nodes.clocks[node]};
        if (!node || clock.is_own)
            json_array_append_new(list,
                                  render_clock(nodes_name(board, node, name), clock, real_us));
    }
    return must(json_pack("{so}", "clocks", list));
}

bool clocks_are_changed(const struct board *board, uint32_t index)
{
    return !wall_is_real(
        wall_of(board->nodes.clocks, board->processes[index].node % (BOARD_NODES + 1)));
}

char *clocks_explain_unmoved(const struct board *board, uint32_t index)
{
    const struct process_slot *slot = &board->processes[index];
    struct identity process;
    if (!board_reader_process(board, index, &process) || atomic_load(&slot->is_twin))
        return NULL;
    bool is_seen = atomic_load(&slot->pid) > 0;
    bool lacks_library = atomic_load(&slot->relay_pid)
                             ? is_seen && !proc_maps(process.pid, "/libsnag-clock")
                             : !atomic_load(&slot->has_clock);
    const char *reason = is_seen && proc_avoids_glibc(process.pid)
                             ? "Go, static and musl programs do not ask glibc for the time"
                         : lacks_library ? "it has not loaded libsnag-clock.so; start it with the "
                                           "variables of 'snag env --clock'"
                                         : NULL;
    return reason
               ? text_printf("%s (%d) keeps the real time: %s", process.name, process.pid, reason)
               : NULL;
}
