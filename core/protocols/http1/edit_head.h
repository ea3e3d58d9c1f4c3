/* The edits of a head, made on a copy of it. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_EDIT_HEAD_H
#define SNAG_CORE_PROTOCOLS_HTTP1_EDIT_HEAD_H

#include "core/protocols/http1/editor.h"

/* The status that the message will have: 0 for a request. */
uint16_t edited_status(const struct shipment *shipment);

/* Makes the head announce that framing in place of the message's own. FRAMING_CLOSE is never a
 * change. */
void head_reframe(struct buffer *head, const struct shipment *shipment, enum framing framing,
                  uint64_t size);

/* Applies the edits of the status and of fields. They come after head_reframe, so that a rule that
 * names a framing field has the last word. */
void head_edit(struct buffer *head, const struct shipment *shipment);

#endif
