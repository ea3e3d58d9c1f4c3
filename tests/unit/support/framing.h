/* What the HTTP reader makes of one stream, as text that does not depend on how it was split. */
#ifndef SNAG_TESTS_UNIT_SUPPORT_FRAMING_H
#define SNAG_TESTS_UNIT_SUPPORT_FRAMING_H

#include "core/protocols/http1/reader.h"

/* For free(). Each message adds "END+BODY ": the offset of its end, and the size of its body. Then
 * "invalid" follows if the reader gave up. The stream is fed `piece_bytes` at a time. */
char *framing_describe(enum direction direction, struct text stream, size_t piece_bytes);

#endif
