#include "control/relay/filter.h"

#include <endian.h>
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/net.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_MACHINE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE AUDIT_ARCH_AARCH64
#else
#define OWN_MACHINE 0
#endif

/* An argument's low half, under a mask, has that value. With no mask, anything will do. */
struct condition {
    unsigned argument;
    uint32_t mask;
    uint32_t value;
};

/* clang-format off */
#define IS(argument, value) {argument, UINT32_MAX, value}
#define HAS(argument, flag) {argument, flag, flag}
#define OWN(name, call, ...) {OWN_MACHINE, SYS_##name, call, 0, {__VA_ARGS__}}
#define X86_32(number, call, ...) {AUDIT_ARCH_I386, number, call, 0, {__VA_ARGS__}}
#define ARM_32(number, call, ...) {AUDIT_ARCH_ARM, number, call, 0, {__VA_ARGS__}}
#define SOCKETCALL(name, call, count) {AUDIT_ARCH_I386, 102, call, count, {IS(0, SYS_##name)}}
#define ANY {0}

static const struct row {
    uint32_t machine;
    uint32_t number;
    enum trapped_call call;
    unsigned indirect;
    struct condition conditions[2];
} rows[] = {
    OWN(listen, CALL_LISTEN, ANY),
    OWN(connect, CALL_CONNECT, ANY),
    OWN(accept, CALL_ACCEPT, ANY),
    OWN(accept4, CALL_ACCEPT4, ANY),
    OWN(getsockname, CALL_OWN_NAME, ANY),
    OWN(getpeername, CALL_PEER_NAME, ANY),
    OWN(getsockopt, CALL_SOCKET_ERROR, IS(1, SOL_SOCKET), IS(2, SO_ERROR)),
    OWN(sendto, CALL_FAST_OPEN, HAS(3, MSG_FASTOPEN)),
    OWN(sendmsg, CALL_FAST_OPEN, HAS(2, MSG_FASTOPEN)),
    OWN(sendmmsg, CALL_FAST_OPEN, HAS(3, MSG_FASTOPEN)),
    OWN(io_uring_setup, CALL_IO_URING, ANY),
#ifdef __x86_64__
    X86_32(362, CALL_CONNECT, ANY),
    X86_32(363, CALL_LISTEN, ANY),
    X86_32(364, CALL_ACCEPT4, ANY),
    X86_32(365, CALL_SOCKET_ERROR, IS(1, SOL_SOCKET), IS(2, SO_ERROR)),
    X86_32(367, CALL_OWN_NAME, ANY),
    X86_32(368, CALL_PEER_NAME, ANY),
    SOCKETCALL(LISTEN, CALL_LISTEN, 2),
    SOCKETCALL(CONNECT, CALL_CONNECT, 3),
    SOCKETCALL(ACCEPT, CALL_ACCEPT, 3),
    SOCKETCALL(ACCEPT4, CALL_ACCEPT4, 4),
    SOCKETCALL(GETSOCKNAME, CALL_OWN_NAME, 3),
    SOCKETCALL(GETPEERNAME, CALL_PEER_NAME, 3),
    SOCKETCALL(GETSOCKOPT, CALL_SOCKET_ERROR, 5),
#elif defined(__aarch64__)
    ARM_32(283, CALL_CONNECT, ANY),
    ARM_32(284, CALL_LISTEN, ANY),
    ARM_32(285, CALL_ACCEPT, ANY),
    ARM_32(286, CALL_OWN_NAME, ANY),
    ARM_32(287, CALL_PEER_NAME, ANY),
    ARM_32(295, CALL_SOCKET_ERROR, IS(1, SOL_SOCKET), IS(2, SO_ERROR)),
    ARM_32(366, CALL_ACCEPT4, ANY),
#endif
};
/* clang-format on */

#define ROWS (sizeof rows / sizeof *rows)
#define CONDITIONS (sizeof rows->conditions / sizeof *rows->conditions)
#define TEST_LENGTH 3
#define ROW_LENGTH ((2 + CONDITIONS) * TEST_LENGTH + 1)

/* Writes a test that goes on to `otherwise` if it fails, and returns the place after it. */
static struct sock_filter *write_test(struct sock_filter *place, size_t offset, uint32_t mask,
                                      uint32_t value, const struct sock_filter *otherwise)
{
    place[0] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset);
    place[1] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask);
    place[2] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0,
                                            otherwise - place - TEST_LENGTH);
    return place + TEST_LENGTH;
}

/* The kernel remembers which calls a filter allows by their number alone, and does not run it for
 * those. So no row looks at an argument before it has matched the number. */
static void write_row(struct sock_filter *place, const struct row *row)
{
    const struct sock_filter *next_row = place + ROW_LENGTH;
    place = write_test(place, offsetof(struct seccomp_data, nr), UINT32_MAX, row->number, next_row);
    place =
        write_test(place, offsetof(struct seccomp_data, arch), UINT32_MAX, row->machine, next_row);
    for (const struct condition *test = row->conditions; test < row->conditions + CONDITIONS;
         test++)
        place = write_test(place,
                           offsetof(struct seccomp_data, args) + test->argument * sizeof(uint64_t),
                           test->mask, test->value, next_row);
    *place = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
}

int filter_install(void)
{
    if (!OWN_MACHINE || BYTE_ORDER != LITTLE_ENDIAN)
        return -ENOEXEC;
    struct sock_filter code[ROWS * ROW_LENGTH + 1];
    for (size_t i = 0; i < ROWS; i++)
        write_row(code + i * ROW_LENGTH, &rows[i]);
    code[ROWS * ROW_LENGTH] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {sizeof code / sizeof *code, code};

    /* Once the relay has begun on a call, a signal must not take that back: Go sends itself one
     * every few milliseconds. The filter is no sandbox, so it asks for no slower speculation. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                     SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    long fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    if (fd < 0 && errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    return fd < 0 ? -errno : (int)fd;
}

enum trapped_call filter_identify(const struct seccomp_data *data, unsigned *indirect)
{
    for (const struct row *row = rows; row < rows + ROWS; row++) {
        *indirect = row->indirect;
        if (row->machine == data->arch && row->number == (uint32_t)data->nr &&
            (!row->indirect || row->conditions->value == (uint32_t)data->args[0]))
            return row->call;
    }
    *indirect = 0;
    return CALL_UNKNOWN;
}
