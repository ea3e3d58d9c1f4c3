/* `connect`. The first failure among the rules is the one that counts. */
#include "core/effects/dial/dialler.h"

#include <errno.h>

/* When Linux gives up on a SYN, by default. */
#define SYN_TIMEOUT_NS (127 * NS_PER_S)

static bool judge(struct firing *firing, struct dial_verdict *verdict)
{
    static const int errors[] = {[CONNECT_REFUSE] = ECONNREFUSED,
                                 [CONNECT_UNREACHABLE] = EHOSTUNREACH,
                                 [CONNECT_TIMEOUT] = ETIMEDOUT};
    if (verdict->error)
        return false;
    verdict->error = errors[firing->step->connect];
    if (firing->step->connect == CONNECT_TIMEOUT)
        verdict->due_ns += SYN_TIMEOUT_NS;
    return true;
}

const struct dialler connect_effect = {judge};
