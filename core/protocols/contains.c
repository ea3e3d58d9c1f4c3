#include "core/protocols/contains.h"

#include <string.h>

void finder_begin_message(struct finder *finder)
{
    unit_release(finder->message);
    finder->message = NULL;
    finder->matched_count = 0;
}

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

void finder_search(struct finder *finder, struct scope *scope, const char *data, size_t size)
{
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
            unit_draw(&finder->message, scope, rule, NULL);
        }
        if (rule->final)
            break;
    }
    keep_tail(finder, data, size);
}

void finder_clear(struct finder *finder, const struct runtime *runtime)
{
    unit_release(finder->message);
    runtime->give(finder->seam, 2 * finder->tail_capacity);
    *finder = (struct finder){0};
}
