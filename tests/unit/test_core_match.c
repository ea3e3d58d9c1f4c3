/* The match keys that describe a connection. */
#include "tests/unit/support/core_checks.h"

#include <arpa/inet.h>

static struct scope scope_under(const char *keys)
{
    char words[200];
    snprintf(words, sizeof words, "%s delay=1s", keys);
    return fake_scope(sim_publish(words), SIDE_SERVER);
}

static bool admits(const struct scope *scope)
{
    return scope_admits(scope, scope->snapshot->set->rules);
}

static void keys_on_a_tcp_connection(void **state)
{
    (void)state;
    static const char *const matching[] = {"",
                                           "side=server",
                                           "port=80",
                                           "port=1,70-80",
                                           "port=80-90",
                                           "peer=127.0.0.1",
                                           "peer=::ffff:127.0.0.1",
                                           "peer=::1,127.0.0.0/8",
                                           "peer=0.0.0.0/0",
                                           "process=fake",
                                           "process=x,*-program",
                                           "side=server port=80 peer=127.0.0.1 process=f*"};
    static const char *const others[] = {
        "side=client", "port=79,81-90", "peer=127.0.0.2", "peer=::1", "process=FAKE",
        "process=fak", "unix=*",        "enabled=no",     "start=1s", "port=80 side=client"};
    for (size_t i = 0; i < COUNT(matching) + COUNT(others); i++) {
        const char *keys = i < COUNT(matching) ? matching[i] : others[i - COUNT(matching)];
        struct scope scope = scope_under(keys);
        if (admits(&scope) != (i < COUNT(matching)))
            fail_msg("%s", keys);
    }
}

static bool admits_unix(const char *keys, const char *path)
{
    struct scope scope = scope_under(keys);
    scope.ends = (struct endpoints){.side = SIDE_SERVER, .is_unix = true};
    scope.unix_path = path;
    return admits(&scope);
}

static void only_the_unix_key_touches_unix_sockets(void **state)
{
    (void)state;
    assert_false(admits_unix("", "/run/a.sock"));
    assert_false(admits_unix("process=fake", "/run/a.sock"));
    assert_true(admits_unix("unix=/tmp/*,/run/*.sock", "/run/a.sock"));
    assert_false(admits_unix("unix=/tmp/*", "/run/a.sock"));
    assert_false(admits_unix("unix=* side=client", "/run/a.sock"));
}

static void the_master_switch_and_a_final_rule_hide_a_match(void **state)
{
    (void)state;
    struct scope scope = scope_under("");
    scope.rule_limit = 0;
    assert_false(admits(&scope));
    scope = scope_under("");
    scope.snapshot->set->enabled = false;
    assert_false(admits(&scope));
    assert_true(scope_matches(&scope, scope.snapshot->set, &scope.snapshot->set->rules[0].match));
}

static void a_block_heeds_exactly_the_bits_of_its_prefix(void **state)
{
    (void)state;
    for (unsigned prefix = 1; prefix <= 128; prefix++) {
        struct address base = {{0}};
        for (unsigned bit = 0; bit < prefix; bit++)
            base.bytes[bit / 8] |= (uint8_t)(sim_random(2) << (7 - bit % 8));
        char text[INET6_ADDRSTRLEN];
        char keys[80];
        snprintf(keys, sizeof keys, "peer=%s/%u", inet_ntop(AF_INET6, &base, text, sizeof text),
                 prefix);
        struct scope scope = scope_under(keys);
        for (unsigned bit = 0; bit < 128; bit++) {
            scope.ends.peer = base;
            scope.ends.peer.bytes[bit / 8] ^= 0x80 >> bit % 8;
            if (admits(&scope) != (bit >= prefix))
                fail_msg("%s with bit %u flipped", keys, bit);
        }
    }
}

static void one_snapshot_serves_connections_of_different_processes(void **state)
{
    (void)state;
    struct process_slot slot = {0};
    struct identity api = {77, "api", "api", .slot = &slot};
    struct scope spared = scope_under("process=api");
    struct scope struck = spared;
    struck.identity = &api;
    for (int turn = 0; turn < 2; turn++)
        assert_true(scope_is_spared(&spared) && !scope_is_spared(&struck) && admits(&struck));

    struct unit *unit = NULL;
    struct firing *firing = unit_draw(&unit, &struck, struck.snapshot->set->rules, NULL);
    firing_applied(unit, firing);
    unit_release(unit);
    assert_int_equal(slot.faults, 1);
    assert_int_equal(sim_last_event(0).pid, 77);
    assert_string_equal(sim_last_event(0).process, "api");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(keys_on_a_tcp_connection),
        SIMULATED(only_the_unix_key_touches_unix_sockets),
        SIMULATED(the_master_switch_and_a_final_rule_hide_a_match),
        SIMULATED(a_block_heeds_exactly_the_bits_of_its_prefix),
        SIMULATED(one_snapshot_serves_connections_of_different_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
