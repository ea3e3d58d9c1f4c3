/* `remove_header`. */
#include "core/effects/http/effects.h"
#include "core/protocols/http1/head.h"

static bool remove_header(struct buffer *head, const struct firing *firing)
{
    const struct ruleset *set = firing->snapshot->set;
    const struct span *names = ruleset_at(set, firing->step->remove_headers);
    bool removed = false;
    for (uint32_t i = 0; i < firing->step->remove_headers.count; i++)
        removed |= head_remove(head, text_of(set, names[i]));
    return removed;
}

const struct head_editor remove_header_effect = {remove_header};
