#include "tests/unit/support/script.h"

#include <stdlib.h>
#include <string.h>

enum command { SPLIT, TURN, FLUSH, SWITCH, FINISH };
enum circumstance { IN_CLIENT, MIDSTREAM, SKIPS, BYTEWISE, SHORT_OF_MEMORY };

struct run {
    struct rig rig;
    const char *marks;
    enum direction direction;
    bool finished[DIRECTIONS];
    uint8_t *input[DIRECTIONS];
    size_t input_size[DIRECTIONS];
    size_t fed_size[DIRECTIONS];
};

static void feed_pending(struct run *run)
{
    enum direction direction = run->direction;
    rig_feed(&run->rig, direction, run->input[direction] + run->fed_size[direction],
             run->input_size[direction] - run->fed_size[direction]);
    run->fed_size[direction] = run->input_size[direction];
}

static void finish(struct run *run, enum direction direction)
{
    if (!run->finished[direction])
        run->rig.protocol->finish(run->rig.layer, direction);
    run->finished[direction] = true;
}

static void play(struct run *run, uint8_t byte, bool bytewise)
{
    const char *mark = byte ? strchr(run->marks, byte) : NULL;
    bool is_command = mark;
    enum command command = mark ? (enum command)(mark - run->marks) : SPLIT;
    if (!is_command && !run->finished[run->direction])
        run->input[run->direction][run->input_size[run->direction]++] = byte;
    if (is_command || bytewise)
        feed_pending(run);

    if (command == TURN)
        run->direction = run->direction == UP ? DOWN : UP;
    else if (command == FLUSH)
        run->rig.protocol->flush(run->rig.layer);
    else if (command == SWITCH)
        rig_switch(&run->rig, !run->rig.scope.snapshot->set->enabled);
    else if (command == FINISH)
        finish(run, run->direction);
}

void script_play(const struct protocol *protocol, const struct ruleset *set, bool is_lossless,
                 const char *marks, const uint8_t *data, size_t size)
{
    struct run run = {.marks = marks, .direction = UP, .input = {malloc(size), malloc(size)}};
    rig_open(&run.rig, protocol, set, size, data[1] & BIT(IN_CLIENT) ? SIDE_CLIENT : SIDE_SERVER,
             data[1] & BIT(MIDSTREAM));
    run.rig.skips = data[1] & BIT(SKIPS);
    fake_takes_remaining = data[1] & BIT(SHORT_OF_MEMORY) ? (long)(size % 16) : -1;
    for (size_t i = 2; i < size; i++)
        play(&run, data[i], data[1] & BIT(BYTEWISE));
    feed_pending(&run);
    finish(&run, UP);
    finish(&run, DOWN);

    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        const struct recording *out = &run.rig.out[direction];
        bool intact = out->size == run.input_size[direction] &&
                      memcmp(out->data, run.input[direction], out->size) == 0;
        if (!out->ended || (is_lossless && !intact))
            abort();
        free(run.input[direction]);
    }
    fake_takes_remaining = -1;
    rig_close(&run.rig);
}
