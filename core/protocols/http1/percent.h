/* Percent-encoding, in paths and queries. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_PERCENT_H
#define SNAG_CORE_PROTOCOLS_HTTP1_PERCENT_H

#include "core/base/text.h"

enum percent_place {
    PERCENT_IN_QUERY, /* where + is a space */
    PERCENT_IN_PATH,  /* where %2F, %25 and %00 stay encoded, in capitals */
    PERCENT_IN_GLOB,  /* on a path; what was encoded matches only itself */
};

/* Adds the decoded text to the buffer. A % that no two hex digits follow stands for itself. */
void percent_decode(struct buffer *decoded, struct text text, enum percent_place place);

#endif
