/* Delay, jitter, bandwidth, drip and corruption: when each byte comes, and as what. */
#include "tests/unit/support/core_checks.h"

static void a_delay_keeps_the_gaps_and_does_not_accumulate(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("delay=300ms");
    for (size_t i = 0; i < 50; i++) {
        sim_send(wire, DOWN, 1000);
        sim_run_until(MS(20 * (i + 1)));
    }
    sim_finish(wire, DOWN);
    sim_run_until(MS(9999));
    assert_intact(wire->got[DOWN], 50000);
    for (size_t i = 0; i < 50000; i++)
        assert_int_equal(came_ns(wire, i), MS(300 + i / 1000 * 20));
    assert_int_equal(wire->got[DOWN].ended_ns, MS(1300));
}

static void jitter_fills_its_range_however_often_it_is_asked(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("delay=10ms jitter=40ms");
    size_t quarters[4] = {0};
    for (size_t i = 0; i < 400; i++) {
        sim_send(wire, DOWN, 1);
        uint64_t due_ns = wire->wake_ns;
        sim_sleep_until(due_ns - 1);
        sim_run_until(MS(100 * (i + 1)));
        assert_int_equal(came_ns(wire, i), due_ns);
        assert_in_range(due_ns - MS(100 * i), MS(10), MS(50));
        quarters[(due_ns - MS(100 * i + 10)) / (MS(10) + 1)]++;
    }
    for (size_t i = 0; i < COUNT(quarters); i++)
        assert_in_range(quarters[i], 70, 130);
}

static void no_byte_beats_the_bandwidth_and_the_last_is_on_time(void **state)
{
    (void)state;
    static const uint64_t rates[] = {3, 70, 999, 56000, 1000000, 30000000};
    for (size_t i = 0; i < COUNT(rates); i++) {
        char words[64];
        snprintf(words, sizeof words, "bandwidth=%lluB/s", (unsigned long long)rates[i]);
        struct wire *wire = sim_connect_under(words);
        uint64_t start_ns = sim_now_ns();
        size_t size = least(rates[i] * 2, 200000);
        sim_send(wire, DOWN, size);
        sim_run_until(start_ns + MS(3000));
        assert_intact(wire->got[DOWN], size);
        for (size_t j = 0; j < size; j++)
            assert_true((came_ns(wire, j) - start_ns) * rates[i] >= (j + 1) * NS_PER_S);
        assert_true(came_ns(wire, size - 1) - start_ns < size * NS_PER_S / rates[i] + MS(1));
    }
}

static void idle_time_earns_no_burst(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("bandwidth=1kB/s");
    sim_run_until(MS(5000));
    sim_send(wire, DOWN, 100);
    sim_run_until(MS(9999));
    assert_int_equal(came_ns(wire, 99), MS(5100));
}

static void a_stall_is_made_up_for_only_in_part(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("bandwidth=1kB/s");
    sim_send(wire, DOWN, 9000);
    sim_sleep_until(MS(100));
    assert_int_equal(wire->got[DOWN].size, 100);
    sim_sleep_until(MS(5000));
    assert_in_range(wire->got[DOWN].size, 350, 360);
}

static void a_shared_bandwidth_is_one_fair_budget(void **state)
{
    (void)state;
    struct wire *wires[] = {sim_connect_under("bandwidth=10kB/s shared=yes"), sim_connect()};
    sim_send(wires[0], DOWN, 5000);
    sim_send(wires[1], DOWN, 5000);
    sim_run_until(MS(9999));
    assert_int_equal(came_ns(wires[0], 4999), MS(990));
    assert_int_equal(came_ns(wires[1], 4999), MS(1000));
}

static void a_drip_keeps_its_size_and_beat_across_writes(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("drip=10B/50ms");
    sim_send(wire, DOWN, 13);
    sim_run_until(MS(1));
    sim_send(wire, DOWN, 32);
    sim_run_until(MS(9999));
    assert_intact(wire->got[DOWN], 45);
    for (size_t i = 0; i < 45; i++)
        assert_int_equal(came_ns(wire, i), MS(i / 10 * 50));
}

static void bytes_that_miss_a_piece_wait_for_the_next(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("drip=10B/50ms");
    sim_send(wire, DOWN, 3);
    sim_run_until(MS(1));
    sim_send(wire, DOWN, 3);
    sim_run_until(MS(9999));
    assert_int_equal(came_ns(wire, 3), MS(50));
}

static void late_drips_do_not_run_together(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("drip=1B/50ms");
    sim_send(wire, DOWN, 5);
    sim_sleep_until(MS(60));
    sim_run_until(MS(100));
    sim_sleep_until(MS(1000));
    sim_run_until(MS(9999));
    static const uint64_t expected_ms[] = {0, 60, 100, 1000, 1050};
    for (size_t i = 0; i < COUNT(expected_ms); i++)
        assert_int_equal(came_ns(wire, i), MS(expected_ms[i]));
}

static void corruption_does_not_depend_on_the_split_of_writes(void **state)
{
    (void)state;
    struct wire *whole = sim_connect_under("corrupt=10%");
    sim_counters(0)->matched = 0;
    struct wire *split = sim_connect();
    sim_send(whole, DOWN, 20000);
    while (split->got[DOWN].sent < 20000)
        sim_send(split, DOWN, sim_random(50));
    assert_memory_equal(whole->got[DOWN].data, split->got[DOWN].data, 20000);
    assert_in_range(sim_damage(&whole->got[DOWN]), 1850, 2150);
}

static void corruption_counts_only_once_it_flips_a_byte(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("corrupt=100% after=5B");
    sim_send(wire, DOWN, 5);
    assert_int_equal(sim_counters(0)->applied, 0);
    sim_send(wire, DOWN, 1);
    assert_int_equal(sim_counters(0)->applied, 1);
    assert_int_equal(sim_damage(&wire->got[DOWN]), 1);
    assert_int_equal(wire->got[DOWN].data[5], sim_byte(5) ^ 0xff);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(a_delay_keeps_the_gaps_and_does_not_accumulate),
        SIMULATED(jitter_fills_its_range_however_often_it_is_asked),
        SIMULATED(no_byte_beats_the_bandwidth_and_the_last_is_on_time),
        SIMULATED(idle_time_earns_no_burst),
        SIMULATED(a_stall_is_made_up_for_only_in_part),
        SIMULATED(a_shared_bandwidth_is_one_fair_budget),
        SIMULATED(a_drip_keeps_its_size_and_beat_across_writes),
        SIMULATED(bytes_that_miss_a_piece_wait_for_the_next),
        SIMULATED(late_drips_do_not_run_together),
        SIMULATED(corruption_does_not_depend_on_the_split_of_writes),
        SIMULATED(corruption_counts_only_once_it_flips_a_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
