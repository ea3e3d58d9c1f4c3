/* The shim's memory, from mmap: the host's allocator may be what called the hook.
 *
 * For use inside the guard, from any thread. */
#ifndef SNAG_SHIM_RUNTIME_POOL_H
#define SNAG_SHIM_RUNTIME_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* The largest block that is pooled, and so the best size for scratch space. */
#define POOL_BLOCK_BYTES 65536

void *pool_take(size_t size);
void *pool_take_zeroed(size_t size);
void pool_give(void *memory, size_t size);

size_t pool_bytes_in_use(void);

/* Whether the system has refused memory and the pool lives on its reserve. That leaves room to
 * finish what was begun, so callers let their faults go before a byte is lost. */
bool pool_is_low(void);

/* Returns the pages of large free blocks to the system. */
void pool_trim(void);

#endif
