#include "shim/wait/sleepers.h"

void sleepers_add(struct conn *conn, struct sleeper *sleeper, const _Atomic int *waker,
                  unsigned events)
{
    *sleeper = (struct sleeper){conn->sleepers, waker, conn, events};
    conn->sleepers = sleeper;
}

void sleepers_remove(struct sleeper *sleeper)
{
    struct sleeper **place = &sleeper->conn->sleepers;
    while (*place && *place != sleeper)
        place = &(*place)->next;
    if (*place)
        *place = sleeper->next;
}

void sleepers_wake(struct conn *conn, unsigned events)
{
    for (struct sleeper *sleeper = conn->sleepers; sleeper; sleeper = sleeper->next)
        if ((sleeper->events & events) && *sleeper->waker >= 0)
            REAL(write)(*sleeper->waker, &(uint64_t){1}, sizeof(uint64_t));
}
