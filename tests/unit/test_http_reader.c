/* The framing scanner accepts what real peers do, whole or split anywhere. */
#include "tests/unit/support/core_checks.h"
#include "tests/unit/support/framing.h"

#define POST "POST / HTTP/1.1\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define TEN "0123456789"
#define LONG TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN

static void assert_framed(enum direction direction, const char *stream, const char *expected)
{
    for (size_t piece_bytes = 1; piece_bytes <= strlen(stream); piece_bytes++) {
        char *found =
            framing_describe(direction, (struct text){stream, strlen(stream)}, piece_bytes);
        if (strcmp(found, expected) != 0)
            fail_msg("'%s' in pieces of %zu gave '%s', not '%s'", stream, piece_bytes, found,
                     expected);
        free(found);
    }
}

static void assert_one_message(enum direction direction, const char *stream, size_t body_bytes)
{
    char expected[40];
    snprintf(expected, sizeof expected, "%zu+%zu ", strlen(stream), body_bytes);
    assert_framed(direction, stream, expected);
}

static void case_57_requests_that_servers_accept(void **state)
{
    (void)state;
    static const char *const bodiless[] = {
        "GET / HTTP/1.1\nHost: a\n\n",
        "\r\nGET  /caf\xc3\xa9  HTTP/1.0 \r\n\r\n",
        "QUERY /?a=b HTTP/1.1\r\nA: \x01\xff\r\n\r\n",
        "BAN * HTTP/1.1\r\nA: b\r\n\tfolded\r\n\r\n",
        "GET /" LONG " HTTP/1.1\r\n" LONG ": a\r\nConnection: " LONG "\r\n\r\n",
        "CONNECT a:1 HTTP/1.1\r\nContent-Length: 3\r\n\r\n",
        POST "Content-Lengthy: 3\r\nX: Content-Length: 3\r\n\r\n",
    };
    static const char *const with_body[] = {
        POST "content-LENGTH:3\n\nabc",
        POST "Content-Length : 003 \r\nContent-Length: 3, 3\r\n\r\nabc",
        POST "Content-Length:\r\n 3\r\n\r\nabc",
        POST "Transfer-Encoding: identity\r\nContent-Length: 3\r\n\r\nabc",
        POST "Transfer-Encoding: gzip ,Chunked\r\n\r\n3\nabc\n0\n\n",
        POST CHUNKED "1 ;a=b\r\na\r\n02\r\nbc\r\n0\r\nContent-Length: x\r\n\r\n",
    };
    for (size_t i = 0; i < COUNT(bodiless); i++)
        assert_one_message(UP, bodiless[i], 0);
    for (size_t i = 0; i < COUNT(with_body); i++)
        assert_one_message(UP, with_body[i], 3);
}

static void responses_that_clients_accept(void **state)
{
    (void)state;
    assert_one_message(DOWN, "HTTP/1.1 204\n\n", 0);
    assert_one_message(DOWN, "HTTP/1.0  304 \xff\r\nContent-Length: 9\r\n\r\n", 0);
    assert_one_message(DOWN, OK "no colon\r\nContent-Length: 3\r\n\r\nabc", 3);
    assert_one_message(DOWN, OK "Content-Length: 9\r\n" CHUNKED "3\r\nabc\r\n0\r\n\r\n", 3);
    assert_framed(DOWN, OK "Content-Length: 1\r\nTransfer-Encoding: gzip\r\n\r\nabc", "");
}

static void framing_on_which_peers_could_disagree_is_given_up(void **state)
{
    (void)state;
    static const char *const requests[] = {
        POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
        POST "Content-Length: 1\r\n" CHUNKED,
        POST "Content-Length: -1\r\n\r\n",
        POST "Content-Length: 1 1\r\n\r\n",
        POST "Content-Length:\r\n\r\n",
        POST "Content-Length: 18446744073709551616\r\n\r\n",
        POST "Transfer-Encoding: chunked, gzip\r\n\r\n",
        POST "Transfer-Encoding: " LONG ", chunked\r\n\r\n",
        POST "no colon\r\n\r\n",
        POST "\rA: b\r\n\r\n",
        POST CHUNKED "x",
        POST CHUNKED "1\r\nab",
        POST CHUNKED "10000000000000000",
    };
    for (size_t i = 0; i < COUNT(requests); i++)
        assert_framed(UP, requests[i], "invalid");
}

static void another_protocol_fails_at_its_first_wrong_byte(void **state)
{
    (void)state;
    static const char *const starts[] = {
        "g", "\x16", "*", "PING\r", "GET key\r", "SET a b", "SSH-2", "PRI * HTTP/2", "OPTIONS * R"};
    for (size_t i = 0; i < COUNT(starts); i++)
        assert_framed(UP, starts[i], "invalid");
    assert_framed(DOWN, "+", "invalid");
    assert_framed(DOWN, "HTTP/1.1 2000", "invalid");
}

static bool is_worth_holding(const char *start)
{
    struct reader reader;
    reader_open(&reader, UP);
    assert_int_equal(reader_next(&reader, (struct text){start, strlen(start)}, METHOD_OTHER).kind,
                     PIECE_HEAD);
    return reader_is_confident(&reader);
}

static void only_a_familiar_method_keeps_its_sender_waiting(void **state)
{
    (void)state;
    assert_true(is_worth_holding("P") && is_worth_holding("QUERY /") && is_worth_holding("M-SE"));
    assert_false(is_worth_holding("PI") || is_worth_holding("GE /") || is_worth_holding("ET"));
    assert_true(is_worth_holding("BAN / HTTP/1.1\r\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(case_57_requests_that_servers_accept),
        SIMULATED(responses_that_clients_accept),
        SIMULATED(framing_on_which_peers_could_disagree_is_given_up),
        SIMULATED(another_protocol_fails_at_its_first_wrong_byte),
        SIMULATED(only_a_familiar_method_keeps_its_sender_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
