/* The shim's allocator. */
#include "shim/runtime/pool.h"
#include "tests/unit/support/core_checks.h"

#include <sys/mman.h>
#include <unistd.h>

#define BLOCKS 200

static void blocks_are_aligned_and_never_overlap(void **state)
{
    (void)state;
    unsigned char *blocks[BLOCKS] = {0};
    size_t sizes[BLOCKS] = {0};
    size_t total = 0;
    for (int turn = 0; turn < 5000 + BLOCKS; turn++) {
        size_t index = turn < 5000 ? sim_random(BLOCKS) : (size_t)turn - 5000;
        for (size_t i = 0; i < sizes[index]; i++)
            if (blocks[index][i] != index)
                fail_msg("turn %d: a block of %zu bytes was overwritten", turn, sizes[index]);
        pool_give(blocks[index], sizes[index]);
        total -= sizes[index];
        total += sizes[index] = turn < 5000 ? sim_random(BIT(sim_random(18))) : 0;
        blocks[index] = memset(pool_take(sizes[index]), (int)index, sizes[index]);
        assert_int_equal((uintptr_t)blocks[index] % 16, 0);
        assert_int_equal(pool_bytes_in_use(), total);
    }
    assert_false(pool_is_low());
}

static void a_block_is_used_again_and_can_be_had_zeroed(void **state)
{
    (void)state;
    char *block = memset(pool_take(100), 'x', 100);
    pool_give(block, 100);
    assert_ptr_equal(pool_take_zeroed(97), block);
    assert_memory_equal(block, (char[97]){0}, 97);
    pool_give(block, 97);
    pool_give(NULL, 97);
    assert_int_equal(pool_bytes_in_use(), 0);
}

static bool is_resident(char *page)
{
    unsigned char flags = 0;
    assert_int_equal(mincore(page, 1, &flags), 0);
    return flags & 1;
}

static void trimming_gives_back_the_pages_of_free_blocks_alone(void **state)
{
    (void)state;
    size_t last = POOL_BLOCK_BYTES - (size_t)getpagesize();
    char *kept = memset(pool_take(POOL_BLOCK_BYTES), 'x', POOL_BLOCK_BYTES);
    char *freed = memset(pool_take(POOL_BLOCK_BYTES), 'x', POOL_BLOCK_BYTES);
    pool_give(freed, POOL_BLOCK_BYTES);
    pool_trim();
    assert_int_equal(is_resident(freed + last), !last);
    assert_int_equal(kept[last], 'x');
    assert_ptr_equal(pool_take(POOL_BLOCK_BYTES), freed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(blocks_are_aligned_and_never_overlap),
        SIMULATED(a_block_is_used_again_and_can_be_had_zeroed),
        SIMULATED(trimming_gives_back_the_pages_of_free_blocks_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
