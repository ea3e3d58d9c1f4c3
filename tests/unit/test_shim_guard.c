/* The guard and its locks, before and after the process has a second thread. */
#include "shim/runtime/guard.h"
#include "shim/runtime/kernel.h"
#include "tests/unit/support/core_checks.h"

#include <pthread.h>

#define TURNS 100000

static struct lock lock;
static int total;

static int find_libc(void **unused)
{
    (void)unused;
    real_find_libc();
    return 0;
}

static void the_guard_keeps_errno_and_is_not_entered_twice(void **state)
{
    (void)state;
    errno = EAGAIN;
    assert_true(guard_enter());
    assert_false(guard_enter());
    assert_false(guard_exclude());
    errno = EBADF;
    guard_leave();
    assert_int_equal(errno, EAGAIN);
}

static void *count(void *unused)
{
    for (int i = 0; i < TURNS; i++) {
        guard_return();
        lock_take(&lock);
        total++;
        lock_drop(&lock);
        guard_leave();
    }
    return unused;
}

static void a_lock_that_was_taken_alone_holds_against_a_new_thread(void **state)
{
    (void)state;
    pthread_t thread;
    assert_true(libc_is_alone());
    assert_true(guard_enter());
    lock_take(&lock);
    assert_int_equal(pthread_create(&thread, NULL, count, NULL), 0);
    while (!lock_is_wanted(&lock))
        kernel_nap(NS_PER_MS);
    assert_int_equal(total, 0);
    lock_drop(&lock);
    guard_leave();
    count(NULL);
    pthread_join(thread, NULL);
    assert_int_equal(total, 2 * TURNS);
    assert_true(guard_exclude());
    guard_admit();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(the_guard_keeps_errno_and_is_not_entered_twice),
        SIMULATED(a_lock_that_was_taken_alone_holds_against_a_new_thread),
    };
    return cmocka_run_group_tests(tests, find_libc, NULL);
}
