/* The edits of heads and bodies, byte for byte. */
#include "core/protocols/http1/message.h"
#include "tests/unit/support/http_checks.h"

#define EVENTS OK "Content-Type: text/event-stream\r\n" CHUNKED
#define GZIP "Content-Encoding: gzip\r\n"
#define HELLO_CHUNKS OK CHUNKED "1\r\nh\r\n1\r\ne\r\n1\r\nl\r\n1\r\nl\r\n1\r\no\r\n0\r\n"

static void responses_come_out_as_specified(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"set_status=418", HELLO, "HTTP/1.1 418 I'm a Teapot\r\n" LENGTH(5) "hello"},
        {"set_status=204", HELLO, "HTTP/1.1 204 No Content\r\n\r\n"},
        {"set_status=304", HELLO_CHUNKS "\r\n", "HTTP/1.1 304 Not Modified\r\n\r\n"},
        {"set_status=200", "HTTP/1.1 204\r\n\r\n", OK LENGTH(0)},
        {"set_status=200 body=hi", "HTTP/1.1 304 Same\r\n" LENGTH(9), OK LENGTH(2) "hi"},
        {"set_header=A:3 set_header=A:4", OK "a: 1\r\nAb: 2\r\nA: 2\r\n more\r\n" LENGTH(0),
         OK "Ab: 2\r\nContent-Length: 0\r\nA: 3\r\nA: 4\r\n\r\n"},
        {"remove_header=a", OK "A: 1\r\nA: 2\r\n" LENGTH(0), OK LENGTH(0)},
        {"set_header=Content-Length:9 body=hi", HELLO, OK LENGTH(9) "hi"},
        {"body=hi", HELLO, OK LENGTH(2) "hi"},
        {"body=", HELLO, OK LENGTH(0)},
        {"body=hi", HELLO_CHUNKS "Sum: 1\r\n\r\n", OK LENGTH(2) "hi"},
        {"body=hi", OK GZIP LENGTH(3) "zip", OK LENGTH(2) "hi"},
        {"replace=/l/LL/", HELLO, OK LENGTH(7) "heLLLLo"},
        {"replace=/ell/ipp/ replace=/h/H/", HELLO, OK LENGTH(5) "Hippo"},
        {"replace=/aab/--!/", OK LENGTH(8) "aaaabaab", OK LENGTH(8) "aa--!--!"},
        {"mangle=half\nbody=x", OK LENGTH(1) "a", OK LENGTH(1) "x"},
        {"body=lol\nreplace=/l//", HELLO, OK LENGTH(1) "o"},
        {"replace=/hello/goodbye/", HELLO_CHUNKS "Sum: 1\r\n\r\n",
         OK CHUNKED "7\r\ngoodbye\r\n0\r\nSum: 1\r\n\r\n"},
        {"truncate=2", HELLO, OK LENGTH(2) "he"},
        {"truncate=0", HELLO, OK LENGTH(0)},
        {"truncate=1", HELLO_CHUNKS "\r\n", OK CHUNKED "1\r\nh\r\n0\r\n\r\n"},
        {"mangle=flip_byte", HELLO, OK LENGTH(5) "he\x93lo"},
        {"mangle=flip_byte", HELLO_CHUNKS "\r\n", OK CHUNKED "5\r\nhe\x93lo\r\n0\r\n\r\n"},
        {"mangle=half", HELLO, OK LENGTH(2) "he"},
        {"mangle=half", HELLO_CHUNKS "\r\n", OK CHUNKED "2\r\nhe\r\n0\r\n\r\n"},
        {"mangle=invalid_encoding", HELLO, OK LENGTH(7) "\xff\xfehello"},
        {"rechunk=2", HELLO, OK CHUNKED "2\r\nhe\r\n2\r\nll\r\n1\r\no\r\n0\r\n\r\n"},
        {"rechunk=4", HELLO_CHUNKS "\r\n", OK CHUNKED "4\r\nhell\r\n1\r\no\r\n0\r\n\r\n"},
        {"rechunk=9", "HTTP/1.0 200 OK\r\n" LENGTH(2) "hi",
         OK "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n2\r\nhi\r\n0\r\n\r\n"},
        {"mutate_json=1", OK LENGTH(18) "{\"a\":\"x\",\"b\":1}\r\n ",
         OK LENGTH(13) "{\"b\":-999}\r\n "},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        in_client(cases[i][0]);
        feed(UP, GET GET);
        expect_edit(DOWN, cases[i][1], cases[i][2]);
        expect_edit(DOWN, cases[i][1], cases[i][2]);
        expect_count(0, applied, 2);
        assert_null(rig.scope.units);
    }
}

static void malformed_keeps_sixteen_bytes(void **state)
{
    (void)state;
    static const char mangled[] = OK LENGTH(19) "\xff\xfe\0abcdefghijklmnop";
    in_client("mangle=malformed");
    feed(UP, GET);
    feed(DOWN, OK LENGTH(18) "abcdefghijklmnopqr");
    assert_int_equal(rig.out[DOWN].size, sizeof mangled - 1);
    assert_memory_equal(rig.out[DOWN].data, mangled, sizeof mangled);
}

static void requests_are_edited_too(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"stream=up replace=/l/LL/", POST LENGTH(5) "hello", POST LENGTH(7) "heLLLLo"},
        {"stream=up body=hi", POST "\r\n", POST LENGTH(2) "hi"},
        {"stream=up rechunk=9", POST LENGTH(2) "hi", POST CHUNKED "2\r\nhi\r\n0\r\n\r\n"},
        {"stream=up remove_header=host", GET, "GET / HTTP/1.1\r\n\r\n"},
        {"truncate=9", POST "accept-encoding: gzip\r\n\r\n",
         POST "Accept-Encoding: identity\r\n\r\n"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        in_client(cases[i][0]);
        expect_edit(UP, cases[i][1], cases[i][2]);
        expect_pass(DOWN, HELLO);
    }
}

static void a_body_that_ends_with_the_connection_is_edited(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"replace=/l/LL/", OK "\r\nheLLLLo"},
        {"mangle=half", OK "\r\nhe"},
        {"truncate=3", OK "\r\nhel"},
        {"body=hi", OK "Content-Length: 2\r\nConnection: close\r\n\r\nhi"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        in_client(cases[i][0]);
        feed(UP, GET);
        feed(DOWN, OK "\r\nhello");
        http1_protocol.finish(rig.layer, DOWN);
        expect(DOWN, cases[i][1]);
        assert_true(rig.out[DOWN].ended);
    }
}

static void an_edit_that_cannot_act_says_why(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"replace=/z/y/", GET, OK GZIP LENGTH(3) "zip", "compressed"},
        {"replace=/z/y/", GET, HELLO, "nothing to change"},
        {"remove_header=Absent", GET, HELLO, "nothing to change"},
        {"body=x", GET, OK "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "transfer coding"},
        {"body=x", "HEAD / HTTP/1.1\r\n\r\n", OK LENGTH(5), "no body"},
        {"mutate_json=1", GET, HELLO, "not JSON"},
        {"mutate_json=1", GET, OK LENGTH(5) "[1,,]", "not valid JSON"},
        {"mangle=half", GET, EVENTS "2\r\nhi\r\n", "stream of events"},
        {"rechunk=1", "GET / HTTP/1.0\r\n\r\n", HELLO, "HTTP/1.0"},
        {"mutate_json=1", GET, OK LENGTH(33554433) "[1,", "32 MiB"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        in_client(cases[i][0]);
        feed(UP, cases[i][1]);
        expect_pass(DOWN, cases[i][2]);
        expect_skip(cases[i][3]);
        expect_count(0, applied, 0);
    }
}

static void endless_bodies_flow(void **state)
{
    (void)state;
    in_client("replace=/old/newer/");
    feed(UP, GET);
    feed(DOWN, EVENTS "B\r\ndata: old\n\n\r\n");
    const char *events = output(DOWN);
    assert_non_null(strstr(events, "newer"));
    assert_string_equal(strrchr(events, '\r') - 1, "\n\r\n");

    in_client("mutate_json=1");
    feed(UP, GET);
    expect_pass(DOWN, OK "\r\n");
    expect_edit(DOWN, "{\"}\":1}\n[tr", "{\"}\":-999}\n");
    expect_edit(DOWN, "ue]", "[false]");
}

static void a_long_body_streams_in_constant_memory(void **state)
{
    (void)state;
    static const char *const rules[] = {"replace=/ab/c/", "mangle=flip_byte", "rechunk=1000",
                                        "mangle=half", "set_header=A:1"};
    static char block[1 << 16];
    memset(block, 'a', sizeof block);
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        in_client(rules[i]);
        feed(UP, GET);
        feed(DOWN, OK LENGTH(1000000000));
        for (int blocks = 0; blocks < 32; blocks++)
            rig_feed(&rig, DOWN, block, sizeof block);
        assert_in_range(fake_bytes_taken, 0, 3 * sizeof block);
        assert_true(rig.out[DOWN].size > 31 * sizeof block);
    }
}

static void a_chunked_body_past_the_limit_passes_intact(void **state)
{
    (void)state;
    static char block[1 << 20];
    memset(block, ' ', sizeof block);
    in_client("mutate_json=1");
    feed(UP, GET);
    expect_edit(DOWN, OK "\r\n[1", OK "\r\n");
    for (size_t size = 0; size < BODY_MAX_BYTES; size += sizeof block)
        rig_feed(&rig, DOWN, block, sizeof block);
    assert_int_equal(strlen(output(DOWN)), BODY_MAX_BYTES + 2);
    expect_pass(DOWN, ",2]");
    expect_skip("32 MiB");
}

static void a_rule_that_goes_lets_held_bytes_go(void **state)
{
    (void)state;
    in_client("replace=/hello/goodbye/");
    feed(UP, GET);
    expect_edit(DOWN, OK LENGTH(5) "hel", "");
    assert_false(http1_protocol.is_removable(rig.layer));
    rig_switch(&rig, false);
    expect(DOWN, OK LENGTH(5) "hel");
    assert_true(http1_protocol.is_removable(rig.layer));
    expect_pass(DOWN, "lo");

    in_client("replace=/hello/goodbye/");
    feed(UP, GET);
    expect_edit(DOWN, OK CHUNKED "5\r\nhel", OK CHUNKED);
    rig_switch(&rig, false);
    expect(DOWN, "3\r\nhel\r\n");
    assert_false(http1_protocol.is_removable(rig.layer));
}

static void a_size_that_was_announced_is_kept_when_the_rule_goes(void **state)
{
    (void)state;
    in_client("truncate=4");
    feed(UP, GET);
    expect_edit(DOWN, OK LENGTH(5) "he", OK LENGTH(4) "he");
    rig_switch(&rig, false);
    expect_edit(DOWN, "llo", "ll");
}

static void havoc_deletes_reverses_or_misstates_one_field(void **state)
{
    (void)state;
    static const char *const outcomes[] = {OK LENGTH(0), OK "A: cba\r\n" LENGTH(0),
                                           OK "A: snag-wrong-value\r\n" LENGTH(0)};
    unsigned seen = 0;
    in_client("header_havoc=any");
    for (int round = 0; round < 40; round++) {
        feed(UP, GET);
        feed(DOWN, OK "A: abc\r\n" LENGTH(0));
        const char *result = output(DOWN);
        unsigned outcome = 0;
        while (outcome < 3 && strcmp(result, outcomes[outcome]) != 0)
            outcome++;
        seen |= BIT(outcome);
    }
    assert_int_equal(seen, BIT(3) - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(responses_come_out_as_specified),
        TEST(malformed_keeps_sixteen_bytes),
        TEST(requests_are_edited_too),
        TEST(a_body_that_ends_with_the_connection_is_edited),
        TEST(an_edit_that_cannot_act_says_why),
        TEST(endless_bodies_flow),
        TEST(a_long_body_streams_in_constant_memory),
        TEST(a_chunked_body_past_the_limit_passes_intact),
        TEST(a_rule_that_goes_lets_held_bytes_go),
        TEST(a_size_that_was_announced_is_kept_when_the_rule_goes),
        TEST(havoc_deletes_reverses_or_misstates_one_field),
    };
    return run_split_and_whole(tests);
}
