/* What the cmocka tests of the HTTP layer share: one rig, fed a byte at a time or all at once. */
#ifndef SNAG_TESTS_HTTP_CHECKS_H
#define SNAG_TESTS_HTTP_CHECKS_H

#include "tests/unit/support/rig.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define GET "GET / HTTP/1.1\r\nHost: h\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define POST "POST / HTTP/1.1\r\n"
#define LENGTH(size) "Content-Length: " #size "\r\n\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define HELLO OK LENGTH(5) "hello"

static struct rig rig;
static size_t feed_bytes;
static size_t checked_bytes[DIRECTIONS];

static inline int close_rig(void **state)
{
    (void)state;
    fake_takes_remaining = -1;
    if (rig.layer)
        rig_close(&rig);
    rig.layer = NULL;
    return 0;
}

static inline void open_rig(const char *snapshot, uint64_t seed, enum side side, bool midstream)
{
    close_rig(NULL);
    struct ruleset *set = rig_compile(snapshot);
    rig_open(&rig, &http1_protocol, set, seed, side, midstream);
    free(set);
    checked_bytes[UP] = checked_bytes[DOWN] = 0;
}

static inline void in_client(const char *snapshot)
{
    open_rig(snapshot, 1, SIDE_CLIENT, false);
}

static inline void feed(enum direction direction, const char *text)
{
    for (size_t size = strlen(text), step; size; text += step, size -= step) {
        step = least(size, feed_bytes);
        rig_feed(&rig, direction, text, step);
    }
}

/* What has come out since the last call. */
static inline const char *output(enum direction direction)
{
    const char *fresh = rig.out[direction].data + checked_bytes[direction];
    checked_bytes[direction] = rig.out[direction].size;
    return fresh;
}

#define expect(direction, text) assert_string_equal(output(direction), text)
#define expect_edit(direction, text, edited) (feed(direction, text), expect(direction, edited))
#define expect_pass(direction, text) expect_edit(direction, text, text)
#define expect_count(rule, counter, count)                                                         \
    assert_int_equal(fake_board()->rules[rule].counter, count)

/* How many events of that type have a reason that holds the text. */
static inline int events_saying(enum event_type type, const char *text)
{
    int count = 0;
    struct event event;
    for (uint64_t position = 0; board_read(fake_board(), position, &event); position++)
        count += event.type == type && strstr(event.reason, text);
    return count;
}

#define expect_skip(text) assert_int_equal(events_saying(EVENT_SKIPPED, text), 1)

#define TEST(name) cmocka_unit_test_teardown(name, close_rig)
#define run_split_and_whole(tests)                                                                 \
    (feed_bytes = 1, cmocka_run_group_tests_name("a byte at a time", tests, NULL, NULL)) ||        \
        (feed_bytes = SIZE_MAX, cmocka_run_group_tests_name("all at once", tests, NULL, NULL))

#endif
