#include "control/relay/parking.h"

#include "control/relay/sockets.h"
#include "control/util/memory.h"
#include "control/util/proc.h"

#include <errno.h>
#include <stdlib.h>

/* The kernel's own errno, which it turns into EINTR or a new try, by the handler's SA_RESTART. */
#define ERESTARTSYS 512

/* A look takes some microseconds for each thread, so a crowd is looked at less often. */
#define LOOK_NS (4 * NS_PER_MS)
#define LOOK_NS_EACH (NS_PER_MS / 2)

struct parked {
    struct trap trap;
    uint64_t cookie;
    uint64_t deadline_ns;
    int timeout_error;
    struct parked *next;
};

static void look(struct alarm *alarm);

static struct parked *queue;
static struct alarm looking = {.ring = look};
static uint64_t next_look_ns = NEVER;

static void look_by(uint64_t due_ns)
{
    next_look_ns = least(next_look_ns, due_ns);
    loop_set(&looking, next_look_ns);
}

void parking_add(struct trap *trap, int option, int timeout_error)
{
    struct timeval timeout = {0};
    getsockopt(trap->copy, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof timeout});
    uint64_t timeout_ns =
        least((uint64_t)timeout.tv_sec, INT32_MAX) * NS_PER_S + (uint64_t)timeout.tv_usec * 1000;
    uint64_t now_ns = loop_now_ns();
    struct parked **last = &queue;
    while (*last)
        last = &(*last)->next;
    *last = allocate(1, sizeof **last);
    **last = (struct parked){*trap, socket_cookie(trap->copy, SO_COOKIE),
                             timeout_ns ? now_ns + timeout_ns : NEVER, timeout_error, NULL};
    owner_hold(trap->owner);
    trap_close_copy(trap);
    (*last)->trap.copy = -1;
    look_by(least(now_ns + LOOK_NS, (*last)->deadline_ns));
}

struct trap *parking_first(uint64_t cookie)
{
    for (struct parked *parked = queue; parked; parked = parked->next)
        if (parked->cookie == cookie)
            return &parked->trap;
    return NULL;
}

static void remove_at(struct parked **place)
{
    struct parked *parked = *place;
    *place = parked->next;
    trap_close_copy(&parked->trap);
    owner_release(parked->trap.owner);
    free(parked);
}

void parking_remove(struct trap *trap)
{
    struct parked **place = &queue;
    while (&(*place)->trap != trap)
        place = &(*place)->next;
    remove_at(place);
}

/* Returns whether the call is over. Nothing tells of a signal, but the thread that it has woken
 * goes back to sleep in a way that only a fatal one ends, which /proc shows as D. */
static bool interrupt(struct parked *parked, uint64_t now_ns)
{
    if (!trap_is_live(&parked->trap))
        return true;
    if (now_ns >= parked->deadline_ns)
        trap_answer(&parked->trap, -parked->timeout_error);
    else if (proc_state(parked->trap.tid) == 'D')
        trap_answer(&parked->trap, parked->deadline_ns == NEVER ? -ERESTARTSYS : -EINTR);
    else
        return false;
    return true;
}

static void look(struct alarm *alarm)
{
    (void)alarm;
    uint64_t now_ns = loop_now_ns();
    uint64_t count = 0;
    next_look_ns = NEVER;
    for (struct parked **place = &queue; *place;) {
        if (interrupt(*place, now_ns)) {
            remove_at(place);
            continue;
        }
        next_look_ns = least(next_look_ns, (*place)->deadline_ns);
        count++;
        place = &(*place)->next;
    }
    if (count)
        look_by(now_ns + LOOK_NS + count * LOOK_NS_EACH);
}
