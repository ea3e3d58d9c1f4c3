/* Cuts, thresholds, the FIN, and rules that stack. */
#include "tests/unit/support/core_checks.h"

#define OPEN UINT32_MAX

struct ending {
    const char *lines;
    size_t bytes;
    uint32_t last_byte_ms;
    uint32_t down_ended_ms;
    uint32_t up_ended_ms;
    enum cut cut;
};

static uint32_t ms_since(uint64_t start_ns, uint64_t time_ns)
{
    return time_ns == NEVER ? OPEN : (uint32_t)((time_ns - start_ns) / NS_PER_MS);
}

/* The server sends 100 bytes at 100, 200 and 300 ms, and its FIN at 400 ms. */
static void check_endings(const struct ending *cases, size_t count)
{
    for (const struct ending *wanted = cases; wanted < cases + count; wanted++) {
        sim_publish("");
        uint64_t start_ns = sim_now_ns();
        struct wire *wire = sim_connect_under(wanted->lines);
        for (uint64_t ms = 100; ms <= 400; ms += 100) {
            sim_run_until(start_ns + MS(ms));
            if (ms < 400)
                sim_send(wire, DOWN, 100);
        }
        sim_finish(wire, DOWN);
        sim_run_until(start_ns + MS(9999));

        const struct receipt *got = wire->got;
        struct ending seen = {wanted->lines,
                              got[DOWN].size,
                              ms_since(start_ns, came_ns(wire, got[DOWN].size - 1)),
                              ms_since(start_ns, got[DOWN].ended_ns),
                              ms_since(start_ns, got[UP].ended_ns),
                              wire->flow.cut};
        if (memcmp(&seen, wanted, sizeof seen) != 0 || sim_damage(&got[DOWN]))
            fail_msg("%s: %zu bytes by %u ms, ends at %u and %u ms, cut %d", seen.lines, seen.bytes,
                     seen.last_byte_ms, seen.down_ended_ms, seen.up_ended_ms, seen.cut);
    }
}

static void cuts_by_size_and_by_time(void **state)
{
    (void)state;
    static const struct ending cases[] = {
        {"cut=reset", 0, OPEN, 100, 100, CUT_RESET},
        {"cut=reset cut_after=0B", 0, OPEN, 100, 100, CUT_RESET},
        {"cut=reset cut_after=0s", 0, OPEN, 0, 0, CUT_RESET},
        {"cut=reset cut_after=150B", 150, 200, 200, 200, CUT_RESET},
        {"cut=close cut_after=100B", 100, 100, 100, 100, CUT_CLOSE},
        {"cut=close cut_after=301B", 300, 300, 400, OPEN, CUT_NONE},
        {"cut=close cut_after=250ms", 200, 200, 250, 250, CUT_CLOSE},
        {"cut=reset cut_after=1s", 300, 300, 400, 1000, CUT_RESET},
        {"cut=half_close cut_after=1B", 1, 100, 100, OPEN, CUT_NONE},
        {"cut=half_close cut_after=50ms stream=up", 300, 300, 400, 50, CUT_NONE},
        {"cut=reset stream=up", 300, 300, 400, OPEN, CUT_NONE},
        {"cut=hang cut_after=150B", 150, 200, OPEN, OPEN, CUT_NONE},
        {"cut=hang cut_after=350ms", 300, 300, OPEN, OPEN, CUT_NONE},
        {"cut=hang duration=1s", 300, 1000, 1000, OPEN, CUT_NONE},
    };
    check_endings(cases, COUNT(cases));
}

static void delays_and_thresholds(void **state)
{
    (void)state;
    static const struct ending cases[] = {
        {"delay=1s stream=up", 300, 300, 400, OPEN, CUT_NONE},
        {"close_delay=1s", 300, 300, 1400, OPEN, CUT_NONE},
        {"delay=50ms close_delay=1s", 300, 350, 1450, OPEN, CUT_NONE},
        {"delay=50ms cut=reset", 0, OPEN, 150, 150, CUT_RESET},
        {"delay=50ms cut=reset cut_after=250ms", 200, 250, 300, 300, CUT_RESET},
        {"delay=1s duration=500ms", 300, 500, 500, OPEN, CUT_NONE},
        {"after=150B cut=reset", 150, 200, 200, 200, CUT_RESET},
        {"after=150ms cut=reset", 100, 100, 200, 200, CUT_RESET},
        {"after=250B cut=reset cut_after=50ms", 250, 300, 300, 300, CUT_RESET},
        {"after=250ms cut=reset cut_after=50B", 200, 200, 300, 300, CUT_RESET},
        {"after=250B bandwidth=100B/s", 300, 800, 800, OPEN, CUT_NONE},
        {"after=350ms delay=1s", 300, 300, 1400, OPEN, CUT_NONE},
        {"start=150ms cut=close cut_after=30B", 130, 200, 200, 200, CUT_CLOSE},
    };
    check_endings(cases, COUNT(cases));
}

static void rules_stack(void **state)
{
    (void)state;
    static const struct ending cases[] = {
        {"delay=100ms\ndelay=150ms", 300, 550, 650, OPEN, CUT_NONE},
        {"bandwidth=100B/s\nbandwidth=200B/s", 300, 3100, 3100, OPEN, CUT_NONE},
        {"bandwidth=200B/s\nbandwidth=100B/s", 300, 3100, 3100, OPEN, CUT_NONE},
        {"delay=1s\nbandwidth=100B/s", 300, 4100, 4100, OPEN, CUT_NONE},
        {"drip=100B/1s\ndrip=100B/200ms", 300, 2100, 2100, OPEN, CUT_NONE},
        {"cut=reset cut_after=250B\ncut=close cut_after=50B", 50, 100, 100, 100, CUT_CLOSE},
        {"cut=reset cut_after=250B\ncut=close cut_after=150ms", 100, 100, 150, 150, CUT_CLOSE},
        {"cut=hang\ncut=reset cut_after=1s", 0, OPEN, 1000, 1000, CUT_RESET},
    };
    check_endings(cases, COUNT(cases));
}

static void a_late_call_lets_nothing_past_a_timed_cut(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("bandwidth=1kB/s cut=close cut_after=105ms");
    sim_send(wire, DOWN, 1000);
    sim_sleep_until(MS(200));
    assert_intact(wire->got[DOWN], 100);
    assert_int_equal(wire->flow.cut, CUT_CLOSE);
}

static void a_hang_holds_a_fin_that_comes_alone(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("cut=hang");
    sim_finish(wire, DOWN);
    sim_run_until(MS(5000));
    sim_publish("");
    assert_int_equal(wire->got[DOWN].ended_ns, MS(5000));
}

static void an_emulated_connect_holds_both_streams(void **state)
{
    (void)state;
    struct wire *late = sim_connect_under("connect_delay=2s");
    late->plan.unit->firings->emulates_connect = true;
    flow_follow_plan(&late->flow);
    sim_send(late, UP, 1);
    sim_send(late, DOWN, 1);
    sim_run_until(MS(3000));
    assert_int_equal(came_ns(late, 0), MS(2000));
    assert_int_equal(late->got[UP].at_ns[0], MS(2000));
}

static void sizes_count_the_body_of_an_exchange(void **state)
{
    (void)state;
    static const char head[] = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
    static const struct {
        const char *words;
        size_t bytes;
    } cases[] = {
        {"path=/ cut=reset", 0},
        {"path=/ cut=reset cut_after=0B", sizeof head - 1},
        {"path=/ cut=reset cut_after=3B", sizeof head - 1 + sizeof "2\r\nab\r\n2\r\nc" - 1},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct wire *wire = sim_connect_under(cases[i].words);
        sim_say(wire, UP, "GET / HTTP/1.1\r\n\r\n");
        sim_say(wire, DOWN, head);
        sim_say(wire, DOWN, "2\r\nab\r\n2\r\ncd\r\n0\r\n\r\n");
        assert_int_equal(wire->got[UP].size, 18);
        assert_int_equal(wire->got[DOWN].size, cases[i].bytes);
        assert_int_equal(wire->flow.cut, CUT_RESET);
    }
}

static void a_cut_by_size_is_exact_for_any_split_and_pace(void **state)
{
    (void)state;
    static const char *const paces[] = {"", "delay=3ms jitter=9ms", "bandwidth=70kB/s",
                                        "drip=77B/2ms"};
    for (uint64_t seed = 0; seed < 60; seed++) {
        sim_seed(seed);
        size_t size = 1 + sim_random(5000);
        char lines[200];
        snprintf(lines, sizeof lines, "%s cut=close cut_after=%zuB\n%s", paces[seed % 4], size,
                 paces[sim_random(4)]);
        struct wire *wire = sim_connect_under(lines);
        while (wire->got[DOWN].sent < size) {
            sim_send(wire, DOWN, sim_random(600));
            sim_run_until(sim_now_ns() + sim_random(MS(5)));
        }
        sim_run_until(sim_now_ns() + MS(1000));
        assert_intact(wire->got[DOWN], size);
        assert_int_equal(wire->got[DOWN].ended_ns, came_ns(wire, size - 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(cuts_by_size_and_by_time),
        SIMULATED(delays_and_thresholds),
        SIMULATED(rules_stack),
        SIMULATED(a_late_call_lets_nothing_past_a_timed_cut),
        SIMULATED(a_hang_holds_a_fin_that_comes_alone),
        SIMULATED(an_emulated_connect_holds_both_streams),
        SIMULATED(sizes_count_the_body_of_an_exchange),
        SIMULATED(a_cut_by_size_is_exact_for_any_split_and_pace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
