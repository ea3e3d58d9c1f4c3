#include "shim/wait/epoll_entry.h"

#include "shim/conn/link.h"
#include "shim/runtime/pool.h"

static int control(const struct epoll_entry *entry, int operation)
{
    struct epoll_event event = entry->event;
    return (int)from_libc(REAL(epoll_ctl)(entry->set->fd, operation, entry->fd, &event));
}

/* With the set locked, which it unlocks. */
static void discard(struct epoll_entry **place)
{
    struct epoll_entry *entry = *place;
    struct epoll_set *set = entry->set;
    *place = entry->next_of_conn;
    epoll_set_unlist(entry);
    epoll_set_remove_oneshot(entry);
    if (entry->is_virtual)
        epoll_set_remove_virtual(set);
    pool_give(entry, sizeof *entry);
    epoll_set_release(set);
}

static void arm(struct epoll_entry *entry, struct epoll_event event)
{
    epoll_set_unlist(entry);
    epoll_set_remove_oneshot(entry);
    entry->event = event;
    entry->spent = entry->stood_in = false;
    entry->ready = 0;
    if (event.events & EPOLLONESHOT)
        epoll_set_add_oneshot(entry);
}

static int add(struct conn *conn, struct epoll_set *set, int fd, struct epoll_event *event)
{
    bool is_virtual = conn->link && conn->link->readiness.is_virtual && epoll_set_add_virtual(set);
    if (!is_virtual && REAL(epoll_ctl)(set->fd, EPOLL_CTL_ADD, fd, event) != 0)
        return -errno;
    struct epoll_entry *entry = pool_take(sizeof *entry);
    if (!entry) {
        if (!is_virtual)
            return 0;
        epoll_set_remove_virtual(set);
        return -ENOMEM;
    }
    *entry = (struct epoll_entry){conn->epoll_entries, set,        .fd = fd,
                                  !is_virtual,         is_virtual, .stand_in = -1};
    conn->epoll_entries = entry;
    set->references++;
    arm(entry, *event);
    return 0;
}

static int modify(struct epoll_entry *entry, struct epoll_event *event)
{
    int operation = entry->in_kernel ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (!entry->is_virtual && REAL(epoll_ctl)(entry->set->fd, operation, entry->fd, event) != 0)
        return -errno;
    if (entry->is_virtual && entry->in_kernel)
        control(entry, EPOLL_CTL_DEL);
    entry->in_kernel = !entry->is_virtual;
    arm(entry, *event);
    return 0;
}

static int control_known(struct epoll_entry **place, int operation, struct epoll_event *event)
{
    struct epoll_entry *entry = *place;
    struct epoll_set *set = entry->set;
    int result = 0;
    if (operation == EPOLL_CTL_DEL) {
        result = entry->in_kernel ? control(entry, EPOLL_CTL_DEL) : 0;
        discard(place);
        return result;
    }
    if (operation == EPOLL_CTL_MOD)
        result = modify(entry, event);
    else
        result = operation == EPOLL_CTL_ADD ? -EEXIST : -EINVAL;
    lock_drop(&set->lock);
    return result;
}

int epoll_entry_control(struct conn *conn, int epoll_fd, int operation, int fd,
                        struct epoll_event *event)
{
    struct epoll_set *set = table_get(epoll_fd, ENTRY_EPOLL_SET);
    /* A set that came through exec is known by the first registration that it takes. */
    if (!set && operation == EPOLL_CTL_ADD &&
        REAL(epoll_ctl)(epoll_fd, EPOLL_CTL_ADD, fd, event) == 0) {
        REAL(epoll_ctl)(epoll_fd, EPOLL_CTL_DEL, fd, NULL);
        set = epoll_set_create(epoll_fd);
    }
    if (!set || (!event && operation != EPOLL_CTL_DEL))
        return (int)from_libc(REAL(epoll_ctl)(epoll_fd, operation, fd, event));

    struct epoll_entry **place = &conn->epoll_entries;
    while (*place && ((*place)->set != set || (*place)->fd != fd))
        place = &(*place)->next_of_conn;
    lock_take(&set->lock);
    if (*place)
        return control_known(place, operation, event);
    int result = operation == EPOLL_CTL_ADD
                     ? add(conn, set, fd, event)
                     : (int)from_libc(REAL(epoll_ctl)(epoll_fd, operation, fd, event));
    lock_drop(&set->lock);
    return result;
}

static bool leave_kernel(struct epoll_entry *entry)
{
    if (!epoll_set_add_virtual(entry->set))
        return false;
    if (entry->is_virtual) /* already: this only made sure of the doorbell, after a fork */
        epoll_set_remove_virtual(entry->set);
    else
        entry->ready = 0;
    if (entry->in_kernel && entry->set->claim == SET_OWN) {
        control(entry, EPOLL_CTL_DEL);
        entry->in_kernel = false;
    }
    return entry->is_virtual = true;
}

static void report(struct epoll_entry *entry, unsigned events, unsigned news)
{
    uint32_t ready = events & (entry->event.events | EPOLLERR | EPOLLHUP);
    bool has_edge = ready & (news | ~entry->ready);
    entry->ready = ready;
    if (!ready || entry->spent)
        epoll_set_unlist(entry);
    else if (has_edge || !(entry->event.events & EPOLLET))
        epoll_set_list(entry);
}

static void return_to_kernel(struct epoll_entry *entry, unsigned news)
{
    if (entry->is_virtual) {
        epoll_set_unlist(entry);
        epoll_set_remove_virtual(entry->set);
        entry->is_virtual = false;
    }
    /* Adding a spent oneshot would arm it, so it stays out until the host does that. */
    if (entry->spent ||
        (entry->stood_in && (entry->event.events & EPOLLONESHOT) && !entry->set->is_proven))
        return;
    if (!entry->in_kernel) {
        int result = control(entry, EPOLL_CTL_ADD);
        entry->in_kernel = !result || result == -EEXIST;
    } else if ((entry->event.events & (EPOLLET | EPOLLONESHOT)) == EPOLLET &&
               (entry->event.events & news)) {
        control(entry, EPOLL_CTL_MOD); /* the host waits for an edge that the kernel never had */
    }
}

static bool publish(struct epoll_entry *entry, bool is_virtual, unsigned events, unsigned news)
{
    if (entry->set->claim == SET_INHERITED)
        return true;
    if (!is_virtual)
        return_to_kernel(entry, news);
    else if (leave_kernel(entry))
        report(entry, events, news);
    else
        return false;
    return true;
}

bool epoll_entries_publish(struct conn *conn, bool is_virtual, unsigned events, unsigned news)
{
    bool published = true;
    for (struct epoll_entry **place = &conn->epoll_entries; *place;) {
        struct epoll_entry *entry = *place;
        struct epoll_set *set = entry->set;
        lock_take(&set->lock);
        if (set->fd < 0) {
            discard(place);
            continue;
        }
        published &= publish(entry, is_virtual, events, news);
        lock_drop(&set->lock);
        place = &entry->next_of_conn;
    }
    return published;
}

void epoll_entries_move(struct conn *conn, int operation)
{
    for (struct epoll_entry *entry = conn->epoll_entries; entry; entry = entry->next_of_conn) {
        lock_take(&entry->set->lock);
        if (entry->set->fd >= 0 && entry->set->claim != SET_INHERITED) {
            if (operation == EPOLL_CTL_ADD)
                return_to_kernel(entry, 0);
            else if (entry->in_kernel)
                entry->in_kernel = control(entry, EPOLL_CTL_DEL) != 0;
        }
        lock_drop(&entry->set->lock);
    }
}

bool epoll_entries_have(const struct conn *conn, int fd)
{
    const struct epoll_entry *entry = conn->epoll_entries;
    while (entry && (entry->fd != fd || entry->set->fd < 0))
        entry = entry->next_of_conn;
    return entry != NULL;
}

void epoll_entries_forget(struct conn *conn, int fd)
{
    for (struct epoll_entry **place = &conn->epoll_entries; *place;)
        if (fd < 0 || (*place)->fd == fd) {
            lock_take(&(*place)->set->lock);
            discard(place);
        } else {
            place = &(*place)->next_of_conn;
        }
}

void epoll_entries_remove(struct conn *conn)
{
    while (conn->epoll_entries) {
        lock_take(&conn->epoll_entries->set->lock);
        if (conn->epoll_entries->in_kernel && conn->epoll_entries->set->claim != SET_INHERITED)
            control(conn->epoll_entries, EPOLL_CTL_DEL);
        discard(&conn->epoll_entries);
    }
}
