/* `redirect`. It counts as applied once whoever dials has found an address that it can reach. */
#include "core/effects/dial/dialler.h"

static bool judge(struct firing *firing, struct dial_verdict *verdict)
{
    if (!verdict->redirect)
        verdict->redirect = firing;
    return false;
}

const struct dialler redirect_effect = {judge};
