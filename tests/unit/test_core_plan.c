/* Which rules a connection draws, as rules and windows come and go. */
#include "tests/unit/support/core_checks.h"

static size_t live_count(const struct plan *plan)
{
    size_t count = 0;
    FOR_LIVE_FIRINGS (firing, plan->unit)
        count++;
    return count;
}

static void a_connection_that_no_rule_wants_takes_no_memory(void **state)
{
    (void)state;
    sim_publish("port=81 delay=1s\nprobability=0 delay=1s\npass\nport=81 status=500");
    size_t taken = fake_bytes_taken;
    struct wire *wire = sim_connect();
    assert_int_equal(fake_bytes_taken, taken);
    assert_false(plan_is_busy(&wire->plan));
    assert_int_equal(wire->plan.next_edge_ns, NEVER);
}

static void a_rule_is_drawn_once_while_others_change(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("delay=1s\nprobability=0 delay=2s");
    sim_publish("jitter=1s\ndelay=1s\nprobability=0 delay=2s");
    assert_int_equal(live_count(&wire->plan), 2);
    sim_publish("probability=0 delay=2s\ndelay=1s");
    assert_int_equal(live_count(&wire->plan), 1);
    assert_int_equal(sim_counters(0)->matched, 1);
    assert_int_equal(sim_counters(1)->matched, 1);
    sim_publish("");
    assert_false(plan_is_busy(&wire->plan));
}

static void a_final_rule_hides_later_ones_while_it_is_there(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("delay=1s\nstatus=500");
    sim_publish("final=yes pass\ndelay=1s\nstatus=500");
    assert_false(plan_is_busy(&wire->plan));
    sim_publish("final=yes port=81 pass\ndelay=1s\nstatus=500");
    assert_int_equal(live_count(&wire->plan), 1);
    assert_true(plan_reads(&wire->plan, UNIT_EXCHANGE));
}

static void a_final_rule_hides_others_even_when_it_does_not_fire(void **state)
{
    (void)state;
    assert_null(sim_connect_under("final=yes probability=0 delay=1s\ndelay=2s")->plan.unit);
    assert_int_equal(sim_counters(1)->matched, 0);
}

static void each_opening_of_a_window_is_a_new_draw(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("start=10ms duration=20ms every=100ms delay=1s");
    for (uint64_t ms = 0; ms < 250; ms++) {
        sim_run_until(MS(ms));
        assert_int_equal(live_count(&wire->plan), ms % 100 >= 10 && ms % 100 < 30);
    }
    assert_int_equal(sim_counters(0)->matched, 3);
}

static void a_window_that_closed_and_opened_unseen_is_a_new_draw(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("duration=20ms every=100ms delay=1s");
    sim_sleep_until(MS(305));
    assert_int_equal(sim_counters(0)->matched, 2);
    assert_int_equal(live_count(&wire->plan), 1);
    assert_int_equal(wire->plan.unit->firings->since_ns, FAKE_START_NS + MS(300));
}

static void switching_off_and_on_unseen_is_a_new_draw(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("delay=1s");
    struct snapshot *again = fake_snapshot(wire->plan.scope.snapshot->set, 0);
    again->set->rules[0].enabled_generation++;
    plan_update(&wire->plan, again, PLAN_OPEN);
    snapshot_release(again);
    assert_int_equal(live_count(&wire->plan), 1);
    assert_int_equal(wire->plan.unit->firings->ordinal, 1);
}

static void a_dial_draws_connect_rules_first_and_the_rest_once_open(void **state)
{
    (void)state;
    struct snapshot *snapshot = sim_publish("delay=1s\nconnect_delay=1s\nstatus=500");
    struct plan plan = {.scope = fake_scope(snapshot, SIDE_CLIENT)};
    plan.scope.snapshot = NULL;
    plan_update(&plan, snapshot, PLAN_DIALLING);
    plan_update(&plan, snapshot, PLAN_DIALLING);
    assert_int_equal(sim_counters(0)->matched, 0);
    assert_int_equal(sim_counters(1)->matched, 1);
    assert_true(plan.awaits_opening && !plan_reads(&plan, UNIT_EXCHANGE));

    plan_update(&plan, snapshot, PLAN_OPENING);
    assert_int_equal(sim_counters(0)->matched, 1);
    assert_int_equal(sim_counters(1)->matched, 1);
    assert_true(!plan.awaits_opening && plan_reads(&plan, UNIT_EXCHANGE));
    assert_ptr_equal(plan.unit->firings->rule, &snapshot->set->rules[0]);
    plan_clear(&plan);
}

static void connect_rules_spare_an_open_connection(void **state)
{
    (void)state;
    struct wire *wire = sim_connect();
    sim_publish("connect=refuse");
    assert_null(wire->plan.unit);
    assert_int_equal(sim_counters(0)->matched, 0);
    assert_non_null(sim_connect()->plan.unit);
}

static void the_plan_says_what_later_units_may_need(void **state)
{
    (void)state;
    enum { HTTP = 1, MESSAGES = 2, HOLDS_UP = 4, EDITS = 8 };
    static const struct {
        const char *words;
        int needs;
    } cases[] = {
        {"delay=1s stream=up", 0},
        {"path=/a delay=1s", HTTP},
        {"path=/a pass then delay=1s stream=both", HTTP | HOLDS_UP},
        {"status=500", HTTP | EDITS},
        {"contains=a delay=1s", MESSAGES},
        {"contains=a cut=reset stream=up", MESSAGES | HOLDS_UP},
        {"start=1s status=500", 0},
    };
    const struct plan *plan = &sim_connect()->plan;
    for (size_t i = 0; i < COUNT(cases); i++) {
        sim_publish(cases[i].words);
        int needs = plan_reads(plan, UNIT_EXCHANGE) * HTTP |
                    plan_reads(plan, UNIT_MESSAGE) * MESSAGES | plan->may_hold_up * HOLDS_UP |
                    plan->may_edit * EDITS;
        if (needs != cases[i].needs)
            fail_msg("%s: %d", cases[i].words, needs);
    }
}

static void an_obstacle_reports_each_rule_once(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("delay=1s");
    plan_obstruct(&wire->plan, "stdio");
    assert_int_equal(sim_counters(0)->skipped, 1);
    sim_publish("delay=1s\njitter=1s\nstatus=500");
    sim_publish("delay=1s\njitter=1s\nstatus=500");
    for (uint32_t i = 0; i < 3; i++) {
        assert_int_equal(sim_counters(i)->skipped, 1);
        assert_string_equal(sim_last_event(i).reason, "stdio");
    }
    assert_false(plan_is_busy(&wire->plan));
}

static void an_obstacle_reports_an_http_rule_beside_a_connection_rule(void **state)
{
    (void)state;
    plan_obstruct(&sim_connect_under("delay=1s\nstatus=500")->plan, "stdio");
    assert_int_equal(sim_counters(0)->skipped, 1);
    assert_int_equal(sim_counters(1)->skipped, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(a_connection_that_no_rule_wants_takes_no_memory),
        SIMULATED(a_rule_is_drawn_once_while_others_change),
        SIMULATED(a_final_rule_hides_later_ones_while_it_is_there),
        SIMULATED(a_final_rule_hides_others_even_when_it_does_not_fire),
        SIMULATED(each_opening_of_a_window_is_a_new_draw),
        SIMULATED(a_window_that_closed_and_opened_unseen_is_a_new_draw),
        SIMULATED(switching_off_and_on_unseen_is_a_new_draw),
        SIMULATED(a_dial_draws_connect_rules_first_and_the_rest_once_open),
        SIMULATED(connect_rules_spare_an_open_connection),
        SIMULATED(the_plan_says_what_later_units_may_need),
        SIMULATED(an_obstacle_reports_each_rule_once),
        SIMULATED(an_obstacle_reports_an_http_rule_beside_a_connection_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
