#include "tests/unit/support/simulation.h"

#include "control/util/memory.h"
#include "core/base/choice.h"
#include "tests/unit/support/rig.h"

#include <stdlib.h>
#include <string.h>

#define WIRES_MAX 64
#define LINES_MAX 32

static struct {
    uint64_t now_ns;
    struct snapshot *snapshot;
    uint64_t line_hashes[LINES_MAX];
    uint32_t instances;
    struct wire *wires[WIRES_MAX];
    size_t wire_count;
    uint64_t seed;
    uint64_t draws;
} sim;

int sim_begin(void **state)
{
    (void)state;
    fake_board_clear();
    sim = (typeof(sim)){0};
    sim_publish("");
    return 0;
}

int sim_end(void **state)
{
    (void)state;
    fake_takes_remaining = -1;
    while (sim.wire_count) {
        struct wire *wire = sim.wires[--sim.wire_count];
        flow_close(&wire->flow);
        plan_clear(&wire->plan);
        for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
            free(wire->got[direction].data);
            free(wire->got[direction].at_ns);
        }
        free(wire);
    }
    snapshot_release(sim.snapshot);
    bool leaked = fake_bytes_taken;
    fake_bytes_taken = 0;
    return leaked ? -1 : 0;
}

static void receive(struct receipt *got, const void *data, size_t size)
{
    if (got->size + size > got->capacity) {
        got->capacity = 2 * (got->size + size);
        got->data = must(realloc(got->data, got->capacity));
        got->at_ns = must(reallocarray(got->at_ns, got->capacity, sizeof *got->at_ns));
    }
    memcpy(got->data + got->size, data, size);
    for (size_t i = 0; i < size; i++)
        got->at_ns[got->size++] = sim.now_ns;
}

static void deliver(struct stream *stream, struct receipt *got)
{
    struct iovec part;
    while (!got->stalled && queue_gather(&stream->queue, &part, 1)) {
        receive(got, part.iov_base, part.iov_len);
        queue_consume(&stream->queue, &fake_runtime, part.iov_len);
    }
    if (stream->state == STREAM_ENDED && !stream->queue.bytes)
        got->ended_ns = least(got->ended_ns, sim.now_ns);
}

static void serve(struct wire *wire)
{
    struct plan *plan = &wire->plan;
    plan->scope.now_ns = FAKE_START_NS + sim.now_ns;
    if (plan->scope.snapshot != sim.snapshot || plan->scope.now_ns >= plan->next_edge_ns) {
        plan_update(plan, sim.snapshot, PLAN_OPEN);
        flow_follow_plan(&wire->flow);
    }
    uint64_t next_ns = least(flow_advance(&wire->flow), plan->next_edge_ns);
    wire->wake_ns = next_ns == NEVER ? NEVER : next_ns - FAKE_START_NS;
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++)
        deliver(&wire->flow.streams[direction], &wire->got[direction]);
}

/* Stamps the rule as the daemon would: as it was, if the last set had this line. */
static void stamp(struct rule *rule, uint64_t line_hash)
{
    rule->counter = sim.instances;
    rule->instance = ++sim.instances;
    rule->added_ns = rule->enabled_ns = FAKE_START_NS + sim.now_ns;
    for (uint32_t i = 0; sim.snapshot && i < sim.snapshot->set->rule_count; i++)
        if (sim.line_hashes[i] == line_hash) {
            const struct rule *old = &sim.snapshot->set->rules[i];
            rule->counter = old->counter;
            rule->instance = old->instance;
            rule->added_ns = rule->enabled_ns = old->added_ns;
            sim.line_hashes[i] = 0;
            return;
        }
}

struct snapshot *sim_publish(const char *lines)
{
    struct ruleset *set = rig_compile(lines);
    struct snapshot *snapshot = fake_snapshot(set, sim.seed);
    free(set);
    uint64_t hashes[LINES_MAX] = {0};
    for (uint32_t i = 0; i < snapshot->set->rule_count; i++) {
        lines += strspn(lines, "\n");
        hashes[i] = choice_hash(1, lines, strcspn(lines, "\n"));
        lines += strcspn(lines, "\n");
        stamp(&snapshot->set->rules[i], hashes[i]);
    }
    memcpy(sim.line_hashes, hashes, sizeof hashes);
    snapshot_release(sim.snapshot);
    sim.snapshot = snapshot;
    sim_sleep_until(sim.now_ns);
    return snapshot;
}

struct rule_counters *sim_counters(uint32_t index)
{
    return &fake_board()->rules[sim.snapshot->set->rules[index].counter];
}

struct event sim_last_event(uint64_t before)
{
    struct event event = {.type = EVENT_TYPES};
    board_read(fake_board(), fake_board()->events_tail - 1 - before, &event);
    return event;
}

struct wire *sim_connect(void)
{
    struct wire *wire = sim.wires[sim.wire_count++] = allocate(1, sizeof *wire);
    wire->got[DOWN].ended_ns = wire->got[UP].ended_ns = NEVER;
    wire->plan.scope = (struct scope){.identity = &fake_identity,
                                      .now_ns = FAKE_START_NS + sim.now_ns,
                                      .id = sim.wire_count,
                                      .ends = fake_scope(sim.snapshot, SIDE_SERVER).ends};
    plan_update(&wire->plan, sim.snapshot, PLAN_OPENING);
    flow_open(&wire->flow, &wire->plan, false);
    serve(wire);
    return wire;
}

struct wire *sim_connect_under(const char *lines)
{
    sim_publish(lines);
    return sim_connect();
}

unsigned char sim_byte(size_t position)
{
    return (unsigned char)choice_mix(0, position);
}

/* As the shim does, moves what the flow has no interest in directly. */
static void offer(struct wire *wire, enum direction direction, const void *data, size_t size)
{
    wire->plan.scope.now_ns = FAKE_START_NS + sim.now_ns;
    size_t direct = least(size, flow_opaque(&wire->flow, direction));
    if (direct) {
        receive(&wire->got[direction], data, direct);
        flow_skip(&wire->flow, direction, direct);
    }
    flow_offer(&wire->flow, direction, (const char *)data + direct, size - direct);
    serve(wire);
}

void sim_send(struct wire *wire, enum direction direction, size_t size)
{
    unsigned char *data = allocate(size + !size, 1);
    for (size_t i = 0; i < size; i++)
        data[i] = sim_byte(wire->got[direction].sent++);
    offer(wire, direction, data, size);
    free(data);
}

void sim_say(struct wire *wire, enum direction direction, const char *text)
{
    offer(wire, direction, text, strlen(text));
}

void sim_finish(struct wire *wire, enum direction direction)
{
    wire->plan.scope.now_ns = FAKE_START_NS + sim.now_ns;
    flow_offer_end(&wire->flow, direction);
    serve(wire);
}

size_t sim_damage(const struct receipt *receipt)
{
    size_t count = 0;
    for (size_t i = 0; i < receipt->size; i++)
        count += receipt->data[i] != sim_byte(i);
    return count;
}

void sim_run_until(uint64_t time_ns)
{
    for (;;) {
        struct wire *first = NULL;
        for (size_t i = 0; i < sim.wire_count; i++)
            if (sim.wires[i]->wake_ns <= (first ? first->wake_ns : time_ns))
                first = sim.wires[i];
        if (!first)
            break;
        sim.now_ns = greatest(sim.now_ns, first->wake_ns);
        serve(first);
    }
    sim.now_ns = time_ns;
}

void sim_sleep_until(uint64_t time_ns)
{
    sim.now_ns = time_ns;
    for (size_t i = 0; i < sim.wire_count; i++)
        serve(sim.wires[i]);
}

uint64_t sim_now_ns(void)
{
    return sim.now_ns;
}

void sim_seed(uint64_t seed)
{
    sim.seed = seed;
    sim.draws = 0;
}

uint64_t sim_random(uint64_t bound)
{
    return choice_below(choice_mix(sim.seed, sim.draws++), bound);
}
