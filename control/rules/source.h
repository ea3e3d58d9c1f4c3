/* Reading a whole file, up to a limit. */
#ifndef SNAG_CONTROL_RULES_SOURCE_H
#define SNAG_CONTROL_RULES_SOURCE_H

#include "control/rules/spelling.h"

/* Returns NULL, or why the file cannot be read. */
const char *source_read(const char *path, size_t limit_bytes, struct bytes *contents);

#endif
