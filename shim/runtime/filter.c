#include "shim/runtime/filter.h"

#include <stdbool.h>
#include <string.h>

struct machine {
    uint32_t accumulator;
    uint32_t index;
    uint32_t memory[BPF_MEMWORDS];
};

static uint32_t load(const struct machine *machine, struct sock_filter step,
                     const struct seccomp_data *call)
{
    uint32_t value = step.k;
    if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *call - sizeof value)
        memcpy(&value, (const char *)call + step.k, sizeof value);
    if (BPF_MODE(step.code) == BPF_MEM)
        return machine->memory[step.k % BPF_MEMWORDS];
    return BPF_MODE(step.code) == BPF_LEN ? sizeof *call : value;
}

static uint32_t calculate(uint16_t operation, uint32_t left, uint32_t right)
{
    switch (operation) {
    case BPF_ADD:
        return left + right;
    case BPF_SUB:
        return left - right;
    case BPF_MUL:
        return left * right;
    case BPF_DIV:
        return right ? left / right : 0;
    case BPF_AND:
        return left & right;
    case BPF_OR:
        return left | right;
    case BPF_XOR:
        return left ^ right;
    case BPF_LSH:
        return left << right % 32;
    case BPF_RSH:
        return left >> right % 32;
    default:
        return -left;
    }
}

static uint32_t jump(struct sock_filter step, uint32_t left, uint32_t right)
{
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return left == right ? step.jt : step.jf;
    case BPF_JGT:
        return left > right ? step.jt : step.jf;
    case BPF_JGE:
        return left >= right ? step.jt : step.jf;
    case BPF_JSET:
        return left & right ? step.jt : step.jf;
    default:
        return step.k;
    }
}

uint32_t filter_run(const struct sock_fprog *filter, const struct seccomp_data *call)
{
    struct machine machine = {0};
    for (uint64_t at = 0; at < filter->len; at++) {
        struct sock_filter step = filter->filter[at];
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.index : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            machine.accumulator = load(&machine, step, call);
            break;
        case BPF_LDX:
            machine.index = load(&machine, step, call);
            break;
        case BPF_ST:
            machine.memory[step.k % BPF_MEMWORDS] = machine.accumulator;
            break;
        case BPF_STX:
            machine.memory[step.k % BPF_MEMWORDS] = machine.index;
            break;
        case BPF_ALU:
            if (BPF_OP(step.code) == BPF_DIV && !operand)
                return 0;
            machine.accumulator = calculate(BPF_OP(step.code), machine.accumulator, operand);
            break;
        case BPF_JMP:
            at += jump(step, machine.accumulator, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step.code) == BPF_A ? machine.accumulator : step.k;
        default:
            if (BPF_MISCOP(step.code) == BPF_TAX)
                machine.index = machine.accumulator;
            else
                machine.accumulator = machine.index;
        }
    }
    return SECCOMP_RET_ALLOW;
}
