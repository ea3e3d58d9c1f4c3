/* The workload that is the user's own command. */
#include "control/daemon/daemon.h"
#include "control/hunt/run.h"
#include "control/hunt/workload.h"

static bool command_is_over(struct run *run)
{
    return run->foreground.ended || run_has_lost_server(run);
}

static json_int_t moved_bytes(struct run *run)
{
    json_t *stats = daemon_stats(run->daemon);
    const json_t *bytes = json_object_get(stats, "bytes");
    json_int_t total = json_integer_value(json_object_get(bytes, "up")) +
                       json_integer_value(json_object_get(bytes, "down"));
    json_decref(stats);
    return total;
}

/* Past its time, a command gets a quarter more for as long as the last has seen bytes move. One
 * that never ends so is in a loop, unless a fault has slowed it. */
static bool perform(struct run *run)
{
    const struct subject *subject = run->trial->subject;
    if (!run_start(run, &run->foreground, subject->command, !subject->server))
        return false;
    uint64_t quarter_ns = subject->case_time_ns / 4;
    if (run_wait_for(run, command_is_over, subject->case_time_ns - quarter_ns, NEVER))
        return true;
    for (int quarters = 3; quarters < 4 * LONGEST_CASE_TIMES; quarters++) {
        json_int_t before = moved_bytes(run);
        if (run_wait_for(run, command_is_over, quarter_ns, NEVER))
            return true;
        if (run->stopped || moved_bytes(run) == before)
            return false;
    }
    run->outcome->was_moving = run->is_slowed;
    return false;
}

const struct workload command_workload = {.perform = perform};
