/* `set_header`. A step that names a field twice, such as Set-Cookie, sends both. */
#include "core/effects/http/effects.h"
#include "core/protocols/http1/head.h"

HOT_PATH static bool set_header(struct buffer *head, const struct firing *firing)
{
    const struct ruleset *set = firing->snapshot->set;
    const struct pair *fields = ruleset_at(set, firing->step->set_headers);
    for (uint32_t i = 0; i < firing->step->set_headers.count; i++)
        head_remove(head, text_of(set, fields[i].first));
    for (uint32_t i = 0; i < firing->step->set_headers.count; i++)
        head_add(head, text_of(set, fields[i].first), text_of(set, fields[i].second));
    return true;
}

const struct head_editor set_header_effect = {set_header};
