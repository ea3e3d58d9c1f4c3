#include "tests/unit/support/rig.h"

#include "control/rules/rules.h"

#include <stdlib.h>
#include <string.h>

#define RIG_RULES_MAX 32

static void require(bool holds, const char *complaint)
{
    if (holds)
        return;
    fprintf(stderr, "rig: %s\n", complaint);
    abort();
}

struct ruleset *rig_compile(const char *lines)
{
    struct compiled_rule *compiled[RIG_RULES_MAX];
    struct rules_error error;
    size_t count = 0;
    char *copy = strdup(lines);
    char *rest = NULL;
    for (char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char id[32];
        require(count < RIG_RULES_MAX, "too many rules");
        snprintf(id, sizeof id, "rule-%zu", count + 1);
        json_t *rule = rules_from_words(id, line, RULES_NO_FILES, &error);
        compiled[count] = rule ? rules_compile(rule, &error) : NULL;
        require(compiled[count++], error.text);
        json_decref(rule);
    }
    struct ruleset *set = rules_link(compiled, count, &error);
    require(set, error.text);
    while (count)
        rules_compiled_free(compiled[--count]);
    free(copy);
    return set;
}

static void record(struct recording *out, const void *data, size_t size)
{
    require(!out->ended, "bytes after the end");
    fwrite(data, 1, size, out->file);
    fflush(out->file);
}

static void emit(void *context, enum direction direction, struct unit *unit, enum part part,
                 const void *data, size_t size)
{
    struct recording *out = &((struct rig *)context)->out[direction];
    require(size, "an empty piece");
    require(!unit == (part == PART_OTHER), "a unit and a part that disagree");
    require(!unit || unit->references, "a unit that is gone");
    record(out, data, size);
    out->emissions++;
    unit = unit ?: ((struct rig *)context)->layer->standing;
    if (unit && unit->firings) {
        if (out->labelled_size && out->last_ordinal != unit->firings->ordinal)
            fputc('|', out->labelled_file);
        out->last_ordinal = unit->firings->ordinal;
        fwrite(data, 1, size, out->labelled_file);
        fflush(out->labelled_file);
    }
    out->faulted_body_bytes += part == PART_BODY ? size : 0;
}

static void end(void *context, enum direction direction, struct unit *unit)
{
    struct recording *out = &((struct rig *)context)->out[direction];
    require(!out->ended, "a second end");
    require(!unit || unit->references, "a unit that is gone");
    out->ended = true;
}

void rig_open(struct rig *rig, const struct protocol *protocol, const struct ruleset *set,
              uint64_t seed, enum side side, bool midstream)
{
    static const struct sink sink = {emit, end};
    fake_board_clear();
    *rig = (struct rig){.scope = fake_scope(fake_snapshot(set, seed), side), .protocol = protocol};
    for (struct recording *out = rig->out; out < rig->out + DIRECTIONS; out++) {
        out->file = open_memstream(&out->data, &out->size);
        fflush(out->file);
        out->labelled_file = open_memstream(&out->labelled, &out->labelled_size);
        fflush(out->labelled_file);
    }
    rig->layer = rig->protocol->open(&rig->scope, &sink, rig, midstream);
}

void rig_close(struct rig *rig)
{
    rig->protocol->close(rig->layer);
    require(!rig->scope.units, "a unit outlived the layer");
    snapshot_release(rig->scope.snapshot);
    require(!fake_bytes_taken, "memory outlived the layer");
    for (struct recording *out = rig->out; out < rig->out + DIRECTIONS; out++) {
        fclose(out->file);
        free(out->data);
        fclose(out->labelled_file);
        free(out->labelled);
    }
}

void rig_feed(struct rig *rig, enum direction direction, const void *data, size_t size)
{
    size_t opaque = rig->skips ? least(size, rig->protocol->opaque(rig->layer, direction)) : 0;
    if (opaque) {
        record(&rig->out[direction], data, opaque);
        rig->protocol->skip(rig->layer, direction, opaque);
    }
    if (opaque == size)
        return;
    /* A copy of the exact size lets ASan see a read past the end, or after the call. */
    char *copy = malloc(size - opaque);
    memcpy(copy, (const char *)data + opaque, size - opaque);
    rig->protocol->feed(rig->layer, direction, copy, size - opaque);
    free(copy);
}

void rig_switch(struct rig *rig, bool enabled)
{
    rig->scope.snapshot->set->enabled = enabled;
    scope_end_firings(&rig->scope);
    rig->protocol->rules_changed(rig->layer);
}

bool rig_is_unsure(const struct rig *rig)
{
    struct held held = {0};
    rig->protocol->holds(rig->layer, UP, &held);
    return held.is_unsure;
}
