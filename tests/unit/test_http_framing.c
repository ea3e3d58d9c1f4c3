/* The HTTP layer finds each message, and leaves alone what it does not understand. */
#include "core/protocols/http1/message.h"
#include "tests/unit/support/http_checks.h"

#define MARK "set_header=X:1"
#define MARKED OK "Content-Length: 5\r\nX: 1\r\n\r\nhello"

static void expect_in_step(void)
{
    expect_pass(UP, GET);
    expect_edit(DOWN, HELLO, MARKED);
}

static void every_framing_keeps_the_next_exchange_in_step(void **state)
{
    (void)state;
    static const char *const exchanges[][2] = {
        {"HEAD /x HTTP/1.1\r\n\r\n", OK LENGTH(99)},
        {"HEAD /x HTTP/1.1\r\n\r\n", OK CHUNKED},
        {"GET /x HTTP/1.1\r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n"},
        {"GET /x HTTP/1.1\r\n\r\n", "HTTP/1.1 304 Not Modified\r\n" LENGTH(99)},
        {"GET /x HTTP/1.1\r\n\r\n", "HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" HELLO},
        {"GET /x HTTP/1.1\r\n\r\n", OK CHUNKED "2;a=b\r\nhi\r\n0\r\nSum: 1\r\n\r\n"},
        {"GET /x HTTP/1.1\nHost: bare\n\n", "HTTP/1.1 200\nContent-Length: 0\n\n"},
        {"GET /x HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", "HTTP/1.0 200 OK\r\n" LENGTH(0)},
        {"PUT /x HTTP/1.1\r\n" LENGTH(27) GET "\r\n", HELLO},
        {"PUT /x HTTP/1.1\r\n" CHUNKED "1\r\nx\r\n0\r\n\r\n", HELLO},
        {"GET /x HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n", HELLO},
        {"CONNECT h:443 HTTP/1.1\r\n\r\n", "HTTP/1.1 407 No\r\n" LENGTH(2) "no"},
    };
    for (size_t i = 0; i < 2 * (sizeof exchanges / sizeof *exchanges); i++) {
        in_client("method=GET path=/ " MARK);
        rig.skips = i % 2;
        expect_pass(UP, exchanges[i / 2][0]);
        expect_pass(DOWN, exchanges[i / 2][1]);
        expect_in_step();
        assert_int_equal(fake_board()->processes[0].requests, 2);
        assert_true(http1_protocol.is_removable(rig.layer));
    }
}

static void pipelined_responses_pair_with_their_requests(void **state)
{
    (void)state;
    in_client("path=/ " MARK);
    expect_pass(UP, "HEAD /x HTTP/1.1\r\n\r\n" GET "GET /y HTTP/1.1\r\n\r\n" GET);
    expect_edit(DOWN, OK LENGTH(5) HELLO HELLO HELLO, OK LENGTH(5) MARKED HELLO MARKED);
}

static void a_response_may_finish_before_its_request(void **state)
{
    (void)state;
    in_client(MARK);
    expect_pass(UP, POST LENGTH(4) "ab");
    expect_edit(DOWN, HELLO, MARKED);
    expect_pass(UP, "cd");
    expect_in_step();
}

static void untouched_traffic_takes_no_memory_and_leaves_in_one_piece(void **state)
{
    (void)state;
    in_client("path=/other status=503");
    fake_takes_remaining = 0;
    rig_feed(&rig, UP, GET, strlen(GET));
    rig_feed(&rig, DOWN, HELLO, strlen(HELLO));
    expect(UP, GET);
    expect(DOWN, HELLO);
    assert_int_equal(rig.out[UP].emissions + rig.out[DOWN].emissions, 2);
    assert_false(http1_protocol.has_given_up(rig.layer));
}

static void bodies_are_opaque_unless_a_fault_needs_them(void **state)
{
    (void)state;
    static const struct {
        const char *rule;
        uint64_t opaque;
    } cases[] = {{MARK, 900},
                 {"path=/other replace=/a/b/", 900},
                 {"path=/ delay=1s stream=up", 900},
                 {"path=/ delay=1s", 0},
                 {"replace=/a/b/", 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        in_client(cases[i].rule);
        feed(UP, GET);
        feed(DOWN, OK LENGTH(900));
        assert_int_equal(http1_protocol.opaque(rig.layer, DOWN), cases[i].opaque);
        assert_int_equal(http1_protocol.opaque(rig.layer, UP), 0);
    }
}

static void only_body_bytes_are_labelled_as_body(void **state)
{
    (void)state;
    in_client("path=/ drip=1B/1s");
    feed(UP, GET);
    expect_pass(DOWN, OK CHUNKED "2\r\nhi\r\n3\r\nyou\r\n0\r\nSum: 1\r\n\r\n");
    assert_int_equal(rig.out[DOWN].faulted_body_bytes, 5);
    assert_null(rig.scope.units);
}

static void a_tunnel_passes_unread_and_keeps_its_byte_effects(void **state)
{
    (void)state;
    static const char *const openings[][2] = {
        {"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
         "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"},
        {"CONNECT h:443 HTTP/1.1\r\n\r\n", OK "\r\n"},
    };
    for (size_t i = 0; i < 2; i++) {
        in_client("path=/ drip=1B/1s");
        expect_pass(UP, openings[i][0]);
        expect_pass(DOWN, openings[i][1]);
        expect_pass(UP, GET);
        expect_pass(DOWN, HELLO);
        assert_int_equal(rig.out[DOWN].faulted_body_bytes, strlen(HELLO));
        expect_count(0, matched, 1);
        expect_count(0, skipped, 0);
        assert_int_equal(events_saying(EVENT_NOTICE, "another protocol"), 1);
        assert_false(http1_protocol.is_removable(rig.layer));
        rig_switch(&rig, false);
        assert_true(http1_protocol.is_removable(rig.layer));
    }
}

static void other_protocols_pass_and_are_reported_once(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\x16\x03\x01\x02hello", "TLS"},
        {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "HTTP/2"},
        {"*1\r\n$4\r\nPING\r\n", NULL},
        {"GET /key\r\n", NULL},
        {"GET key\r\n", NULL},
        {"GET / HTTP/1.1\r\nBad Name\r\n\r\n", "not valid HTTP/1.x"},
        {POST "Content-Length: 1\r\n" CHUNKED, "not valid HTTP/1.x"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        in_client("status=503");
        expect_pass(UP, cases[i][0]);
        expect_pass(DOWN, "whatever");
        expect_pass(UP, GET);
        expect_count(0, skipped, cases[i][1] != NULL);
        if (cases[i][1])
            expect_skip(cases[i][1]);
        else
            assert_int_equal(events_saying(EVENT_NOTICE, "does not carry HTTP/1.x"), 1);
        assert_true(http1_protocol.has_given_up(rig.layer) &&
                    http1_protocol.is_removable(rig.layer));
    }
}

static void a_server_that_speaks_first_is_not_http(void **state)
{
    (void)state;
    in_client("status=503");
    expect_pass(DOWN, "220 mail ready\r\n");
    expect_pass(UP, "HE");
    expect_count(0, skipped, 0);
    assert_int_equal(events_saying(EVENT_NOTICE, "does not carry HTTP/1.x"), 1);
}

static void a_doubtful_request_line_is_let_go_by_a_flush(void **state)
{
    (void)state;
    in_client("status=503");
    expect_edit(UP, "GET /", "");
    assert_true(rig_is_unsure(&rig));
    http1_protocol.flush(rig.layer);
    expect(UP, "GET /");
    assert_false(rig_is_unsure(&rig));
    expect_pass(UP, " HTTP/1.1\r\n\r\n");
    expect_skip("already been passed on");
    expect_pass(DOWN, HELLO);
}

static void a_head_is_edited_up_to_the_limit_and_passes_beyond_it(void **state)
{
    (void)state;
    for (size_t excess = 0; excess < 2; excess++) {
        char *head;
        int padding = (int)(HEAD_MAX_BYTES + excess - strlen(POST "A: \r\n\r\n"));
        assert_true(asprintf(&head, POST "A: %0*d\r\n\r\n", padding, 0) > 0);
        in_client("remove_header=A stream=up");
        expect_edit(UP, head, excess ? head : POST "\r\n");
        assert_int_equal(events_saying(EVENT_SKIPPED, "128 KiB"), excess);
        free(head);
    }
}

static void in_midstream_it_starts_at_the_next_request(void **state)
{
    (void)state;
    open_rig(MARK " stream=both", 1, SIDE_SERVER, true);
    feed(UP, "the end of a body, P");
    expect_pass(DOWN, HELLO);
    expect(UP, "the end of a body, P");
    expect_edit(UP, POST "\r\n", POST "X: 1\r\n\r\n");
    expect_edit(DOWN, HELLO, MARKED);
    expect_count(0, skipped, 0);
}

static void in_midstream_it_gives_up_on_other_protocols(void **state)
{
    (void)state;
    open_rig(MARK, 1, SIDE_SERVER, true);
    expect_pass(UP, "\x17\x03\x03record");
    expect_skip("TLS");

    open_rig(MARK, 1, SIDE_SERVER, true);
    for (int turn = 0; turn < 4; turn++) {
        expect_pass(UP, "*1\r\n$4\r\nPING\r\n");
        expect_pass(DOWN, "+PONG\r\n");
    }
    assert_int_equal(events_saying(EVENT_NOTICE, "does not carry HTTP/1.x"), 1);
}

static void a_message_that_breaks_off_is_passed_on_broken(void **state)
{
    (void)state;
    static const char *const responses[] = {"HTTP/1.1 20", OK LENGTH(9) "hel",
                                            OK CHUNKED "1\r\nh\r\n"};
    for (size_t i = 0; i < sizeof responses / sizeof *responses; i++) {
        in_client("replace=/hello/x/");
        feed(UP, GET);
        feed(DOWN, responses[i]);
        http1_protocol.finish(rig.layer, DOWN);
        expect(DOWN, responses[i]);
        assert_true(rig.out[DOWN].ended);
    }
}

static void want_of_memory_never_breaks_a_message(void **state)
{
    (void)state;
    const char *edited = OK "Content-Length: 7\r\nX: 1\r\n\r\ngoodbye";
    const char *result = "";
    for (long takes = 0; strcmp(result, edited) != 0; takes++) {
        assert_in_range(takes, 0, 50);
        in_client("if_status=200 replace=/hello/goodbye/ " MARK);
        fake_takes_remaining = takes;
        feed(UP, GET);
        feed(DOWN, HELLO);
        result = output(DOWN);
        if (strcmp(result, edited) != 0) {
            assert_string_equal(result, HELLO);
            assert_true(fake_board()->rules[0].skipped);
        }
    }
}

static void tracing_reports_each_request(void **state)
{
    (void)state;
    in_client("");
    rig.scope.snapshot->set->trace = true;
    expect_pass(UP, "PUT http://user@shop:81/cart?a=1 HTTP/1.1\r\nHost: other\r\n\r\n");
    struct event event;
    assert_true(board_read(fake_board(), 0, &event));
    assert_int_equal(event.type, EVENT_REQUEST);
    assert_string_equal(event.method, "PUT");
    assert_string_equal(event.host, "shop:81");
    assert_string_equal(event.target, "/cart?a=1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_framing_keeps_the_next_exchange_in_step),
        TEST(pipelined_responses_pair_with_their_requests),
        TEST(a_response_may_finish_before_its_request),
        TEST(untouched_traffic_takes_no_memory_and_leaves_in_one_piece),
        TEST(bodies_are_opaque_unless_a_fault_needs_them),
        TEST(only_body_bytes_are_labelled_as_body),
        TEST(a_tunnel_passes_unread_and_keeps_its_byte_effects),
        TEST(other_protocols_pass_and_are_reported_once),
        TEST(a_server_that_speaks_first_is_not_http),
        TEST(a_doubtful_request_line_is_let_go_by_a_flush),
        TEST(a_head_is_edited_up_to_the_limit_and_passes_beyond_it),
        TEST(in_midstream_it_starts_at_the_next_request),
        TEST(in_midstream_it_gives_up_on_other_protocols),
        TEST(a_message_that_breaks_off_is_passed_on_broken),
        TEST(want_of_memory_never_breaks_a_message),
        TEST(tracing_reports_each_request),
    };
    return run_split_and_whole(tests);
}
