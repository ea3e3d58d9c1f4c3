/* Each value's canonical spelling, and each refusal's reason and place. */
#include "control/rules/rules.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char *const spellings[][2] = {
    {"delay=0", "delay=0s"},
    {"delay=1500ms", "delay=1.5s"},
    {"delay=0.05S", "delay=50ms"},
    {"delay='1 min 30 s'", "delay=90s"},
    {"delay=3600s", "delay=1h"},
    {"delay=1.0001s", "delay=1000.1ms"},
    {"delay=500\u00b5s", "delay=500us"},
    {"truncate=100", "truncate=100B"},
    {"truncate=4096", "truncate=4KiB"},
    {"truncate=1.5KB", "truncate=1500B"},
    {"truncate=128kB", "truncate=128kB"},
    {"bandwidth=8Mbit/s", "bandwidth=1MB/s"},
    {"bandwidth=56kbps", "bandwidth=7kB/s"},
    {"bandwidth=300bit/s", "bandwidth=300bit/s"},
    {"probability=0.07 pass", "probability=7% pass"},
    {"probability=1e-3 pass", "probability=0.1% pass"},
    {"probability=1 side=any enabled=true pass", "pass"},
    {"cut=Half-Close cut_after=0B", "cut=half_close cut_after=0B"},
    {"cut=reset cut_after=0ms after=2m", "cut=reset cut_after=0s after=2m"},
    {"drip=10/s", "drip=10B/1s"},
    {"rate_limit=10/60s", "rate_limit=10/1m"},
    {"port='80, 90 - 99' pass", "port=80,90-99 pass"},
    {"if_status=5xx,404 pass", "if_status=500-599,404 pass"},
    {"peer=[0::1],10.0.0.1/32,DB.test,10.0.0.0/8 pass",
     "peer=::1,10.0.0.1,db.test,10.0.0.0/8 pass"},
    {"redirect=[::0001]:80", "redirect=[::1]:80"},
    {"method=get,Post pass", "method=GET,POST pass"},
    {"path=/a\\,b,/c pass", "path=/a\\,b,/c pass"},
    {"path_regex=^/a{1,2}\\.b pass", "path_regex=^/a{1,2}\\.b pass"},
    {"header=A header=B:c pass", "header=A header=\"B: c\" pass"},
    {"remove_header=A,B", "remove_header=A remove_header=B"},
    {"body={\"paid\":true}", "body={\"paid\":true}"},
    {"body=\"{\\\"a\\\": 1}\"", "body='{\"a\": 1}'"},
    {"'body=a b'", "body=\"a b\""},
    {"body=it's", "body=it's"},
    {"body=$HOME~*`id`", "body=$HOME~*`id`"},
    {"body=\\x41\\x00\\xff\\r\\n\\\\\\q", "body=A\\x00\\xff\\r\\n\\\\\\\\q"},
    {"body=", "body="},
    {"status=429 count=3 THEN Pass", "status=429 count=3 then pass"},
    {"delay=1s port=80 then stream=up cut=hang", "port=80 delay=1s then cut=hang stream=up"},
};

/* The words, the key to blame, and a part of the message. */
static const char *const refusals[][3] = {
    {"drip=0B/10ms", "drip", "at least 1B"},
    {"delay=-5ms", "delay", "negative"},
    {"probability=7 pass", "probability", "0% to 100%"},
    {"latancy=1s", "latancy", "did you mean 'delay'"},
    {"dealy=1s", "dealy", "did you mean 'delay'"},
    {"delay=200", "delay", "ambiguous"},
    {"delay=1m30", "delay", "ambiguous"},
    {"delay=1,5s", "delay", "comma"},
    {"delay=200 ms", "delay", "add a unit"},
    {"delay=9999999999999999999999h", "delay", "too large"},
    {"delay=8761h", "delay", "at most 8760h"},
    {"delay", "delay", "needs a value"},
    {"delay=", "delay", "empty"},
    {"delay=1s delay=2s", "delay", "twice"},
    {"port=80 port=81 pass", "port", "commas"},
    {"port=0 pass", "port", "at least 1"},
    {"port=65536 pass", "port", "at most 65535"},
    {"port=90-80 pass", "port", "low to high"},
    {"port=80, pass", "port", "empty"},
    {"times=1.000 pass", "times", "whole number"},
    {"probability=nan pass", "probability", "expected"},
    {"probability=0x1 pass", "probability", "expected"},
    {"truncate=1.5B", "truncate", "whole number of bytes"},
    {"bandwidth=1Mb/s", "bandwidth", "bits or bytes"},
    {"bandwidth=100", "bandwidth", "100kB/s"},
    {"bandwidth=0B/s", "bandwidth", "at least"},
    {"cut=reset cut_after=0", "cut_after", "needs the unit"},
    {"cut=reset cut_after=1M", "cut_after", "needs the unit"},
    {"cut=rest", "cut", "reset, close, half_close, hang, goaway or blackhole"},
    {"status=100", "status", "at least 200"},
    {"peer=10.0.0.256 pass", "peer", "expected an address"},
    {"peer=010.1 pass", "peer", "expected an address"},
    {"peer=10.0.0.1:80 pass", "peer", "key port"},
    {"peer=10.0.0.0/33 pass", "peer", "0 to 32"},
    {"redirect=::1:80", "redirect", "HOST:PORT"},
    {"path=api/* pass", "path", "starts with /"},
    {"path=http://a/b pass", "path", "URL"},
    {"path=/a?b=c pass", "path", "query"},
    {"host=http://a pass", "host", "no scheme"},
    {"path_regex=(a)\\1 pass", "path_regex", "back-reference"},
    {"path_regex=\\d+ pass", "path_regex", "[0-9]"},
    {"path_regex=[\\d] pass", "path_regex", "0-9"},
    {"path_regex=(a{99}){99} pass", "path_regex", "too complex"},
    {"path_regex=(a*)* pass", "path_regex", "may be empty"},
    {"path_regex=(a pass", "path_regex", "Unmatched"},
    {"set_header=A:b\\r\\nC:d", "set_header", "line break"},
    {"set_header=A\\n:b", "set_header", "line break"},
    {"header=A:b\\n pass", "header", "line break"},
    {"remove_header=A\nB", "remove_header", "'B' is not key=value"},
    {"set_header=A:\\x00", "set_header", "NUL"},
    {"set_header=A", "set_header", "Name: value"},
    {"replace=/a/b", "replace", "/OLD/NEW/"},
    {"replace=/a/b/c/", "replace", "/OLD/NEW/"},
    {"replace=//b/", "replace", "empty"},
    {"body=\\x4", "body", "two hex digits"},
    {"body=try later", "body", "in quotes"},
    {"body='open", "body", "never closed"},
    {"body=\"{\"a\":1}\"", "body", "follows the closing quote"},
    {"body_file=/etc/hostname", "body_file", "reads no files"},
    {"seed=1 pass", "seed", "--seed"},

    {"", "", "no effect"},
    {"port=80", "", "no effect"},
    {"then delay=1s", "", "pass then"},
    {"delay=1s then", "", "step 2: the step has no effect"},
    {"delay=1s then port=80 pass", "port", "before the first 'then'"},
    {"pass delay=1s", "delay", "'then'"},
    {"every=1m pass", "every", "needs a duration"},
    {"every=1m duration=1m pass", "every", "longer"},
    {"unix=/a port=80 pass", "port", "Unix socket"},
    {"path=/a exclude_path=/a pass", "exclude_path", "no path"},
    {"delay=1s shared=yes", "shared", "bandwidth"},
    {"cut_after=1kB", "cut_after", "cut=reset"},
    {"status=500 after=1s", "after", "start"},
    {"body=a mutate_kinds=null", "mutate_kinds", "mutate_json"},
    {"connect=refuse stream=up", "stream", "needs an effect"},
    {"connect=refuse delay=1s", "delay", "connect_delay"},
    {"connect=refuse then status=500", "connect", "HTTP"},
    {"contains=a connect_delay=1s", "connect_delay", "contains"},
    {"side=server redirect=a:1", "redirect", "side=client"},
    {"status=500 set_status=500", "set_status", "keep one"},
    {"if_status=200 status=500", "status", "set_status"},
    {"if_status=200 stream=up delay=1s", "stream", "down"},
    {"stream=up set_status=500", "set_status", "response"},
    {"timeout=1s", "timeout", "cut=hang"},
    {"command=GET* path=/ delay=1s", "command", "not with HTTP keys"},
    {"command=GET* contains=a delay=1s", "contains", "between stars"},
    {"per=message connect=refuse", "connect", "before anything is sent"},
    {"per=request delay=1s", "per", "expected message"},
    {"delay_p99=1s", "delay_p99", "needs a median"},
    {"delay=2s delay_p99=1s", "delay_p99", "needs a median"},
    {"dns=broken", "dns", "or an address"},
    {"dns=10.0.0.0/8", "dns", "or an address"},
    {"peer=10.0.0.1 dns=nxdomain", "peer", "must give names"},
    {"port=53 dns=timeout", "port", "never holds for a lookup"},
    {"side=server dns_delay=1s", "side", "never holds for a lookup"},
    {"dns=servfail then delay=1s", "delay", "a rule for each"},
    {"peer=10.0.* pass", "peer", "expected an address"},
    {"redirect=*.test:80", "redirect", "HOST:PORT"},
    {"side=server connect=accept", "connect", "only a client's"},
    {"connect=accept status=200", "connect", "rules of their own"},
    {"connect=accept redirect=127.0.0.1:1", "redirect", "dials nobody"},
    {"connect=refuse delay=1s", "delay", "cannot act"},
    {"early=yes set_status=500", "early", "needs an answer"},
    {"encoded=yes set_header=A:b", "encoded", "needs an edit"},
    {"query==2 pass", "query", "name=value"},
    {"status=205 body=a", "body", "no body"},
    {"status=204 body=a", "body", "no body"},
    {"header_havoc=any,ETag", "header_havoc", "either"},
    {"cut=reset drip=1B/1s", "drip", "cut_after"},
};

static void values_have_one_canonical_spelling(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(spellings); i++) {
        struct rules_error error;
        json_t *rule = rules_from_words("r", spellings[i][0], RULES_NO_FILES, &error);
        if (!rule)
            fail_msg("%s: %s", spellings[i][0], error.text);
        char *words = rules_to_words(rule);
        assert_string_equal(words, spellings[i][1]);
        free(words);
        json_decref(rule);
    }
}

static void refusals_name_the_key_and_a_remedy(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(refusals); i++) {
        struct rules_error error;
        if (rules_from_words("r", refusals[i][0], RULES_NO_FILES, &error))
            fail_msg("%s was accepted", refusals[i][0]);
        if (strcmp(error.key, refusals[i][1]) != 0 || !strstr(error.text, refusals[i][1]) ||
            !strstr(error.text, refusals[i][2]))
            fail_msg("%s: key '%s': %s", refusals[i][0], error.key, error.text);
        assert_string_equal(error.rule, "r");
    }
}

static void arguments_are_not_split_or_unquoted(void **state)
{
    (void)state;
    struct rules_error error;
    json_t *rule =
        rules_from_argv(NULL, 1, (char *[]){"body=\"a then b\"\\n"}, RULES_NO_FILES, &error);
    const char *body = NULL;
    assert_int_equal(json_unpack(rule, "{s[{ss}]!}", "steps", "body", &body), 0);
    assert_string_equal(body, "\"a then b\"\n");
    json_decref(rule);
}

static void errors_stay_printable(void **state)
{
    (void)state;
    struct rules_error error;
    assert_null(rules_from_words("r", "\x1b[2J\xff=1", RULES_NO_FILES, &error));
    assert_string_equal(error.key, "\\x1b[2J\\xff");
    assert_non_null(strstr(error.text, error.key));
}

static void options_are_read_like_keys(void **state)
{
    (void)state;
    struct rules_error error;
    uint64_t amount;
    double probability;
    assert_true(rules_parse_duration("--time", "5m", &amount, &error));
    assert_int_equal(amount, 300 * NS_PER_S);
    assert_true(rules_parse_size("--limit", "32MiB", &amount, &error));
    assert_int_equal(amount, 32 << 20);
    assert_true(rules_parse_probability("--chaos", "25%", &probability, &error));
    assert_true(probability == 0.25);
    assert_false(rules_parse_duration("--time", "5", &amount, &error));
    assert_non_null(strstr(error.text, "--time '5': a bare number"));
}

static void chaos_is_narrowed_by_match_and_faults(void **state)
{
    (void)state;
    struct rules_error error;
    json_t *rule = rules_chaos(0.2, "exclude_path=/health", "status, delay", &error);
    char *words = rules_to_words(rule);
    assert_string_equal(words, "exclude_path=/health probability=20% repeat=random delay=100ms "
                               "jitter=2.9s count=5 then status=500,502,503,504 count=5");
    free(words);
    json_decref(rule);

    rule = rules_chaos(1, NULL, NULL, &error);
    assert_int_equal(json_array_size(json_object_get(rule, "steps")), 6);
    json_decref(rule);
    assert_null(rules_chaos(1, NULL, "staus", &error));
    assert_non_null(strstr(error.text, "did you mean 'status'"));
    assert_null(rules_chaos(1, "delay=1s", NULL, &error));
    assert_non_null(strstr(error.text, "delay is not a match key"));
}

static void help_lists_every_key_within_100_columns(void **state)
{
    (void)state;
    char *help = rules_keys_help();
    for (size_t i = 0; i < rules_key_count; i++) {
        char start[64];
        snprintf(start, sizeof start, "\n  %s=", rules_keys[i].name);
        assert_non_null(strstr(help, start));
    }
    for (char *rest = help; rest;)
        assert_in_range(strlen(strsep(&rest, "\n")), 0, 100);
    free(help);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_have_one_canonical_spelling),
        cmocka_unit_test(refusals_name_the_key_and_a_remedy),
        cmocka_unit_test(arguments_are_not_split_or_unquoted),
        cmocka_unit_test(errors_stay_printable),
        cmocka_unit_test(options_are_read_like_keys),
        cmocka_unit_test(chaos_is_narrowed_by_match_and_faults),
        cmocka_unit_test(help_lists_every_key_within_100_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
