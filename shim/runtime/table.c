#include "shim/runtime/table.h"

#include "shim/runtime/real.h"

#include <sys/mman.h>

/* Clear of the low numbers that hosts expect to get, yet inside the kernel's first table of 64:
 * growing that takes tens of milliseconds in a threaded process. */
#define OWN_LOWEST 40

#define FAR_BYTES ((TABLE_SIZE - TABLE_NEAR) * sizeof *table)

_Atomic uintptr_t table[TABLE_NEAR];
_Atomic uintptr_t *_Atomic table_far;
_Atomic unsigned long table_known_low;
static _Atomic int end;

static _Atomic uintptr_t *map_far(void)
{
    _Atomic uintptr_t *known = atomic_load(&table_far);
    void *fresh = known ? MAP_FAILED
                        : mmap(NULL, FAR_BYTES, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (fresh != MAP_FAILED && !atomic_compare_exchange_strong(&table_far, &known, fresh))
        munmap(fresh, FAR_BYTES);
    return atomic_load(&table_far);
}

/* The place that is to get `entry`, or NULL. */
static _Atomic uintptr_t *reach(int fd, uintptr_t entry)
{
    if ((unsigned)fd >= TABLE_SIZE)
        return NULL;
    _Atomic uintptr_t *far = fd < TABLE_NEAR ? NULL : entry <= ENTRY_VACANT ? table_far : map_far();
    if (fd >= TABLE_NEAR && !far)
        return NULL;
    if (fd < NFDBITS && (atomic_load(&table_known_low) >> fd & 1) != (entry != ENTRY_UNKNOWN))
        atomic_fetch_xor(&table_known_low, 1UL << fd);
    int seen = atomic_load(&end);
    while (entry > ENTRY_VACANT && seen <= fd && !atomic_compare_exchange_weak(&end, &seen, fd + 1))
        continue;
    return far ? &far[fd - TABLE_NEAR] : &table[fd];
}

bool table_set(int fd, uintptr_t entry)
{
    _Atomic uintptr_t *place = reach(fd, entry);
    if (place)
        atomic_store(place, entry);
    return place != NULL;
}

bool table_classify(int fd, uintptr_t entry)
{
    _Atomic uintptr_t *place = reach(fd, entry);
    uintptr_t old = place && atomic_load(place) == ENTRY_VACANT ? ENTRY_VACANT : ENTRY_UNKNOWN;
    return place && atomic_compare_exchange_strong(place, &old, entry);
}

int table_end(void)
{
    return atomic_load(&end);
}

int table_find(enum entry_kind kind, const void *pointer)
{
    for (int fd = 0, last = table_end(); fd < last; fd++)
        if (table_get(fd, kind) == pointer)
            return fd;
    return -1;
}

bool own_duplicate(int fd, _Atomic int *holder)
{
    int copy = REAL(fcntl64)(fd, F_DUPFD_CLOEXEC, OWN_LOWEST);
    if (copy >= 0 && table_set(copy, entry_of(ENTRY_OWN, holder))) {
        atomic_store(holder, copy);
        return true;
    }
    if (copy >= 0)
        REAL(close)(copy);
    return false;
}

bool own_adopt(int fd, _Atomic int *holder)
{
    if (fd < 0)
        return false;
    bool moved = fd < OWN_LOWEST && own_duplicate(fd, holder);
    if (!moved && fd > STDERR_FILENO && table_set(fd, entry_of(ENTRY_OWN, holder))) {
        atomic_store(holder, fd);
        return true;
    }
    REAL(close)(fd);
    return moved;
}

void own_close(_Atomic int *holder)
{
    int fd = atomic_exchange(holder, -1);
    if (fd < 0)
        return;
    table_set(fd, ENTRY_VACANT);
    REAL(close)(fd);
}
