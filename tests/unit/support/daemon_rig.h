/* A daemon in the test's own process, attached to as a host would, for cmocka. */
#ifndef SNAG_TESTS_UNIT_SUPPORT_DAEMON_RIG_H
#define SNAG_TESTS_UNIT_SUPPORT_DAEMON_RIG_H

#include "control/daemon/daemon.h"
#include "tests/unit/support/board_client.h"

struct rig {
    struct event_base *base;
    struct daemon *daemon; /* a test that closes it sets this to NULL */
    struct board_client host;
    char folder[32];
    char socket_path[64];
    json_t *events; /* all that `on_event` got, in JSON form */
    json_t *answer; /* to the last call; a string if it was not JSON */
};

/* cmocka's set-up and tear-down, whose state is a `struct rig`. */
int rig_setup(void **state);
int rig_teardown(void **state);

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

/* Sends a request, such as "GET /v1/stats". `body` may be NULL, and has ' in place of ". */
int rig_send(const struct rig *rig, const char *request, const char *body);

/* Turns the loop until the answer on `fd` has ended, closes it, and returns the status. */
int rig_await(struct rig *rig, int fd);

/* The two in turn. */
int rig_call(struct rig *rig, const char *request, const char *body);

void rig_run_for(struct rig *rig, uint64_t duration_ns);

/* The value at a path of members and indexes, such as "rules/0/id". NULL if there is none. */
json_t *json_at(json_t *value, const char *path);

#endif
