/* Every key reaches its place in the flat rule set. */
#include "control/rules/rules.h"
#include "control/util/clock.h"

#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static struct ruleset *set;

#define AT(type, span, index) (((const type *)ruleset_at(set, span))[index])
#define assert_text(span, text)                                                                    \
    do {                                                                                           \
        assert_int_equal((span).count, sizeof(text) - 1);                                          \
        assert_memory_equal(ruleset_at(set, span), text, sizeof(text));                            \
    } while (0)

static struct compiled_rule *compile(const char *words)
{
    struct rules_error error;
    json_t *rule = rules_from_words("r", words, RULES_NO_FILES, &error);
    struct compiled_rule *compiled = rule ? rules_compile(rule, &error) : NULL;
    json_decref(rule);
    if (!compiled)
        fail_msg("%s", error.text);
    return compiled;
}

/* Behind another rule, so that its spans have had to move. */
static const struct rule *link_rule(const char *words)
{
    struct compiled_rule *compiled[] = {compile("path=/first body=odd"), compile(words)};
    free(set);
    set = rules_link(compiled, 2, &(struct rules_error){0});
    rules_compiled_free(compiled[0]);
    rules_compiled_free(compiled[1]);
    assert_text(AT(struct step, set->rules[0].steps, 0).body, "odd");
    return &set->rules[1];
}

static void assert_address(const struct address *address, const char *wanted)
{
    char text[INET6_ADDRSTRLEN];
    assert_string_equal(inet_ntop(AF_INET6, address, text, sizeof text), wanted);
}

static void defaults(void **state)
{
    (void)state;
    const struct rule *rule = link_rule("pass");
    const struct step *step = &AT(struct step, rule->steps, 0);
    assert_text(rule->id, "r");
    assert_true(rule->enabled && !rule->final && rule->probability == 1);
    assert_true(rule->times == NEVER && rule->duration_ns == NEVER && !rule->every_ns);
    assert_memory_equal(&rule->match, &(struct match){0}, sizeof rule->match);
    assert_true(!rule->effects && !rule->directions && !step->effects && step->count == 1);
    assert_int_equal(step->mutate_kinds, BIT(MUTATE_CLASSIC));
}

static void connection_keys(void **state)
{
    (void)state;
    const struct rule *rule = link_rule(
        "side=client port=80,90-99 peer=10.0.0.0/8,::1 process=a*,b probability=25% skip=2 times=3 "
        "start=1s duration=2s every=3s repeat=none final=yes enabled=no pass");
    const struct match *match = &rule->match;
    assert_int_equal(match->side, SIDE_CLIENT);
    assert_memory_equal(ruleset_at(set, match->ports), ((uint16_t[]){80, 80, 90, 99}), 8);
    assert_int_equal(match->peers.count, 2);
    assert_address(&AT(struct network, match->peers, 0).address, "::ffff:10.0.0.0");
    assert_int_equal(AT(struct network, match->peers, 0).prefix_bits, 104);
    assert_address(&AT(struct network, match->peers, 1).address, "::1");
    assert_int_equal(AT(struct network, match->peers, 1).prefix_bits, 128);
    assert_text(AT(struct span, match->processes, 1), "b");
    assert_true(rule->probability == 0.25 && rule->skip == 2 && rule->times == 3);
    assert_true(rule->start_ns == NS_PER_S && rule->duration_ns == 2 * NS_PER_S);
    assert_true(rule->every_ns == 3 * NS_PER_S && rule->repeat == REPEAT_NONE);
    assert_true(rule->final && !rule->enabled);
    assert_text(AT(struct span, link_rule("unix=/run/* pass")->match.unix_paths, 0), "/run/*");
}

static void request_keys(void **state)
{
    (void)state;
    const struct match *match =
        &link_rule("contains=a\\x00b method=get host=h path=/a exclude_path=/b path_regex=^/c "
                   "header=A header=B: header=C:d if_status=5xx pass")
             ->match;
    assert_text(match->contains, "a\0b");
    assert_text(AT(struct span, match->methods, 0), "GET");
    assert_text(AT(struct span, match->hosts, 0), "h");
    assert_text(AT(struct span, match->paths, 0), "/a");
    assert_text(AT(struct span, match->exclude_paths, 0), "/b");
    assert_text(match->path_regex, "^/c");
    assert_int_equal(AT(struct pair, match->headers, 0).second.offset, 0);
    assert_text(AT(struct pair, match->headers, 1).second, "");
    assert_text(AT(struct pair, match->headers, 2).first, "C");
    assert_text(AT(struct pair, match->headers, 2).second, "d");
    assert_int_equal(AT(struct range, match->if_statuses, 0).high, 599);
}

static void byte_effects(void **state)
{
    (void)state;
    const struct rule *rule = link_rule(
        "delay=1ms jitter=2ms bandwidth=8Mbit/s shared=yes drip=10B/3ms corrupt=50% cut=hang "
        "cut_after=1kB after=4ms close_delay=5ms stream=both count=7 loss=1% "
        "then connect=timeout connect_delay=6ms then redirect=127.0.0.2:81");
    const struct step *step = &AT(struct step, rule->steps, 0);
    assert_true(step->effects == BYTE_EFFECTS && step->directions == (BIT(DOWN) | BIT(UP)));
    assert_true(step->delay_ns == NS_PER_MS && step->jitter_ns == 2 * NS_PER_MS);
    assert_true(step->bytes_per_s == 1e6 && step->shared && step->corrupt == 0.5);
    assert_true(step->drip.amount == 10 && step->drip.time_ns == 3 * NS_PER_MS);
    assert_true(step->cut == CUT_HANG && step->count == 7);
    assert_true(step->cut_after.kind == THRESHOLD_BYTES && step->cut_after.value == 1000);
    assert_true(step->after.kind == THRESHOLD_NS && step->after.value == 4 * NS_PER_MS);
    assert_int_equal(step->close_delay_ns, 5 * NS_PER_MS);
    assert_true(step[1].connect == CONNECT_TIMEOUT && step[1].connect_delay_ns == 6 * NS_PER_MS);
    assert_address(&AT(struct address, step[2].redirect.addresses, 0), "::ffff:127.0.0.2");
    assert_int_equal(step[2].redirect.port, 81);
    assert_int_equal(rule->effects, BYTE_EFFECTS | CONNECT_EFFECTS);
}

static void http_effects(void **state)
{
    (void)state;
    const struct rule *rule = link_rule(
        "status=500,503 body= set_header=A:b remove_header=C header_havoc=D,E replace=|x|| "
        "mutate_json=50% mutate_kinds=null,extra mangle=half mangle_request=half truncate=9 "
        "rechunk=8 "
        "rate_limit=7/1s then set_status=418 header_havoc=any");
    const struct step *step = &AT(struct step, rule->steps, 0);
    assert_int_equal(rule->effects, HTTP_EFFECTS & ~BIT(EFFECT_GRPC_STATUS));
    assert_memory_equal(ruleset_at(set, step->statuses), ((uint16_t[]){500, 503}), 4);
    assert_text(step->body, "");
    assert_text(AT(struct pair, step->set_headers, 0).second, "b");
    assert_text(AT(struct span, step->remove_headers, 0), "C");
    assert_text(AT(struct span, step->havoc_headers, 1), "E");
    assert_text(AT(struct pair, step->replacements, 0).first, "x");
    assert_text(AT(struct pair, step->replacements, 0).second, "");
    assert_true(step->mutate_json == 0.5 && step->mangles == BIT(MANGLE_HALF));
    assert_int_equal(step->mutate_kinds, BIT(MUTATE_NULL) | BIT(MUTATE_EXTRA));
    assert_true(step->truncate_bytes == 9 && step->rechunk_bytes == 8);
    assert_true(step->rate_limit.amount == 7 && step->rate_limit.time_ns == NS_PER_S);
    assert_true(step[1].set_status == 418 && !step[1].havoc_headers.count && !step[1].body.offset);
}

static void units_and_directions(void **state)
{
    (void)state;
    assert_int_equal(link_rule("delay=1s")->unit, UNIT_CONNECTION);
    assert_int_equal(link_rule("contains=a delay=1s")->unit, UNIT_MESSAGE);
    assert_int_equal(link_rule("contains=a method=GET delay=1s")->unit, UNIT_EXCHANGE);
    assert_int_equal(link_rule("contains=a pass then body=b")->unit, UNIT_EXCHANGE);
    assert_int_equal(link_rule("pass then delay=1s stream=up")->directions, BIT(UP));
    assert_int_equal(link_rule("body=a")->directions, BIT(DOWN));
    assert_int_equal(link_rule("status=500")->directions, BIT(DOWN) | BIT(UP));
    assert_int_equal(link_rule("rate_limit=1/1s")->directions, BIT(DOWN) | BIT(UP));
}

static void host_names_are_resolved(void **state)
{
    (void)state;
    struct span peers = link_rule("peer=localhost pass")->match.peers;
    bool loopback = false;
    for (uint32_t i = 0; i < peers.count; i++)
        loopback |= !memcmp(AT(struct network, peers, i).address.bytes + 12, "\x7f\0\0\1", 4);
    assert_true(loopback);
}

static void steps_are_counted_without_linking(void **state)
{
    (void)state;
    struct compiled_rule *compiled = compile("repeat=none status=429 count=2 then pass");
    for (uint64_t firing = 0; firing < 4; firing++)
        assert_int_equal(rules_compiled_step_index(compiled, firing, 0),
                         ((int[]){0, 0, 1, -1})[firing]);
    rules_compiled_free(compiled);
}

static void linking_is_quick_and_limited(void **state)
{
    (void)state;
    static struct compiled_rule *compiled[RULES_MAX + 1];
    for (size_t i = 0; i <= RULES_MAX; i++)
        compiled[i] = compile("port=80 path=/api/* set_header=A:b status=503 then delay=1s");
    struct rules_error error;
    uint64_t best_ns = NEVER;
    for (int round = 0; round < 50; round++) {
        uint64_t began_ns = clock_now_ns();
        free(rules_link(compiled, 1000, &error));
        best_ns = least(best_ns, clock_now_ns() - began_ns);
    }
    print_message("linked 1,000 rules in %.3f ms\n", (double)best_ns / 1e6);
    assert_in_range(best_ns, 0, 20 * NS_PER_MS); /* loose enough for sanitizers */
    assert_null(rules_link(compiled, RULES_MAX + 1, &error));
    assert_non_null(strstr(error.text, "limit of 4096 rules"));
    for (size_t i = 0; i <= RULES_MAX; i++)
        rules_compiled_free(compiled[i]);
}

static void the_whole_set_has_a_size_limit(void **state)
{
    (void)state;
    static char words[RULES_BODY_MAX_BYTES + sizeof "body="] = "body=";
    memset(words + strlen(words), 'a', RULES_BODY_MAX_BYTES);
    struct compiled_rule *compiled[16] = {compile(words)};
    for (size_t i = 1; i < 16; i++)
        compiled[i] = compiled[0];
    struct rules_error error;
    assert_null(rules_link(compiled, 16, &error));
    assert_non_null(strstr(error.text, "limit of 64MiB"));
    rules_compiled_free(compiled[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults),
        cmocka_unit_test(connection_keys),
        cmocka_unit_test(request_keys),
        cmocka_unit_test(byte_effects),
        cmocka_unit_test(http_effects),
        cmocka_unit_test(units_and_directions),
        cmocka_unit_test(host_names_are_resolved),
        cmocka_unit_test(steps_are_counted_without_linking),
        cmocka_unit_test(linking_is_quick_and_limited),
        cmocka_unit_test(the_whole_set_has_a_size_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
