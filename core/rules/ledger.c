#include "core/rules/ledger.h"

#include "core/rules/attempts.h"

#include "core/base/choice.h"

/* A draw takes well under a microsecond, and this is some milliseconds. */
#define PATIENCE_SPINS (1 << 24)

/* Names the connection, and one unbroken time for which the rule is in force. */
static uint64_t claim_of(const struct scope *scope, const struct rule *rule)
{
    uint64_t period = choice_mix(choice_mix(rule->instance, rule->enabled_generation),
                                 rule_window(rule, scope->now_ns).opened_ns);
    return scope->id << 32 | (uint32_t)period;
}

static bool is_current(const struct scope *scope, uint64_t claim)
{
    const struct ruleset *set = scope->snapshot->set;
    for (const struct rule *rule = set->rules; rule < set->rules + set->rule_count; rule++)
        if (claim_of(scope, rule) == claim && rule_in_force(set, rule, scope->now_ns))
            return true;
    return false;
}

/* The record that has the claim, or else one that is free for it, or NULL. Records are taken in
 * order, so the first that is another connection's ends the search. */
static struct draw_record *find(const struct plan *plan, struct draw_record *records,
                                uint64_t claim, uint64_t *found)
{
    for (size_t i = 0; i < STACK_MAX; i++) {
        *found = atomic_load(&records[i * BLOCK_CONNECTIONS].claim);
        if (*found == claim || *found >> 32 != claim >> 32)
            return &records[i * BLOCK_CONNECTIONS];
    }
    for (size_t i = 0; i < STACK_MAX && !plan->is_unrecorded; i++) {
        *found = atomic_load(&records[i * BLOCK_CONNECTIONS].claim);
        if (!is_current(&plan->scope, *found))
            return &records[i * BLOCK_CONNECTIONS];
    }
    return NULL;
}

static struct firing *adopt(struct plan *plan, const struct rule *rule,
                            const struct draw_record *record, const struct connection_slot *slot)
{
    struct scope *scope = &plan->scope;
    const struct step *steps = ruleset_at(scope->snapshot->set, rule->steps);
    uint32_t step = record->step;
    /* The relay carries on an emulated connect fault, for a host that hands a connection over. */
    bool emulates = scope->ends.engine == ENGINE_RELAY && scope->ends.side == SIDE_SERVER;
    if (!step || step > rule->steps.count ||
        !(emulates || (steps[step - 1].effects & ~CONNECT_EFFECTS)))
        return NULL;
    struct firing *firing = unit_add(&plan->unit, scope, rule, &steps[step - 1], record->ordinal);
    if (!firing)
        return NULL;
    firing->since_ns = least(record->since_ns, scope->now_ns);
    for (int direction = 0; scope->is_shared && direction < DIRECTIONS; direction++)
        firing->pace[direction].passed_bytes =
            atomic_load(&slot->bytes[direction]) - record->bytes_base[direction];
    return firing;
}

static struct attempt_draw draw_step(struct plan *plan, const struct rule *rule, uint64_t since_ns,
                                     bool is_dialling)
{
    struct attempt_draw drawn = {.since_ns = since_ns};
    if (is_dialling && !plan->scope.unix_path) {
        plan->has_attempt = true;
        return attempts_draw(&plan->scope, rule);
    }
    drawn.step = scope_draw(&plan->scope, rule, &drawn.ordinal);
    return drawn;
}

static struct firing *draw(struct plan *plan, const struct rule *rule, struct attempt_draw drawn,
                           struct draw_record *record, struct connection_slot *slot)
{
    struct scope *scope = &plan->scope;
    const struct step *steps = ruleset_at(scope->snapshot->set, rule->steps);
    const struct step *step = drawn.step;
    bool is_told = drawn.is_repeat && step && (step->effects & EMULATED_EFFECTS);
    if (record) {
        record->ordinal = drawn.ordinal;
        record->since_ns = drawn.since_ns;
        for (int direction = 0; direction < DIRECTIONS; direction++)
            record->bytes_base[direction] = atomic_load(&slot->bytes[direction]);
        record->step = step ? (uint32_t)(step - steps) + 1 : 0;
        atomic_store(&record->told, is_told ? BIT(EVENT_FAULT) : 0);
        atomic_store(&slot->has_draws, true);
        atomic_store(&record->sealed, claim_of(scope, rule));
    }
    struct firing *firing = step ? unit_add(&plan->unit, scope, rule, step, drawn.ordinal) : NULL;
    if (firing) {
        firing->since_ns = drawn.since_ns;
        firing->applied = is_told;
    }
    return firing;
}

/* False if whoever claimed it has stopped or died in mid-draw. */
static bool await_seal(const struct draw_record *record, uint64_t claim)
{
    for (int i = 0; i < PATIENCE_SPINS; i++)
        if (atomic_load(&record->sealed) == claim)
            return true;
    return false;
}

void ledger_draw(struct plan *plan, const struct rule *rule, uint64_t since_ns, bool is_dialling)
{
    const struct runtime *runtime = plan->scope.snapshot->runtime;
    struct connection_slot *slot = NULL;
    struct draw_record *records =
        runtime->find_records ? runtime->find_records(&plan->scope, &slot) : NULL;
    uint64_t claim = claim_of(&plan->scope, rule);
    uint64_t found = 0;
    struct draw_record *record;
    do
        record = records ? find(plan, records, claim, &found) : NULL;
    while (record && found != claim &&
           !atomic_compare_exchange_strong(&record->claim, &found, claim));
    if (record && found == claim && !await_seal(record, claim))
        record = NULL;

    plan->is_unrecorded |= slot && !record;
    struct firing *firing = NULL;
    if (record && found == claim)
        firing = adopt(plan, rule, record, slot);
    else if (record || !runtime->is_deputy)
        firing = draw(plan, rule, draw_step(plan, rule, since_ns, is_dialling), record, slot);
    if (firing) {
        firing->record = record;
        firing->claim = claim;
    }
}
