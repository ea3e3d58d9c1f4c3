#include "shim/drive/sweep.h"

#include "shim/conn/slot.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/refresh.h"
#include "shim/drive/visit.h"
#include "shim/wait/readiness.h"

_Atomic uint64_t sweep_edition;
_Atomic uint32_t sweep_count;

static _Atomic uint64_t swept_edition;
static _Atomic uint64_t next_ns = NEVER;

static void refresh(struct conn *conn, void *unused)
{
    (void)unused;
    conn_refresh(conn);
    if (conn->link)
        readiness_doubt(conn->link);
}

void sweep_now(void)
{
    if (!attachment_is_mine())
        return;
    atomic_store(&swept_edition, 0);
    atomic_store(&next_ns, NEVER);
    atomic_fetch_add(&sweep_count, 1);
    uint64_t edition = attachment_edition();
    if (!conn_each(refresh, NULL))
        return;
    atomic_store(&swept_edition, edition);
    atomic_store(&sweep_edition, edition);
    if (atomic_load(&next_ns) != NEVER)
        atomic_store(&sweep_edition, 0);
}

/* Takes every conn off a dead daemon's board, unless that still has input for one. */
static bool detach_all(void)
{
    for (struct conn *conn = conn_first(); conn; conn = conn->next_ever)
        if (conn->link && !conn_is_dormant(conn) && slot_put_back_bytes(conn))
            return false;
    for (struct conn *conn = conn_first(); conn; conn = conn->next_ever) {
        atomic_store(&conn->edition, 0);
        scope_forget_firings(&conn->plan.scope);
        slot_forget(conn);
        if (conn->link)
            link_rebase(conn->link);
    }
    return true;
}

void sweep_find_daemon(void)
{
    if (attachment_retry(detach_all))
        sweep_now();
}

void sweep_if_due(void)
{
    if (!attachment.started ||
        (attachment_edition() == atomic_load(&swept_edition) && now_ns() < atomic_load(&next_ns)))
        return;
    if (conn_first())
        sweep_find_daemon();
    sweep_now();
}

void sweep_expect(uint64_t due_ns)
{
    uint64_t known_ns = atomic_load(&next_ns);
    while (due_ns < known_ns && !atomic_compare_exchange_weak(&next_ns, &known_ns, due_ns))
        continue;
    if (atomic_load(&sweep_edition))
        atomic_store(&sweep_edition, 0);
}
