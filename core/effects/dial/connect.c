/* `connect`. The first failure among the rules is the one that counts. */
#include "core/effects/dial/dialler.h"

#include <errno.h>

static bool judge(struct firing *firing, struct dial_verdict *verdict)
{
    static const int errors[] = {[CONNECT_REFUSE] = ECONNREFUSED,
                                 [CONNECT_UNREACHABLE] = EHOSTUNREACH,
                                 [CONNECT_TIMEOUT] = ETIMEDOUT};
    if (verdict->error)
        return false;
    if (firing->step->connect == CONNECT_ACCEPT)
        return verdict->stubs = true;
    verdict->error = errors[firing->step->connect];
    if (firing->step->connect == CONNECT_TIMEOUT)
        verdict->due_ns += SYN_TIMEOUT_NS;
    return true;
}

const struct dialler connect_effect = {judge};
