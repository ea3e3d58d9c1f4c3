/* From canonical JSON to the flat form of core/rules/rule.h.
 *
 * A compiled rule is a `struct rule` followed by all that its spans refer to, with a list of where
 * those spans lie. Linking is then a copy, and one addition for each span. */
#include "control/rules/error.h"
#include "control/rules/value.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 8

struct compiled_rule {
    char *block; /* moves as it grows, so places in it are offsets */
    size_t size;
    size_t capacity;
    uint32_t *spans;
    size_t span_count;
    char *warning;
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
    bool pairs = type == TYPE_HEADER || type == TYPE_PARAMETER || type == TYPE_REPLACEMENT;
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

/* Programs may resolve a name later, or to other addresses. The name `db.` is `db`. */
static void put_peer_names(struct compiled_rule *compiled, const struct items *items)
{
    size_t count = 0;
    for (size_t i = 0; i < items->count; i++)
        count += items->item[i].place.is_name;
    size_t entry = put_span(compiled, offsetof(struct rule, match.peer_names), count,
                            count * sizeof(struct span));
    for (const struct item *item = items->item; item < items->item + items->count; item++)
        if (item->place.is_name) {
            const char *name = item->place.host;
            put_text(compiled, entry, name, strlen(name) - (name[strlen(name) - 1] == '.'));
            entry += sizeof(struct span);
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
        bool is_needed =
            !host->is_glob && !(rules_compiled_rule(compiled)->effects & LOOKUP_EFFECTS);
        problem = is_needed ? place_resolve(host, addresses, &found) : NULL;
        if (problem && key->type != TYPE_PEER)
            error_write(error, "%s: cannot resolve '%s': %s", key->name, host->host, problem);
        else if (problem && !compiled->warning && !rules_compiled_rule(compiled)->stubs)
            compiled->warning = text_printf(
                "peer: cannot resolve '%.64s' now (%s), so it matches only once a program has",
                host->host, problem);
        problem = key->type == TYPE_PEER ? NULL : problem;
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

static unsigned choice_bits(const struct items *items)
{
    unsigned bits = 0;
    for (size_t i = 0; i < items->count; i++)
        bits |= 1U << items->item[i].number;
    return bits;
}

static bool put_value(struct compiled_rule *compiled, size_t place, const struct rules_key *key,
                      const struct items *items, struct rules_error *error)
{
    const struct item *item = items->item;
    void *member = at(compiled, place);
    switch (key->member.form) {
    case FORM_NONE:
        break;
    case FORM_BOOLEAN:
        *(bool *)member = item->number;
        break;
    case FORM_16_BITS:
        *(uint16_t *)member = (uint16_t)item->number;
        break;
    case FORM_32_BITS:
        *(unsigned *)member =
            key->list ? choice_bits(items) : key->first_choice + (unsigned)item->number;
        break;
    case FORM_64_BITS:
        *(uint64_t *)member = item->number;
        break;
    case FORM_REAL: /* a rate is read in bits */
        *(double *)member = key->type == TYPE_RATE ? (double)item->number / 8 : item->probability;
        break;
    case FORM_THRESHOLD:
        *(struct threshold *)member = item->threshold;
        break;
    case FORM_RATIO:
        *(struct ratio *)member = (struct ratio){item->number, item->other};
        break;
    case FORM_DESTINATION:
        ((struct destination *)member)->port = item->place.port;
        return put_addresses(compiled, place + offsetof(struct destination, addresses), key, items,
                             error);
    case FORM_SPAN:
        if (key->type == TYPE_PEER) {
            put_peer_names(compiled, items);
            return put_addresses(compiled, place, key, items, error);
        }
        if (!key->list && !key->repeats)
            put_text(compiled, place, item->canonical.data, item->canonical.size);
        else if (!key->wildcard || strcmp(item->canonical.data, key->wildcard) != 0)
            put_list(compiled, place, key->type, items);
        break;
    }
    return true;
}

/* `owner` is the offset of the rule or the step. */
static bool put_key(struct compiled_rule *compiled, size_t owner, const struct rules_key *key,
                    const json_t *value, struct rules_error *error)
{
    struct items items;
    bool put = value_items(key, value, &items, error) &&
               put_value(compiled, owner + key->member.offset, key, &items, error);
    items_free(&items);
    return put;
}

static void put_default(struct compiled_rule *compiled, size_t owner, const struct rules_key *key,
                        struct rules_error *error)
{
    json_t *value = must(json_string(key->fallback));
    put_key(compiled, owner, key, value, error);
    json_decref(value);
}

static bool put_keys(struct compiled_rule *compiled, size_t owner, const json_t *object,
                     struct rules_error *error)
{
    for (const struct rules_key *key = rules_keys; key < rules_keys + KEYS; key++) {
        const json_t *value = json_object_get(object, key->name);
        bool belongs = key_of_step(key) == (owner != 0);
        if (!value && belongs && key->fallback)
            put_default(compiled, owner, key, error);
        if (!value || key->type == TYPE_JSON)
            continue;
        error_at_key(error, key->name);
        if (!belongs || key->type == TYPE_FILE)
            return REFUSE(error, "%s is out of place: the rule is not canonical", key->name);
        if (!put_key(compiled, owner, key, value, error))
            return false;
        if (key->effects)
            ((struct step *)at(compiled, owner))->effects |= key->effects;
        struct rule *rule = rules_compiled_rule(compiled);
        if (key_id(key) == KEY_PATH || key_id(key) == KEY_EXCLUDE_PATH)
            rule->has_percent |= strchr(json_string_value(value), '%') != NULL;
        rule->unit = (enum unit_kind)greatest(rule->unit, key->unit);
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
    size_t offset =
        put_span(compiled, offsetof(struct rule, steps), count, count * sizeof(struct step));
    for (size_t i = 0; i < count; i++, offset += sizeof(struct step)) {
        error->step = (unsigned)i + 1;
        if (!put_keys(compiled, offset, json_array_get(steps, i), error))
            return false;

        const struct step *step = at(compiled, offset);
        struct rule *rule = rules_compiled_rule(compiled);
        rule->effects |= step->effects;
        rule->directions |= step->effects ? step->directions : 0;
        if (step->effects & (ANSWER_EFFECTS | REQUEST_EFFECTS))
            rule->directions |= BIT(UP); /* an answer swallows the request */
        rule->needs_http2 |= step->cut == CUT_GOAWAY;
        rule->stubs |= step->connect == CONNECT_ACCEPT;
    }
    error->step = 0;
    return true;
}

/* What follows from the rule's keys together. */
static void conclude(struct rule *rule)
{
    struct match *match = &rule->match;
    if (rule->needs_http2)
        rule->unit = UNIT_EXCHANGE;
    else if (match->per_message && rule->unit == UNIT_CONNECTION)
        rule->unit = UNIT_COMMAND;
    if (rule->effects & LOOKUP_EFFECTS)
        match->side = SIDE_LOOKUP;
    else if (rule->stubs)
        match->side = SIDE_CLIENT;
    match->needs_hello = match->server_names.count || (rule->effects & TLS_EFFECTS);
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
    flat->times = flat->duration_ns = NEVER;
    put_text(compiled, offsetof(struct rule, id), id, strlen(id));
    if (put_steps(compiled, json_object_get(rule, "steps"), error) &&
        put_keys(compiled, 0, rule, error)) {
        conclude(rules_compiled_rule(compiled));
        return compiled;
    }
    rules_compiled_free(compiled);
    return NULL;
}

void rules_compiled_free(struct compiled_rule *compiled)
{
    if (!compiled)
        return;
    free(compiled->block);
    free(compiled->spans);
    free(compiled->warning);
    free(compiled);
}

const char *rules_compiled_warning(const struct compiled_rule *compiled)
{
    return compiled->warning;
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
