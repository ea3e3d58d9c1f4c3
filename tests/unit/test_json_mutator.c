/* The JSON mutator: exact results, and what it refuses to touch. */
#include "core/effects/http/json.h"
#include "tests/unit/support/fake_runtime.h"

#include <jansson.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static char mutated[1 << 16];

static enum json_result mutate(const char *document, double probability, uint32_t kinds,
                               uint64_t key)
{
    struct buffer output = {.runtime = &fake_runtime};
    struct json_mutation mutation = {probability, kinds, key};
    enum json_result result =
        json_mutate((struct text){document, strlen(document)}, &mutation, &output);
    snprintf(mutated, sizeof mutated, "%.*s", (int)output.size, output.size ? output.data : "");
    buffer_clear(&output);
    return result;
}

static void each_kind_leaves_the_other_bytes_alone(void **state)
{
    (void)state;
    static const struct {
        enum mutate_kind kind;
        const char *document;
        const char *expected;
    } cases[] = {
        {MUTATE_CLASSIC, "{ \"a\" : 1.50e3,\n\t\"b\":[true, \"x\", null] }",
         "{ \"a\" : -999,\n\t\"b\":[false, null, null] }"},
        {MUTATE_CLASSIC, "{\"a\":\"x\"}", "{}"},
        {MUTATE_CLASSIC, "{\"a\":\"x\",\"b\":\"y\",\"c\":{},\"d\":\"\\\"\"}", "{\"c\":{}}"},
        {MUTATE_CLASSIC, "[{\"a\":\"x\"},{\"b\":null,\"c\":\"y\",\"d\":[]}]",
         "[{},{\"b\":null,\"d\":[]}]"},
        {MUTATE_CLASSIC, "\xef\xbb\xbf 7\n", "\xef\xbb\xbf -999\n"},
        {MUTATE_NULL, "{\"\\u00e9\":\"x\",\"b\":[0]}", "{\"\\u00e9\":null,\"b\":[null]}"},
        {MUTATE_EXTRA, "{\"a\":1,\"b\":[2]}", "{\"a\":1,\"snag_extra_1\":\"snag\",\"b\":[2]}"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(mutate(cases[i].document, 1, BIT(cases[i].kind), 1), JSON_CHANGED);
        assert_string_equal(mutated, cases[i].expected);
    }
}

static json_type type_of(const json_t *value)
{
    return json_is_boolean(value) ? JSON_TRUE : json_typeof(value);
}

static void type_changes_each_type_and_edge_keeps_it(void **state)
{
    (void)state;
    const char *document = "[\"\", 0, \"snag\", 42, false, null]";
    json_t *before = json_loads(document, 0, NULL);
    for (uint64_t key = 0; key < 100; key++) {
        bool edge = key % 2;
        mutate(document, 1, BIT(edge ? MUTATE_EDGE : MUTATE_TYPE), key);
        json_t *after = json_loads(mutated, 0, NULL);
        assert_non_null(after);
        for (size_t i = 0; i < (edge ? 4 : 6); i++) {
            json_t *old = json_array_get(before, i);
            json_t *fresh = json_array_get(after, i);
            assert_false(json_equal(old, fresh));
            assert_int_equal(type_of(old) == type_of(fresh), edge);
        }
        json_decref(after);
    }
    json_decref(before);
}

static void the_probability_is_per_leaf(void **state)
{
    (void)state;
    int changed = 0;
    for (uint64_t key = 0; key < 1000; key++)
        if (mutate("[1,2,3,4,5,6,7,8,1,2]", 0.3, BIT(MUTATE_CLASSIC), key) == JSON_CHANGED)
            for (const char *at = mutated; (at = strchr(at, '-')); at++)
                changed++;
    assert_in_range(changed, 2850, 3150);
}

static void what_is_not_json_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",          "[1,]",       "[,1]",       "[1 2]", "[1}",   "[1]]",     "[1]x",  "[01]",
        "[1.]",      "[-]",        "[tru]",      "[1",    "{1:2}", "{\"a\"}",  "[\"a]", "[:1]",
        "[\"\\q\"]", "{\"a\":1,}", "{\"a\"::1}", "[]]",   "[[],]", "{\"a\":}",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (mutate(texts[i], 1, BIT(MUTATE_CLASSIC), 1) != JSON_INVALID)
            fail_msg("%s", texts[i]);
}

static void nesting_has_a_limit(void **state)
{
    (void)state;
    for (size_t depth = JSON_MAX_DEPTH; depth <= JSON_MAX_DEPTH + 1; depth++) {
        char document[2 * JSON_MAX_DEPTH + 4] = {0};
        memset(document, '[', depth);
        document[depth] = '1';
        memset(document + depth + 1, ']', depth);
        assert_int_equal(mutate(document, 1, BIT(MUTATE_CLASSIC), 1),
                         depth > JSON_MAX_DEPTH ? JSON_TOO_DEEP : JSON_CHANGED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_leaves_the_other_bytes_alone),
        cmocka_unit_test(type_changes_each_type_and_edge_keeps_it),
        cmocka_unit_test(the_probability_is_per_leaf),
        cmocka_unit_test(what_is_not_json_is_refused),
        cmocka_unit_test(nesting_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
