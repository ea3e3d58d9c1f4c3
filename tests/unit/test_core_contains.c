/* `contains` rules: finding the text, and where a message and its reply end. */
#include "tests/unit/support/core_checks.h"

static void the_unit_is_one_message_and_its_reply(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("contains=SLOW delay=100ms");
    static const char *const commands[] = {"slow", "a SLOW SLOW b", "PING", "SLOW"};
    for (size_t i = 0; i < COUNT(commands); i++) {
        sim_say(wire, UP, commands[i]);
        sim_send(wire, DOWN, 1);
        sim_run_until(MS(1000 * i + 10));
        sim_send(wire, DOWN, 1);
        sim_run_until(MS(1000 * (i + 1)));
        assert_int_equal(came_ns(wire, 2 * i), MS(1000 * i + i % 2 * 100));
        assert_int_equal(came_ns(wire, 2 * i + 1), MS(1000 * i + i % 2 * 100 + 10));
    }
    assert_int_equal(sim_counters(0)->matched, 2);
}

static void a_held_reply_keeps_its_fault_and_its_place(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("contains=SLOW delay=100ms");
    sim_say(wire, UP, "SLOW");
    sim_send(wire, DOWN, 1);
    sim_say(wire, UP, "PING");
    sim_send(wire, DOWN, 1);
    sim_run_until(MS(999));
    assert_intact(wire->got[DOWN], 2);
    assert_int_equal(came_ns(wire, 0), MS(100));
    assert_null(wire->plan.scope.units);
}

static void a_reply_is_not_searched(void **state)
{
    (void)state;
    sim_say(sim_connect_under("contains=COMMIT cut=reset"), DOWN, "COMMIT");
    assert_int_equal(sim_counters(0)->matched, 0);
}

static void a_cut_loses_the_reply_or_the_message(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("contains=COMMIT cut=reset");
    sim_say(wire, UP, "COMMIT");
    sim_say(wire, DOWN, "OK");
    assert_int_equal(wire->got[UP].size, 6);
    assert_int_equal(wire->got[DOWN].size, 0);
    assert_int_equal(wire->flow.cut, CUT_RESET);

    wire = sim_connect_under("contains=COMMIT cut=reset stream=up");
    sim_say(wire, UP, "COMMIT");
    assert_int_equal(wire->got[UP].size, 0);
    assert_int_equal(wire->flow.cut, CUT_RESET);
}

static void a_final_rule_hides_later_ones_for_its_message(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("contains=safe final=yes pass\ncontains=DROP delay=1s");
    sim_say(wire, UP, "safe ");
    sim_say(wire, UP, "DROP");
    assert_int_equal(sim_counters(1)->matched, 0);
    sim_say(wire, DOWN, "OK");
    sim_say(wire, UP, "DROP");
    assert_int_equal(sim_counters(1)->matched, 1);
}

static void a_longer_text_may_be_added_in_mid_message(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("contains=abc delay=1s");
    sim_say(wire, UP, "ab");
    sim_publish("contains=a-much-longer-text delay=1s\ncontains=abc delay=1s");
    sim_say(wire, UP, "c");
    assert_int_equal(sim_counters(1)->matched, 1);
}

static void a_search_with_no_memory_is_reported(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("contains=abc delay=1s");
    fake_takes_remaining = 0;
    flow_offer(&wire->flow, UP, "abc", 3);
    assert_int_equal(sim_counters(0)->skipped, 1);
}

static void text_is_found_under_any_split_as_soon_as_it_is_whole(void **state)
{
    (void)state;
    struct wire *wire = sim_connect();
    for (uint64_t seed = 0; seed < 500; seed++) {
        sim_seed(seed);
        char texts[2][8] = {"a", "b"};
        random_text(texts[0] + 1, 2, "ab");
        random_text(texts[1] + 1, 6, "ab");
        char lines[100];
        snprintf(lines, sizeof lines, "contains=%s delay=1ms\ncontains=%s delay=1ms", texts[0],
                 texts[1]);
        sim_publish("");
        sim_publish(lines);
        char sent[128];
        for (size_t size = 0; size < 100;) {
            char *piece = sent + size;
            size += random_text(piece, 9, "ab");
            sim_say(wire, UP, piece);
            for (uint32_t i = 0; i < 2; i++)
                assert_int_equal(sim_counters(i)->matched, strstr(sent, texts[i]) != NULL);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(the_unit_is_one_message_and_its_reply),
        SIMULATED(a_held_reply_keeps_its_fault_and_its_place),
        SIMULATED(a_reply_is_not_searched),
        SIMULATED(a_cut_loses_the_reply_or_the_message),
        SIMULATED(a_final_rule_hides_later_ones_for_its_message),
        SIMULATED(a_longer_text_may_be_added_in_mid_message),
        SIMULATED(a_search_with_no_memory_is_reported),
        SIMULATED(text_is_found_under_any_split_as_soon_as_it_is_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
