/* The heap of timers. */
#include "core/base/timers.h"
#include "tests/unit/support/core_checks.h"

#define TIMERS 300

static void a_timer_can_be_moved_and_removed(void **state)
{
    (void)state;
    struct timers timers = {.runtime = &fake_runtime};
    struct timer one = {0};
    struct timer other = {0};
    assert_true(timers_set(&timers, &one, NEVER));
    assert_null(timers_first(&timers).timer);
    assert_true(timers_set(&timers, &one, 5) && timers_set(&timers, &other, 7));
    assert_ptr_equal(timers_first(&timers).timer, &one);
    timers_set(&timers, &one, 9);
    assert_ptr_equal(timers_first(&timers).timer, &other);
    timers_set(&timers, &other, NEVER);
    assert_int_equal(timers_first(&timers).due_ns, 9);
    assert_int_equal(timers.count, 1);
    timers_clear(&timers);
    assert_int_equal(timers_first(&timers).due_ns, NEVER);
}

static void the_first_is_the_earliest_under_any_changes(void **state)
{
    (void)state;
    static struct timer all[TIMERS];
    uint64_t due_ns[TIMERS];
    size_t taken_bytes = fake_bytes_taken;
    struct timers timers = {.runtime = &fake_runtime};
    memset(due_ns, 0xff, sizeof due_ns);
    for (int turn = 0; turn < 20000; turn++) {
        size_t index = sim_random(TIMERS);
        due_ns[index] = sim_random(4) ? sim_random(1000) : NEVER;
        assert_true(timers_set(&timers, &all[index], due_ns[index]));
        uint64_t earliest_ns = NEVER;
        for (size_t i = 0; i < TIMERS; i++)
            earliest_ns = least(earliest_ns, due_ns[i]);
        struct timer_entry first = timers_first(&timers);
        assert_int_equal(first.due_ns, earliest_ns);
        assert_int_equal(first.timer ? due_ns[first.timer - all] : NEVER, earliest_ns);
    }
    timers_clear(&timers);
    assert_int_equal(fake_bytes_taken, taken_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(a_timer_can_be_moved_and_removed),
        SIMULATED(the_first_is_the_earliest_under_any_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
