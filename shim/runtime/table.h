/* What each descriptor is: an array of tagged pointers, read without a lock.
 *
 * A number starts as unknown, and is classified at its first use. After a close it is vacant: a
 * file that takes it costs nothing, and only a call that needs a socket has it classified again. */
#ifndef SNAG_SHIM_RUNTIME_TABLE_H
#define SNAG_SHIM_RUNTIME_TABLE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TABLE_SIZE (1 << 20)
#define TABLE_NEAR (1 << 16) /* the entries from here on are mapped when one is needed */

enum entry_kind {
    ENTRY_CONN,      /* struct conn; with no pointer, the descriptor is unknown */
    ENTRY_EPOLL_SET, /* struct epoll_set */
    ENTRY_OWN,       /* one of the shim's: the _Atomic int that holds its number */
    ENTRY_PLAIN,     /* no pointer: one of the values below */
};

#define ENTRY_KIND_MASK 3U
#define ENTRY_UNKNOWN 0
#define ENTRY_VACANT ENTRY_PLAIN
#define ENTRY_IGNORED (ENTRY_PLAIN | 4U)
#define ENTRY_LISTENER (ENTRY_PLAIN | 8U) /* what it accepts is tracked, and has no odd option */

extern __attribute__((visibility("hidden"))) _Atomic uintptr_t table[TABLE_NEAR];
extern __attribute__((visibility("hidden"))) _Atomic uintptr_t *_Atomic table_far;

/* A bit for each of the lowest descriptors that is not unknown. */
extern __attribute__((visibility("hidden"))) _Atomic unsigned long table_known_low;

static inline uintptr_t table_entry(int fd)
{
    if (__builtin_expect((unsigned)fd < TABLE_NEAR, 1))
        return atomic_load_explicit(&table[fd], memory_order_acquire);
    if ((unsigned)fd >= TABLE_SIZE)
        return ENTRY_IGNORED;
    _Atomic uintptr_t *far = atomic_load(&table_far);
    return far ? atomic_load(&far[fd - TABLE_NEAR]) : ENTRY_UNKNOWN;
}

static inline uintptr_t entry_of(enum entry_kind kind, const void *pointer)
{
    return (uintptr_t)pointer | kind;
}

/* The entry's pointer if it is of that kind, or NULL. */
static inline void *entry_pointer(uintptr_t entry, enum entry_kind kind)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the tag is taken off a real pointer */
    return (entry & ENTRY_KIND_MASK) == kind ? (void *)(entry - kind) : NULL;
}

static inline void *table_get(int fd, enum entry_kind kind)
{
    return entry_pointer(table_entry(fd), kind);
}

/* False if the number is beyond the table. */
bool table_set(int fd, uintptr_t entry);

/* The same, but only if the descriptor is still unknown or vacant. */
bool table_classify(int fd, uintptr_t entry);

/* No descriptor from this one on has an entry that a close must clear. */
int table_end(void);

/* A descriptor that has this entry, or -1. */
int table_find(enum entry_kind kind, const void *pointer);

/* Makes `fd`, which the shim has just opened with close-on-exec, one of its own, whose number is
 * kept in `*holder`. False, with `fd` closed, if that fails or `fd` is negative. */
bool own_adopt(int fd, _Atomic int *holder);

/* The same for a duplicate of the host's `fd`. */
bool own_duplicate(int fd, _Atomic int *holder);

void own_close(_Atomic int *holder);

#endif
