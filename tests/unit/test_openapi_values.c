/* Examples of patterns and formats, and the shrinking of values. */
#include "control/hunt/smaller.h"
#include "control/openapi/formats.h"
#include "control/openapi/regex.h"
#include "tests/unit/support/core_checks.h"

#include <stdlib.h>

static void expect_examples(const char *pattern, const char *checked_by)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        char *text =
            regex_example(pattern, &(struct dice){seed, 0}, (struct regex_taste){0, seed % 2});
        if (!regex_matches(checked_by, text))
            fail_msg("%s gave '%s'", pattern, text);
        free(text);
    }
}

static void examples_match_their_patterns(void **state)
{
    (void)state;
    static const char *const patterns[] = {
        "^[A-Z]{2}\\d{2,}$",           "^(a|bc|(?:d|e)+)?$",
        "^[^\\x00-\\x7f]+$",           "^[\\]\\-|(]*?x\\.\\*$",
        "^\\p{Lu}\\w\\s\\S$",          "^[\\u4e00-\\u9fa5]{3}$",
        "^(?<name>é)\\x41{0}\\u00e9$", "^a{,2}$",
        "^\\+?[1-9]\\d{1,14}$|^$",     "^(?!b)a.{3}$",
    };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        expect_examples(patterns[i], patterns[i]);
}

static void each_format_accepts_what_it_makes(void **state)
{
    (void)state;
    static const char *const names[] = {
        "date", "time", "date-time",     "duration", "email", "hostname",    "ipv4",
        "ipv6", "uri",  "uri-reference", "uuid",     "byte",  "json-pointer"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        expect_examples(format_find(names[i])->makes, format_find(names[i])->accepts);
}

static void a_pattern_that_is_bad_or_slow_gives_no_verdict(void **state)
{
    (void)state;
    assert_int_equal(regex_search("(", TEXT("a")), REGEX_UNSURE);
    assert_int_equal(regex_search("^(a+)+$", TEXT("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab")),
                     REGEX_UNSURE);
    assert_int_equal(regex_search("^a$", TEXT("a\n")), REGEX_MISSES);
}

/* As the shrinker goes about it. Takes over the value. */
static json_t *least_that(json_t *value, bool (*fails)(const json_t *))
{
    json_t *smaller;
    for (size_t way = 0; (smaller = smaller_value(value, way));) {
        bool does = fails(smaller);
        json_decref(does ? value : smaller);
        value = does ? smaller : value;
        way = does ? 0 : way + 1;
    }
    return value;
}

static json_int_t threshold;

static bool is_over_threshold(const json_t *value)
{
    const json_t *item = json_array_get(json_object_get(value, "list"), 0);
    return json_integer_value(json_object_get(item, "number")) >= threshold &&
           json_string_length(json_object_get(item, "text")) >= (size_t)threshold % 7 + 1;
}

static void values_shrink_to_the_least_that_fails(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct dice dice = {seed, 0};
        threshold = 1 + (json_int_t)dice_below(&dice, (uint64_t)1 << dice_below(&dice, 62));
        json_t *value = json_pack("{sb s[{sI ss sf} n]}", "other", true, "list", "number",
                                  threshold + (json_int_t)dice_below(&dice, (uint64_t)1 << 61),
                                  "text", "Several words", "real", 0.5);
        json_t *wanted = json_pack("{s[{sI ss#}]}", "list", "number", threshold, "text", "aaaaaaa",
                                   (int)(threshold % 7 + 1));
        value = least_that(value, is_over_threshold);
        assert_true(json_equal(value, wanted));
        json_decref(value);
        json_decref(wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(examples_match_their_patterns),
        cmocka_unit_test(each_format_accepts_what_it_makes),
        cmocka_unit_test(a_pattern_that_is_bad_or_slow_gives_no_verdict),
        cmocka_unit_test(values_shrink_to_the_least_that_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
