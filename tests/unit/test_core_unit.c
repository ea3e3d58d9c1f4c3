/* Drawing rules: the When keys, steps, counters and events. */
#include "core/base/choice.h"
#include "tests/unit/support/core_checks.h"

#define ABC "delay=1ms then delay=2ms then delay=3ms"

/* For each of the next matches of the first rule, its step as a letter, or a dot for no fault. */
static const char *draws(struct snapshot *snapshot, size_t count)
{
    static char text[4001];
    struct scope scope = fake_scope(snapshot, SIDE_SERVER);
    const struct rule *rule = snapshot->set->rules;
    const struct step *steps = ruleset_at(snapshot->set, rule->steps);
    for (size_t i = 0; i < count; i++) {
        struct unit *unit = NULL;
        const struct firing *firing = unit_draw(&unit, &scope, rule, NULL);
        text[i] = (char)(firing ? 'a' + (firing->step - steps) : '.');
        unit_release(unit);
    }
    text[count] = '\0';
    return text;
}

static size_t tally(const char *text, char letter)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == letter;
    return count;
}

static void when_keys_and_steps(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {ABC, "abccccc"},
        {"repeat=cycle " ABC, "abcabca"},
        {"repeat=none " ABC, "abc...."},
        {"skip=2 " ABC, "..abccc"},
        {"times=2 " ABC, "ab....."},
        {"skip=1 times=4 repeat=cycle " ABC, ".abca.."},
        {"probability=0 " ABC, "......."},
        {"delay=1s count=3 then pass", "aaa...."},
        {"repeat=cycle pass count=2 then delay=1s", "..b..b."},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_string_equal(draws(sim_publish(cases[i][0]), 7), cases[i][1]);
        assert_int_equal(sim_counters(0)->matched, 7);
    }
}

static void times_and_steps_count_firings_and_not_matches(void **state)
{
    (void)state;
    const char *text = draws(sim_publish("probability=10% times=5 " ABC), 1000);
    assert_int_equal(tally(text, 'a'), 1);
    assert_int_equal(tally(text, 'b'), 1);
    assert_int_equal(tally(text, 'c'), 3);
}

static void probabilities_and_weights_hold(void **state)
{
    (void)state;
    const char *text =
        draws(sim_publish("probability=40% repeat=random delay=1s count=3 then jitter=1s"), 4000);
    assert_in_range(tally(text, 'a'), 1100, 1300);
    assert_in_range(tally(text, 'b'), 330, 470);
}

static void a_spike_raises_low_probabilities_until_it_ends(void **state)
{
    (void)state;
    struct snapshot *snapshot = sim_publish("probability=0 delay=1s");
    snapshot->set->spike_until_ns = FAKE_START_NS + 1;
    assert_in_range(tally(draws(snapshot, 4000), 'a'), 3100, 3300);
    snapshot->set->spike_until_ns = FAKE_START_NS;
    assert_int_equal(tally(draws(snapshot, 100), 'a'), 0);
    snapshot = sim_publish("delay=1s");
    snapshot->set->spike_until_ns = NEVER;
    assert_int_equal(tally(draws(snapshot, 100), 'a'), 100);
}

static void a_draw_follows_from_the_seed_and_the_ordinal(void **state)
{
    (void)state;
    struct snapshot *snapshot = sim_publish("probability=50% delay=1s");
    char first[65];
    memcpy(first, draws(snapshot, 64), sizeof first);
    sim_counters(0)->matched = 32;
    assert_string_equal(draws(snapshot, 32), first + 32);
    sim_counters(0)->matched = 0;
    snapshot->set->seed++;
    assert_string_not_equal(draws(snapshot, 64), first);
}

/* Saved seeds and findings depend on these. The first two are SplitMix64's from state 0. */
static void choices_are_the_same_in_every_release(void **state)
{
    (void)state;
    assert_int_equal(choice_mix(0, 0), 0xe220a8397b1dcdafULL);
    assert_int_equal(choice_mix(0, 1), 0x6e789e6aa1b965f4ULL);
    assert_string_equal(draws(sim_publish("probability=50% repeat=random " ABC), 24),
                        "a.c.bac.c.b.aac.c.b..cac");
    assert_false(choice_chance(0, 0));
    assert_true(choice_chance(UINT64_MAX, 1));
    assert_int_equal(choice_below(UINT64_MAX, 10), 9);
}

static void a_firing_is_counted_and_reported_once(void **state)
{
    (void)state;
    struct snapshot *snapshot = sim_publish("skip=1 pass then delay=1s cut=reset");
    assert_string_equal(draws(snapshot, 2), "..");
    struct unit *unit = sim_connect()->plan.unit;
    assert_int_equal(sim_counters(0)->applied, 0);
    for (int i = 0; i < 2; i++) {
        firing_applied(unit, unit->firings);
        firing_skipped(unit, unit->firings, "a reason");
    }
    assert_int_equal(sim_counters(0)->applied, 1);
    assert_int_equal(sim_counters(0)->skipped, 1);
    assert_int_equal(fake_identity.slot->faults, 1);
    assert_int_equal(fake_identity.slot->effects[EFFECT_CUT], 1);
    assert_int_equal(snapshot->board->events_tail, 2);
    struct event fault = sim_last_event(1);
    assert_int_equal(fault.type, EVENT_FAULT);
    assert_int_equal(fault.ordinal, 2);
    assert_int_equal(fault.step, 1);
    assert_int_equal(fault.effects, BIT(EFFECT_DELAY) | BIT(EFFECT_CUT));
    assert_int_equal(fault.pid, fake_identity.pid);
    assert_string_equal(sim_last_event(0).reason, "a reason");
}

static void a_full_ring_drops_events_and_counts_them(void **state)
{
    (void)state;
    struct scope *scope = &sim_connect()->plan.scope;
    for (int i = 0; i < BOARD_EVENTS + 3; i++)
        scope_report(scope, EVENT_NOTICE, NULL, i < BOARD_EVENTS ? "kept" : "dropped");
    assert_int_equal(fake_board()->events_dropped, 3);
    assert_string_equal(sim_last_event(0).reason, "kept");
    fake_board()->events_head = 1;
    scope_report(scope, EVENT_NOTICE, NULL, "wrapped");
    assert_string_equal(sim_last_event(0).reason, "wrapped");
    assert_false(board_read(fake_board(), 0, &(struct event){0}));
}

static void a_firing_past_the_stack_is_reported(void **state)
{
    (void)state;
    char lines[400];
    char *end = lines;
    for (int i = 0; i <= STACK_MAX; i++)
        end = stpcpy(end, "delay=1ms\n");
    struct wire *wire = sim_connect_under(lines);
    assert_int_equal(sim_counters(STACK_MAX)->skipped, 1);
    assert_non_null(strstr(sim_last_event(0).reason, "more than 16"));
    sim_send(wire, DOWN, 1);
    sim_run_until(MS(99));
    assert_int_equal(came_ns(wire, 0), MS(STACK_MAX));
}

static void a_firing_with_no_memory_is_reported(void **state)
{
    (void)state;
    sim_publish("delay=1s");
    for (long takes = 0; takes < 2; takes++) {
        fake_takes_remaining = takes;
        assert_null(sim_connect()->plan.unit);
        assert_int_equal(sim_counters(0)->skipped, takes + 1);
        assert_string_equal(sim_last_event(0).reason, "out of memory");
    }
}

static void a_window_changes_at_the_edge_that_it_names(void **state)
{
    (void)state;
    for (int round = 0; round < 300; round++) {
        struct rule rule = {.added_ns = 5, .start_ns = sim_random(9), .duration_ns = NEVER};
        if (sim_random(4))
            rule.duration_ns = 1 + sim_random(9);
        if (rule.duration_ns != NEVER && sim_random(2))
            rule.every_ns = rule.duration_ns + 1 + sim_random(9);
        struct window before = rule_window(&rule, rule.added_ns);
        for (uint64_t age_ns = 0; age_ns < 80; age_ns++) {
            uint64_t phase_ns = (age_ns - rule.start_ns) % (rule.every_ns ? rule.every_ns : NEVER);
            struct window window = rule_window(&rule, rule.added_ns + age_ns);
            assert_int_equal(window.open, age_ns >= rule.start_ns && phase_ns < rule.duration_ns);
            assert_int_equal(window.open != before.open,
                             before.next_edge_ns == rule.added_ns + age_ns);
            if (window.open)
                assert_int_equal(window.opened_ns, rule.added_ns + age_ns - phase_ns);
            before = window;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(when_keys_and_steps),
        SIMULATED(times_and_steps_count_firings_and_not_matches),
        SIMULATED(probabilities_and_weights_hold),
        SIMULATED(a_spike_raises_low_probabilities_until_it_ends),
        SIMULATED(a_draw_follows_from_the_seed_and_the_ordinal),
        SIMULATED(choices_are_the_same_in_every_release),
        SIMULATED(a_firing_is_counted_and_reported_once),
        SIMULATED(a_full_ring_drops_events_and_counts_them),
        SIMULATED(a_firing_past_the_stack_is_reported),
        SIMULATED(a_firing_with_no_memory_is_reported),
        SIMULATED(a_window_changes_at_the_edge_that_it_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
