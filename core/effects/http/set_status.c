/* `set_status`: the status line, and any field that it requires. The editor makes the framing agree
 * with it. */
#include "core/effects/http/effects.h"

static bool set_status(struct buffer *head, const struct firing *firing)
{
    struct digits digits;
    struct text text = buffer_text(head);
    size_t start = text_find(text, ' ') + 1;
    size_t end = least(text_find(text, '\r'), text_find(text, '\n'));
    buffer_splice(head, start, end - start, status_phrase(firing->step->set_status));
    buffer_splice(head, start, 0, TEXT(" "));
    if (buffer_splice(head, start, 0, text_number(&digits, firing->step->set_status, 10)))
        status_add_required(head, firing->step->set_status);
    return true;
}

const struct head_editor set_status_effect = {set_status};
