/* The one function that is not libc's: see core/shared/wall.h. */
#include "core/shared/wall.h"
#include "shim/attach/attachment.h"
#include "shim/runtime/real.h"

SNAG_HOOK int64_t snag_wall_clock(void)
{
    return attachment_wall_clock();
}
