/* Random seccomp filters give what they give in the kernel. */
#include "shim/runtime/filter.h"
#include "tests/unit/support/core_checks.h"

#include <errno.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RANDOM_STEPS 24
#define WORDS 2
#define ANSWER_MASK 0x7ff
#define STEP(code, k) ((struct sock_filter)BPF_STMT(code, k))
#define ANY(array) (array)[sim_random(COUNT(array))]

static const uint32_t values[] = {1, 2, 3, 7, 31, 255, 0x12345678, 0x80000000, UINT32_MAX};

static struct sock_filter random_step(uint32_t steps_left)
{
    static const uint16_t sums[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR};
    static const uint16_t by_constant[] = {BPF_DIV, BPF_LSH, BPF_RSH};
    static const uint16_t jumps[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    static const uint16_t of_memory[] = {BPF_ST, BPF_STX, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM};
    static const uint16_t bare[] = {BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA, BPF_ALU | BPF_NEG,
                                    BPF_LD | BPF_LEN, BPF_LDX | BPF_LEN};
    uint16_t source = sim_random(2) ? BPF_X : BPF_K;
    struct sock_filter steps[] = {
        STEP(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args) + 4 * sim_random(4)),
        STEP(sim_random(2) ? BPF_LD : BPF_LDX, ANY(values)),
        STEP(BPF_ALU | ANY(sums) | source, ANY(values)),
        STEP(BPF_ALU | ANY(by_constant), 1 + sim_random(31)),
        STEP(BPF_ALU | BPF_X | (sim_random(2) ? BPF_LSH : BPF_RSH), 0),
        STEP(ANY(of_memory), sim_random(WORDS)),
        STEP(ANY(bare), 0),
        STEP(BPF_JMP | BPF_JA, sim_random(least(steps_left, 3))),
        BPF_JUMP(BPF_JMP | ANY(jumps) | source, ANY(values), sim_random(least(steps_left, 4)),
                 sim_random(least(steps_left, 4))),
    };
    return ANY(steps);
}

/* Makes getppid fail with a number that the filter computes from its first two arguments. */
static uint16_t random_filter(struct sock_filter *steps)
{
    uint16_t size = 0;
    steps[size++] = STEP(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr));
    steps[size++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0);
    steps[size++] = STEP(BPF_RET, SECCOMP_RET_ALLOW);
    for (uint32_t word = 0; word < WORDS; word++)
        steps[size++] = STEP(BPF_ST, word);
    for (uint32_t left = RANDOM_STEPS; left; left--)
        steps[size++] = random_step(left);
    steps[size++] = STEP(BPF_ALU | BPF_AND, ANSWER_MASK);
    steps[size++] = STEP(BPF_ALU | BPF_ADD, SECCOMP_RET_ERRNO + 1);
    steps[size++] = STEP(BPF_RET | BPF_A, 0);
    return size;
}

static bool kernel_agrees(const struct sock_fprog *filter)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter))
        return false;
    for (int i = 0; i < 20; i++) {
        struct seccomp_data call = {SYS_getppid, .args = {sim_random(UINT64_MAX), ANY(values)}};
        if (syscall(SYS_getppid, call.args[0], call.args[1]) != -1 ||
            filter_run(filter, &call) != SECCOMP_RET_ERRNO + (uint32_t)errno)
            return false;
    }
    return true;
}

static void random_filters_agree_with_the_kernel(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 500; seed++) {
        sim_seed(seed);
        struct sock_filter steps[2 * RANDOM_STEPS];
        struct sock_fprog filter = {random_filter(steps), steps};
        pid_t child = fork();
        if (!child)
            _exit(!kernel_agrees(&filter));
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        if (status)
            fail_msg("seed %d differs", (int)seed);
    }
}

static void dividing_by_zero_kills(void **state)
{
    (void)state;
    struct sock_filter steps[] = {STEP(BPF_ALU | BPF_DIV | BPF_X, 0),
                                  STEP(BPF_RET, SECCOMP_RET_ALLOW)};
    assert_int_equal(filter_run(&(struct sock_fprog){2, steps}, &(struct seccomp_data){0}),
                     SECCOMP_RET_KILL_THREAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_filters_agree_with_the_kernel),
        cmocka_unit_test(dividing_by_zero_kills),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
