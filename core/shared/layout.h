/* Tells one layout of the shared memory from another, so that a host attaches only to its own. */
#ifndef SNAG_CORE_SHARED_LAYOUT_H
#define SNAG_CORE_SHARED_LAYOUT_H

#include <stdint.h>

/* The build makes this from the text of every header that board.h and attach.h include. */
extern const uint32_t LAYOUT_VERSION;

#endif
