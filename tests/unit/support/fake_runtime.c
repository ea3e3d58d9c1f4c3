#include "tests/unit/support/fake_runtime.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

size_t fake_bytes_taken;
long fake_takes_remaining = -1;

static void *take(size_t size)
{
    if (fake_takes_remaining == 0)
        return NULL;
    if (fake_takes_remaining > 0)
        fake_takes_remaining--;
    fake_bytes_taken += size;
    return malloc(size);
}

static void give(void *memory, size_t size)
{
    if (memory)
        fake_bytes_taken -= size;
    free(memory);
}

const struct runtime fake_runtime = {.take = take, .give = give};
struct identity fake_identity = {4242, "fake", "fake-program", .slot = NULL};

struct board *fake_board(void)
{
    static struct board *board;
    if (!board)
        board =
            mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return board;
}

void fake_board_clear(void)
{
    madvise(fake_board(), sizeof(struct board), MADV_DONTNEED);
}

struct snapshot *fake_snapshot(const struct ruleset *set, uint64_t seed)
{
    struct ruleset *copy = take(set->size_bytes);
    if (!copy)
        return NULL;
    memcpy(copy, set, set->size_bytes);
    copy->generation = 1;
    copy->enabled = true;
    copy->seed = seed;
    copy->queue_limit_bytes = DEFAULT_QUEUE_LIMIT_BYTES;
    for (uint32_t i = 0; i < copy->rule_count; i++) {
        struct rule *rule = &copy->rules[i];
        rule->counter = i;
        rule->instance = i + 1;
        rule->added_ns = rule->enabled_ns = FAKE_START_NS;
        rule->enabled_generation = 1;
    }
    return snapshot_open(&fake_runtime, fake_board(), copy);
}

struct scope fake_scope(struct snapshot *snapshot, enum side side)
{
    fake_identity.slot = &fake_board()->processes[0];
    return (struct scope){
        .identity = &fake_identity,
        .snapshot = snapshot,
        .rule_limit = snapshot->set->rule_count,
        .now_ns = FAKE_START_NS,
        .id = 1,
        .ends = {.peer = {{[10] = 0xff, 0xff, 127, 0, 0, 1}}, .port = 80, .side = side},
    };
}
