#include "shim/table.h"

#include "shim/real.h"

/* Clear of the low numbers that hosts expect to get, yet inside the kernel's first table of 64:
 * growing that takes tens of milliseconds in a threaded process. */
#define OWN_LOWEST 40

_Atomic uintptr_t table[TABLE_SIZE];
static _Atomic int end;

static bool reach(int fd, const void *pointer)
{
    if ((unsigned)fd >= TABLE_SIZE)
        return false;
    int seen = atomic_load(&end);
    while (pointer && seen <= fd && !atomic_compare_exchange_weak(&end, &seen, fd + 1))
        continue;
    return true;
}

bool table_set(int fd, enum entry_kind kind, const void *pointer)
{
    if (!reach(fd, pointer))
        return false;
    atomic_store(&table[fd], (uintptr_t)pointer | kind);
    return true;
}

bool table_classify(int fd, enum entry_kind kind, const void *pointer)
{
    uintptr_t unknown = ENTRY_UNKNOWN;
    return reach(fd, pointer) &&
           atomic_compare_exchange_strong(&table[fd], &unknown, (uintptr_t)pointer | kind);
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
    if (copy >= 0 && table_set(copy, ENTRY_OWN, holder)) {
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
    if (!moved && fd > STDERR_FILENO && table_set(fd, ENTRY_OWN, holder)) {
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
    table_set(fd, ENTRY_IGNORED, NULL);
    REAL(close)(fd);
}
