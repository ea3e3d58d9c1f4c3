/* What each descriptor is: an array of tagged pointers, read without a lock.
 *
 * A number starts as unknown, and is classified at its first use. After a close it is ignored,
 * since any socket that takes the number later arrives through a hook. */
#ifndef SNAG_SHIM_TABLE_H
#define SNAG_SHIM_TABLE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TABLE_SIZE (1 << 20)

enum entry_kind {
    ENTRY_CONN,      /* struct conn; with no pointer, the descriptor is unknown */
    ENTRY_EPOLL_SET, /* struct epoll_set */
    ENTRY_OWN,       /* one of the shim's: the _Atomic int that holds its number */
    ENTRY_IGNORED,
};

#define ENTRY_KIND_MASK 3U
#define ENTRY_UNKNOWN 0

extern __attribute__((visibility("hidden"))) _Atomic uintptr_t table[TABLE_SIZE];

static inline uintptr_t table_entry(int fd)
{
    return (unsigned)fd < TABLE_SIZE ? atomic_load_explicit(&table[fd], memory_order_acquire)
                                     : ENTRY_IGNORED;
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
bool table_set(int fd, enum entry_kind kind, const void *pointer);

/* The same, but only if the descriptor is still unknown. */
bool table_classify(int fd, enum entry_kind kind, const void *pointer);

/* No descriptor from this one on has a pointer. */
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
