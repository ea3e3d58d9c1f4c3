#include "core/rules/unit.h"

#include "core/base/choice.h"

static double probability_now(const struct ruleset *set, const struct rule *rule, uint64_t now_ns)
{
    bool raised = now_ns < set->spike_until_ns && rule->probability < SPIKE_PROBABILITY;
    return raised ? SPIKE_PROBABILITY : rule->probability;
}

/* Takes the next firing's number, unless `times` is used up. */
static bool take_firing(struct rule_counters *counters, uint64_t times, uint64_t *number)
{
    *number = atomic_load(&counters->fired);
    while (*number < times)
        if (atomic_compare_exchange_weak(&counters->fired, number, *number + 1))
            return true;
    return false;
}

static uint64_t key_of(const struct ruleset *set, const struct rule *rule, uint64_t ordinal)
{
    return choice_mix(choice_hash(set->seed, ruleset_at(set, rule->id), rule->id.count), ordinal);
}

const struct step *scope_draw(struct scope *scope, const struct rule *rule, uint64_t *ordinal)
{
    const struct ruleset *set = scope->snapshot->set;
    struct rule_counters *counters = &scope->snapshot->board->rules[rule->counter];
    *ordinal = atomic_fetch_add(&counters->matched, 1);
    uint64_t key = key_of(set, rule, *ordinal);
    uint64_t number;
    if (*ordinal < rule->skip ||
        !choice_chance(choice_mix(key, CHOICE_FIRE), probability_now(set, rule, scope->now_ns)) ||
        !take_firing(counters, rule->times, &number))
        return NULL;

    int index = rule_step_index(set, rule, number, choice_mix(key, CHOICE_STEP));
    const struct step *steps = ruleset_at(set, rule->steps);
    return index >= 0 && steps[index].effects ? &steps[index] : NULL;
}

static struct unit *unit_open(struct scope *scope, enum unit_kind kind)
{
    struct unit *unit = scope->snapshot->runtime->take(sizeof *unit);
    if (!unit)
        return NULL;
    *unit = (struct unit){.next = scope->units, .scope = scope, .references = 1, .kind = kind};
    if (scope->units)
        scope->units->previous = unit;
    scope->units = unit;
    return unit;
}

/* Where a firing of `rule` belongs in the unit's list, or NULL if the unit has too many. */
static struct firing **place_in_order(struct unit *unit, const struct rule *rule)
{
    struct firing **place = &unit->firings;
    int live = 0;
    for (struct firing *other = unit->firings; other; other = other->next) {
        live += !other->ended;
        if (other->snapshot != unit->scope->snapshot || other->rule < rule)
            place = &other->next;
    }
    return live < STACK_MAX ? place : NULL;
}

struct firing *unit_add(struct unit **unit, struct scope *scope, const struct rule *rule,
                        const struct step *step, uint64_t ordinal)
{
    struct snapshot *snapshot = scope->snapshot;
    if (!*unit)
        *unit = unit_open(scope, rule->unit);
    struct firing **place = *unit ? place_in_order(*unit, rule) : NULL;
    struct firing *firing = place ? snapshot->runtime->take(sizeof *firing) : NULL;
    if (!firing) {
        scope_skipped(scope, rule,
                      *unit && !place ? "more than 16 rules fired on one unit" : "out of memory");
        return NULL;
    }
    *firing = (struct firing){
        .next = *place,
        .snapshot = snapshot_hold(snapshot),
        .rule = rule,
        .step = step,
        .ordinal = ordinal,
        .key = key_of(snapshot->set, rule, ordinal),
        .since_ns = scope->now_ns,
        .drawn_ns = scope->now_ns,
    };
    *place = firing;
    scope->unit_changes++;
    scope->is_rewritten |= (step->effects & REWRITING_EFFECTS) != 0;
    scope->has_timed_cut |= rule->unit != UNIT_CONNECTION && step->cut_after.kind == THRESHOLD_NS;
    scope->has_drip |= (step->effects & BIT(EFFECT_DRIP)) != 0;
    return firing;
}

OUT_OF_LINE HOT_PATH struct firing *unit_draw(struct unit **unit, struct scope *scope,
                                              const struct rule *rule,
                                              const struct request_label *label)
{
    uint64_t ordinal;
    const struct step *step = scope_draw(scope, rule, &ordinal);
    struct firing *firing = step ? unit_add(unit, scope, rule, step, ordinal) : NULL;
    if (firing && label)
        (*unit)->label = *label;
    return firing;
}

struct unit *unit_hold(struct unit *unit)
{
    if (unit)
        unit->references++;
    return unit;
}

static void drop_firing(struct firing **place)
{
    struct firing *firing = *place;
    const struct runtime *runtime = firing->snapshot->runtime;
    *place = firing->next;
    snapshot_release(firing->snapshot);
    runtime->give(firing, sizeof *firing);
}

OUT_OF_LINE void unit_release(struct unit *unit)
{
    if (!unit || --unit->references)
        return;
    struct scope *scope = unit->scope;
    while (unit->firings)
        drop_firing(&unit->firings);
    if (unit->next)
        unit->next->previous = unit->previous;
    *(unit->previous ? &unit->previous->next : &scope->units) = unit->next;
    scope->unit_changes++;
    scope->snapshot->runtime->give(unit, sizeof *unit);
}

void unit_drop_ended(struct unit *unit)
{
    for (struct firing **place = &unit->firings; *place;)
        if ((*place)->ended)
            drop_firing(place);
        else
            place = &(*place)->next;
}

const struct rule *ruleset_find(const struct ruleset *set, const struct rule *rule)
{
    for (uint32_t i = 0; i < set->rule_count; i++)
        if (set->rules[i].instance == rule->instance)
            return set->rules[i].enabled_generation == rule->enabled_generation ? &set->rules[i]
                                                                                : NULL;
    return NULL;
}

static bool still_in_force(const struct scope *scope, const struct firing *firing)
{
    const struct ruleset *set = scope->snapshot->set;
    const struct rule *rule = ruleset_find(set, firing->rule);
    if (!rule || (uint32_t)(rule - set->rules) >= scope->rule_limit ||
        !rule_in_force(set, rule, scope->now_ns) ||
        (rule->match.peer_nodes.count && !scope_has_peer_node(scope, set, &rule->match)))
        return false;
    /* The window may have closed and opened again since the last look. */
    return !rule->every_ns || rule_window(rule, scope->now_ns).opened_ns <= firing->drawn_ns;
}

void scope_end_firings(struct scope *scope)
{
    for (struct unit *unit = scope->units; unit; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit) {
            firing->ended = !still_in_force(scope, firing);
            scope->unit_changes += firing->ended;
        }
}

void scope_abandon_firings(struct scope *scope, const char *reason)
{
    for (struct unit *unit = scope->units; unit; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit) {
            if (reason)
                firing_skipped(unit, firing, reason);
            firing->ended = true;
            scope->unit_changes++;
        }
}

void scope_forget_firings(struct scope *scope)
{
    for (struct unit *unit = scope->units; unit; unit = unit->next)
        for (struct firing *firing = unit->firings; firing; firing = firing->next)
            firing->ended = firing->applied = firing->skipped = true;
    scope->unit_changes++;
    scope->rule_limit = 0;     /* no rule of another board has been seen before */
    scope->ends.peer_node = 0; /* and another board has other numbers */
}
