/* Both streams of a connection through the HTTP layer.
 *
 * The first byte picks the rules, and the second the circumstances. The rest is a script: text for
 * the current direction, with the characters of `enum command` between. The rig checks the sink's
 * contract and for leaks. Under rules that edit nothing, the output must equal the input. */
#include "tests/unit/support/http_rig.h"

#include <stdlib.h>
#include <string.h>

enum command { SPLIT = '|', TURN = '^', FLUSH = '~', SWITCH = '`', FINISH = '$' };
enum circumstance { IN_CLIENT, MIDSTREAM, SKIPS, BYTEWISE, SHORT_OF_MEMORY };

#define LOSSLESS_SETS 3

static const char *const rule_sets[] = {
    "path=/ delay=1s close_delay=1s stream=both",
    "path=/never-\\x7c status=503\nif_status=200 delay=1s final=yes\nmethod=GET drip=1B/1s",
    "host=h* header=A path_regex=a+b cut=reset stream=up",
    "path=/a status=204,503\ncontains=needle status=200 body=[1]\nmutate_json=1",
    "replace=/ab/c/ replace=/cc/dd/ stream=both",
    "mutate_json=50% mutate_kinds=classic,null,type,edge,extra stream=both",
    "mangle=flip_byte stream=both then mangle=half then mangle=malformed\ntruncate=9",
    "rechunk=3 mangle=invalid_encoding stream=both\nreplace=/a/bb/",
    "header_havoc=any set_header=A:b remove_header=Host stream=both",
    "if_status=200 set_status=204\nif_status=204,304,101 set_status=200 body=x",
    "rate_limit=1/1s rechunk=2\ncontains=a body=abc stream=up\nmangle=half stream=both",
    "truncate=3 stream=both\nmangle=half stream=both\nmutate_json=1",
};
#define RULE_SETS (sizeof rule_sets / sizeof *rule_sets)

struct run {
    struct http_rig rig;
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
        http1_protocol.finish(run->rig.http, direction);
    run->finished[direction] = true;
}

static void play(struct run *run, uint8_t byte, bool bytewise)
{
    bool is_command =
        byte == SPLIT || byte == TURN || byte == FLUSH || byte == SWITCH || byte == FINISH;
    if (!is_command && !run->finished[run->direction])
        run->input[run->direction][run->input_size[run->direction]++] = byte;
    if (is_command || bytewise)
        feed_pending(run);

    if (byte == TURN)
        run->direction = run->direction == UP ? DOWN : UP;
    else if (byte == FLUSH)
        http1_protocol.flush(run->rig.http);
    else if (byte == SWITCH)
        rig_switch(&run->rig, !run->rig.scope.snapshot->set->enabled);
    else if (byte == FINISH)
        finish(run, run->direction);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct ruleset *sets[RULE_SETS];
    if (size < 2)
        return 0;
    size_t index = data[0] % RULE_SETS;
    if (!sets[index])
        sets[index] = rig_compile(rule_sets[index]);

    struct run run = {.direction = UP, .input = {malloc(size), malloc(size)}};
    rig_open(&run.rig, sets[index], size, data[1] & BIT(IN_CLIENT) ? SIDE_CLIENT : SIDE_SERVER,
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
        if (!out->ended || (index < LOSSLESS_SETS && !intact))
            abort();
        free(run.input[direction]);
    }
    fake_takes_remaining = -1;
    rig_close(&run.rig);
    return 0;
}
