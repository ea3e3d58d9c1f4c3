#include "shim/drive/visit.h"

#include "shim/drive/advance.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/refresh.h"
#include "shim/drive/settle.h"
#include "shim/drive/sweep.h"
#include "shim/wait/readiness.h"

/* A conn that waits for a window, or for a daemon, has to look at the clock at each use. */
static void mark_idle(struct conn *conn)
{
    uint64_t edition = conn->is_handed_over ? attachment_edition() : 0;
    if (conn->state == CONN_OPEN && attachment.started) {
        edition = attachment_edition_of(conn->plan.scope.snapshot);
        uint64_t due_ns = edition ? conn->plan.next_edge_ns : conn->plan.scope.now_ns + RETRY_NS;
        if (due_ns != NEVER) {
            edition = 0;
            sweep_expect(due_ns);
        }
    }
    atomic_store(&conn->edition, edition);
}

static inline void unlock(struct conn *conn)
{
    lock_drop(&conn->lock);
    guard_leave();
}

/* A new rule's cut may be due at once, and then it also ends the stream that this call is for. */
static void refresh_for_host(struct conn *conn)
{
    uint32_t changes = conn->plan.scope.unit_changes;
    conn_refresh(conn);
    if (!conn->link)
        return;
    if (changes != conn->plan.scope.unit_changes && conn->plan.unit && conn->state == CONN_OPEN)
        link_advance(conn->link);
    readiness_note_call(conn->link);
}

OUT_OF_LINE bool conn_enter(struct conn *conn, int fd)
{
    if (!guard_enter())
        return false;
    lock_take(&conn->lock);
    if (table_get(fd, ENTRY_CONN) != conn) {
        unlock(conn);
        return false;
    }
    refresh_for_host(conn);
    return true;
}

bool conn_return(struct conn *conn, uint32_t serial)
{
    guard_return();
    lock_take(&conn->lock);
    if (atomic_load(&conn->serial) != serial || !conn->descriptors)
        return false;
    refresh_for_host(conn);
    return true;
}

OUT_OF_LINE void conn_leave(struct conn *conn)
{
    if (conn->state != CONN_FREE && !conn_is_dormant(conn)) {
        if (conn->link)
            link_settle(conn->link);
        if (!conn->link)
            mark_idle(conn);
    }
    unlock(conn);
}

bool conn_enter_resting(struct conn *conn, int fd)
{
    if (!guard_enter())
        return false;
    lock_take(&conn->lock);
    uint64_t now = now_ns();
    if (!conn_is_resting(conn) || table_get(fd, ENTRY_CONN) != conn ||
        !attachment_hears_daemon(now)) {
        unlock(conn);
        return false;
    }
    conn->plan.scope.now_ns = now;
    readiness_note_call(conn->link);
    return true;
}

void conn_leave_resting(struct conn *conn, bool has_passed)
{
    if (link_rests_on(conn->link, has_passed))
        unlock(conn);
    else
        conn_leave(conn);
}

/* The conn may have been closed, or even reused, since the event: settling is harmless then. */
void conn_attend(struct conn *conn, unsigned events)
{
    if (!guard_enter())
        return;
    lock_take(&conn->lock);
    if (conn->link && !conn_is_dormant(conn)) {
        readiness_note(conn->link, events);
        if (events)
            readiness_doubt(conn->link);
        conn_refresh(conn);
    }
    conn_leave(conn);
}

bool conn_each(void (*visit)(struct conn *conn, void *context), void *context)
{
    for (struct conn *conn = conn_first(); conn; conn = conn->next_ever) {
        if (!guard_enter())
            return false;
        lock_take(&conn->lock);
        /* A close from a signal handler that interrupted the shim leaves its conn behind. */
        if (conn->state > CONN_UNCONNECTED && conn->descriptors &&
            table_get(conn->fd, ENTRY_CONN) != conn)
            conn_destroy(conn);
        if (conn->state > CONN_UNCONNECTED && !conn_is_dormant(conn))
            visit(conn, context);
        conn_leave(conn);
    }
    return true;
}

void conn_each_quietly(void (*visit)(struct conn *conn, void *context), void *context)
{
    for (struct conn *conn = conn_first(); conn; conn = conn->next_ever) {
        if (!guard_enter())
            return;
        lock_take(&conn->lock);
        if (conn->link)
            conn_stop_resting(conn);
        if (conn->state > CONN_UNCONNECTED && !conn_is_dormant(conn))
            visit(conn, context);
        unlock(conn);
    }
}
