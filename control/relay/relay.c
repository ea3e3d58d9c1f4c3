#include "control/relay/relay.h"

#include "control/relay/finish.h"
#include "control/relay/tie.h"
#include "control/util/message.h"
#include "core/shared/attach.h"

#include <stdlib.h>

#define END_POLL_NS NS_PER_MS

static void (*also_on_rules)(void);

static void follow_rules(void)
{
    bridges_ring();
    if (also_on_rules)
        also_on_rules();
}

static void join_board(void)
{
    owners_join_board();
    bridges_join_board();
}

bool relay_open(void (*on_rules)(void))
{
    also_on_rules = on_rules;
    if (loop_open() && tie_open(getenv(ENV_SOCKET) ?: "",
                                (struct tie_duties){follow_rules, join_board, bridge_find_records}))
        return true;
    message("cannot start the relay: %m");
    return false;
}

void relay_run(void)
{
    loop_run();
    owners_leave_board();
}

static void stop_when_done(struct alarm *alarm)
{
    if (bridges_exist())
        loop_set(alarm, loop_now_ns() + END_POLL_NS);
    else
        loop_stop();
}

void relay_end(void)
{
    static struct alarm alarm = {.ring = stop_when_done};
    finish_all();
    stop_when_done(&alarm);
}
