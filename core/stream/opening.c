#include "core/stream/opening.h"

#include "core/rules/attempts.h"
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

/* One of the step's addresses, or NULL if the socket can reach none. */
static const struct address *choose_address(const struct firing *firing,
                                            const struct socket_address *target)
{
    int family = target->any.sa_family;
    struct address original = address_of(target);
    struct span span = firing->step->redirect.addresses;
    const struct address *addresses = ruleset_at(firing->snapshot->set, span);
    const struct address *chosen = NULL;
    for (uint32_t i = span.count; family != AF_UNIX && i-- > 0;)
        if (address_is_v4(&addresses[i]) == address_is_v4(&original) ||
            (!chosen && family == AF_INET6))
            chosen = &addresses[i];
    return chosen;
}

void opening_redirect(struct plan *plan, struct socket_address *target)
{
    struct dial_verdict verdict = opening_judge(plan);
    struct firing *firing = verdict.redirect;
    plan->scope.ends.is_stub = verdict.stubs;
    if (verdict.stubs && firing)
        firing_skipped(plan->unit, firing, "redirect: connect=accept dials nobody");
    if (verdict.stubs)
        return;
    const struct address *chosen = firing ? choose_address(firing, target) : NULL;
    if (chosen) {
        address_set(target, chosen);
        address_set_port(target, firing->step->redirect.port);
        firing_applied(plan->unit, firing);
    } else if (firing) {
        firing_skipped(plan->unit, firing, "redirect: the socket is of another address family");
    }
}

void opening_loop_back(struct socket_address *own, const struct socket_address *target)
{
    struct address host = address_of(target);
    struct address bound = address_of(own);
    struct address loopback = {{[15] = 1}};
    if (address_is_v4(&host))
        loopback = (struct address){{[10] = 0xff, [11] = 0xff, [12] = IN_LOOPBACKNET, [15] = 1}};
    if (!memcmp(&bound, &(struct address){0}, sizeof bound) ||
        (address_is_v4(&bound) && !memcmp(bound.bytes + 12, "\0\0\0\0", 4)))
        address_set(own, &loopback);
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
    if (plan->has_attempt)
        attempts_end(&plan->scope);
    FOR_LIVE_FIRINGS (firing, plan->unit)
        if (!firing->emulates_connect && !(firing->step->effects & ~CONNECT_EFFECTS)) {
            firing->ended = true;
            plan->scope.unit_changes++;
        }
}
