/* Refuses keys that are each valid, but cannot act together. Defaults are already dropped. */
#include "control/rules/draft.h"
#include "control/rules/error.h"

#include <string.h>

struct check {
    const struct draft *draft;
    const struct fields *fields; /* of the rule, or of the step in question */
};

static bool has(const struct fields *fields, enum key_id key)
{
    return fields->values[key] != NULL;
}

static bool is(const struct fields *fields, enum key_id key, const char *text)
{
    const char *value = json_string_value(fields->values[key]);
    return value && !strcmp(value, text);
}

/* True, unless `wrong`: then refuses with the key's name and the reason. */
static bool unless(const struct check *check, bool wrong, enum key_id key, const char *reason)
{
    if (!wrong || key == KEYS || !has(check->fields, key))
        return true;
    struct rules_error *error = check->draft->error;
    error_at_key(error, rules_keys[key].name);
    error->line = check->fields->lines[key];
    return REFUSE(error, "%s %s", rules_keys[key].name, reason);
}

/* The first key present that has one of those effects, or KEYS. */
static enum key_id key_with(const struct fields *step, uint64_t effects)
{
    enum key_id key = 0;
    while (key < KEYS && !(has(step, key) && (rules_keys[key].effects & effects)))
        key++;
    return key;
}

static bool has_effect(const struct fields *step, uint64_t effects)
{
    return key_with(step, effects) != KEYS;
}

static bool has_unit_key(const struct fields *fields)
{
    bool found = false;
    for (enum key_id key = 0; key < KEYS; key++)
        found |= has(fields, key) && rules_keys[key].unit != UNIT_CONNECTION;
    return found;
}

/* Whether the rule draws for something that only a connection's bytes can show. */
static bool needs_traffic(const struct draft *draft)
{
    bool needs = has_unit_key(&draft->rule) || has(&draft->rule, KEY_PER);
    for (size_t i = 0; i < draft->step_count; i++)
        needs |= has_unit_key(&draft->steps[i]) || is(&draft->steps[i], KEY_CUT, "goaway");
    return needs;
}

static bool needs_hello(const struct draft *draft)
{
    bool needs = has(&draft->rule, KEY_SNI);
    for (size_t i = 0; i < draft->step_count; i++)
        needs |= has(&draft->steps[i], KEY_TLS);
    return needs;
}

static struct items items_of(const struct fields *fields, enum key_id key)
{
    struct items items;
    value_items(&rules_keys[key], fields->values[key], &items, &(struct rules_error){0});
    return items;
}

static uint64_t number_of(const struct fields *fields, enum key_id key)
{
    struct items items = items_of(fields, key);
    uint64_t number = items.count ? items.item->number : 0;
    items_free(&items);
    return number;
}

static bool lists(const struct items *items, const char *text)
{
    for (size_t i = 0; i < items->count; i++)
        if (!strcmp(items->item[i].canonical.data, text))
            return true;
    return false;
}

static bool excludes_every_path(const struct fields *rule)
{
    struct items paths = items_of(rule, KEY_PATH);
    struct items excluded = items_of(rule, KEY_EXCLUDE_PATH);
    bool all = paths.count > 0;
    for (size_t i = 0; i < paths.count; i++)
        all &= lists(&excluded, paths.item[i].canonical.data);
    all |= lists(&excluded, "*") || lists(&excluded, "/*");
    items_free(&paths);
    items_free(&excluded);
    return all;
}

static bool speaks_http(const struct draft *draft)
{
    bool speaks = false;
    for (size_t i = 0; i <= draft->step_count; i++) {
        const struct fields *fields = i ? &draft->steps[i - 1] : &draft->rule;
        speaks |= is(fields, KEY_CUT, "goaway");
        for (enum key_id key = 0; key < KEYS; key++)
            speaks |= has(fields, key) && rules_keys[key].unit == UNIT_EXCHANGE;
    }
    return speaks;
}

static bool looks_up(const struct draft *draft)
{
    bool looks = false;
    for (size_t i = 0; i < draft->step_count; i++)
        looks |= has_effect(&draft->steps[i], LOOKUP_EFFECTS);
    return looks;
}

static bool lookup_can_match(const struct check *check)
{
    const struct fields *rule = check->fields;
    for (enum key_id key = 0; rules_keys[key].group == GROUP_MATCH; key++)
        if (!unless(check,
                    key == KEY_SIDE ? is(rule, key, "server")
                                    : key != KEY_PEER && key != KEY_PROCESS && key != KEY_NODE,
                    key,
                    "never holds for a lookup, on which dns acts; match by peer, process or node"))
            return false;
    struct items peers = items_of(rule, KEY_PEER);
    bool has_address = false;
    for (size_t i = 0; i < peers.count; i++)
        has_address |= !peers.item[i].place.is_name;
    items_free(&peers);
    return unless(check, has_address, KEY_PEER,
                  "must give names, since dns acts on the lookup of a name");
}

static bool rule_can_match(const struct check *check)
{
    const struct fields *rule = check->fields;
    const char *no_address =
        "never holds on a Unix socket; make one rule for unix, and one for TCP";
    return unless(check, has(rule, KEY_UNIX), KEY_PORT, no_address) &&
           unless(check, has(rule, KEY_UNIX), KEY_PEER, no_address) &&
           unless(check, has(rule, KEY_UNIX), KEY_PEER_NODE, no_address) &&
           (!looks_up(check->draft) || lookup_can_match(check)) &&
           unless(check, speaks_http(check->draft), KEY_COMMAND,
                  "is for Redis and PostgreSQL, so not with HTTP keys; make a rule for each") &&
           unless(check, has(rule, KEY_COMMAND), KEY_CONTAINS,
                  "does not go with command; put the text into its glob, between stars") &&
           unless(check, excludes_every_path(rule), KEY_EXCLUDE_PATH,
                  "leaves no path to match; narrow it") &&
           unless(check, !has(rule, KEY_DURATION), KEY_EVERY,
                  "needs a duration to stay open for, as in every=60s duration=30s") &&
           unless(check, number_of(rule, KEY_DURATION) >= number_of(rule, KEY_EVERY), KEY_EVERY,
                  "must be longer than duration, or the window would never close");
}

static bool modifiers_have_effects(const struct check *check)
{
    const struct fields *step = check->fields;
    for (enum key_id key = 0; key < KEYS; key++) {
        const struct rules_key *row = &rules_keys[key];
        if (row->needs && !unless(check, !has_effect(step, row->needs), key, row->without))
            return false;
    }
    return unless(check, has(step, KEY_PASS), key_with(step, ALL_EFFECTS),
                  "is an effect, and pass is a step with none; put 'then' between them");
}

static bool connect_can_act(const struct check *check, bool awaits_traffic)
{
    const struct fields *rule = &check->draft->rule;
    const struct fields *step = check->fields;
    bool stubs = is(step, KEY_CONNECT, "accept");
    return unless(check, stubs && awaits_traffic, KEY_CONNECT,
                  "acts before anything is sent; put the answers into rules of their own") &&
           unless(check, stubs && (is(rule, KEY_SIDE, "server") || has(rule, KEY_UNIX)),
                  KEY_CONNECT, "can accept only a client's TCP dial; match by port or peer") &&
           unless(check, stubs, KEY_REDIRECT, "cannot act, since connect=accept dials nobody") &&
           unless(check, awaits_traffic, key_with(step, CONNECT_EFFECTS),
                  "acts before anything is sent, so not with HTTP keys, contains, command or per; "
                  "match by port or peer, or use cut or delay") &&
           unless(check, needs_hello(check->draft), key_with(step, CONNECT_EFFECTS),
                  "acts before the ClientHello, so not in a rule with sni or tls; match by port or "
                  "peer, or use cut or delay") &&
           unless(check, is(rule, KEY_SIDE, "server"), KEY_REDIRECT,
                  "changes what a client dials; use side=client") &&
           unless(check, has(rule, KEY_UNIX), KEY_REDIRECT,
                  "works on TCP only; match by port or peer in place of unix") &&
           unless(check, has(step, KEY_CONNECT) && !stubs,
                  key_with(step, (BYTE_EFFECTS & ~BIT(EFFECT_CUT)) | BIT(EFFECT_REDIRECT)),
                  "cannot act on a connection that connect fails; put 'then' between them, or "
                  "make the failure late with connect_delay");
}

static bool tls_can_act(const struct check *check, bool awaits_traffic)
{
    const struct fields *step = check->fields;
    return unless(check, awaits_traffic, KEY_TLS,
                  "acts on a whole connection, so not with HTTP keys, contains, command or per; "
                  "match by sni, port or peer") &&
           unless(check, has(&check->draft->rule, KEY_UNIX), KEY_TLS,
                  "works on TCP only; match by port or peer in place of unix") &&
           unless(check,
                  has(step, KEY_TLS) && !is(step, KEY_TLS, "no_close_notify") &&
                      !has_effect(step, BYTE_EFFECTS),
                  KEY_STREAM, "means nothing for a fault of the handshake, which the client gets");
}

static bool only_bodiless(const struct fields *step, enum key_id key)
{
    struct items statuses = items_of(step, key);
    bool bodiless = statuses.count > 0;
    for (size_t i = 0; i < statuses.count; i++)
        bodiless &= statuses.item[i].number == 204 || statuses.item[i].number == 205 ||
                    statuses.item[i].number == 304;
    items_free(&statuses);
    return bodiless;
}

static bool mixes_any_with_names(const struct fields *step)
{
    struct items names = items_of(step, KEY_HEADER_HAVOC);
    bool mixes = names.count > 1 && lists(&names, "any");
    items_free(&names);
    return mixes;
}

static bool http_can_act(const struct check *check)
{
    const struct fields *step = check->fields;
    bool waits = has(&check->draft->rule, KEY_IF_STATUS);
    bool bodiless = only_bodiless(step, KEY_STATUS) || only_bodiless(step, KEY_SET_STATUS);
    return unless(check, has(step, KEY_STATUS), KEY_SET_STATUS,
                  "changes a real response, and status answers without one; keep one of them") &&
           unless(check, has(step, KEY_STATUS) || has(step, KEY_SET_STATUS), KEY_GRPC_STATUS,
                  "answers with the status 200; leave out the other status") &&
           unless(check, has(step, KEY_GRPC_STATUS),
                  key_with(step, BODY_EFFECTS & ~BIT(EFFECT_BODY)),
                  "cannot act, since grpc_status answers with a head alone") &&
           unless(check, waits, key_with(step, ANSWER_EFFECTS),
                  "answers before there is a real status for if_status to see; use set_status") &&
           unless(check, waits, KEY_STREAM,
                  "must be down, since the request has gone by the time if_status holds") &&
           unless(check, waits, key_with(step, REQUEST_EFFECTS),
                  "cannot act, since the request has gone by the time if_status holds") &&
           unless(check, is(step, KEY_STREAM, "up"), key_with(step, RESPONSE_EFFECTS),
                  "is about the response, so stream=up does not suit it; use a second rule for "
                  "the request") &&
           unless(check, bodiless && !has(step, KEY_STREAM) && !is(step, KEY_BODY, ""),
                  key_with(step, BODY_EFFECTS & ~REQUEST_EFFECTS),
                  "cannot act, since a 204, 205 or 304 has no body; use another status") &&
           unless(check, mixes_any_with_names(step), KEY_HEADER_HAVOC,
                  "takes either any or a list of names");
}

static bool step_can_act(const struct check *check, bool awaits_traffic)
{
    const struct fields *step = check->fields;
    if (!modifiers_have_effects(check))
        return false;
    if (!has(step, KEY_PASS) && !has_effect(step, ALL_EFFECTS)) {
        check->draft->error->line = step->line;
        return REFUSE(check->draft->error,
                      "the step has no effect; add one such as delay=200ms, or write pass");
    }
    uint64_t median_ns = number_of(step, KEY_DELAY);
    return unless(check, looks_up(check->draft), key_with(step, ALL_EFFECTS & ~LOOKUP_EFFECTS),
                  "acts on a connection, and dns on a lookup; make a rule for each") &&
           unless(check, !median_ns || median_ns > number_of(step, KEY_DELAY_P99), KEY_DELAY_P99,
                  "needs a median above 0 that is no longer, as in delay=20ms delay_p99=400ms") &&
           connect_can_act(check, awaits_traffic) && tls_can_act(check, awaits_traffic) &&
           http_can_act(check) &&
           unless(check, has(step, KEY_CUT) && !has(step, KEY_CUT_AFTER),
                  key_with(step, PACED_EFFECTS),
                  "has no bytes to act on, since the cut comes first; add cut_after");
}

bool draft_can_act(const struct draft *draft)
{
    struct rules_error *error = draft->error;
    unsigned line = error->line;
    error_at_key(error, NULL);
    error->step = 0;
    if (!rule_can_match(&(struct check){draft, &draft->rule}))
        return false;
    if (!draft->step_count) {
        error->line = draft->rule.line;
        return REFUSE(error, "the rule has no effect; add one such as delay=200ms, cut=reset or "
                             "status=503, or write pass");
    }
    bool awaits_traffic = needs_traffic(draft);
    for (size_t i = 0; i < draft->step_count; i++) {
        error->step = (unsigned)i + 1;
        if (!step_can_act(&(struct check){draft, &draft->steps[i]}, awaits_traffic))
            return false;
    }
    error->step = 0;
    error->line = line;
    return true;
}
