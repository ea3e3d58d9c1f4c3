/* What stands behind the hooks of functions that the host's glibc may lack. The hooks exist all the
 * same, and `syscall` goes through them. These serve too until the shim's constructor has run. */
#ifndef SNAG_SHIM_RUNTIME_OLD_GLIBC_H
#define SNAG_SHIM_RUNTIME_OLD_GLIBC_H

#include "shim/runtime/real.h"

#define DECLARE_STAND_IN(name) __typeof__(name) old_##name;
NEWER_FUNCTIONS(DECLARE_STAND_IN)

#endif
