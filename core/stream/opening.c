#include "core/stream/opening.h"

struct dial_verdict opening_judge(struct plan *plan)
{
    static const struct dialler *const diallers[EFFECTS] = {HANDLERS(dialler)};
    struct dial_verdict verdict = {0};
    FOR_LIVE_FIRINGS (firing, plan->unit)
        FOR_EFFECTS (effect, firing->step->effects & CONNECT_EFFECTS) {
            if (!verdict.intervenes)
                verdict.due_ns = firing->since_ns;
            verdict.intervenes = true;
            if (diallers[effect]->judge(firing, &verdict))
                firing_applied(plan->unit, firing);
        }
    return verdict;
}

void opening_emulate(struct plan *plan)
{
    FOR_LIVE_FIRINGS (firing, plan->unit) {
        uint64_t effects = firing->step->effects;
        if (effects & CONNECT_EFFECTS & ~EMULATED_EFFECTS)
            firing_skipped(plan->unit, firing, "redirect acts only on a TCP dial");
        if (effects & EMULATED_EFFECTS) {
            firing->emulates_connect = true;
            firing_applied(plan->unit, firing);
            plan->scope.unit_changes++;
        }
    }
}

void opening_finish(struct plan *plan)
{
    FOR_LIVE_FIRINGS (firing, plan->unit)
        if (!firing->emulates_connect && !(firing->step->effects & ~CONNECT_EFFECTS)) {
            firing->ended = true;
            plan->scope.unit_changes++;
        }
}
