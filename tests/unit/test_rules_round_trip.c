/* A seeded property: any rule that is accepted prints in forms that read back the same. */
#include "control/rules/spelling.h"
#include "control/util/text.h"
#include "core/base/choice.h"
#include "tests/unit/support/round_trip.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define ROUNDS 4000
#define PICK(array) ((array)[below(sizeof(array) / sizeof *(array))])

static uint64_t draws;

static uint64_t below(uint64_t limit)
{
    return choice_below(choice_mix(1, draws++), limit);
}

/* What quoting, escaping and comments could trip on. */
static json_t *awkward_text(const char *before, const char *after, bool binary)
{
    static const char *const pieces[] = {"a",    " ",    "\"",     "'",      "\\\\",   ";",  "#",
                                         " ; ",  " # ",  "=",      ":",      ",/",     "[",  "]",
                                         "then", "$(",   "\\n",    "\u00e9", "\u201c", "\\", "\t",
                                         "\r\n", "\xff", "\u202e", "\\x"};
    struct writer text;
    FILE *out = writer_open(&text);
    fputs(before, out);
    for (uint64_t left = below(6); left; left--)
        if (binary && !below(8))
            fputc((int)below(2) * (int)below(256), out);
        else
            fputs(PICK(pieces), out);
    fputs(after, out);
    writer_close(&text);
    json_t *json = bytes_to_json(text.text, text.size);
    free(text.text);
    return json;
}

static json_t *random_amount(const char *unit)
{
    static const unsigned long factors[] = {1, 1000, 1024, 1000000, 1 << 20, 60000000000};
    char *text = text_printf("%lu%s", (unsigned long)below(5000) * PICK(factors), unit);
    json_t *json = json_string(text);
    free(text);
    return json;
}

static json_t *random_value(const struct rules_key *key)
{
    switch (key->type) {
    case TYPE_PROBABILITY:
        return json_real((double)below(1000) / (double)(999 + below(100000)));
    case TYPE_DURATION:
        return random_amount("ns");
    case TYPE_SIZE:
        return random_amount("B");
    case TYPE_RATE:
        return random_amount("bit/s");
    case TYPE_THRESHOLD:
        return random_amount(below(2) ? "B" : "ns");
    case TYPE_TEXT:
        return awkward_text("", "", true);
    case TYPE_REPLACEMENT:
        return awkward_text("|old|", "|", true);
    case TYPE_HEADER:
        return awkward_text("Name:", "", false);
    case TYPE_PARAMETER:
        return awkward_text("name=", "", false);
    case TYPE_GLOB:
    case TYPE_REGEX:
        return awkward_text(below(2) ? "*" : "", "", false);
    case TYPE_JSON:
        return json_pack("[of]", awkward_text("", "", true), 0.1 * (double)below(9));
    default:
        return json_string(key->example);
    }
}

/* Grows a rule key by key, keeping each that is accepted. */
static json_t *random_rule(unsigned *uses)
{
    json_t *rule = json_pack("{s[{ss}]}", "steps", below(10) ? "close_delay" : "dns_delay", "1s");
    for (int left = 10; left; left--) {
        const struct rules_key *key = &rules_keys[below(rules_key_count)];
        json_t *trial = json_deep_copy(rule);
        json_t *steps = json_object_get(trial, "steps");
        if (key->group >= GROUP_STEP && !below(4))
            json_array_insert_new(steps, 0, json_object());
        json_t *value = random_value(key);
        json_object_set_new(key->group >= GROUP_STEP ? json_array_get(steps, 0) : trial, key->name,
                            key->repeats ? json_pack("[oo]", value, random_value(key)) : value);
        if (!below(5))
            json_object_set_new(trial, "id", awkward_text("", "", false));
        json_t *accepted = rules_canonical_rule(NULL, trial, &(struct rules_error){0});
        json_decref(trial);
        json_decref(accepted ? rule : NULL);
        rule = accepted ? accepted : rule;
        uses[key - rules_keys] += accepted != NULL;
    }
    return rule;
}

static void printed_rules_read_back_the_same(void **state)
{
    (void)state;
    unsigned *uses = test_calloc(rules_key_count, sizeof *uses);
    for (int round = 0; round < ROUNDS; round++) {
        json_t *typed =
            json_pack("{so s[o] s[o]}", "command", awkward_text("x", "", true), "oracle",
                      awkward_text("", "x", true), "rules", random_rule(uses));
        struct rules_error error;
        json_t *document = rules_canonical_document(typed, &error);
        assert_non_null(document);
        check_outcome(document, &error);
        json_decref(typed);
    }
    for (size_t i = 0; i < rules_key_count; i++)
        if (!uses[i] && rules_keys[i].type != TYPE_FILE)
            fail_msg("no rule had %s", rules_keys[i].name);
    test_free(uses);
}

static void added_rules_get_the_first_free_name(void **state)
{
    (void)state;
    struct rules_error error;
    json_t *document = rules_document_new();
    json_t *named = rules_from_words("rule-1", "pass", RULES_NO_FILES, &error);
    json_t *unnamed = rules_from_words(NULL, "delay=1s", RULES_NO_FILES, &error);
    assert_true(rules_document_add(document, named, &error));
    assert_true(rules_document_add(document, unnamed, &error));
    assert_false(rules_document_add(document, named, &error));
    assert_non_null(strstr(error.text, "rule rule-1: an earlier rule has the same id"));
    char *ini = rules_to_ini(document);
    assert_string_equal(ini, "[rule-1]\nstep = pass\n\n[rule-2]\ndelay = 1s\n");
    free(ini);
    json_decref(document);
    json_decref(named);
    json_decref(unnamed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printed_rules_read_back_the_same),
        cmocka_unit_test(added_rules_get_the_first_free_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
