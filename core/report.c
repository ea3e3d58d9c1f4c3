/* Counts and events for what happens to units. */
#include "core/choice.h"
#include "core/unit.h"

#include <string.h>

#define COPY_TEXT(field, text) memcpy(field, text, strnlen(text, sizeof(field) - 1))

struct event scope_event(const struct scope *scope, enum event_type type)
{
    struct event event = {
        .type = type,
        .pid = scope->rules->host->pid,
        .time_ns = scope->now_ns,
        .connection = scope->id,
        .ends = scope->ends,
    };
    COPY_TEXT(event.process, scope->rules->host->name);
    return event;
}

static void post(struct board *board, struct event *event, const struct request_label *label,
                 const char *reason)
{
    if (label) {
        COPY_TEXT(event->method, label->method);
        COPY_TEXT(event->host, label->host);
        COPY_TEXT(event->target, label->target);
    }
    if (reason)
        COPY_TEXT(event->reason, reason);
    board_post(board, event);
}

void scope_report(struct scope *scope, enum event_type type, const struct request_label *label,
                  const char *reason)
{
    struct event event = scope_event(scope, type);
    post(scope->rules->board, &event, label, reason);
}

static struct event rule_event(const struct scope *scope, enum event_type type,
                               const struct rule *rule)
{
    struct event event = scope_event(scope, type);
    event.rule_instance = rule->instance;
    event.rule_counter = rule->counter;
    event.effects = rule->effects;
    return event;
}

void scope_skipped(struct scope *scope, const struct rule *rule, const char *reason)
{
    struct event event = rule_event(scope, EVENT_SKIPPED, rule);
    atomic_fetch_add(&scope->rules->board->rules[rule->counter].skipped, 1);
    post(scope->rules->board, &event, NULL, reason);
}

static void post_firing(const struct unit *unit, const struct firing *firing, enum event_type type,
                        const char *reason)
{
    const struct step *steps = ruleset_at(firing->rules->set, firing->rule->steps);
    struct event event = rule_event(unit->scope, type, firing->rule);
    event.ordinal = firing->ordinal;
    event.step = (uint32_t)(firing->step - steps);
    event.effects = firing->step->effects;
    post(firing->rules->board, &event, &unit->label, reason);
}

/* After a fork, parent and child both have the connection's firings. */
static bool is_first_to_apply(const struct firing *firing)
{
    uint64_t mark = choice_mix(firing->key, firing->rule->instance);
    _Atomic uint64_t *place = &firing->rules->board->applied_marks[mark % BOARD_APPLIED_MARKS];
    return atomic_exchange(place, mark) != mark;
}

void firing_applied(struct unit *unit, struct firing *firing)
{
    if (firing->applied)
        return;
    firing->applied = true;
    if (unit->kind == UNIT_CONNECTION && !is_first_to_apply(firing))
        return;

    struct process_slot *process = unit->scope->rules->process;
    atomic_fetch_add(&firing->rules->board->rules[firing->rule->counter].applied, 1);
    atomic_fetch_add(&process->faults, 1);
    for (uint32_t effects = firing->step->effects; effects; effects &= effects - 1)
        atomic_fetch_add(&process->effects[__builtin_ctz(effects)], 1);
    post_firing(unit, firing, EVENT_FAULT, NULL);
}

void firing_skipped(struct unit *unit, struct firing *firing, const char *reason)
{
    if (firing->skipped)
        return;
    firing->skipped = true;
    atomic_fetch_add(&firing->rules->board->rules[firing->rule->counter].skipped, 1);
    post_firing(unit, firing, EVENT_SKIPPED, reason);
}
