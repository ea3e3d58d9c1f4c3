/* The table of descriptors. */
#include "shim/runtime/real.h"
#include "shim/runtime/table.h"
#include "tests/unit/support/core_checks.h"

static uint64_t thing;

static void an_entry_gives_its_pointer_only_as_its_own_kind(void **state)
{
    (void)state;
    static const int numbers[] = {7, 63, 64, TABLE_NEAR - 1, TABLE_NEAR, TABLE_SIZE - 1};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        int fd = numbers[i];
        assert_int_equal(table_entry(fd), ENTRY_UNKNOWN);
        assert_true(table_set(fd, entry_of(ENTRY_EPOLL_SET, &thing)));
        assert_ptr_equal(table_get(fd, ENTRY_EPOLL_SET), &thing);
        assert_null(table_get(fd, ENTRY_CONN));
        assert_int_equal(table_find(ENTRY_EPOLL_SET, &thing), fd);
        assert_int_equal(table_end(), fd + 1);
        table_set(fd, ENTRY_VACANT);
        assert_int_equal(table_find(ENTRY_EPOLL_SET, &thing), -1);
    }
    assert_int_equal(table_known_low, BIT(7) | BIT(63));
    table_set(7, ENTRY_UNKNOWN);
    assert_int_equal(table_known_low, BIT(63));
}

static void numbers_beyond_it_are_ignored(void **state)
{
    (void)state;
    assert_false(table_set(-1, ENTRY_LISTENER));
    assert_false(table_set(TABLE_SIZE, ENTRY_LISTENER));
    assert_int_equal(table_entry(-1), ENTRY_IGNORED);
    assert_int_equal(table_entry(TABLE_SIZE), ENTRY_IGNORED);
}

static void only_the_first_to_classify_a_descriptor_does(void **state)
{
    (void)state;
    assert_true(table_classify(9, ENTRY_LISTENER));
    assert_false(table_classify(9, ENTRY_IGNORED));
    assert_int_equal(table_entry(9), ENTRY_LISTENER);
    table_set(9, ENTRY_VACANT);
    assert_true(table_classify(9, ENTRY_IGNORED));
}

static void a_descriptor_of_the_shims_keeps_clear_of_low_numbers(void **state)
{
    (void)state;
    _Atomic int holder = -1;
    int low = open("/dev/null", O_RDONLY | O_CLOEXEC);
    assert_false(own_adopt(-1, &holder));
    assert_true(own_adopt(low, &holder));
    int own = holder;
    assert_true(own >= 40);
    assert_int_equal(fcntl(low, F_GETFD), -1);
    assert_int_equal(fcntl(own, F_GETFD), FD_CLOEXEC);
    assert_ptr_equal(table_get(own, ENTRY_OWN), &holder);
    own_close(&holder);
    assert_int_equal(holder, -1);
    assert_int_equal(fcntl(own, F_GETFD), -1);
    assert_int_equal(table_entry(own), ENTRY_VACANT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(an_entry_gives_its_pointer_only_as_its_own_kind),
        SIMULATED(numbers_beyond_it_are_ignored),
        SIMULATED(only_the_first_to_classify_a_descriptor_does),
        SIMULATED(a_descriptor_of_the_shims_keeps_clear_of_low_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
