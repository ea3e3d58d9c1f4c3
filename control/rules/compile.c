/* From canonical JSON to the flat form of core/rules/rule.h.
 *
 * A compiled rule is a `struct rule` followed by all that its spans refer to, with a list of where
 * those spans lie. Linking is then a copy, and one addition for each span. */
#include "control/rules/error.h"
#include "control/rules/value.h"
#include "control/util/memory.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 8

struct compiled_rule {
    char *block; /* moves as it grows, so places in it are offsets */
    size_t size;
    size_t capacity;
    uint32_t *spans;
    size_t span_count;
};

#define IN_RULE(member) offsetof(struct rule, member)
#define IN_STEP(member) offsetof(struct step, member)

/* Where each key goes. The key's type says in what form. */
static const size_t destinations[KEYS] = {
    [KEY_SIDE] = IN_RULE(match.side),
    [KEY_PORT] = IN_RULE(match.ports),
    [KEY_PEER] = IN_RULE(match.peers),
    [KEY_UNIX] = IN_RULE(match.unix_paths),
    [KEY_PROCESS] = IN_RULE(match.processes),
    [KEY_CONTAINS] = IN_RULE(match.contains),
    [KEY_METHOD] = IN_RULE(match.methods),
    [KEY_HOST] = IN_RULE(match.hosts),
    [KEY_PATH] = IN_RULE(match.paths),
    [KEY_EXCLUDE_PATH] = IN_RULE(match.exclude_paths),
    [KEY_PATH_REGEX] = IN_RULE(match.path_regex),
    [KEY_HEADER] = IN_RULE(match.headers),
    [KEY_IF_STATUS] = IN_RULE(match.if_statuses),
    [KEY_PROBABILITY] = IN_RULE(probability),
    [KEY_SKIP] = IN_RULE(skip),
    [KEY_TIMES] = IN_RULE(times),
    [KEY_START] = IN_RULE(start_ns),
    [KEY_DURATION] = IN_RULE(duration_ns),
    [KEY_EVERY] = IN_RULE(every_ns),
    [KEY_REPEAT] = IN_RULE(repeat),
    [KEY_FINAL] = IN_RULE(final),
    [KEY_ENABLED] = IN_RULE(enabled),
    [KEY_STATUS] = IN_STEP(statuses),
    [KEY_BODY] = IN_STEP(body),
    [KEY_SET_HEADER] = IN_STEP(set_headers),
    [KEY_REMOVE_HEADER] = IN_STEP(remove_headers),
    [KEY_HEADER_HAVOC] = IN_STEP(havoc_headers),
    [KEY_REPLACE] = IN_STEP(replacements),
    [KEY_MUTATE_JSON] = IN_STEP(mutate_json),
    [KEY_TRUNCATE] = IN_STEP(truncate_bytes),
    [KEY_RECHUNK] = IN_STEP(rechunk_bytes),
    [KEY_DELAY] = IN_STEP(delay_ns),
    [KEY_JITTER] = IN_STEP(jitter_ns),
    [KEY_SHARED] = IN_STEP(shared),
    [KEY_CORRUPT] = IN_STEP(corrupt),
    [KEY_CUT_AFTER] = IN_STEP(cut_after),
    [KEY_AFTER] = IN_STEP(after),
    [KEY_CLOSE_DELAY] = IN_STEP(close_delay_ns),
    [KEY_CONNECT_DELAY] = IN_STEP(connect_delay_ns),
    [KEY_REDIRECT] = IN_STEP(redirect_addresses),
    [KEY_COUNT] = IN_STEP(count),
};

static void *at(const struct compiled_rule *compiled, size_t offset)
{
    return compiled->block + offset;
}

/* Returns the offset of that many new zeroed bytes. */
static size_t reserve(struct compiled_rule *compiled, size_t size)
{
    size_t offset = compiled->size;
    compiled->size += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (compiled->size > compiled->capacity) {
        compiled->capacity = greatest(compiled->size, 2 * compiled->capacity);
        compiled->block = must(realloc(compiled->block, compiled->capacity));
    }
    memset(at(compiled, offset), 0, compiled->size - offset);
    return offset;
}

/* Makes the span at `place` refer to new room, whose offset it returns. */
static size_t put_span(struct compiled_rule *compiled, size_t place, size_t count, size_t size)
{
    size_t offset = reserve(compiled, size);
    *(struct span *)at(compiled, place) = (struct span){(uint32_t)offset, (uint32_t)count};
    if (!(compiled->span_count & (compiled->span_count - 1))) /* the room doubles */
        compiled->spans =
            must(reallocarray(compiled->spans, 2 * compiled->span_count + 1, sizeof(uint32_t)));
    compiled->spans[compiled->span_count++] = (uint32_t)place;
    return offset;
}

static void put_text(struct compiled_rule *compiled, size_t place, const char *data, size_t size)
{
    size_t offset = put_span(compiled, place, size, size + 1);
    memcpy(at(compiled, offset), data, size);
}

static void put_pair(struct compiled_rule *compiled, size_t place, const struct item *item)
{
    struct pair parts = item->parts;
    put_text(compiled, place, item->canonical.data + parts.first.offset, parts.first.count);
    if (parts.second.offset)
        put_text(compiled, place + offsetof(struct pair, second),
                 item->canonical.data + parts.second.offset, parts.second.count);
}

static void put_list(struct compiled_rule *compiled, size_t place, enum key_type type,
                     const struct items *items)
{
    bool pairs = type == TYPE_HEADER || type == TYPE_REPLACEMENT;
    size_t size = pairs                  ? sizeof(struct pair)
                  : type == TYPE_RANGE   ? sizeof(struct range)
                  : type == TYPE_INTEGER ? sizeof(uint16_t)
                                         : sizeof(struct span);
    size_t entry = put_span(compiled, place, items->count, items->count * size);
    for (size_t i = 0; i < items->count; i++, entry += size) {
        const struct item *item = &items->item[i];
        if (pairs)
            put_pair(compiled, entry, item);
        else if (type == TYPE_RANGE)
            *(struct range *)at(compiled, entry) =
                (struct range){(uint16_t)item->number, (uint16_t)item->other};
        else if (type == TYPE_INTEGER)
            *(uint16_t *)at(compiled, entry) = (uint16_t)item->number;
        else
            put_text(compiled, entry, item->canonical.data, item->canonical.size);
    }
}

/* `peer` takes networks, and `redirect` plain addresses. */
static bool put_addresses(struct compiled_rule *compiled, size_t place, const struct rules_key *key,
                          const struct items *items, struct rules_error *error)
{
    struct network *networks = allocate(items->count * HOST_ADDRESSES_MAX, sizeof *networks);
    size_t count = 0;
    const char *problem = NULL;
    for (size_t i = 0; !problem && i < items->count; i++) {
        const struct place *host = &items->item[i].place;
        struct address addresses[HOST_ADDRESSES_MAX];
        size_t found = 0;
        problem = place_resolve(host, addresses, &found);
        if (problem)
            error_write(error, "%s: cannot resolve '%s': %s", key->name, host->host, problem);
        for (size_t j = 0; j < found; j++)
            networks[count++] = (struct network){addresses[j], host->prefix_bits};
    }
    size_t size = key->type == TYPE_PEER ? sizeof(struct network) : sizeof(struct address);
    size_t offset = put_span(compiled, place, count, count * size);
    for (size_t i = 0; i < count; i++)
        memcpy(at(compiled, offset + i * size), &networks[i], size);
    free(networks);
    return !problem;
}

/* The keys of a step whose form does not follow from their type. False for any other. */
static bool put_special(struct step *step, enum key_id key, const struct items *items)
{
    const struct item *item = items->item;
    switch (key) {
    case KEY_PASS:
        return true;
    case KEY_STREAM:
        step->directions = (uint32_t)item->number + 1;
        return true;
    case KEY_BANDWIDTH:
        step->bytes_per_s = (double)item->number / 8;
        return true;
    case KEY_DRIP:
        step->drip_bytes = item->number;
        step->drip_interval_ns = item->other;
        return true;
    case KEY_CUT:
        step->cut = (enum cut)(CUT_RESET + item->number);
        return true;
    case KEY_CONNECT:
        step->connect = (enum connect_fault)(CONNECT_REFUSE + item->number);
        return true;
    case KEY_MANGLE:
        step->mangle = (enum mangle)(MANGLE_FLIP_BYTE + item->number);
        return true;
    case KEY_SET_STATUS:
        step->set_status = (uint16_t)item->number;
        return true;
    case KEY_RATE_LIMIT:
        step->rate_limit_requests = item->number;
        step->rate_limit_window_ns = item->other;
        return true;
    case KEY_MUTATE_KINDS:
        step->mutate_kinds = 0;
        for (size_t i = 0; i < items->count; i++)
            step->mutate_kinds |= BIT(item[i].number);
        return true;
    case KEY_HEADER_HAVOC:
        return !strcmp(item->canonical.data, "any");
    case KEY_REDIRECT:
        step->redirect_port = item->place.port;
        return false;
    default:
        return false;
    }
}

/* `owner` is the offset of the rule or the step. */
static bool put_key(struct compiled_rule *compiled, size_t owner, enum key_id id,
                    const struct items *items, struct rules_error *error)
{
    const struct rules_key *key = &rules_keys[id];
    size_t place = owner + destinations[id];
    const struct item *item = items->item;
    if (key_of_step(key)) {
        struct step *step = at(compiled, owner);
        step->effects |= key->effects;
        if (put_special(step, id, items))
            return true;
    }
    if (key->type == TYPE_PEER || key->type == TYPE_ENDPOINT)
        return put_addresses(compiled, place, key, items, error);
    if (key->list || key->repeats)
        put_list(compiled, place, key->type, items);
    else if (key->type == TYPE_TEXT || key->type == TYPE_REGEX)
        put_text(compiled, place, item->canonical.data, item->canonical.size);
    else if (key->type == TYPE_BOOLEAN)
        *(bool *)at(compiled, place) = item->number;
    else if (key->type == TYPE_CHOICE)
        *(unsigned *)at(compiled, place) = (unsigned)item->number;
    else if (key->type == TYPE_PROBABILITY)
        *(double *)at(compiled, place) = item->probability;
    else if (key->type == TYPE_THRESHOLD)
        *(struct threshold *)at(compiled, place) = item->threshold;
    else
        *(uint64_t *)at(compiled, place) = item->number;
    return true;
}

static bool put_keys(struct compiled_rule *compiled, size_t owner, const json_t *object,
                     struct rules_error *error)
{
    for (enum key_id id = 0; id < KEYS; id++) {
        const struct rules_key *key = &rules_keys[id];
        const json_t *value = json_object_get(object, key->name);
        if (!value || key->type == TYPE_JSON)
            continue;
        error_at_key(error, key->name);
        if (key_of_step(key) != (owner != 0) || key->type == TYPE_FILE)
            return REFUSE(error, "%s is out of place: the rule is not canonical", key->name);
        struct items items;
        bool put =
            value_items(key, value, &items, error) && put_key(compiled, owner, id, &items, error);
        items_free(&items);
        if (!put)
            return false;
        if (key->http)
            rules_compiled_rule(compiled)->unit = UNIT_EXCHANGE;
        if (compiled->size > RULESET_MAX_BYTES)
            return REFUSE(error, "is larger than the limit of %uMiB", RULESET_MAX_BYTES >> 20);
    }
    return true;
}

static bool put_steps(struct compiled_rule *compiled, const json_t *steps,
                      struct rules_error *error)
{
    size_t count = json_array_size(steps);
    if (!count)
        return REFUSE(error, "has no steps: the rule is not canonical");
    size_t offset = put_span(compiled, IN_RULE(steps), count, count * sizeof(struct step));
    for (size_t i = 0; i < count; i++, offset += sizeof(struct step)) {
        struct step *step = at(compiled, offset);
        step->directions = BIT(DOWN);
        step->count = 1;
        step->mutate_kinds = BIT(MUTATE_CLASSIC);
        error->step = (unsigned)i + 1;
        if (!put_keys(compiled, offset, json_array_get(steps, i), error))
            return false;

        step = at(compiled, offset);
        struct rule *rule = rules_compiled_rule(compiled);
        rule->effects |= step->effects;
        rule->directions |= step->effects ? step->directions : 0;
        if (step->effects & (BIT(EFFECT_STATUS) | BIT(EFFECT_RATE_LIMIT)))
            rule->directions |= BIT(UP); /* the request is swallowed */
    }
    return true;
}

struct compiled_rule *rules_compile(const json_t *rule, struct rules_error *error)
{
    const char *id = json_string_value(json_object_get(rule, "id"));
    error_begin(error, NULL);
    error_at_rule(error, id);
    if (!id)
        return REFUSE_NULL(error, "a rule needs an id");

    struct compiled_rule *compiled = allocate(1, sizeof *compiled);
    reserve(compiled, sizeof(struct rule));
    struct rule *flat = rules_compiled_rule(compiled);
    flat->unit = json_object_get(rule, "contains") ? UNIT_MESSAGE : UNIT_CONNECTION;
    flat->enabled = true;
    flat->probability = 1;
    flat->times = flat->duration_ns = NEVER;
    put_text(compiled, IN_RULE(id), id, strlen(id));
    if (put_keys(compiled, 0, rule, error) &&
        put_steps(compiled, json_object_get(rule, "steps"), error))
        return compiled;
    rules_compiled_free(compiled);
    return NULL;
}

void rules_compiled_free(struct compiled_rule *compiled)
{
    if (!compiled)
        return;
    free(compiled->block);
    free(compiled->spans);
    free(compiled);
}

struct rule *rules_compiled_rule(struct compiled_rule *compiled)
{
    return at(compiled, 0);
}

int rules_compiled_step_index(const struct compiled_rule *compiled, uint64_t firing, uint64_t draw)
{
    /* Spans count from the block's start, as they do from a set's. */
    return rule_step_index(at(compiled, 0), at(compiled, 0), firing, draw);
}

struct ruleset *rules_link(struct compiled_rule *const compiled[], size_t count,
                           struct rules_error *error)
{
    error_begin(error, NULL);
    if (count > RULES_MAX)
        return REFUSE_NULL(error, "there are more than the limit of %d rules", RULES_MAX);
    size_t size = sizeof(struct ruleset);
    for (size_t i = 0; i < count; i++)
        size += compiled[i]->size;
    if (size > RULESET_MAX_BYTES)
        return REFUSE_NULL(error, "the rules together are larger than the limit of %uMiB",
                           RULESET_MAX_BYTES >> 20);

    struct ruleset *set = must(malloc(size));
    memset(set, 0, sizeof *set);
    set->size_bytes = (uint32_t)size;
    set->rule_count = (uint32_t)count;
    char *data = (char *)&set->rules[count];
    for (size_t i = 0; i < count; i++) {
        const struct compiled_rule *one = compiled[i];
        char *rule = memcpy(&set->rules[i], one->block, sizeof(struct rule));
        char *origin = data - sizeof(struct rule); /* where the block would start */
        data = mempcpy(data, at(one, sizeof(struct rule)), one->size - sizeof(struct rule));
        for (size_t j = 0; j < one->span_count; j++) {
            char *place = (one->spans[j] < sizeof(struct rule) ? rule : origin) + one->spans[j];
            ((struct span *)place)->offset += (uint32_t)(origin - (char *)set);
        }
    }
    return set;
}
