#include "control/daemon/stats.h"

#include "control/daemon/render.h"
#include "control/util/clock.h"
#include "control/util/memory.h"

#include <stdlib.h>

static const struct board *board_of(const struct stats *stats)
{
    return stats->book->memory->board;
}

static struct totals read_totals(const struct stats *stats)
{
    struct totals totals = board_reader_totals(board_of(stats));
    totals.events_dropped += stats->reader->lost;
    return totals;
}

static struct totals totals_since(struct totals now, const struct totals *before)
{
    now.connections = counted_since(now.connections, before->connections);
    now.untracked = counted_since(now.untracked, before->untracked);
    now.lost_bytes = counted_since(now.lost_bytes, before->lost_bytes);
    now.requests = counted_since(now.requests, before->requests);
    now.faults = counted_since(now.faults, before->faults);
    now.events_dropped = counted_since(now.events_dropped, before->events_dropped);
    for (int effect = 0; effect < EFFECTS; effect++)
        now.effects[effect] = counted_since(now.effects[effect], before->effects[effect]);
    for (int direction = 0; direction < DIRECTIONS; direction++)
        now.bytes[direction] = counted_since(now.bytes[direction], before->bytes[direction]);
    return now;
}

static struct rule_counts read_rule_counts(const struct stats *stats, const struct entry *entry)
{
    const struct rule_counters *counters = &board_of(stats)->rules[entry_rule(entry)->counter];
    return (struct rule_counts){entry->earlier_matches + atomic_load(&counters->matched),
                                atomic_load(&counters->applied), atomic_load(&counters->skipped)};
}

static void add_traffic(json_t *object, const struct totals *totals)
{
    json_t *kinds = json_object();
    for (int effect = 0; effect < EFFECTS; effect++)
        if (totals->effects[effect])
            json_object_set_new(kinds, effect_name(effect), render_count(totals->effects[effect]));
    json_object_set_new(object, "requests", render_count(totals->requests));
    json_object_set_new(object, "faults", render_count(totals->faults));
    json_object_set_new(object, "faults_by_kind", kinds);
    json_object_set_new(object, "bytes", render_bytes(totals->bytes));
}

static json_t *render_processes(const struct board *board)
{
    json_t *processes = json_array();
    struct identity process;
    for (uint32_t i = 0, slots = board_reader_process_slots(board); i < slots; i++)
        if (board_reader_process(board, i, &process) && !atomic_load(&board->processes[i].is_twin))
            json_array_append_new(processes,
                                  json_pack("{si so so*}", "pid", process.pid, "name",
                                            render_text(process.name), "node",
                                            process.node ? render_text(process.node_name) : NULL));
    return processes;
}

static void add_progress(json_t *object, const struct stats *stats, const struct entry *entry)
{
    const struct rule *rule = entry_rule(entry);
    uint64_t fired = atomic_load(&board_of(stats)->rules[rule->counter].fired);
    struct window window = rule_window(rule, clock_now_ns());
    int step = fired < rule->times ? rules_compiled_step_index(entry->compiled, fired, 0) : -1;
    bool done = step < 0 || (!window.open && window.next_edge_ns == NEVER);

    const char *state = window.open && !stats->book->is_held ? "on" : "waiting";
    if (!rule->enabled || !stats->book->enabled)
        state = "off";
    else if (done)
        state = "done";
    json_object_set_new(object, "step",
                        done || rule->repeat == REPEAT_RANDOM ? json_null()
                                                              : json_integer(step + 1));
    json_object_set_new(object, "steps", json_integer(rule->steps.count));
    json_object_set_new(object, "state", json_string(state));
}

static json_t *render_rules(const struct stats *stats, enum stats_span span, const uint32_t *active)
{
    json_t *rules = json_object();
    for (size_t i = 0; i < stats->book->count; i++) {
        const struct entry *entry = &stats->book->entries[i];
        struct rule_counts now = read_rule_counts(stats, entry);
        struct rule_counts before = span == SINCE_RESET ? entry->baseline : (struct rule_counts){0};
        json_t *rule = json_pack(
            "{so so so so}", "matched", json_integer(counted_since(now.matched, before.matched)),
            "applied", json_integer(counted_since(now.applied, before.applied)), "active",
            json_integer(active[entry_rule(entry)->counter]), "skipped",
            json_integer(counted_since(now.skipped, before.skipped)));
        add_progress(rule, stats, entry);
        json_object_set_new(rules, source_id(entry->source), rule);
    }
    return rules;
}

json_t *stats_json(const struct stats *stats, enum stats_span span)
{
    uint32_t *active = allocate(BOARD_RULES, sizeof *active);
    uint32_t open = board_reader_open(board_of(stats), active);
    struct totals totals = read_totals(stats);
    if (span == SINCE_RESET)
        totals = totals_since(totals, &stats->baseline);

    json_t *object =
        must(json_pack("{s{so so so}}", "connections", "total", render_count(totals.connections),
                       "open", render_count(open), "untracked", render_count(totals.untracked)));
    add_traffic(object, &totals);
    json_object_set_new(object, "lost_bytes", render_count(totals.lost_bytes));
    json_object_set_new(object, "events_dropped", render_count(totals.events_dropped));
    json_object_set_new(object, "processes", render_processes(board_of(stats)));
    json_object_set_new(object, "rules", render_rules(stats, span, active));
    free(active);
    return object;
}

void stats_reset(struct stats *stats)
{
    stats->baseline = read_totals(stats);
    for (size_t i = 0; i < stats->book->count; i++)
        stats->book->entries[i].baseline = read_rule_counts(stats, &stats->book->entries[i]);
}

void stats_take_sample(struct stats *stats, uint64_t now_ns)
{
    struct totals totals = read_totals(stats);
    stats->samples[stats->sample_count++ % HISTORY_SAMPLES] = (struct sample){
        .unix_s = clock_unix_s(now_ns),
        .open = board_reader_open(board_of(stats), NULL),
        .counts = totals_since(totals, &stats->sampled),
    };
    stats->sampled = totals;
}

static json_t *render_sample(const struct stats *stats, uint64_t number)
{
    const struct sample *sample = &stats->samples[number % HISTORY_SAMPLES];
    json_t *object =
        json_pack("{sf so so}", "time", sample->unix_s, "open", render_count(sample->open),
                  "connections", render_count(sample->counts.connections));
    add_traffic(object, &sample->counts);
    return object;
}

json_t *stats_last_sample(const struct stats *stats)
{
    return render_sample(stats, stats->sample_count - 1);
}

json_t *stats_history(const struct stats *stats)
{
    json_t *samples = json_array();
    for (uint64_t i = counted_since(stats->sample_count, HISTORY_SAMPLES); i < stats->sample_count;
         i++)
        json_array_append_new(samples, render_sample(stats, i));
    return json_pack("{si so}", "interval_s", 1, "samples", samples);
}
