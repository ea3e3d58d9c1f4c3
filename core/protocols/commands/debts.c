/* The replies that a server owes, in the order of their commands. */
#include "core/protocols/commands/talk.h"

#define DEBTS_MAX (1 << 20)

#define NOTICE_SURPLUS                                                                             \
    "replies were outstanding when the rule was added, so its fault may have hit an earlier "      \
    "command's reply; add the rule first, or run snag cut"

void debts_add(struct talk *talk, unsigned kind, uint64_t count, bool merges)
{
    struct unit *unit = talk->tracks[UP].unit;
    if (merges && !unit && talk->oldest && !talk->newest->unit && talk->newest->kind == kind) {
        talk->newest->count += count;
        return;
    }
    struct debt *debt = talk->debts < DEBTS_MAX ? talk_runtime(talk)->take(sizeof *debt) : NULL;
    if (!debt) {
        talk->has_failed = true;
        return;
    }
    *debt = (struct debt){NULL, unit_hold(unit), count, kind};
    *(talk->oldest ? &talk->newest->next : &talk->oldest) = debt;
    talk->newest = debt;
    talk->debts++;
    FOR_LIVE_FIRINGS (firing, unit)
        talk->has_guessed |= talk->midstream && (firing->step->directions & BIT(DOWN));
}

void debts_pay(struct talk *talk, uint64_t count)
{
    struct debt *debt = talk->oldest;
    debt->count -= least(debt->count, count);
    if (debt->count)
        return;
    talk->oldest = debt->next;
    talk->debts--;
    unit_release(debt->unit);
    talk_runtime(talk)->give(debt, sizeof *debt);
}

struct debt *debts_oldest(struct talk *talk)
{
    while (talk->oldest && !talk->oldest->count)
        debts_pay(talk, NEVER);
    return talk->oldest;
}

void debts_note_surplus(struct talk *talk)
{
    if (talk->has_guessed)
        scope_report(talk->scope, EVENT_NOTICE, NULL, NOTICE_SURPLUS);
    talk->has_guessed = false;
}

void debts_forget(struct talk *talk, const char *reason)
{
    while (talk->oldest) {
        if (reason)
            command_miss_reply(talk->oldest->unit, reason);
        debts_pay(talk, NEVER);
    }
}
