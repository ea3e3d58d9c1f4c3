/* Text on its way out of the daemon: without secrets, and safe to show. */
#include "control/daemon/daemon.h"
#include "control/daemon/redact.h"
#include "control/util/host_port.h"
#include "control/util/iso_time.h"
#include "control/util/json_text.h"
#include "control/util/text.h"
#include "core/base/choice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void assert_redacted(const char *target, const char *expected)
{
    char buffer[160] = "";
    (void)snprintf(buffer, sizeof buffer, "%s", target);
    redact_target(buffer, sizeof buffer);
    assert_string_equal(buffer, expected);
}

static void secrets_are_removed(void **state)
{
    (void)state;
    assert_redacted("/a?token=abc", "/a?token=REDACTED");
    assert_redacted("/a?q=1&API_KEY=abc&page=2", "/a?q=1&API_KEY=REDACTED&page=2");
    assert_redacted("/a?keyId=1&X-Amz-Signature=2", "/a?keyId=REDACTED&X-Amz-Signature=REDACTED");
    assert_redacted("/a?pass%77ord=a=b/c;d", "/a?pass%77ord=REDACTED");
    assert_redacted("/a?user[password]=x", "/a?user[password]=REDACTED");
    assert_redacted("/a;jsessionid=abc/b?code=1", "/a;jsessionid=REDACTED/b?code=REDACTED");
    assert_redacted("/a?next=%2Fin%3Ftoken%3Dabc", "/a?next=%2Fin%3Ftoken%3DREDACTED");
    assert_redacted("/a?x=1;secret=abc", "/a?x=1;secret=REDACTED");
    assert_redacted("http://ada:pw@example.org/a", "http://REDACTED@example.org/a");
}

static void harmless_targets_stay(void **state)
{
    (void)state;
    const char *targets[] = {
        "/",         "/token/5?x=1",           "/a?keyword=x&author=y&design=z",
        "/a?token=", "/users/ada@example.org", "/100%"};
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++)
        assert_redacted(targets[i], targets[i]);
}

static void no_mix_of_pieces_lets_a_secret_through(void **state)
{
    (void)state;
    const char *pieces[] = {"&", "=", "%", "%3D", "a", "key", "://", "@", "/", "?", "#", ";", "aB"};
    for (uint64_t round = 0; round < 20000; round++) {
        char target[160] = "/?";
        char *end = target + strlen(target);
        for (uint64_t i = choice_below(choice_mix(round, 100), 45); i--;)
            end = stpcpy(end, pieces[choice_below(choice_mix(round, i), 13)]);
        memcpy(end, "&token=hunter2", sizeof "&token=hunter2");
        redact_target(target, sizeof target);
        assert_non_null(memchr(target, '\0', sizeof target));
        assert_null(strstr(target, "hunt"));
    }
}

static void assert_printable(const char *text, const char *expected)
{
    char *printable = text_printable(text);
    assert_string_equal(printable, expected);
    free(printable);
}

static void only_printable_utf8_is_shown_as_it_is(void **state)
{
    (void)state;
    assert_printable("caf\xc3\xa9 \xf0\x9f\x90\x9b", "caf\xc3\xa9 \xf0\x9f\x90\x9b");
    assert_printable("\x1b[2J\r\n", "\\x1b[2J\\x0d\\x0a");
    assert_printable("\xff \xc3", "\\xff \\xc3");
    assert_printable("\xc2\x9b", "\\xc2\\x9b");
    assert_printable("\xed\xa0\x80", "\\xed\\xa0\\x80");
    assert_printable("\xe2\x80\xa8", "\\xe2\\x80\\xa8");
}

static void numbers_are_digits_alone(void **state)
{
    (void)state;
    uint64_t number = 0;
    assert_true(text_to_number("18446744073709551615", &number) && number == UINT64_MAX);
    const char *refused[] = {"", "-1", "+1", " 1", "1 ", "0x1", "1.0", "18446744073709551616"};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        assert_false(text_to_number(refused[i], &number));
}

static void an_event_reads_as_one_line(void **state)
{
    (void)state;
    struct daemon_event event = {
        .rule = "outage",
        .raw = {.type = EVENT_FAULT,
                .pid = 42,
                .connection = 17,
                .effects = BIT(EFFECT_DELAY) | BIT(EFFECT_STATUS),
                .ends = {.peer.bytes[15] = 1, .port = 80, .side = SIDE_CLIENT},
                .process = "curl",
                .method = "GET",
                .target = "/a\nb"},
    };
    char *text = daemon_event_text(&event);
    assert_string_equal(
        text, "fault outage [delay status] GET /a\\x0ab on connection 17 to [::1]:80 in curl/42");
    free(text);
}

static void host_and_port_are_split_at_the_last_colon(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum host_port_fault fault;
        const char *host;
        uint16_t port;
    } cases[] = {
        {"localhost:0", HOST_PORT_VALID, "localhost", 0},
        {"[::1]:65535", HOST_PORT_VALID, "::1", 65535},
        {"::1:80", HOST_PORT_BARE_V6, "::1", 80},
        {"a:65536", HOST_PORT_BAD_PORT, "a", 0},
        {"a:", HOST_PORT_BAD_PORT, "a", 0},
        {"a:-1", HOST_PORT_BAD_PORT, "a", 0},
        {"", HOST_PORT_MALFORMED, "", 0},
        {"80", HOST_PORT_MALFORMED, "", 0},
        {":80", HOST_PORT_MALFORMED, "", 0},
        {"[]:80", HOST_PORT_MALFORMED, "", 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct host_port place;
        assert_int_equal(host_port_read(cases[i].text, &place), cases[i].fault);
        assert_string_equal(place.host, cases[i].host);
        assert_int_equal(place.port, cases[i].port);
    }
}

static void a_time_is_read_as_iso_8601_has_it(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t after_2030_us;
    } times[] = {
        {"2030-01-01", 0},
        {"2030-01-01T00:01", 60000000},
        {"2030-01-01t00:00:01,5z", 1500000},
        {"2030-01-01 05:30:00.1234567+05:30", 123456},
        {"2029-12-31T23:00:00-0100", 0},
        {"2029-12-31T23:59:60Z", -1000000},
    };
    int64_t unix_us;
    bool has_zone;
    for (size_t i = 0; i < sizeof times / sizeof *times; i++) {
        assert_true(iso_time_read(times[i].text, &unix_us, &has_zone));
        assert_int_equal(unix_us, INT64_C(1893456000000000) + times[i].after_2030_us);
    }
    static const char *const others[] = {"",
                                         "2030-1-1",
                                         "2030-02-29",
                                         "01/02/2030",
                                         "2030-01-01T",
                                         "2030-01-01T24:00",
                                         "2030-01-01T00:00:00.",
                                         "2030-01-01T00:00 CET"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_false(iso_time_read(others[i], &unix_us, &has_zone));
}

static void any_number_comes_back_the_same(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20000; seed++) {
        union {
            uint64_t bits;
            double real;
        } number = {choice_mix(54, seed)};
        if (!isfinite(number.real))
            continue;
        json_t *given =
            json_pack("[f f I s b]", number.real, (double)(seed * seed) / 1000,
                      (json_int_t)number.bits, "\"0.10000000000000001\\", seed % 2 == 0);
        char *text = json_text_write(given, JSON_COMPACT);
        json_t *read = json_text_read(text, strlen(text), 0, 1, &(json_error_t){0});
        assert_true(json_equal(read, given));
        json_decref(read);
        json_decref(given);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_removed),
        cmocka_unit_test(harmless_targets_stay),
        cmocka_unit_test(no_mix_of_pieces_lets_a_secret_through),
        cmocka_unit_test(only_printable_utf8_is_shown_as_it_is),
        cmocka_unit_test(numbers_are_digits_alone),
        cmocka_unit_test(an_event_reads_as_one_line),
        cmocka_unit_test(a_time_is_read_as_iso_8601_has_it),
        cmocka_unit_test(any_number_comes_back_the_same),
        cmocka_unit_test(host_and_port_are_split_at_the_last_colon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
