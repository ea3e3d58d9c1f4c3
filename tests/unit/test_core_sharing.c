/* What processes share about one socket: rosters, pushback cells, cuts and draws. */
#include "core/rules/ledger.h"
#include "core/shared/roster.h"
#include "tests/unit/support/core_checks.h"

static void a_roster_keeps_its_order(void **state)
{
    (void)state;
    uint64_t roster = roster_with(roster_with(roster_with(0, 7), 4096), 1);
    assert_int_equal(roster_size(roster), 3);
    assert_int_equal(roster_at(roster, 0), 7);
    assert_int_equal(roster_last(roster), 1);
    assert_int_equal(roster_without(roster, 4096), roster_with(roster_with(0, 7), 1));
    assert_int_equal(roster_without(roster, 2), roster);
    assert_true(roster_has(roster, 4096));
    assert_false(roster_has(roster, 0));
    assert_int_equal(roster_last(0), 0);
}

static void a_full_roster_loses_its_first(void **state)
{
    (void)state;
    uint64_t roster = 0;
    for (uint16_t member = 1; member <= ROSTER_MAX + 1; member++)
        roster = roster_with(roster, member);
    assert_int_equal(roster_size(roster), ROSTER_MAX);
    assert_int_equal(roster_at(roster, 0), 2);
    assert_int_equal(roster_last(roster), ROSTER_MAX + 1);
}

static void only_the_last_to_leave_empties_a_roster(void **state)
{
    (void)state;
    _Atomic uint64_t shared = roster_with(roster_with(roster_with(0, 1), 2), 1);
    assert_false(roster_remove(&shared, 1, HOLDERS_LEFT));
    assert_false(roster_remove(&shared, 1, HOLDERS_LEFT));
    assert_int_equal(shared, 2);
    assert_true(roster_remove(&shared, 2, HOLDERS_LEFT));
    assert_int_equal(shared, HOLDERS_LEFT);
}

static void cuts_belong_to_one_connection(void **state)
{
    (void)state;
    struct connection_slot slot = {.id = 5};
    assert_int_equal(board_add_cuts(&slot, 5, CUTS_REQUESTED), 0);
    assert_int_equal(board_add_cuts(&slot, 5, CUTS_RESET), CUTS_REQUESTED);
    assert_int_equal(board_cuts(&slot), CUTS_REQUESTED | CUTS_RESET);
    slot.id = 6;
    assert_int_equal(board_cuts(&slot), 0);
    assert_int_equal(board_add_cuts(&slot, 6, CUTS_CLOSE), 0);
    assert_int_equal(board_cuts(&slot), CUTS_CLOSE);
}

static void pushback_has_a_limit_for_one_and_for_all(void **state)
{
    (void)state;
    uint64_t most_bytes = 64 * (uint64_t)PUSHBACK_CELL_BYTES;
    assert_int_equal(board_take_cells(fake_board(), most_bytes + 1).word, 0);
    union pushback last;
    for (int i = 0; i < PUSHBACK_WORDS; i++) {
        last = board_take_cells(fake_board(), most_bytes);
        assert_int_equal(last.size_bytes, most_bytes);
    }
    assert_int_equal(board_take_cells(fake_board(), 1).word, 0);
    board_give_cells(fake_board(), last);
    assert_int_equal(board_take_cells(fake_board(), 1).first_cell, last.first_cell);
}

static void mark_cells(bool *in_use, union pushback pushback, bool is_used)
{
    for (uint64_t at = 0; at < pushback.size_bytes; at += PUSHBACK_CELL_BYTES) {
        bool *cell = &in_use[pushback.first_cell + at / PUSHBACK_CELL_BYTES];
        assert_int_not_equal(*cell, is_used);
        *cell = is_used;
    }
}

static void random_pushbacks_never_share_a_cell(void **state)
{
    (void)state;
    bool in_use[PUSHBACK_WORDS * 64] = {0};
    union pushback held[60] = {0};
    sim_seed(1);
    for (int i = 0; i < 5000; i++) {
        union pushback *one = &held[sim_random(COUNT(held))];
        mark_cells(in_use, *one, false);
        board_give_cells(fake_board(), *one);
        *one = board_take_cells(fake_board(), 1 + sim_random(40 * (uint64_t)PUSHBACK_CELL_BYTES));
        mark_cells(in_use, *one, true);
    }
    for (size_t i = 0; i < COUNT(held); i++)
        board_give_cells(fake_board(), held[i]);
    for (int i = 0; i < PUSHBACK_WORDS; i++)
        assert_int_equal(fake_board()->pushback_cells[i], 0);
}

static struct draw_record *find_records(struct scope *scope, struct connection_slot **slot)
{
    (void)scope;
    *slot = &fake_board()->blocks[0].connections.slots[0];
    return &fake_board()->blocks[0].draws.records[0][0];
}

/* The effects that one more process draws for the connection with that id, in the same slot. */
static uint64_t effects_drawn(struct snapshot *snapshot, uint64_t id, uint64_t *since_ns)
{
    struct runtime runtime = {fake_runtime.take, fake_runtime.give, .find_records = find_records};
    struct plan plan = {.scope = fake_scope(snapshot, SIDE_SERVER)};
    uint64_t effects = 0;
    plan.scope.id = id;
    snapshot->runtime = &runtime;
    ledger_draw(&plan, &snapshot->set->rules[0], *since_ns, false);
    if (plan.unit) {
        effects = plan.unit->firings[0].step->effects;
        *since_ns = plan.unit->firings[0].since_ns;
        unit_release(plan.unit);
    }
    snapshot->runtime = &fake_runtime;
    return effects;
}

static void a_rule_is_drawn_once_for_all_who_share_a_connection(void **state)
{
    (void)state;
    struct snapshot *snapshot = sim_publish("skip=1 delay=1s then cut=reset");
    uint32_t expected[] = {0, BIT(EFFECT_DELAY), BIT(EFFECT_CUT)};
    for (uint64_t id = 1; id <= COUNT(expected); id++) {
        for (uint64_t process = 0; process < 3; process++) {
            uint64_t since_ns = 100 + process;
            assert_int_equal(effects_drawn(snapshot, id, &since_ns), expected[id - 1]);
            assert_true(since_ns == 100 || !expected[id - 1]);
        }
        assert_int_equal(sim_counters(0)->matched, id);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(a_roster_keeps_its_order),
        SIMULATED(a_full_roster_loses_its_first),
        SIMULATED(only_the_last_to_leave_empties_a_roster),
        SIMULATED(cuts_belong_to_one_connection),
        SIMULATED(pushback_has_a_limit_for_one_and_for_all),
        SIMULATED(random_pushbacks_never_share_a_cell),
        SIMULATED(a_rule_is_drawn_once_for_all_who_share_a_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
