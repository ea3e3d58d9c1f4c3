/* Which exchanges an HTTP rule matches, and the answers that it invents. */
#include "tests/unit/support/http_checks.h"

#define DOWN_HEAD "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain; charset=utf-8\r\n"
#define ANSWER DOWN_HEAD LENGTH(4) "down"
#define LAST_ANSWER DOWN_HEAD "Content-Length: 4\r\nConnection: close\r\n\r\ndown"
#define ANSWERS "status=503 body=down"
#define EXPECTING POST "Expect: 100-continue\r\n" LENGTH(6)
#define CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"

static void match_keys(void **state)
{
    (void)state;
    static const char usual[] = "POST /api/v1/users?id=7 HTTP/1.1\r\nhOST: Shop.example:8080\r\n"
                                "X-Tag: one\r\nx-tag:  two \r\n" LENGTH(6) "COMMIT";
    static const struct {
        const char *keys;
        bool matches;
        const char *request;
    } cases[] = {
        {"method=get,post", true, usual},
        {"method=GET", false, usual},
        {"path=/api/*", true, usual},
        {"path=/api/v1/users", true, usual},
        {"path=/API/*", false, usual},
        {"path=/*7", false, usual},
        {"path=/api/* exclude_path=/health,*/users", false, usual},
        {"path_regex=v[0-9]+/users$", true, usual},
        {"path_regex=^/users", false, usual},
        {"host=shop.example", true, usual},
        {"host=*.EXAMPLE:8080", true, usual},
        {"host=shop.example:80", false, usual},
        {"header=x-tag", true, usual},
        {"header=X-Ta", false, usual},
        {"header='X-Tag: one' header='X-Tag: two'", true, usual},
        {"header='X-Tag: ONE'", false, usual},
        {"header=X-Tag header=Cookie", false, usual},
        {"contains=id=7", true, usual},
        {"contains=COMMIT", true, usual},
        {"contains=commit", false, usual},
        {"contains=COMMIT", true, POST CHUNKED "3\r\nCOM\r\n3\r\nMIT\r\n0\r\n\r\n"},
        {"contains=ABORT", false, POST CHUNKED "3\r\nCOM\r\n3\r\nMIT\r\n0\r\nA: b\r\n\r\n"},
        {"host=::1", true, "GET / HTTP/1.1\r\nHost: [::1]:80\r\n\r\n"},
        {"host=[::1]:80", true, "GET / HTTP/1.1\r\nHost: [::1]:80\r\n\r\n"},
        {"host=far path=/a", true, "GET http://far/a?b HTTP/1.1\r\nHost: near\r\n\r\n"},
        {"host=far path=/", true, "GET http://far?b HTTP/1.1\r\n\r\n"},
        {"port=81", false, usual},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char rule[200];
        snprintf(rule, sizeof rule, "%s " ANSWERS, cases[i].keys);
        in_client(rule);
        feed(UP, cases[i].request);
        if (fake_board()->rules[0].matched != cases[i].matches)
            fail_msg("%s", rule);
        expect(UP, cases[i].matches ? "" : cases[i].request);
        expect(DOWN, cases[i].matches ? ANSWER : "");
    }
}

static void if_status_counts_only_responses_with_that_status(void **state)
{
    (void)state;
    in_client("if_status=404,500 set_status=200");
    feed(UP, GET GET);
    expect_pass(DOWN, HELLO);
    expect_edit(DOWN, "HTTP/1.1 404 Not Found\r\n" LENGTH(0), OK LENGTH(0));
    expect_count(0, matched, 1);
}

static void final_hides_later_rules_only_when_it_matches(void **state)
{
    (void)state;
    in_client("path=/ final=yes pass\n" ANSWERS);
    expect_pass(UP, GET);
    expect_count(1, matched, 0);

    in_client("if_status=404 final=yes set_header=A:1\nset_header=B:2");
    feed(UP, GET GET);
    expect_edit(DOWN, "HTTP/1.1 404 No\r\n" LENGTH(0),
                "HTTP/1.1 404 No\r\nContent-Length: 0\r\nA: 1\r\n\r\n");
    expect_edit(DOWN, OK LENGTH(0), OK "Content-Length: 0\r\nB: 2\r\n\r\n");
}

static void a_client_keeps_its_connection_after_an_answer(void **state)
{
    (void)state;
    in_client(ANSWERS " then pass");
    expect_edit(UP, POST LENGTH(4) "abc", "");
    expect(DOWN, "");
    expect_edit(UP, "d" GET, GET);
    expect(DOWN, ANSWER);
    expect_pass(DOWN, HELLO);
    expect_count(0, applied, 1);
    assert_false(rig.out[UP].ended || rig.out[DOWN].ended);
}

static void an_answer_waits_for_the_responses_before_it(void **state)
{
    (void)state;
    in_client("method=POST " ANSWERS);
    expect_edit(UP, GET POST "\r\n" GET, GET GET);
    expect(DOWN, "");
    rig_switch(&rig, false);
    assert_false(http1_protocol.is_removable(rig.layer));
    expect_edit(DOWN, HELLO HELLO, HELLO ANSWER HELLO);
    assert_true(http1_protocol.is_removable(rig.layer));
}

static void a_server_is_closed_after_an_answer(void **state)
{
    (void)state;
    open_rig("method=POST " ANSWERS, 1, SIDE_SERVER, false);
    expect_edit(UP, GET POST "\r\n" GET, GET);
    assert_false(rig.out[UP].ended);
    expect_edit(DOWN, HELLO, HELLO LAST_ANSWER);
    assert_true(rig.out[UP].ended && rig.out[DOWN].ended);
}

static void a_client_that_expects_continue_is_answered_at_once(void **state)
{
    (void)state;
    in_client(ANSWERS);
    expect_edit(UP, EXPECTING, "");
    expect(DOWN, LAST_ANSWER);
    expect_edit(UP, "COMMIT", "");
}

static void a_held_request_is_told_to_continue_once(void **state)
{
    (void)state;
    in_client("contains=ABORT " ANSWERS);
    expect_edit(UP, EXPECTING, "");
    expect(DOWN, CONTINUE);
    expect_edit(UP, "COMMIT", EXPECTING "COMMIT");
    expect_edit(DOWN, CONTINUE HELLO, HELLO);
}

static void answers_have_a_body_only_where_one_may_be(void **state)
{
    (void)state;
    in_client(ANSWERS);
    feed(UP, "HEAD / HTTP/1.1\r\n\r\n");
    expect(DOWN, DOWN_HEAD LENGTH(4));

    in_client("status=204");
    feed(UP, GET);
    expect(DOWN, "HTTP/1.1 204 No Content\r\n\r\n");

    in_client("status=502");
    feed(UP, GET);
    expect(DOWN, "HTTP/1.1 502 Bad Gateway\r\nContent-Type: application/json\r\n" LENGTH(
                     53) "{\"error\":\"Bad Gateway\",\"status\":502,\"source\":\"snag\"}\n");
}

static void the_first_answer_wins_and_is_edited(void **state)
{
    (void)state;
    in_client("replace=/down/gone!/\n" ANSWERS "\nstatus=500 body=other");
    feed(UP, GET);
    expect(DOWN, DOWN_HEAD LENGTH(5) "gone!");
    expect_count(2, applied, 0);
    expect_skip("earlier rule");
}

static void a_rate_limit_has_a_window_for_each_peer(void **state)
{
    (void)state;
    in_client("rate_limit=2/60s");
    expect_pass(UP, GET GET);
    expect_pass(DOWN, HELLO HELLO);
    rig.scope.now_ns += 20 * NS_PER_S + 1;
    expect_edit(UP, GET, "");
    const char *refusal = output(DOWN);
    assert_ptr_equal(strstr(refusal, "HTTP/1.1 429 "), refusal);
    assert_non_null(strstr(refusal, "\r\nRetry-After: 40\r\n"));

    rig.scope.ends.peer.bytes[15]++;
    expect_pass(UP, GET);
    rig.scope.ends.peer.bytes[15]--;
    rig.scope.now_ns += 40 * NS_PER_S - 2;
    expect_edit(UP, GET, "");
    rig.scope.now_ns++;
    expect_edit(UP, GET GET GET, GET GET);
    expect_count(0, applied, 3);
    expect_count(0, skipped, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(match_keys),
        TEST(if_status_counts_only_responses_with_that_status),
        TEST(final_hides_later_rules_only_when_it_matches),
        TEST(a_client_keeps_its_connection_after_an_answer),
        TEST(an_answer_waits_for_the_responses_before_it),
        TEST(a_server_is_closed_after_an_answer),
        TEST(a_client_that_expects_continue_is_answered_at_once),
        TEST(a_held_request_is_told_to_continue_once),
        TEST(answers_have_a_body_only_where_one_may_be),
        TEST(the_first_answer_wins_and_is_edited),
        TEST(a_rate_limit_has_a_window_for_each_peer),
    };
    return run_split_and_whole(tests);
}
