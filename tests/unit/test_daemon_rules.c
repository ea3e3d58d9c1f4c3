/* What hosts see in the published rules as the rules and the state change. */
#include "control/util/clock.h"
#include "core/base/choice.h"
#include "core/shared/layout.h"
#include "tests/unit/support/daemon_rig.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static const struct ruleset *published(const struct rig *rig)
{
    return board_client_rules(&rig->host);
}

static const char *id_at(const struct rig *rig, unsigned index)
{
    return ruleset_at(published(rig), published(rig)->rules[index].id);
}

static void starts_with_an_empty_set(void **state)
{
    struct rig *rig = *state;
    const struct ruleset *set = published(rig);
    assert_int_equal(rig->host.published_rules->layout_version, LAYOUT_VERSION);
    assert_int_equal(set->generation, atomic_load(&rig->host.published_rules->edition.generation));
    assert_int_equal(set->rule_count, 0);
    assert_true(set->enabled);
    assert_int_equal(set->seed, choice_hash(0, "7", 1));
    assert_int_equal(set->queue_limit_bytes, DEFAULT_QUEUE_LIMIT_BYTES);
    assert_int_equal(set->drain_ns, DEFAULT_DRAIN_NS);
}

static void hosts_can_neither_write_the_rules_nor_resize_the_mappings(void **state)
{
    struct rig *rig = *state;
    assert_ptr_equal(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, rig->host.published_fd, 0),
                     MAP_FAILED);
    assert_int_equal(write(rig->host.published_fd, "x", 1), -1);
    assert_int_equal(ftruncate(rig->host.published_fd, 0), -1);
    assert_int_equal(ftruncate(rig->host.board_fd, 0), -1);
}

static void a_replaced_rule_keeps_its_place_and_restarts(void **state)
{
    struct rig *rig = *state;
    assert_int_equal(rig_call(rig, "PUT /v1/rules/a", "{'delay': '1s'}"), 201);
    assert_int_equal(rig_call(rig, "PUT /v1/rules/b", "{'delay': '2s'}"), 201);
    struct rule old = published(rig)->rules[0];
    struct rule neighbour = published(rig)->rules[1];
    atomic_store(&rig->host.board->rules[old.counter].fired, 5);

    assert_int_equal(rig_call(rig, "PUT /v1/rules/a", "{'delay': '3s'}"), 200);
    const struct rule *rules = published(rig)->rules;
    assert_string_equal(id_at(rig, 0), "a");
    assert_true(rules[0].instance != old.instance && rules[0].added_ns > old.added_ns);
    assert_int_equal(atomic_load(&rig->host.board->rules[rules[0].counter].fired), 0);
    assert_int_equal(rules[1].instance, neighbour.instance);
    assert_int_equal(rules[1].enabled_generation, neighbour.enabled_generation);
}

static void adjusting_a_rule_restarts_nothing(void **state)
{
    struct rig *rig = *state;
    rig_call(rig, "PUT /v1/rules/a", "{'delay': '1s'}");
    struct rule old = published(rig)->rules[0];
    assert_int_equal(rig_call(rig, "PATCH /v1/rules/a", "{'probability': '25%'}"), 200);
    const struct rule *rule = published(rig)->rules;
    assert_true(rule->probability == 0.25 && rule->enabled);
    assert_true(rule->instance == old.instance && rule->counter == old.counter);
    assert_true(rule->added_ns == old.added_ns && rule->enabled_ns == old.enabled_ns);

    rig_call(rig, "PATCH /v1/rules/a", "{'probability': 1}");
    assert_true(published(rig)->rules[0].probability == 1);
}

static void either_switch_brings_a_rule_into_force_anew(void **state)
{
    struct rig *rig = *state;
    const char *switches[] = {"PATCH /v1/rules/a", "PATCH /v1/state"};
    rig_call(rig, "PUT /v1/rules/a", "{'delay': '1s'}");
    for (int i = 0; i < 2; i++) {
        struct rule old = published(rig)->rules[0];
        rig_call(rig, switches[i], "{'enabled': true}");
        assert_int_equal(published(rig)->rules[0].enabled_ns, old.enabled_ns);
        rig_call(rig, switches[i], "{'enabled': false}");
        assert_false(rule_in_force(published(rig), published(rig)->rules, clock_now_ns()));
        rig_call(rig, switches[i], "{'enabled': true}");
        const struct rule *rule = published(rig)->rules;
        assert_true(rule->enabled_ns > old.enabled_ns && rule->added_ns == old.added_ns);
        assert_int_equal(rule->enabled_generation, published(rig)->generation);
    }
}

static void a_refused_change_publishes_nothing(void **state)
{
    struct rig *rig = *state;
    rig_call(rig, "PUT /v1/rules/a", "{'delay': '1s'}");
    uint32_t generation = published(rig)->generation;
    assert_int_equal(rig_call(rig, "PUT /v1/rules/a", "{'latancy': '1s'}"), 400);
    assert_int_equal(rig_call(rig, "PUT /v1/rules", "[{'delay': '1s'}, {'delay': 5}]"), 400);
    assert_int_equal(rig_call(rig, "POST /v1/rules", "{'id': 'a', 'delay': '2s'}"), 409);
    assert_int_equal(rig_call(rig, "PATCH /v1/rules/a", "{'probability': 7}"), 400);
    assert_int_equal(rig_call(rig, "PATCH /v1/state", "{'enabled': false, 'spike': 3}"), 400);
    assert_int_equal(published(rig)->generation, generation);
}

static void counters_go_round_without_taking_one_in_use(void **state)
{
    struct rig *rig = *state;
    rig_call(rig, "PUT /v1/rules/lasting", "{'delay': '1s'}");
    uint32_t lasting = published(rig)->rules[0].counter;
    for (int i = 0; i <= BOARD_RULES; i++) {
        rig_call(rig, "PUT /v1/rules/passing", "{'cut': 'reset'}");
        uint32_t counter = published(rig)->rules[1].counter;
        assert_true(counter != lasting && counter < BOARD_RULES);
        assert_int_equal(atomic_fetch_add(&rig->host.board->rules[counter].matched, 1), 0);
    }
}

static void *sleep_on_generation(void *context)
{
    const struct published_rules *published_rules = context;
    long result = syscall(SYS_futex, &published_rules->edition.generation, FUTEX_WAIT,
                          atomic_load(&published_rules->edition.generation),
                          &(struct timespec){.tv_sec = 20});
    return result == 0 ? context : NULL;
}

static void a_change_wakes_sleeping_hosts(void **state)
{
    struct rig *rig = *state;
    pthread_t sleeper;
    void *woken = NULL;
    pthread_create(&sleeper, NULL, sleep_on_generation, (void *)rig->host.published_rules);
    /* The sleeper may be late, so the changes go on until it has ended. */
    while (pthread_tryjoin_np(sleeper, &woken) == EBUSY) {
        rig_run_for(rig, 100 * NS_PER_MS);
        rig_call(rig, "DELETE /v1/rules", NULL);
    }
    assert_non_null(woken);
}

static void the_heartbeat_goes_on_while_the_loop_is_busy(void **state)
{
    struct rig *rig = *state;
    uint64_t start_ns = clock_now_ns();
    while (atomic_load(&rig->host.published_rules->heartbeat_ns) <
           start_ns + HEARTBEAT_INTERVAL_NS) {
        assert_true(clock_now_ns() < start_ns + 10 * NS_PER_S);
        usleep(1000);
    }
}

static void closing_lifts_the_faults_and_reports_the_last_events(void **state)
{
    struct rig *rig = *state;
    rig_call(rig, "PUT /v1/rules/a", "{'delay': '1s'}");
    struct event fault = board_fault_of(published(rig)->rules);
    board_post(rig->host.board, &fault);
    daemon_close(rig->daemon);
    rig->daemon = NULL;
    assert_int_equal(atomic_load(&rig->host.published_rules->heartbeat_ns), 0);
    assert_int_equal(published(rig)->rule_count, 0);
    assert_string_equal(json_string_value(json_at(rig->events, "0/rule")), "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(starts_with_an_empty_set),
        RIG_TEST(hosts_can_neither_write_the_rules_nor_resize_the_mappings),
        RIG_TEST(a_replaced_rule_keeps_its_place_and_restarts),
        RIG_TEST(adjusting_a_rule_restarts_nothing),
        RIG_TEST(either_switch_brings_a_rule_into_force_anew),
        RIG_TEST(a_refused_change_publishes_nothing),
        RIG_TEST(counters_go_round_without_taking_one_in_use),
        RIG_TEST(a_change_wakes_sleeping_hosts),
        RIG_TEST(the_heartbeat_goes_on_while_the_loop_is_busy),
        RIG_TEST(closing_lifts_the_faults_and_reports_the_last_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
