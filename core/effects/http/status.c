/* `status`: draws the status of an answer from its list. */
#include "core/base/choice.h"
#include "core/effects/http/effects.h"

static bool draw_status(struct unit *unit, struct answer *answer)
{
    (void)unit;
    const struct firing *firing = answer->firing;
    const uint16_t *statuses = ruleset_at(firing->snapshot->set, firing->step->statuses);
    uint64_t bits = choice_mix(firing->key, CHOICE_STATUS);
    answer->status = statuses[choice_below(bits, firing->step->statuses.count)];
    return true;
}

const struct answerer status_effect = {draw_status};
