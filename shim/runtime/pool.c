#include "shim/runtime/pool.h"

#include "core/base/basics.h"
#include "shim/runtime/guard.h"

#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARENA_BYTES (1 << 20)
#define GRAIN_BYTES 16
#define FINE_MAX_BYTES 1024 /* sizes go up by the grain to here, and then double */
#define CLASSES (FINE_MAX_BYTES / GRAIN_BYTES + 7)

struct block {
    struct block *next;
    bool trimmed;
};

struct extent {
    char *next;
    char *end;
};

static alignas(4096) char reserve[2 * ARENA_BYTES];

static struct {
    struct lock lock;
    struct block *free[CLASSES];
    struct extent fresh[CLASSES]; /* carved on demand, so that untouched pages cost nothing */
    struct extent arena;
    size_t reserve_used;
    _Atomic size_t bytes_in_use;
    _Atomic bool low;
} pool;

static int class_of(size_t size, size_t *class_bytes)
{
    int size_class = (int)((size + GRAIN_BYTES - 1) / GRAIN_BYTES) + !size;
    *class_bytes = (size_t)size_class * GRAIN_BYTES;
    if (size <= FINE_MAX_BYTES)
        return size_class;
    size_class = FINE_MAX_BYTES / GRAIN_BYTES;
    for (*class_bytes = FINE_MAX_BYTES; *class_bytes < size; *class_bytes *= 2)
        size_class++;
    return size_class;
}

static char *map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool renew_arena(void)
{
    char *arena = map(ARENA_BYTES);
    atomic_store(&pool.low, !arena);
    if (arena)
        pool.arena = (struct extent){arena, arena + ARENA_BYTES};
    return arena != NULL;
}

OUT_OF_LINE static char *take_slab(void)
{
    if (pool.arena.next != pool.arena.end || renew_arena())
        return (pool.arena.next += POOL_BLOCK_BYTES) - POOL_BLOCK_BYTES;
    if (pool.reserve_used == sizeof reserve)
        return NULL;
    return reserve + (pool.reserve_used += POOL_BLOCK_BYTES) - POOL_BLOCK_BYTES;
}

static void *take_block(int size_class, size_t class_bytes)
{
    struct block *block = pool.free[size_class];
    if (block) {
        pool.free[size_class] = block->next;
        return block;
    }
    struct extent *fresh = &pool.fresh[size_class];
    if ((size_t)(fresh->end - fresh->next) < class_bytes) {
        char *slab = take_slab();
        if (!slab)
            return NULL;
        *fresh = (struct extent){slab, slab + POOL_BLOCK_BYTES};
    }
    return (fresh->next += class_bytes) - class_bytes;
}

/* Under the lock. */
static void count(size_t change)
{
    atomic_store_explicit(&pool.bytes_in_use, pool_bytes_in_use() + change, memory_order_relaxed);
}

OUT_OF_LINE HOT_PATH void *pool_take(size_t size)
{
    void *memory = size > POOL_BLOCK_BYTES ? map(size) : NULL;
    lock_take(&pool.lock);
    if (size <= POOL_BLOCK_BYTES) {
        size_t class_bytes;
        int size_class = class_of(size, &class_bytes);
        memory = take_block(size_class, class_bytes);
    }
    count(memory ? size : 0);
    lock_drop(&pool.lock);
    return memory;
}

void *pool_take_zeroed(size_t size)
{
    void *memory = pool_take(size);
    return memory ? memset(memory, 0, size) : NULL;
}

OUT_OF_LINE HOT_PATH void pool_give(void *memory, size_t size)
{
    if (!memory)
        return;
    lock_take(&pool.lock);
    count(-size);
    if (size <= POOL_BLOCK_BYTES) {
        size_t class_bytes;
        int size_class = class_of(size, &class_bytes);
        struct block *block = memory;
        *block = (struct block){pool.free[size_class], false};
        pool.free[size_class] = block;
    }
    lock_drop(&pool.lock);
    if (size > POOL_BLOCK_BYTES)
        munmap(memory, size);
}

size_t pool_bytes_in_use(void)
{
    return atomic_load_explicit(&pool.bytes_in_use, memory_order_relaxed);
}

bool pool_is_low(void)
{
    if (!atomic_load_explicit(&pool.low, memory_order_relaxed))
        return false;
    lock_take(&pool.lock);
    bool low = pool.arena.next == pool.arena.end && !renew_arena();
    lock_drop(&pool.lock);
    return low;
}

void pool_trim(void)
{
    size_t page_bytes = (size_t)getpagesize();
    for (size_t size = 2 * page_bytes; size <= POOL_BLOCK_BYTES; size *= 2) {
        size_t class_bytes;
        int size_class = class_of(size, &class_bytes);
        /* The list is taken away meanwhile, so that nobody waits for these system calls. */
        lock_take(&pool.lock);
        struct block *blocks = pool.free[size_class];
        pool.free[size_class] = NULL;
        lock_drop(&pool.lock);

        struct block **end = &blocks;
        for (; *end; end = &(*end)->next) {
            if (!(*end)->trimmed)
                madvise((char *)*end + page_bytes, size - page_bytes, MADV_DONTNEED);
            (*end)->trimmed = true;
        }
        lock_take(&pool.lock);
        *end = pool.free[size_class];
        pool.free[size_class] = blocks;
        lock_drop(&pool.lock);
    }
}
