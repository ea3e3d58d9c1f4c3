/* Globs, by example and against the C library's. */
#include "core/base/glob.h"
#include "tests/unit/support/core_checks.h"

#include <fnmatch.h>

static void examples(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        const char *text;
        bool exact_case;
        bool any_case;
    } cases[] = {
        {"", "", true, true},
        {"", "a", false, false},
        {"*", "", true, true},
        {"a**", "a", true, true},
        {"/api/*", "/api/v1/users", true, true},
        {"/api/*", "/api", false, false},
        {"*.js", "/a.js.js", true, true},
        {"*.js", "/a.json", false, false},
        {"?", "", false, false},
        {"?", "/", true, true},
        {"*.Example", "a.eXAMPLE", false, true},
        {"[a-c]", "B", false, true},
        {"[!a-c]", "B", true, false},
        {"[^a-c]", "b", false, false},
        {"[]]", "]", true, true},
        {"[!]]", "]", false, false},
        {"[a-]", "-", true, true},
        {"[a", "[a", true, true},
        {"[!", "[!", true, true},
        {"\\*", "*", true, true},
        {"\\*", "a", false, false},
        {"\\[a]", "[a]", true, true},
        {"a\\", "a\\", true, true},
        {"[\x80-\xff]", "\xe9", true, true},
        {"\xc9", "\xe9", false, false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *text = cases[i].text;
        if (glob_match(cases[i].pattern, text, strlen(text), GLOB_EXACT_CASE) !=
                cases[i].exact_case ||
            glob_match(cases[i].pattern, text, strlen(text), GLOB_ANY_CASE) != cases[i].any_case)
            fail_msg("'%s' on '%s'", cases[i].pattern, text);
    }
}

static void the_text_is_as_long_as_its_size_says(void **state)
{
    (void)state;
    assert_true(glob_match("/a", "/a?query", 2, GLOB_EXACT_CASE));
    assert_false(glob_match("/a", "/a\0", 3, GLOB_EXACT_CASE));
    assert_true(glob_match("a?b", "a\0b", 3, GLOB_EXACT_CASE));
}

/* A matcher that backtracks into every star would never finish this. */
static void many_stars_stay_cheap(void **state)
{
    (void)state;
    static char text[20000];
    memset(text, 'a', sizeof text);
    assert_false(glob_match("*a*a*a*a*a*a*a*a*a*a*a*a*b", text, sizeof text, GLOB_EXACT_CASE));
}

static void random_globs_agree_with_fnmatch(void **state)
{
    (void)state;
    static const char *const items[] = {"a",    "b",   "B",    "/",     "*",
                                        "*",    "?",   "[ab]", "[a-c]", "[!a]",
                                        "[]a]", "\\*", "\\a",  "[^/]",  "[a-]"};
    size_t matches = 0;
    for (int round = 0; round < 100000; round++) {
        char pattern[64] = "";
        char *end = pattern;
        for (uint64_t count = sim_random(6); count; count--)
            end = stpcpy(end, items[sim_random(COUNT(items))]);
        char text[8];
        size_t size = random_text(text, 6, "aaabbcAB/*]-");
        bool folds = round % 2;
        bool expected = fnmatch(pattern, text, folds ? FNM_CASEFOLD : 0) == 0;
        if (glob_match(pattern, text, size, folds ? GLOB_ANY_CASE : GLOB_EXACT_CASE) != expected)
            fail_msg("'%s' on '%s' in round %d", pattern, text, round);
        matches += expected;
    }
    assert_in_range(matches, 5000, 95000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(examples),
        SIMULATED(the_text_is_as_long_as_its_size_says),
        SIMULATED(many_stars_stay_cheap),
        SIMULATED(random_globs_agree_with_fnmatch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
