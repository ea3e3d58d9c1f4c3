#include "control/daemon/rulebook.h"

#include "control/util/clock.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "core/base/choice.h"

#include <stdlib.h>
#include <string.h>

static json_t *batch_rules(const struct batch *batch)
{
    return json_object_get(batch->document, "rules");
}

bool batch_may_resolve(const struct batch *batch)
{
    bool found = false;
    for (size_t i = 0; i < json_array_size(batch_rules(batch)); i++) {
        const json_t *rule = json_array_get(batch_rules(batch), i);
        const json_t *steps = json_object_get(rule, "steps");
        found |= json_object_get(rule, "peer") != NULL;
        for (size_t k = 0; k < json_array_size(steps); k++)
            found |= json_object_get(json_array_get(steps, k), "redirect") != NULL;
    }
    return found;
}

bool batch_compile(struct batch *batch)
{
    size_t count = json_array_size(batch_rules(batch));
    batch->compiled = (struct compiled_rule **)allocate(count, sizeof(struct compiled_rule *));
    for (size_t i = 0; i < count; i++) {
        batch->compiled[i] = rules_compile(json_array_get(batch_rules(batch), i), &batch->error);
        if (!batch->compiled[i])
            return false;
    }
    return true;
}

void batch_release(struct batch *batch)
{
    for (size_t i = 0; batch->compiled && i < json_array_size(batch_rules(batch)); i++)
        rules_compiled_free(batch->compiled[i]);
    free((void *)batch->compiled);
    json_decref(batch->document);
}

static void mark_enabled(const struct rulebook *book, struct rule *rule, uint64_t now_ns)
{
    rule->enabled_ns = now_ns;
    rule->enabled_generation = mappings_next_generation(book->memory);
}

/* Fills in the daemon's fields. Counters go round, so that one is used again as late as can be: a
 * host that has not yet seen a rule go may still count for it. */
static void stamp(struct rulebook *book, struct rule *rule, uint64_t now_ns)
{
    do
        book->last_counter = (book->last_counter + 1) % BOARD_RULES;
    while (book->tenants[book->last_counter].in_force);
    rule->counter = book->last_counter;
    rule->instance = ++book->last_instance;
    rule->added_ns = now_ns;
    mark_enabled(book, rule, now_ns);
}

/* Moves the batch's rule number `index`, which has been stamped, into a new entry. */
static struct entry admit(struct rulebook *book, struct batch *batch, size_t index)
{
    struct entry entry = {.source = json_incref(json_array_get(batch_rules(batch), index)),
                          .compiled = batch->compiled[index]};
    batch->compiled[index] = NULL;
    entry.weight = json_weight(entry.source);
    const struct rule *rule = entry_rule(&entry);
    struct tenant *tenant = &book->tenants[rule->counter];
    free(tenant->id);
    *tenant = (struct tenant){.id = must(strdup(source_id(entry.source))),
                              .instance = rule->instance,
                              .in_force = true,
                              .watch_both_ends = rule->match.side == SIDE_ANY};
    memset(&book->memory->board->rules[rule->counter], 0, sizeof(struct rule_counters));
    return entry;
}

static void dismiss(struct rulebook *book, struct entry *entry)
{
    book->tenants[entry_rule(entry)->counter].in_force = false;
    json_decref(entry->source);
    rules_compiled_free(entry->compiled);
}

static void dismiss_all(struct rulebook *book)
{
    while (book->count)
        dismiss(book, &book->entries[--book->count]);
    json_object_clear(book->extras);
    book->hides_host = false;
}

/* Where the batch's rule number `index` goes, if the book has `count` by then. */
static size_t place_of(const struct rulebook *book, const struct batch *batch, size_t index,
                       size_t count)
{
    const struct entry *old =
        rulebook_find(book, source_id(json_array_get(batch_rules(batch), index)));
    return old ? (size_t)(old - book->entries) : count;
}

/* Links the book's rules, with those of the batch put among them. */
static struct ruleset *link_with(const struct rulebook *book, struct batch *batch)
{
    size_t added = batch->compiled ? json_array_size(batch_rules(batch)) : 0;
    size_t count = book->count;
    struct compiled_rule **compiled =
        (struct compiled_rule **)allocate(count + added, sizeof(struct compiled_rule *));
    for (size_t i = 0; i < count; i++)
        compiled[i] = book->entries[i].compiled;
    for (size_t i = 0; i < added; i++) {
        size_t place = place_of(book, batch, i, count);
        compiled[place] = batch->compiled[i];
        count += place == count;
    }
    struct ruleset *linked = rules_link(compiled, count, &batch->error);
    free((void *)compiled);
    return linked;
}

/* Frees `linked`. */
static void publish(struct rulebook *book, struct ruleset *linked)
{
    for (const struct rule *rule = linked->rules; rule < linked->rules + linked->rule_count; rule++)
        linked->peer_node_sides |= rule->match.peer_nodes.count ? BIT(rule->match.side) : 0;
    atomic_store(&book->memory->board->nodes.servers_ask,
                 (linked->peer_node_sides & ~BIT(SIDE_CLIENT)) != 0);
    linked->enabled = book->enabled && !book->is_held;
    linked->trace = book->trace;
    linked->seed = choice_hash(0, book->seed, strlen(book->seed));
    linked->spike_until_ns = book->spike_until_ns;
    linked->queue_limit_bytes = book->queue_limit_bytes;
    linked->queue_total_bytes = book->queue_total_bytes;
    linked->drain_ns = book->drain_ns;
    linked->opens_tls = book->opens_tls;
    linked->has_certificate = book->has_certificate;
    mappings_publish(book->memory, linked);
    free(linked);
}

void rulebook_publish(struct rulebook *book)
{
    /* These rules, or more, have been linked before, so they are within the limits. */
    publish(book, must(link_with(book, &(struct batch){0})));
}

void rulebook_follow_nodes(struct rulebook *book)
{
    bool has_late_end = atomic_exchange(&book->memory->board->nodes.has_late_end, false);
    for (size_t i = 0; has_late_end && i < book->count; i++) {
        if (entry_rule(&book->entries[i])->match.peer_nodes.count) {
            rulebook_publish(book);
            return;
        }
    }
}

static void set_seed(struct rulebook *book, const char *seed)
{
    char *copy = must(strdup(seed));
    free(book->seed);
    book->seed = copy;
}

char *rulebook_read_seed(json_t *seed, struct rules_error *error)
{
    json_t *given = must(json_pack("{sO s[]}", "seed", seed, "rules"));
    json_t *canonical = rules_canonical_document(given, error);
    const char *text = json_string_value(json_object_get(canonical, "seed"));
    if (canonical && !text)
        (void)snprintf(error->text, sizeof error->text, "seed takes text or a whole number");
    char *copy = text ? must(strdup(text)) : NULL;
    json_decref(canonical);
    json_decref(given);
    return copy;
}

static uint64_t or_default(uint64_t value, uint64_t fallback)
{
    return value ? value : fallback;
}

void rulebook_open(struct rulebook *book, struct shared_memory *memory,
                   const struct daemon_options *options, const char *seed)
{
    *book = (struct rulebook){
        .memory = memory,
        .entries = allocate(RULES_MAX, sizeof *book->entries),
        .extras = must(json_object()),
        .enabled = true,
        .is_held = options->is_starting,
        .trace = options->trace,
        .opens_tls = options->tls.is_on,
        .has_certificate = options->tls.certificate_file,
        .queue_limit_bytes = or_default(options->queue_limit_bytes, DEFAULT_QUEUE_LIMIT_BYTES),
        .queue_total_bytes = or_default(options->queue_total_bytes, DEFAULT_QUEUE_TOTAL_BYTES),
        .drain_ns = or_default(options->drain_ns, DEFAULT_DRAIN_NS),
        .last_counter = BOARD_RULES - 1,
        .tenants = allocate(BOARD_RULES, sizeof *book->tenants),
    };
    set_seed(book, seed);
    rulebook_publish(book);
}

void rulebook_close(struct rulebook *book)
{
    dismiss_all(book);
    for (size_t i = 0; book->tenants && i < BOARD_RULES; i++)
        free(book->tenants[i].id);
    free(book->tenants);
    free(book->entries);
    free(book->seed);
    json_decref(book->extras);
}

static void adopt_extras(struct rulebook *book, json_t *document)
{
    const char *seed = json_string_value(json_object_get(document, "seed"));
    if (seed)
        set_seed(book, seed);
    json_object_update(book->extras, document);
    json_object_del(book->extras, "seed");
    json_object_del(book->extras, "rules");
    const json_t *names = json_object_get(document, "redact_headers");
    for (size_t i = 0; i < json_array_size(names); i++)
        book->hides_host |= strcasecmp(json_string_value(json_array_get(names, i)), "host") == 0;
}

bool rulebook_replace(struct rulebook *book, struct batch *batch)
{
    size_t count = json_array_size(batch_rules(batch));
    uint64_t now_ns = clock_now_ns();
    for (size_t i = 0; i < count; i++)
        stamp(book, rules_compiled_rule(batch->compiled[i]), now_ns);
    struct ruleset *linked = rules_link(batch->compiled, count, &batch->error);
    if (!linked)
        return false;

    dismiss_all(book);
    for (; book->count < count; book->count++)
        book->entries[book->count] = admit(book, batch, book->count);
    adopt_extras(book, batch->document);
    book->version++;
    publish(book, linked);
    return true;
}

static bool has_room(const struct rulebook *book, struct batch *batch)
{
    size_t weight = json_weight(batch_rules(batch));
    for (size_t i = 0; i < book->count; i++)
        weight += book->entries[i].weight;
    for (size_t i = 0; i < json_array_size(batch_rules(batch)); i++) {
        size_t place = place_of(book, batch, i, book->count);
        weight -= place < book->count ? book->entries[place].weight : 0;
    }
    if (weight > JSON_WEIGHT_MAX)
        batch->error = (struct rules_error){.text = "the rules " JSON_WEIGHT_LIMIT};
    return weight <= JSON_WEIGHT_MAX;
}

static void move(struct rulebook *book, struct entry *entry, const struct entry *before)
{
    size_t from = (size_t)(entry - book->entries);
    size_t to = before ? (size_t)(before - book->entries) : book->count;
    to -= to > from;
    struct entry moved = *entry;
    if (to > from)
        memmove(entry, entry + 1, (to - from) * sizeof moved);
    else
        memmove(&book->entries[to + 1], &book->entries[to], (from - to) * sizeof moved);
    book->entries[to] = moved;
}

bool rulebook_put(struct rulebook *book, struct batch *batch)
{
    size_t count = json_array_size(batch_rules(batch));
    uint64_t now_ns = clock_now_ns();
    for (size_t i = 0; i < count; i++)
        stamp(book, rules_compiled_rule(batch->compiled[i]), now_ns);
    struct ruleset *linked = has_room(book, batch) ? link_with(book, batch) : NULL;
    if (!linked)
        return false;

    for (size_t i = 0; i < count; i++) {
        size_t place = place_of(book, batch, i, book->count);
        if (place < book->count)
            dismiss(book, &book->entries[place]);
        else
            book->count++;
        book->entries[place] = admit(book, batch, i);
        if (batch->before)
            move(book, &book->entries[place], batch->before);
    }
    book->version++;
    if (batch->before) {
        free(linked);
        rulebook_publish(book);
    } else {
        publish(book, linked);
    }
    return true;
}

void rulebook_remove(struct rulebook *book, const json_t *ids)
{
    for (size_t i = 0; i < json_array_size(ids); i++) {
        struct entry *entry = rulebook_find(book, json_string_value(json_array_get(ids, i)));
        dismiss(book, entry);
        book->count--;
        memmove(entry, entry + 1, (size_t)(book->entries + book->count - entry) * sizeof *entry);
    }
    book->version++;
    rulebook_publish(book);
}

void rulebook_clear(struct rulebook *book)
{
    dismiss_all(book);
    book->version++;
    rulebook_publish(book);
}

void rulebook_adjust(struct rulebook *book, struct entry *entry, json_t *source,
                     const struct entry *before)
{
    struct rule *rule = entry_rule(entry);
    const json_t *probability = json_object_get(source, "probability");
    bool enabled = !json_is_false(json_object_get(source, "enabled"));
    if (enabled && !rule->enabled)
        mark_enabled(book, rule, clock_now_ns());
    rule->enabled = enabled;
    rule->probability = probability ? json_number_value(probability) : 1;
    json_decref(entry->source);
    entry->source = source;
    move(book, entry, before);
    book->version++;
    rulebook_publish(book);
}

/* Every choice follows from the seed and these two counters. What has fired already goes on. */
static void restart_draws(struct rulebook *book, struct entry *entry)
{
    struct rule_counters *counters = &book->memory->board->rules[entry_rule(entry)->counter];
    entry->earlier_matches += atomic_exchange(&counters->matched, 0);
    atomic_store(&counters->fired, 0);
}

void rulebook_set_state(struct rulebook *book, bool enabled, uint64_t spike_until_ns,
                        const char *seed)
{
    uint64_t now_ns = clock_now_ns();
    for (size_t i = 0; enabled && !book->enabled && i < book->count; i++)
        mark_enabled(book, entry_rule(&book->entries[i]), now_ns);
    book->enabled = enabled;
    book->spike_until_ns = spike_until_ns;
    if (seed)
        set_seed(book, seed);
    rulebook_publish(book);
    /* Only now, or a host could spend the first draws under the old seed. */
    for (size_t i = 0; seed && i < book->count; i++)
        restart_draws(book, &book->entries[i]);
}

void rulebook_release(struct rulebook *book)
{
    if (!book->is_held)
        return;
    uint64_t now_ns = clock_now_ns();
    for (size_t i = 0; i < book->count; i++) {
        entry_rule(&book->entries[i])->added_ns = now_ns;
        mark_enabled(book, entry_rule(&book->entries[i]), now_ns);
    }
    book->is_held = false;
    rulebook_publish(book);
}

struct entry *rulebook_find(const struct rulebook *book, const char *id)
{
    for (struct entry *entry = book->entries; entry < book->entries + book->count; entry++)
        if (strcmp(book->tenants[entry_rule(entry)->counter].id, id) == 0)
            return entry;
    return NULL;
}

json_t *rulebook_document(const struct rulebook *book)
{
    json_t *document = must(json_pack("{ss}", "seed", book->seed));
    json_object_update(document, book->extras);
    json_t *rules = json_array();
    for (size_t i = 0; i < book->count; i++)
        json_array_append(rules, book->entries[i].source);
    json_object_set_new(document, "rules", rules);
    return document;
}
