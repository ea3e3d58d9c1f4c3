/* Bytes pass a flow in place, unless a rule changes or times them. */
#include "tests/unit/support/core_checks.h"

#define GET(path) "GET " path " HTTP/1.1\r\n\r\n"
#define RESPONSE "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"

/* Inspects the text in two parts. */
static bool passes(struct wire *wire, enum direction direction, const char *text, size_t split)
{
    struct iovec parts[] = {{(char *)text, split}, {(char *)text + split, strlen(text) - split}};
    return flow_inspect(&wire->flow, direction, parts, strlen(text));
}

static void assert_receives(struct wire *wire, enum direction direction, const char *text)
{
    sim_sleep_until(sim_now_ns());
    assert_int_equal(wire->got[direction].size, strlen(text));
    assert_memory_equal(wire->got[direction].data, text, strlen(text));
}

static void what_no_rule_touches_takes_no_memory(void **state)
{
    (void)state;
    struct wire *wire =
        sim_connect_under("path=/never status=503\ncontains=never method=PUT delay=1s");
    fake_takes_remaining = 0;
    for (int turn = 0; turn < 2; turn++) {
        assert_true(passes(wire, UP, GET("/a"), 0));
        assert_true(passes(wire, DOWN, RESPONSE, strlen(RESPONSE) - 1));
    }
    assert_true(flow_is_at_rest(&wire->flow));
    assert_int_equal(flow_held_bytes(&wire->flow, UP) + flow_held_bytes(&wire->flow, DOWN), 0);
    assert_int_equal(fake_identity.slot->requests, 2);
}

static void what_had_passed_is_queued_ahead_of_an_edit(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("path=/b set_status=500");
    assert_true(passes(wire, UP, GET("/a") GET("/b"), 0));
    assert_false(passes(wire, DOWN, RESPONSE RESPONSE, strlen(RESPONSE) - 1));
    assert_receives(wire, DOWN,
                    RESPONSE "HTTP/1.1 500 Internal Server Error\r\nContent-Length: 2\r\n\r\nhi");
}

static void a_delay_takes_the_bytes_from_its_request_on(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("path=/b stream=up delay=1s");
    assert_false(passes(wire, UP, GET("/a") GET("/b"), 0));
    assert_false(flow_is_at_rest(&wire->flow));
    assert_receives(wire, UP, GET("/a"));
    sim_run_until(NS_PER_S);
    assert_receives(wire, UP, GET("/a") GET("/b"));
}

static void a_held_head_is_not_left_in_place(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("path=/never status=503");
    assert_false(passes(wire, UP, GET("/a") "GET /", 0));
    assert_receives(wire, UP, GET("/a"));
    assert_false(flow_is_at_rest(&wire->flow));
    assert_false(passes(wire, UP, "b HTTP/1.1\r\n\r\n", 0));
    assert_receives(wire, UP, GET("/a") GET("/b"));
}

static void what_the_owner_could_not_move_is_kept(void **state)
{
    (void)state;
    struct wire *wire = sim_connect_under("path=/never status=503");
    struct iovec parts[] = {{"abc", 3}, {"", 0}, {"defg", 4}, {"hi", 2}};
    flow_keep(&wire->flow, DOWN, parts, 2, 8);
    assert_receives(wire, DOWN, "cdefgh");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(what_no_rule_touches_takes_no_memory),
        SIMULATED(what_had_passed_is_queued_ahead_of_an_edit),
        SIMULATED(a_delay_takes_the_bytes_from_its_request_on),
        SIMULATED(a_held_head_is_not_left_in_place),
        SIMULATED(what_the_owner_could_not_move_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
