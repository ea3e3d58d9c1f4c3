#include "shim/watch.h"

#include "shim/link.h"
#include "shim/pool.h"
#include "shim/sweep.h"

#define REVIEWS_AT_ONCE 64

static int control(const struct watch *watch, int operation)
{
    struct epoll_event event = watch->event;
    return (int)from_libc(REAL(epoll_ctl)(watch->set->fd, operation, watch->fd, &event));
}

/* With the set locked, which it unlocks. */
static void discard(struct watch **place)
{
    struct watch *watch = *place;
    struct epoll_set *set = watch->set;
    *place = watch->next_of_conn;
    epoll_set_unlist(watch);
    epoll_set_remove_oneshot(watch);
    if (watch->is_virtual)
        epoll_set_remove_virtual(set);
    pool_give(watch, sizeof *watch);
    epoll_set_release(set);
}

static void arm(struct watch *watch, struct epoll_event event)
{
    epoll_set_unlist(watch);
    epoll_set_remove_oneshot(watch);
    watch->event = event;
    watch->spent = watch->stood_in = false;
    watch->ready = 0;
    if (event.events & EPOLLONESHOT)
        epoll_set_add_oneshot(watch);
}

static int add(struct conn *conn, struct epoll_set *set, int fd, struct epoll_event *event)
{
    bool is_virtual = conn->link && conn->link->is_virtual && epoll_set_add_virtual(set);
    if (!is_virtual && REAL(epoll_ctl)(set->fd, EPOLL_CTL_ADD, fd, event) != 0)
        return -errno;
    struct watch *watch = pool_take(sizeof *watch);
    if (!watch) {
        if (!is_virtual)
            return 0;
        epoll_set_remove_virtual(set);
        return -ENOMEM;
    }
    *watch = (struct watch){conn->watches, set, .fd = fd, !is_virtual, is_virtual, .stand_in = -1};
    conn->watches = watch;
    set->references++;
    arm(watch, *event);
    return 0;
}

static int modify(struct watch *watch, struct epoll_event *event)
{
    int operation = watch->in_kernel ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (!watch->is_virtual && REAL(epoll_ctl)(watch->set->fd, operation, watch->fd, event) != 0)
        return -errno;
    if (watch->is_virtual && watch->in_kernel)
        control(watch, EPOLL_CTL_DEL);
    watch->in_kernel = !watch->is_virtual;
    arm(watch, *event);
    return 0;
}

static int control_known(struct watch **place, int operation, struct epoll_event *event)
{
    struct watch *watch = *place;
    struct epoll_set *set = watch->set;
    int result = 0;
    if (operation == EPOLL_CTL_DEL) {
        result = watch->in_kernel ? control(watch, EPOLL_CTL_DEL) : 0;
        discard(place);
        return result;
    }
    if (operation == EPOLL_CTL_MOD)
        result = modify(watch, event);
    else
        result = operation == EPOLL_CTL_ADD ? -EEXIST : -EINVAL;
    lock_drop(&set->lock);
    return result;
}

int watch_control(struct conn *conn, int epoll_fd, int operation, int fd, struct epoll_event *event)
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

    struct watch **place = &conn->watches;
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

static bool leave_kernel(struct watch *watch)
{
    if (!epoll_set_add_virtual(watch->set))
        return false;
    if (watch->is_virtual) /* already: this only made sure of the doorbell, after a fork */
        epoll_set_remove_virtual(watch->set);
    else
        watch->ready = 0;
    if (watch->in_kernel && watch->set->claim == SET_OWN) {
        control(watch, EPOLL_CTL_DEL);
        watch->in_kernel = false;
    }
    return watch->is_virtual = true;
}

static void report(struct watch *watch, unsigned events, unsigned news)
{
    uint32_t ready = events & (watch->event.events | EPOLLERR | EPOLLHUP);
    bool has_edge = ready & (news | ~watch->ready);
    watch->ready = ready;
    if (!ready || watch->spent)
        epoll_set_unlist(watch);
    else if (has_edge || !(watch->event.events & EPOLLET))
        epoll_set_list(watch);
}

static void return_to_kernel(struct watch *watch, unsigned news)
{
    if (watch->is_virtual) {
        epoll_set_unlist(watch);
        epoll_set_remove_virtual(watch->set);
        watch->is_virtual = false;
    }
    /* Adding a spent oneshot would arm it, so it stays out until the host does that. */
    if (watch->spent ||
        (watch->stood_in && (watch->event.events & EPOLLONESHOT) && !watch->set->is_proven))
        return;
    if (!watch->in_kernel) {
        int result = control(watch, EPOLL_CTL_ADD);
        watch->in_kernel = !result || result == -EEXIST;
    } else if ((watch->event.events & (EPOLLET | EPOLLONESHOT)) == EPOLLET &&
               (watch->event.events & news)) {
        control(watch, EPOLL_CTL_MOD); /* the host waits for an edge that the kernel never had */
    }
}

static bool publish(struct watch *watch, bool is_virtual, unsigned events, unsigned news)
{
    if (watch->set->claim == SET_INHERITED)
        return true;
    if (!is_virtual)
        return_to_kernel(watch, news);
    else if (leave_kernel(watch))
        report(watch, events, news);
    else
        return false;
    return true;
}

bool watches_publish(struct conn *conn, bool is_virtual, unsigned events, unsigned news)
{
    bool published = true;
    for (struct watch **place = &conn->watches; *place;) {
        struct watch *watch = *place;
        struct epoll_set *set = watch->set;
        lock_take(&set->lock);
        if (set->fd < 0) {
            discard(place);
            continue;
        }
        published &= publish(watch, is_virtual, events, news);
        lock_drop(&set->lock);
        place = &watch->next_of_conn;
    }
    return published;
}

void watches_claim(struct epoll_set *set)
{
    if (!set || atomic_load(&set->claim) == SET_OWN || !session.started)
        return;
    bool was_inherited = atomic_exchange(&set->claim, SET_OWN) == SET_INHERITED;
    if (!was_inherited && !atomic_load(&link_count))
        return;
    atomic_fetch_add(&sweep_count, 1); /* events that the kernel has just given may be early */
    for (int fd = 0; fd < table_end(); fd++) {
        struct conn *conn = table_get(fd, ENTRY_CONN);
        if (!conn || !(was_inherited ? conn->watches != NULL : atomic_load(&conn->linked)) ||
            !conn_enter(conn, fd))
            continue;
        if (!conn->link || !conn->link->is_virtual)
            watches_publish(conn, false, 0, 0);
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
    for (const struct watch *watch = conn->watches; watch; watch = watch->next_of_conn)
        for (int i = 0; watch->set == collected->set && watch->is_virtual && i < collected->count;
             i++)
            if (collected->events[i].data.u64 == watch->event.data.u64) {
                collected->events[i] = collected->events[--collected->count];
                break;
            }
}

int watches_withhold(struct epoll_set *set, struct epoll_event *events, int count)
{
    struct collected collected = {set, events, count};
    if (atomic_load(&epoll_sets_intervene))
        conn_each(withhold, &collected);
    return collected.count;
}

void watches_review_shared(struct epoll_set *set, int count)
{
    int fds[REVIEWS_AT_ONCE];
    int found = 0;
    if (!guard_enter())
        return;
    lock_take(&set->lock);
    FOR_READY_WATCHES (watch, set) {
        if (!count-- || found == REVIEWS_AT_ONCE)
            break;
        const struct conn *conn = table_get(watch->fd, ENTRY_CONN);
        if (conn && (watch->ready & READ_EVENTS) && atomic_load(&conn_slot(conn)->is_shared))
            fds[found++] = watch->fd;
    }
    lock_drop(&set->lock);
    guard_leave();
    while (found--) {
        struct conn *conn = table_get(fds[found], ENTRY_CONN);
        if (conn && conn_enter(conn, fds[found]))
            conn_leave(conn);
    }
}

bool watches_have(const struct conn *conn, int fd)
{
    const struct watch *watch = conn->watches;
    while (watch && (watch->fd != fd || watch->set->fd < 0))
        watch = watch->next_of_conn;
    return watch != NULL;
}

void watches_forget(struct conn *conn, int fd)
{
    for (struct watch **place = &conn->watches; *place;)
        if (fd < 0 || (*place)->fd == fd) {
            lock_take(&(*place)->set->lock);
            discard(place);
        } else {
            place = &(*place)->next_of_conn;
        }
}

void watches_remove(struct conn *conn)
{
    while (conn->watches) {
        lock_take(&conn->watches->set->lock);
        if (conn->watches->in_kernel && conn->watches->set->claim != SET_INHERITED)
            control(conn->watches, EPOLL_CTL_DEL);
        discard(&conn->watches);
    }
}
