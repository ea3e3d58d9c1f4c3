/* Allocation for the `snag` program, which says so and exits when memory runs out. */
#ifndef SNAG_CONTROL_UTIL_MEMORY_H
#define SNAG_CONTROL_UTIL_MEMORY_H

#include <stddef.h>

/* Returns the result of an allocating call, unless it is NULL. */
void *must(void *memory) __attribute__((returns_nonnull));

/* `count` zeroed items, for free(). `count` may be 0. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* free(), in the form that the core's runtime takes. */
void memory_give(void *memory, size_t size);

#endif
