#include "shim/wait/epoll_set.h"

#include "core/base/choice.h"
#include "shim/runtime/pool.h"

#include <sys/eventfd.h>

#define DOORBELL_TOKEN 0xd5a9be11d5a9be11ULL /* no pointer, and no plausible index */
#define ONESHOT_BUCKETS 2048
#define ONESHOT_BYTES (ONESHOT_BUCKETS * sizeof(struct epoll_entry *))

static struct {
    struct lock lock;
    struct epoll_set *free;
    struct epoll_set *ever;
} registry;

_Atomic bool epoll_sets_intervene;

struct epoll_set *epoll_set_create(int fd)
{
    lock_take(&registry.lock);
    struct epoll_set *set = registry.free;
    if (set) {
        registry.free = set->next_free;
    } else if ((set = pool_take_zeroed(sizeof *set))) {
        set->doorbell = -1;
        set->next_ever = registry.ever;
        registry.ever = set;
    }
    lock_drop(&registry.lock);
    if (!set)
        return NULL;
    lock_take(&set->lock);
    set->fd = fd;
    set->claim = SET_OWN;
    set->is_proven = false;
    lock_drop(&set->lock);
    epoll_set_duplicate(set, fd);
    return table_get(fd, ENTRY_EPOLL_SET);
}

void epoll_set_duplicate(struct epoll_set *set, int fd)
{
    lock_take(&set->lock);
    set->references += table_set(fd, entry_of(ENTRY_EPOLL_SET, set));
    lock_drop(&set->lock);
}

void epoll_set_release(struct epoll_set *set)
{
    bool unused = !--set->references;
    if (unused) {
        pool_give(set->oneshots, ONESHOT_BYTES);
        set->oneshots = NULL;
    }
    lock_drop(&set->lock);
    if (!unused)
        return;
    lock_take(&registry.lock);
    set->next_free = registry.free;
    registry.free = set;
    lock_drop(&registry.lock);
}

void epoll_set_close(struct epoll_set *set, int fd)
{
    lock_take(&set->lock);
    table_set(fd, ENTRY_VACANT);
    if (set->fd == fd)
        set->fd = table_find(ENTRY_EPOLL_SET, set);
    if (set->fd < 0)
        own_close(&set->doorbell);
    epoll_set_release(set);
}

static void ring(struct epoll_set *set)
{
    if (set->doorbell >= 0)
        REAL(write)(set->doorbell, &(uint64_t){1}, sizeof(uint64_t));
}

static void remove_doorbell(struct epoll_set *set)
{
    /* A child that has yet to exec may keep it open, and so in the set. */
    if (set->doorbell >= 0)
        REAL(epoll_ctl)(set->fd, EPOLL_CTL_DEL, set->doorbell, NULL);
    own_close(&set->doorbell);
}

static bool fit_doorbell(struct epoll_set *set)
{
    struct epoll_event event = {EPOLLIN, {.u64 = DOORBELL_TOKEN}};
    atomic_store(&epoll_sets_intervene, true);
    if (set->doorbell >= 0 || !set->is_proven)
        return true;
    if (own_adopt(eventfd(set->ready != NULL, EFD_CLOEXEC | EFD_NONBLOCK), &set->doorbell) &&
        REAL(epoll_ctl)(set->fd, EPOLL_CTL_ADD, set->doorbell, &event) != 0)
        own_close(&set->doorbell);
    return set->doorbell >= 0;
}

bool epoll_set_add_virtual(struct epoll_set *set)
{
    bool fitted = fit_doorbell(set);
    set->virtual_count += fitted;
    return fitted;
}

void epoll_set_remove_virtual(struct epoll_set *set)
{
    if (!--set->virtual_count)
        remove_doorbell(set);
}

/* An eventfd has no hang-up or error to report, but a read or a write then finds it. */
static void stand_in(struct epoll_entry *entry)
{
    uint32_t asked = entry->event.events;
    uint32_t ready = entry->ready;
    if ((asked & EPOLLONESHOT) && entry->stood_in)
        return;
    ready |= ready & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLRDNORM) ? EPOLLIN : 0;
    ready |= ready & (EPOLLHUP | EPOLLERR | EPOLLWRNORM) ? asked & EPOLLOUT : 0;
    struct epoll_event event = {(ready & (EPOLLIN | EPOLLOUT)) | (asked & (EPOLLET | EPOLLONESHOT)),
                                entry->event.data};
    int operation = entry->stand_in < 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
    if (entry->stand_in >= 0 || own_adopt(eventfd(1, EFD_CLOEXEC), &entry->stand_in))
        entry->stood_in = !REAL(epoll_ctl)(entry->set->fd, operation, entry->stand_in, &event);
}

static void remove_stand_in(struct epoll_entry *entry)
{
    if (entry->stand_in >= 0 && entry->set->fd >= 0)
        REAL(epoll_ctl)(entry->set->fd, EPOLL_CTL_DEL, entry->stand_in, NULL);
    own_close(&entry->stand_in);
}

void epoll_set_prove(struct epoll_set *set)
{
    if (!guard_enter())
        return;
    lock_take(&set->lock);
    set->is_proven = true;
    if (set->virtual_count && set->fd >= 0 && !fit_doorbell(set))
        set->is_proven = false;
    else
        FOR_READY_ENTRIES (entry, set)
            remove_stand_in(entry);
    lock_drop(&set->lock);
    guard_leave();
}

void epoll_set_list(struct epoll_entry *entry)
{
    struct epoll_set *set = entry->set;
    if (!set->is_proven)
        stand_in(entry);
    if (entry->next_ready)
        return;
    if (!set->ready)
        set->ready = entry->previous_ready = entry;
    entry->previous_ready = set->ready->previous_ready;
    entry->next_ready = set->ready;
    entry->previous_ready->next_ready = entry->next_ready->previous_ready = entry;
    ring(set);
}

void epoll_set_unlist(struct epoll_entry *entry)
{
    struct epoll_set *set = entry->set;
    if (!entry->next_ready)
        return;
    remove_stand_in(entry);
    entry->previous_ready->next_ready = entry->next_ready;
    entry->next_ready->previous_ready = entry->previous_ready;
    if (set->ready == entry)
        set->ready = entry->next_ready == entry ? NULL : entry->next_ready;
    entry->next_ready = NULL;
    if (!set->ready && set->doorbell >= 0)
        REAL(read)(set->doorbell, &(uint64_t){0}, sizeof(uint64_t));
}

static struct epoll_entry **bucket_of(struct epoll_set *set, uint64_t data)
{
    return &set->oneshots[choice_mix(data, 0) % ONESHOT_BUCKETS];
}

void epoll_set_add_oneshot(struct epoll_entry *entry)
{
    struct epoll_set *set = entry->set;
    if (!set->oneshots && !(set->oneshots = pool_take_zeroed(ONESHOT_BYTES)))
        return;
    struct epoll_entry **bucket = bucket_of(set, entry->event.data.u64);
    entry->next_oneshot = *bucket;
    *bucket = entry;
    set->oneshot_count++;
    atomic_store(&epoll_sets_intervene, true);
}

void epoll_set_remove_oneshot(struct epoll_entry *entry)
{
    struct epoll_set *set = entry->set;
    if (!set->oneshots)
        return;
    for (struct epoll_entry **place = bucket_of(set, entry->event.data.u64); *place;
         place = &(*place)->next_oneshot)
        if (*place == entry) {
            *place = entry->next_oneshot;
            set->oneshot_count--;
            return;
        }
}

/* Notes that the kernel has reported a oneshot. False if the event must be withheld, because its
 * entry has left the kernel meanwhile and will be reported anew. */
static bool spend_oneshot(struct epoll_set *set, uint64_t data)
{
    bool has_left = false;
    for (struct epoll_entry *entry = set->oneshots ? *bucket_of(set, data) : NULL; entry;
         entry = entry->next_oneshot) {
        if (entry->event.data.u64 != data || entry->spent)
            continue;
        if (entry->in_kernel)
            return entry->spent = true;
        has_left = true;
    }
    return !has_left;
}

static int harvest(struct epoll_set *set, struct epoll_event *events, int capacity)
{
    struct epoll_entry *last = set->ready ? set->ready->previous_ready : NULL;
    int count = 0;
    for (struct epoll_entry *entry = NULL; entry != last && count < capacity;) {
        entry = set->ready;
        events[count++] = (struct epoll_event){entry->ready, entry->event.data};
        set->ready = entry->next_ready; /* those that stay go to the back */
        entry->spent = entry->event.events & EPOLLONESHOT;
        if (entry->event.events & (EPOLLONESHOT | EPOLLET))
            epoll_set_unlist(entry);
    }
    return count;
}

int epoll_set_amend(struct epoll_set *set, struct epoll_event *events, int count, int capacity)
{
    bool rung = false;
    for (int i = count; i-- > 0;)
        if (events[i].data.u64 == DOORBELL_TOKEN) {
            events[i] = events[--count];
            rung = true;
        }
    if (!(rung || (count && set->oneshot_count)) || !guard_enter())
        return count;

    lock_take(&set->lock);
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (spend_oneshot(set, events[i].data.u64))
            events[kept++] = events[i];
    kept += harvest(set, events + kept, capacity - kept);
    lock_drop(&set->lock);
    guard_leave();
    return kept;
}

void epoll_sets_share(void)
{
    for (struct epoll_set *set = registry.ever; set; set = set->next_ever) {
        atomic_store(&epoll_sets_intervene, true);
        if (set->claim == SET_OWN)
            set->claim = SET_LENT;
    }
}

void epoll_sets_forked(void)
{
    for (struct epoll_set *set = registry.ever; set; set = set->next_ever) {
        own_close(&set->doorbell);
        FOR_READY_ENTRIES (entry, set)
            own_close(&entry->stand_in);
        set->claim = SET_INHERITED;
    }
}
