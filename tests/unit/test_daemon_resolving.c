/* The daemon while a name server keeps it waiting. */
#include "control/daemon/thread.h"
#include "tests/unit/support/daemon_rig.h"

#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define RULE "{'peer': 'slow.test', 'delay': '1s'}"

static atomic_bool answering;
static atomic_int questions;

/* Stands in for the name server: slow.test is the loopback address, once `answering` is set. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    questions++;
    while (!answering)
        usleep(1000);
    if (strcmp(name, "slow.test") != 0)
        return EAI_NONAME;
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real("127.0.0.1", service, hints, found);
}

/* Sends `count` unnamed rules, and returns when all of them wait for the name server. */
static void send_held(struct rig *rig, int *fds, int count)
{
    answering = false;
    questions = 0;
    for (int i = 0; i < count; i++)
        fds[i] = rig_send(rig, "POST /v1/rules", RULE);
    while (questions < count)
        rig_run_for(rig, NS_PER_MS);
}

static void other_changes_land_meanwhile(void **state)
{
    struct rig *rig = *state;
    int fd = -1;
    send_held(rig, &fd, 1);
    int status = rig_call(rig, "POST /v1/rules", "{'cut': 'reset'}");
    answering = true;
    assert_int_equal(status, 201);
    assert_int_equal(rig_await(rig, fd), 201);
    assert_string_equal(json_string_value(json_at(rig->answer, "id")), "rule-2");
    assert_int_equal(board_client_rules(&rig->host)->rules[1].match.peers.count, 1);
}

static void too_many_waiting_changes_are_refused(void **state)
{
    struct rig *rig = *state;
    int fds[JOBS_MAX];
    send_held(rig, fds, JOBS_MAX);
    int status = rig_call(rig, "POST /v1/rules", RULE);
    answering = true;
    assert_int_equal(status, 429);
    for (int i = 0; i < JOBS_MAX; i++)
        assert_int_equal(rig_await(rig, fds[i]), 201);
    assert_int_equal(board_client_rules(&rig->host)->rule_count, JOBS_MAX);
}

static void a_name_that_does_not_resolve_is_refused(void **state)
{
    struct rig *rig = *state;
    answering = true;
    assert_int_equal(rig_call(rig, "POST /v1/rules", "{'redirect': 'absent.test:80'}"), 400);
    assert_string_equal(json_string_value(json_at(rig->answer, "key")), "redirect");
}

static void the_caller_and_then_the_daemon_may_go_meanwhile(void **state)
{
    struct rig *rig = *state;
    int fds[2];
    send_held(rig, fds, 2);
    close(fds[0]);
    rig_call(rig, "GET /v1/state", NULL);
    answering = true;
    daemon_close(rig->daemon);
    rig->daemon = NULL;
    close(fds[1]);
    assert_int_equal(board_client_rules(&rig->host)->rule_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(other_changes_land_meanwhile),
        RIG_TEST(too_many_waiting_changes_are_refused),
        RIG_TEST(a_name_that_does_not_resolve_is_refused),
        RIG_TEST(the_caller_and_then_the_daemon_may_go_meanwhile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
