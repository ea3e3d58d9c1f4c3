/* The calls that load a library where it does not see the hooks. */
#include "shim/attach/attachment.h"
#include "shim/process/deepbind.h"
#include "shim/runtime/real.h"

SNAG_HOOK LEAVES_NO_FRAME void *dlopen(const char *name, int flags)
{
    if (name && (flags & RTLD_DEEPBIND) && (attachment.started || &snag_clock_library))
        return deepbind_open(name, flags, __builtin_return_address(0));
    TAIL_CALL return REAL(dlopen)(name, flags);
}

SNAG_HOOK LEAVES_NO_FRAME void *dlmopen(Lmid_t space, const char *name, int flags)
{
    if ((space != LM_ID_BASE || (flags & RTLD_DEEPBIND)) && attachment.started)
        attachment_lapse(attachment.own_pid, NULL, 0,
                         "a library that is loaded with dlmopen has no faults" USE_RELAY);
    TAIL_CALL return REAL(dlmopen)(space, name, flags);
}
