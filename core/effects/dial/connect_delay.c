/* `connect_delay`. */
#include "core/effects/dial/dialler.h"

static bool judge(struct firing *firing, struct dial_verdict *verdict)
{
    verdict->due_ns += firing->step->connect_delay_ns;
    return firing->step->connect_delay_ns != 0;
}

const struct dialler connect_delay_effect = {judge};
