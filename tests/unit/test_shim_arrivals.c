/* The times at which waiting input came. */
#include "shim/runtime/arrivals.h"
#include "shim/runtime/pool.h"
#include "tests/unit/support/core_checks.h"

void *pool_take(size_t size)
{
    return fake_runtime.take(size);
}

void pool_give(void *memory, size_t size)
{
    fake_runtime.give(memory, size);
}

static uint64_t time_of(struct arrivals *arrivals, uint64_t position)
{
    return arrivals_find(arrivals, position, (struct arrival){0, NEVER}).time_ns;
}

static void a_byte_has_the_time_at_which_it_was_first_seen(void **state)
{
    (void)state;
    struct arrivals arrivals = {0};
    arrivals_add(&arrivals, (struct arrival){10, 1});
    arrivals_add(&arrivals, (struct arrival){10, 2});
    arrivals_add(&arrivals, (struct arrival){15, 3});
    assert_int_equal(arrivals_end(&arrivals), 15);
    assert_int_equal(time_of(&arrivals, 9), 1);
    assert_int_equal(time_of(&arrivals, 10), 3);
    assert_int_equal(time_of(&arrivals, 15), NEVER);
    assert_null(arrivals.list);
}

static void a_full_list_makes_no_byte_early(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        sim_seed(seed);
        struct arrivals arrivals = {0};
        uint64_t read = 0;
        for (uint64_t end = 1; end < 5 * (uint64_t)ARRIVALS_MAX; end++) {
            arrivals_add(&arrivals, (struct arrival){end, end});
            assert_int_equal(arrivals_end(&arrivals), end);
            if (sim_random(20) <= seed) {
                assert_in_range(time_of(&arrivals, read), read + 1, end);
                read++;
            }
        }
        arrivals_clear(&arrivals);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(a_byte_has_the_time_at_which_it_was_first_seen),
        SIMULATED(a_full_list_makes_no_byte_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
