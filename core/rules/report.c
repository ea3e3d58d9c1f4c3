/* Counts and events for what happens to units. */
#include "core/rules/unit.h"

#include <string.h>

#define COPY_TEXT(field, text) memcpy(field, text, strnlen(text, sizeof(field) - 1))

struct event scope_event(const struct scope *scope, enum event_type type)
{
    struct event event = {
        .type = type,
        .pid = scope->identity->pid,
        .time_ns = scope->now_ns,
        .connection = scope->id,
        .node = scope->identity->node,
        .ends = scope->ends,
    };
    COPY_TEXT(event.process, scope->identity->name);
    if (scope->server_name)
        COPY_TEXT(event.server_name, scope->server_name);
    return event;
}

static void post(struct board *board, struct event *event, const struct request_label *label,
                 const char *reason)
{
    if (label) {
        COPY_TEXT(event->method, label->method);
        COPY_TEXT(event->host, label->host);
        COPY_TEXT(event->target, label->target);
        event->marks = label->marks;
    }
    if (reason)
        COPY_TEXT(event->reason, reason);
    board_post(board, event);
}

OUT_OF_LINE void scope_report(struct scope *scope, enum event_type type,
                              const struct request_label *label, const char *reason)
{
    struct event event = scope_event(scope, type);
    post(scope->snapshot->board, &event, label, reason);
}

static inline struct event rule_event(const struct scope *scope, enum event_type type,
                                      const struct rule *rule)
{
    struct event event = scope_event(scope, type);
    event.rule_instance = rule->instance;
    event.rule_counter = rule->counter;
    event.effects = rule->effects;
    return event;
}

OUT_OF_LINE void scope_skipped(struct scope *scope, const struct rule *rule, const char *reason)
{
    struct event event = rule_event(scope, EVENT_SKIPPED, rule);
    atomic_fetch_add(&scope->snapshot->board->rules[rule->counter].skipped, 1);
    post(scope->snapshot->board, &event, NULL, reason);
}

HOT_PATH static void post_firing(const struct unit *unit, const struct firing *firing,
                                 enum event_type type, const char *reason)
{
    const struct step *steps = ruleset_at(firing->snapshot->set, firing->rule->steps);
    struct event event = rule_event(unit->scope, type, firing->rule);
    event.ordinal = firing->ordinal;
    event.step = (uint32_t)(firing->step - steps);
    event.effects = firing->step->effects;
    event.status = firing->status ?: (uint16_t)firing->step->set_status;
    event.grpc_status = (uint8_t)firing->step->grpc_status;
    post(firing->snapshot->board, &event, &unit->label, reason);
}

/* Each process that has the socket has the connection's firings. */
static bool is_first_to_tell(const struct firing *firing, enum event_type type)
{
    struct draw_record *record = firing->record;
    return !record || atomic_load(&record->sealed) != firing->claim ||
           !(atomic_fetch_or(&record->told, BIT(type)) & BIT(type));
}

void firing_applied(struct unit *unit, struct firing *firing)
{
    if (firing->applied)
        return;
    firing->applied = true;
    if (!is_first_to_tell(firing, EVENT_FAULT))
        return;

    struct process_slot *process = unit->scope->identity->slot;
    atomic_fetch_add(&firing->snapshot->board->rules[firing->rule->counter].applied, 1);
    atomic_fetch_add(&process->faults, 1);
    FOR_EFFECTS (effect, firing->step->effects)
        atomic_fetch_add(&process->effects[effect], 1);
    post_firing(unit, firing, EVENT_FAULT, NULL);
}

void firing_skipped(struct unit *unit, struct firing *firing, const char *reason)
{
    if (firing->skipped)
        return;
    firing->skipped = true;
    if (!is_first_to_tell(firing, EVENT_SKIPPED))
        return;
    atomic_fetch_add(&firing->snapshot->board->rules[firing->rule->counter].skipped, 1);
    post_firing(unit, firing, EVENT_SKIPPED, reason);
}

static int list_firings(const struct scope *scope, struct connection_slot *slot, int count)
{
    for (struct unit *unit = scope->units; unit && count < STACK_MAX; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit)
            if (count < STACK_MAX)
                atomic_store_explicit(&slot->active[count++], (uint16_t)(firing->rule->counter + 1),
                                      memory_order_relaxed);
    return count;
}

void scope_show_firings(const struct scope *scope, struct connection_slot *slot)
{
    int count = list_firings(scope, slot, 0);
    for (; count < STACK_MAX && atomic_load(&slot->active[count]); count++)
        atomic_store_explicit(&slot->active[count], 0, memory_order_relaxed);
    if (slot->ends.wire != scope->ends.wire ||
        slot->ends.is_decrypted != scope->ends.is_decrypted) {
        slot->ends.wire = scope->ends.wire;
        slot->ends.is_greeted = scope->ends.is_greeted;
        slot->ends.is_decrypted = scope->ends.is_decrypted;
    }
}

void scope_show_more_firings(const struct scope *scope, struct connection_slot *slot)
{
    int count = 0;
    while (count < STACK_MAX && atomic_load(&slot->active[count]))
        count++;
    list_firings(scope, slot, count);
}

void scope_show_name(const struct scope *scope, char name[SLOT_NAME_BYTES])
{
    if (scope->server_name && !scope->unix_path)
        *(char *)mempcpy(name, scope->server_name,
                         strnlen(scope->server_name, SLOT_NAME_BYTES - 1)) = '\0';
}
