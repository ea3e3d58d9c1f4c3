/* The queue of one stream, by example and against a plain array. */
#include "tests/unit/support/core_checks.h"

static void append(struct queue *queue, uint64_t offered_ns, const char *text)
{
    struct stamp stamp = {.offered_ns = offered_ns};
    assert_true(queue_append(queue, &fake_runtime, stamp, text, strlen(text)));
}

static void only_released_bytes_are_gathered(void **state)
{
    (void)state;
    struct queue queue = {0};
    struct iovec parts[3];
    append(&queue, 1, "abc");
    append(&queue, 2, "def");
    assert_int_equal(queue_gather(&queue, parts, 3), 0);
    queue_release(&queue, 3);
    queue_release(&queue, 1);
    queue_consume(&queue, &fake_runtime, 1);
    assert_int_equal(queue_gather(&queue, parts, 1), 1);
    assert_int_equal(queue_gather(&queue, parts, 3), 2);
    assert_int_equal(parts[0].iov_len, 2);
    assert_memory_equal(parts[0].iov_base, "bc", 2);
    assert_int_equal(parts[1].iov_len, 1);
    assert_memory_equal(parts[1].iov_base, "d", 1);
    queue_truncate(&queue, &fake_runtime, 0);
}

static void writes_share_a_segment_only_under_one_stamp(void **state)
{
    (void)state;
    struct queue queue = {0};
    append(&queue, 1, "a");
    append(&queue, 1, "b");
    assert_int_equal(queue.segments, 1);
    append(&queue, 2, "c");
    assert_true(queue_append(&queue, &fake_runtime, (struct stamp){2, .part = PART_BODY}, "d", 1));
    assert_int_equal(queue.segments, 3);
    assert_int_equal(queue_weight(&queue), 4 + 3 * sizeof(struct segment));
    queue_truncate(&queue, &fake_runtime, 0);
}

static void a_long_head_ends_in_its_last_segment(void **state)
{
    (void)state;
    static const char head[150000];
    struct queue queue = {0};
    struct stamp stamp = {.part = PART_HEAD_END};
    assert_true(queue_append(&queue, &fake_runtime, stamp, head, sizeof head));
    assert_true(queue.segments > 1);
    for (const struct segment *segment = queue.front; segment; segment = segment->next)
        assert_int_equal(segment->stamp.part, segment->next ? PART_HEAD : PART_HEAD_END);
    queue_truncate(&queue, &fake_runtime, 0);
}

static void units_are_held_while_their_bytes_wait(void **state)
{
    (void)state;
    struct unit *unit = sim_connect_under("delay=1s")->plan.unit;
    struct queue queue = {0};
    assert_true(queue_append(&queue, &fake_runtime, (struct stamp){.units[1] = unit}, "ab", 2));
    assert_true(queue_append(&queue, &fake_runtime, (struct stamp){.units[0] = unit}, "cd", 2));
    assert_int_equal(unit->references, 3);
    queue_release(&queue, 1);
    assert_int_equal(unit->references, 3);
    queue_release(&queue, 1);
    assert_int_equal(unit->references, 2);
    queue_release(&queue, 1);
    queue_truncate(&queue, &fake_runtime, 3);
    assert_int_equal(unit->references, 1);
    queue_consume(&queue, &fake_runtime, 3);
    assert_null(queue.front);
}

static void want_of_memory_leaves_a_sound_queue(void **state)
{
    (void)state;
    static const char data[100000];
    struct queue queue = {0};
    fake_takes_remaining = 1;
    assert_false(queue_append(&queue, &fake_runtime, (struct stamp){0}, data, sizeof data));
    assert_int_equal(queue.segments, 1);
    assert_int_equal(queue.bytes, queue.front->size);
    queue_truncate(&queue, &fake_runtime, 0);
}

/* The queue should hold bytes[consumed] to bytes[size], ready up to bytes[released]. */
static struct {
    unsigned char bytes[1 << 20];
    size_t consumed, released, size;
} model;

static void change_both(struct queue *queue)
{
    uint64_t action = sim_random(16);
    if (action < 5) {
        size_t size = least(sim_random(action ? 200 : 90000), sizeof model.bytes - model.size);
        uint64_t offset = sim_random(256);
        for (size_t i = 0; i < size; i++)
            model.bytes[model.size + i] = (unsigned char)(offset + i % 251);
        struct stamp stamp = {.offered_ns = sim_random(2)};
        assert_true(queue_append(queue, &fake_runtime, stamp, model.bytes + model.size, size));
        model.size += size;
    } else if (action < 12 && queue->waiting) {
        uint32_t left = queue->waiting->size - queue->waiting->released;
        uint32_t size = action % 2 ? left : 1 + (uint32_t)sim_random(left);
        queue_release(queue, size);
        model.released += size;
    } else if (action < 15) {
        size_t size = action % 2 ? queue->ready_bytes : sim_random(queue->ready_bytes + 1);
        queue_consume(queue, &fake_runtime, size);
        model.consumed += size;
    } else {
        size_t size = sim_random(2) ? queue->ready_bytes : sim_random(queue->bytes + 2);
        queue_truncate(queue, &fake_runtime, size);
        model.size = least(model.size, model.consumed + size);
        model.released = least(model.released, model.size);
    }
}

static void compare(const struct queue *queue)
{
    assert_int_equal(queue->bytes, model.size - model.consumed);
    assert_int_equal(queue->ready_bytes, model.released - model.consumed);
    assert_int_equal(queue->waiting != NULL, model.released < model.size);
    struct iovec parts[256];
    int count = queue_gather(queue, parts, COUNT(parts));
    size_t position = model.consumed;
    for (int i = 0; i < count; position += parts[i++].iov_len)
        assert_int_equal(memcmp(parts[i].iov_base, model.bytes + position, parts[i].iov_len), 0);
    assert_int_equal(position, model.released);
}

static void random_operations_agree_with_an_array(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        sim_seed(seed);
        struct queue queue = {0};
        model.consumed = model.released = model.size = 0;
        for (int i = 0; i < 200; i++) {
            change_both(&queue);
            compare(&queue);
        }
        queue_truncate(&queue, &fake_runtime, 0);
        assert_int_equal(queue.segments, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED(only_released_bytes_are_gathered),
        SIMULATED(writes_share_a_segment_only_under_one_stamp),
        SIMULATED(a_long_head_ends_in_its_last_segment),
        SIMULATED(units_are_held_while_their_bytes_wait),
        SIMULATED(want_of_memory_leaves_a_sound_queue),
        SIMULATED(random_operations_agree_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
