/* Both streams of a connection: room, letting go, want of memory, and that nothing is lost. */
#include "tests/unit/support/core_checks.h"

static void only_an_untouched_and_empty_stream_may_be_bypassed(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("delay=1s");
    assert_int_equal(flow_opaque(&wire->flow, DOWN), 0);
    assert_int_equal(flow_opaque(&wire->flow, UP), NEVER);
    wire->got[DOWN].stalled = true;
    sim_send(wire, DOWN, 10);
    sim_publish("");
    assert_int_equal(flow_opaque(&wire->flow, DOWN), 0);
    assert_int_equal(flow_room(&wire->flow, DOWN), 0);
    assert_false(flow_is_spent(&wire->flow));

    wire->got[DOWN].stalled = false;
    sim_publish("");
    assert_intact(wire->got[DOWN], 10);
    assert_int_equal(flow_opaque(&wire->flow, DOWN), NEVER);
    assert_true(flow_is_spent(&wire->flow));
}

static void room_suits_the_delay_and_the_rate(void **state)
{
    (void)state;
    static const struct {
        const char *lines;
        uint64_t bytes;
    } cases[] = {
        {"delay=1ms", DEFAULT_QUEUE_LIMIT_BYTES},
        {"cut=hang", 65536},
        {"drip=1B/1s", 65536},
        {"bandwidth=1MB/s", 200000},
        {"bandwidth=1MB/s\ndelay=900ms\nbandwidth=2MB/s", 2000000},
        {"bandwidth=1GB/s delay=1s", DEFAULT_QUEUE_LIMIT_BYTES},
    };
    struct wire *wire = sim_connect();
    for (size_t i = 0; i < COUNT(cases); i++) {
        sim_publish(cases[i].lines);
        assert_int_equal(flow_room(&wire->flow, DOWN), cases[i].bytes);
    }
}

static void a_full_queue_is_roomy_only_once_a_quarter_is_free(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("bandwidth=1MB/s");
    sim_send(wire, DOWN, flow_room(&wire->flow, DOWN));
    assert_int_equal(flow_room(&wire->flow, DOWN), 0);
    sim_run_until(MS(45));
    assert_true(flow_room(&wire->flow, DOWN) > 0);
    assert_false(flow_is_roomy(&wire->flow, DOWN));
    sim_run_until(MS(55));
    assert_true(flow_is_roomy(&wire->flow, DOWN));
}

static void a_cut_keeps_ready_bytes_and_discards_the_rest(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("drip=10B/1s stream=both");
    wire->got[DOWN].stalled = true;
    sim_send(wire, DOWN, 30);
    flow_cut(&wire->flow, CUT_CLOSE, UP);
    wire->got[DOWN].stalled = false;
    sim_send(wire, DOWN, 30);
    sim_send(wire, UP, 30);
    sim_run_until(MS(9999));
    assert_intact(wire->got[DOWN], 10);
    assert_int_equal(wire->got[UP].size, 0);
}

static void a_half_close_outlasts_its_rule_and_spares_the_other_stream(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("cut=half_close cut_after=5B");
    sim_send(wire, DOWN, 10);
    sim_publish("");
    sim_send(wire, DOWN, 10);
    sim_send(wire, UP, 10);
    assert_intact(wire->got[DOWN], 5);
    assert_intact(wire->got[UP], 10);
    assert_false(flow_is_spent(&wire->flow));
}

static void letting_go_frees_every_byte_and_says_why(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("cut=hang");
    sim_send(wire, DOWN, 100000);
    sim_finish(wire, DOWN);
    flow_let_go(&wire->flow, "exit");
    sim_sleep_until(0);
    assert_intact(wire->got[DOWN], 100000);
    assert_int_equal(wire->got[DOWN].ended_ns, 0);
    assert_string_equal(sim_last_event(0).reason, "exit");
}

static void what_only_began_like_a_request_is_let_through(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("status=500");
    sim_say(wire, UP, "GET /a");
    sim_run_until(UNSURE_NS - 1);
    assert_int_equal(wire->got[UP].size, 0);
    sim_run_until(UNSURE_NS);
    assert_int_equal(wire->got[UP].size, 6);
}

static void want_of_memory_never_leaves_a_gap_in_the_stream(void **state)
{
    (void)state;
    sim_publish("delay=1ms\ncontains=a jitter=1ms\npath=/ delay=1ms");
    size_t resets = 0;
    for (long takes = 0; takes < 12; takes++) {
        fake_takes_remaining = takes;
        struct wire *wire = sim_connect();
        sim_say(wire, UP, "a\n");
        sim_send(wire, DOWN, 100000);
        fake_takes_remaining = -1;
        sim_send(wire, DOWN, 100);
        sim_run_until(sim_now_ns() + MS(2000));
        resets += wire->flow.cut == CUT_RESET;
        assert_intact(wire->got[DOWN], wire->flow.cut ? wire->got[DOWN].size : 100100);
        if (wire->flow.cut)
            assert_non_null(strstr(sim_last_event(0).reason, "out of memory"));
    }
    assert_in_range(resets, 1, 11);
}

static void publish_lossless_rules(void)
{
    static const char *const matches[] = {
        "", "", "contains=a", "probability=50%", "final=yes", "start=5ms duration=9ms every=20ms"};
    static const char *const effects[] = {"delay=7ms",
                                          "jitter=20ms",
                                          "bandwidth=300kB/s",
                                          "bandwidth=1MB/s shared=yes",
                                          "drip=700B/1ms",
                                          "delay=3ms after=2kB",
                                          "drip=999B/2ms after=4ms",
                                          "cut=hang",
                                          "cut=hang cut_after=3kB",
                                          "cut=hang cut_after=6ms",
                                          "close_delay=9ms",
                                          "path=/ delay=2ms"};
    static const char *const streams[] = {"down", "up", "both"};
    static char lines[3][100];
    /* Most lines stay, so that firings live through changes beside them. */
    for (size_t i = 0; i < COUNT(lines); i++) {
        if (sim_now_ns() && sim_random(3))
            continue;
        const char *match = matches[sim_random(COUNT(matches))];
        const char *effect = effects[sim_random(COUNT(effects))];
        snprintf(lines[i], sizeof lines[i], "%s %s stream=%s", match, effect,
                 streams[sim_random(COUNT(streams))]);
    }
    char text[sizeof lines + 1];
    snprintf(text, sizeof text, "%s\n%s\n%s", lines[0], lines[1], lines[2]);
    sim_publish(text);
}

static void act_at_random(struct wire *wire)
{
    enum direction direction = (enum direction)sim_random(DIRECTIONS);
    uint64_t action = sim_random(10);
    if (action < 5)
        sim_send(wire, direction, sim_random(action ? 300 : 20000));
    else if (action < 7)
        sim_run_until(sim_now_ns() + sim_random(MS(10)));
    else if (action == 7)
        sim_sleep_until(sim_now_ns() + sim_random(MS(30)));
    else if (action == 8)
        wire->got[direction].stalled = sim_random(2);
    else
        publish_lossless_rules();
}

static void lossless_rules_lose_nothing_however_they_change(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        assert_int_equal(sim_end(state), 0);
        sim_begin(state);
        sim_seed(seed);
        publish_lossless_rules();
        struct wire *wire = sim_connect();
        for (int i = 0; i < 80; i++)
            act_at_random(wire);
        for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
            wire->got[direction].stalled = false;
            sim_finish(wire, direction);
        }
        sim_publish("");
        for (const struct receipt *got = wire->got; got < wire->got + DIRECTIONS; got++)
            if (got->size != got->sent || sim_damage(got) || got->ended_ns == NEVER)
                fail_msg("seed %d: %zu of %zu bytes", (int)seed, got->size, got->sent);
        assert_true(flow_is_spent(&wire->flow));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(only_an_untouched_and_empty_stream_may_be_bypassed),
        SIMULATED(room_suits_the_delay_and_the_rate),
        SIMULATED(a_full_queue_is_roomy_only_once_a_quarter_is_free),
        SIMULATED(a_cut_keeps_ready_bytes_and_discards_the_rest),
        SIMULATED(a_half_close_outlasts_its_rule_and_spares_the_other_stream),
        SIMULATED(letting_go_frees_every_byte_and_says_why),
        SIMULATED(what_only_began_like_a_request_is_let_through),
        SIMULATED(want_of_memory_never_leaves_a_gap_in_the_stream),
        SIMULATED(lossless_rules_lose_nothing_however_they_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
