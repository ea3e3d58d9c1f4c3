#include "tests/unit/support/http_rig.h"

#include "control/rules/rules.h"

#include <stdlib.h>
#include <string.h>

#define RIG_RULES_MAX 32

static void require(bool holds, const char *complaint)
{
    if (holds)
        return;
    fprintf(stderr, "http rig: %s\n", complaint);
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
    struct recording *out = &((struct http_rig *)context)->out[direction];
    require(size, "an empty piece");
    require(!unit == (part == PART_OTHER), "a unit and a part that disagree");
    require(!unit || unit->references, "a unit that is gone");
    record(out, data, size);
    out->emissions++;
    out->faulted_body_bytes += part == PART_BODY ? size : 0;
}

static void end(void *context, enum direction direction, struct unit *unit)
{
    struct recording *out = &((struct http_rig *)context)->out[direction];
    require(!out->ended, "a second end");
    require(!unit || unit->references, "a unit that is gone");
    out->ended = true;
}

void rig_open(struct http_rig *rig, const struct ruleset *set, uint64_t seed, enum side side,
              bool midstream)
{
    static const struct sink sink = {emit, end};
    fake_board_clear();
    *rig = (struct http_rig){.scope = fake_scope(fake_snapshot(set, seed), side)};
    for (struct recording *out = rig->out; out < rig->out + DIRECTIONS; out++) {
        out->file = open_memstream(&out->data, &out->size);
        fflush(out->file);
    }
    rig->http = http1_protocol.open(&rig->scope, &sink, rig, midstream);
}

void rig_close(struct http_rig *rig)
{
    http1_protocol.close(rig->http);
    require(!rig->scope.units, "a unit outlived the layer");
    snapshot_release(rig->scope.snapshot);
    require(!fake_bytes_taken, "memory outlived the layer");
    for (struct recording *out = rig->out; out < rig->out + DIRECTIONS; out++) {
        fclose(out->file);
        free(out->data);
    }
}

void rig_feed(struct http_rig *rig, enum direction direction, const void *data, size_t size)
{
    size_t opaque = rig->skips ? least(size, http1_protocol.opaque(rig->http, direction)) : 0;
    if (opaque) {
        record(&rig->out[direction], data, opaque);
        http1_protocol.skip(rig->http, direction, opaque);
    }
    if (opaque == size)
        return;
    /* A copy of the exact size lets ASan see a read past the end, or after the call. */
    char *copy = malloc(size - opaque);
    memcpy(copy, (const char *)data + opaque, size - opaque);
    http1_protocol.feed(rig->http, direction, copy, size - opaque);
    free(copy);
}

void rig_switch(struct http_rig *rig, bool enabled)
{
    rig->scope.snapshot->set->enabled = enabled;
    scope_end_firings(&rig->scope);
    http1_protocol.rules_changed(rig->http);
}

bool rig_is_unsure(const struct http_rig *rig)
{
    struct held held = {0};
    http1_protocol.holds(rig->http, UP, &held);
    return held.is_unsure;
}
