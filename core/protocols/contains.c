/* `contains` as a protocol: finds the rules' text in the up stream, and draws them once per
 * message.
 *
 * A message begins when the client sends, at first or after a reply has begun. Its unit stands
 * until the next one, so it acts on the reply too. */
#include "core/protocols/protocol.h"

struct finder {
    struct layer layer;
    struct scope *scope;
    const struct sink *sink;
    void *context;
    bool client_spoke_last;
    uint32_t matched_count;
    uint16_t matched[2 * STACK_MAX]; /* the counters of the rules that the message has matched */
    /* The last bytes of the stream, then room for as many new ones: a match may span reads. */
    char *seam;
    size_t tail_capacity;
    size_t tail_size;
};

static bool has_matched(const struct finder *finder, const struct rule *rule)
{
    for (uint32_t i = 0; i < finder->matched_count; i++)
        if (finder->matched[i] == rule->counter)
            return true;
    return false;
}

static bool grow_seam(struct finder *finder, const struct runtime *runtime, size_t tail_capacity)
{
    if (tail_capacity <= finder->tail_capacity)
        return true;
    char *seam = runtime->take(2 * tail_capacity);
    if (!seam)
        return false;
    if (finder->seam)
        memcpy(seam, finder->seam, finder->tail_size);
    runtime->give(finder->seam, 2 * finder->tail_capacity);
    finder->seam = seam;
    finder->tail_capacity = tail_capacity;
    return true;
}

static bool ends_in(struct finder *finder, const char *text, size_t text_size, const char *data,
                    size_t size)
{
    if (memmem(data, size, text, text_size))
        return true;
    size_t before = least(finder->tail_size, text_size - 1);
    size_t after = least(size, text_size - 1);
    if (!before)
        return false;
    char *seam = finder->seam + finder->tail_size;
    memcpy(seam, data, after);
    return memmem(seam - before, before + after, text, text_size) != NULL;
}

static void keep_tail(struct finder *finder, const char *data, size_t size)
{
    if (!finder->seam)
        return;
    size_t fresh = least(size, finder->tail_capacity);
    size_t kept = least(finder->tail_size, finder->tail_capacity - fresh);
    memmove(finder->seam, finder->seam + finder->tail_size - kept, kept);
    memcpy(finder->seam + kept, data + size - fresh, fresh);
    finder->tail_size = kept + fresh;
}

static void search(struct finder *finder, const char *data, size_t size)
{
    struct scope *scope = finder->scope;
    const struct ruleset *set = scope->snapshot->set;
    for (uint32_t i = 0; i < scope->rule_limit; i++) {
        const struct rule *rule = &set->rules[i];
        if (rule->unit != UNIT_MESSAGE || !scope_admits(scope, rule))
            continue;
        struct span text = rule->match.contains;
        if (!has_matched(finder, rule)) {
            if (!grow_seam(finder, scope->snapshot->runtime, text.count)) {
                scope_skipped(scope, rule, "out of memory");
                continue;
            }
            if (!ends_in(finder, ruleset_at(set, text), text.count, data, size))
                continue;
            if (finder->matched_count == sizeof finder->matched / sizeof *finder->matched) {
                scope_skipped(scope, rule, "more than 32 rules matched one message");
                continue;
            }
            finder->matched[finder->matched_count++] = (uint16_t)rule->counter;
            unit_draw(&finder->layer.standing, scope, rule, NULL);
        }
        if (rule->final)
            break;
    }
    keep_tail(finder, data, size);
}

static struct layer *finder_open(struct scope *scope, const struct sink *sink, void *context,
                                 bool midstream)
{
    (void)midstream;
    struct finder *finder = scope->snapshot->runtime->take(sizeof *finder);
    if (!finder)
        return NULL;
    *finder = (struct finder){.scope = scope, .sink = sink, .context = context};
    return &finder->layer;
}

static void finder_close(struct layer *layer)
{
    struct finder *finder = (struct finder *)layer;
    const struct runtime *runtime = finder->scope->snapshot->runtime;
    unit_release(layer->standing);
    runtime->give(finder->seam, 2 * finder->tail_capacity);
    runtime->give(finder, sizeof *finder);
}

OUT_OF_LINE static void finder_skip(struct layer *layer, enum direction direction, uint64_t size)
{
    (void)size;
    struct finder *finder = (struct finder *)layer;
    if (direction == UP && !finder->client_spoke_last) {
        unit_release(layer->standing);
        layer->standing = NULL;
        finder->matched_count = 0;
    }
    finder->client_spoke_last = direction == UP;
}

OUT_OF_LINE static void finder_feed(struct layer *layer, enum direction direction, const void *data,
                                    size_t size)
{
    struct finder *finder = (struct finder *)layer;
    finder_skip(layer, direction, size);
    if (direction == UP)
        search(finder, data, size);
    finder->sink->emit(finder->context, direction, NULL, PART_OTHER, data, size);
}

static void finder_finish(struct layer *layer, enum direction direction)
{
    const struct finder *finder = (struct finder *)layer;
    finder->sink->end(finder->context, direction, NULL);
}

static uint64_t finder_opaque(const struct layer *layer, enum direction direction)
{
    (void)layer;
    return direction == UP ? 0 : NEVER;
}

const struct protocol contains_protocol = {
    .open = finder_open,
    .close = finder_close,
    .feed = finder_feed,
    .finish = finder_finish,
    .opaque = finder_opaque,
    .skip = finder_skip,
};
