#include "shim/calls/epoll_wait.h"

#include "shim/conn/link.h"
#include "shim/drive/sweep.h"
#include "shim/drive/visit.h"
#include "shim/wait/epoll_entry.h"

#define REVIEWS_AT_ONCE 64

void epoll_wait_claim(struct epoll_set *set)
{
    if (!set || atomic_load(&set->claim) == SET_OWN || !attachment.started)
        return;
    bool was_inherited = atomic_exchange(&set->claim, SET_OWN) == SET_INHERITED;
    if (!was_inherited && !atomic_load(&link_count))
        return;
    atomic_fetch_add(&sweep_count, 1); /* events that the kernel has just given may be early */
    for (int fd = 0; fd < table_end(); fd++) {
        struct conn *conn = table_get(fd, ENTRY_CONN);
        if (!conn || !(was_inherited ? conn->epoll_entries != NULL : atomic_load(&conn->linked)) ||
            !conn_enter(conn, fd))
            continue;
        if (!conn->link || !conn->link->readiness.is_virtual)
            epoll_entries_publish(conn, false, 0, 0);
        conn_leave(conn);
    }
}

struct collected {
    struct epoll_set *set;
    struct epoll_event *events;
    int count;
};

static void withhold(struct conn *conn, void *context)
{
    struct collected *collected = context;
    for (const struct epoll_entry *entry = conn->epoll_entries; entry; entry = entry->next_of_conn)
        for (int i = 0; entry->set == collected->set && entry->is_virtual && i < collected->count;
             i++)
            if (collected->events[i].data.u64 == entry->event.data.u64) {
                collected->events[i] = collected->events[--collected->count];
                break;
            }
}

int epoll_wait_withhold(struct epoll_set *set, struct epoll_event *events, int count)
{
    struct collected collected = {set, events, count};
    if (atomic_load(&epoll_sets_intervene))
        conn_each(withhold, &collected);
    return collected.count;
}

void epoll_wait_review_shared(struct epoll_set *set, int count)
{
    int fds[REVIEWS_AT_ONCE];
    int found = 0;
    if (!guard_enter())
        return;
    lock_take(&set->lock);
    FOR_READY_ENTRIES (entry, set) {
        if (!count-- || found == REVIEWS_AT_ONCE)
            break;
        const struct conn *conn = table_get(entry->fd, ENTRY_CONN);
        if (conn && (entry->ready & READ_EVENTS) && atomic_load(&conn_slot(conn)->is_shared))
            fds[found++] = entry->fd;
    }
    lock_drop(&set->lock);
    guard_leave();
    while (found--) {
        struct conn *conn = table_get(fds[found], ENTRY_CONN);
        if (conn && conn_enter(conn, fds[found]))
            conn_leave(conn);
    }
}
