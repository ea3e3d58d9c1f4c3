/* Connections on the fake runtime, under rules that may change and a clock that the test moves.
 *
 * Times count from the start of the test, so every one can be asserted exactly. */
#ifndef SNAG_TESTS_SIMULATION_H
#define SNAG_TESTS_SIMULATION_H

#include "core/stream/flow.h"
#include "tests/unit/support/fake_runtime.h"

#define MS(count) (NS_PER_MS * (uint64_t)(count))

/* Each test starts at time 0 with no rules, and fails if the core keeps any memory. */
#define SIMULATED(test) cmocka_unit_test_setup_teardown(test, sim_begin, sim_end)

/* What the receiver of one stream has got. */
struct receipt {
    unsigned char *data;
    uint64_t *at_ns; /* of each byte */
    size_t size;
    size_t capacity;
    uint64_t ended_ns; /* NEVER while it is open */
    size_t sent;       /* by sim_send */
    bool stalled;      /* the receiver does not read */
};

struct wire {
    struct plan plan;
    struct flow flow;
    struct receipt got[DIRECTIONS];
    uint64_t wake_ns;
};

int sim_begin(void **state);
int sim_end(void **state);

/* Publishes the words of one rule per line. A line that was in the last set is the same rule. */
struct snapshot *sim_publish(const char *lines);

/* The counters of a rule of the last set. */
struct rule_counters *sim_counters(uint32_t index);

/* The event that many places before the last one. */
struct event sim_last_event(uint64_t before);

/* A connection accepted on port 80, which lasts until the test ends. */
struct wire *sim_connect(void);

/* The same, under these rules. */
struct wire *sim_connect_under(const char *lines);

/* Sends the next bytes of sim_byte's pattern, or text, or the FIN. */
void sim_send(struct wire *wire, enum direction direction, size_t size);
void sim_say(struct wire *wire, enum direction direction, const char *text);
void sim_finish(struct wire *wire, enum direction direction);
unsigned char sim_byte(size_t position);

/* How many of the bytes that came differ from the pattern. */
size_t sim_damage(const struct receipt *receipt);

/* Moves the clock, and calls the core whenever it asked. sim_sleep_until calls only at the end. */
void sim_run_until(uint64_t time_ns);
void sim_sleep_until(uint64_t time_ns);
uint64_t sim_now_ns(void);

/* A number below `bound`, from a sequence that each seed fixes. */
void sim_seed(uint64_t seed);
uint64_t sim_random(uint64_t bound);

#endif
