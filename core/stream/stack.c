#include "core/stream/stack.h"

/* Walks the indices of the open layers. Unrolled, it calls each protocol's functions directly. */
#define FOR_LAYERS(index, stack)                                                                   \
    _Pragma("GCC unroll 8") for (int index = 0; (index) < PROTOCOLS;                               \
                                 (index)++) if ((stack)->tiers[index].layer)

struct stamp stack_stamp(const struct stack *stack)
{
    struct stamp stamp = {.offered_ns = stack->plan->scope.now_ns};
    FOR_LAYERS (i, stack) {
        const struct tier *tier = &stack->tiers[i];
        stamp.units[i] = tier->unit ?: tier->layer->standing;
        stamp.part = tier->part ?: stamp.part;
    }
    return stamp;
}

static inline void feed_from(struct stack *stack, const struct tier *first,
                             enum direction direction, const void *data, size_t size)
{
    FOR_LAYERS (i, stack)
        if (&stack->tiers[i] >= first) {
            protocols[i]->feed(stack->tiers[i].layer, direction, data, size);
            return;
        }
    struct stamp stamp = stack_stamp(stack);
    stack->outlet->emit(stack->context, direction, &stamp, data, size);
}

static void finish_from(struct stack *stack, const struct tier *first, enum direction direction)
{
    FOR_LAYERS (i, stack)
        if (&stack->tiers[i] >= first) {
            protocols[i]->finish(stack->tiers[i].layer, direction);
            return;
        }
    struct stamp stamp = stack_stamp(stack);
    stack->outlet->end(stack->context, direction, &stamp);
}

HOT_PATH static void hand_on(void *context, enum direction direction, struct unit *unit,
                             enum part part, const void *data, size_t size)
{
    struct tier *tier = context;
    tier->unit = unit;
    tier->part = part;
    feed_from(tier->stack, tier + 1, direction, data, size);
    tier->unit = NULL;
    tier->part = PART_OTHER;
}

static void hand_on_end(void *context, enum direction direction, struct unit *unit)
{
    struct tier *tier = context;
    tier->unit = unit;
    finish_from(tier->stack, tier + 1, direction);
    tier->unit = NULL;
}

void stack_feed(struct stack *stack, enum direction direction, const void *data, size_t size)
{
    feed_from(stack, stack->tiers, direction, data, size);
}

void stack_finish(struct stack *stack, enum direction direction)
{
    finish_from(stack, stack->tiers, direction);
}

static void close_layer(struct stack *stack, int index)
{
    protocols[index]->close(stack->tiers[index].layer);
    stack->tiers[index].layer = NULL;
}

void stack_close(struct stack *stack, bool framing_only)
{
    FOR_LAYERS (i, stack)
        if (!framing_only || protocols[i]->frames)
            close_layer(stack, i);
}

static inline bool has_given_up(const struct stack *stack, int index)
{
    return protocols[index]->has_given_up &&
           protocols[index]->has_given_up(stack->tiers[index].layer);
}

void stack_prune(struct stack *stack)
{
    FOR_LAYERS (i, stack) {
        struct tier *tier = &stack->tiers[i];
        tier->has_given_up = has_given_up(stack, i);
        if ((tier->has_given_up || !plan_reads(stack->plan, protocol_unit(i))) &&
            (!protocols[i]->is_removable || protocols[i]->is_removable(tier->layer)))
            close_layer(stack, i);
    }
}

void stack_follow_plan(struct stack *stack, bool midstream, bool may_frame)
{
    static const struct sink sink = {hand_on, hand_on_end};
    struct plan *plan = stack->plan;
    stack_rules_changed(stack);
    for (int i = 0; i < PROTOCOLS; i++) {
        struct tier *tier = &stack->tiers[i];
        if (tier->layer || tier->has_given_up || !plan_reads(plan, protocol_unit(i)) ||
            (protocols[i]->frames && !may_frame))
            continue;
        tier->stack = stack;
        tier->layer = protocols[i]->open(&plan->scope, &sink, tier, midstream);
        if (!tier->layer)
            plan_obstruct(plan, "out of memory");
    }
    if (plan->obstacle)
        stack_flush(stack);
    stack_prune(stack);
}

uint64_t stack_opaque(const struct stack *stack, enum direction direction)
{
    uint64_t size = NEVER;
    FOR_LAYERS (i, stack)
        size = least(size, protocols[i]->opaque(stack->tiers[i].layer, direction));
    return size;
}

void stack_skip(struct stack *stack, enum direction direction, uint64_t size)
{
    FOR_LAYERS (i, stack)
        protocols[i]->skip(stack->tiers[i].layer, direction, size);
}

struct held stack_holds(const struct stack *stack, enum direction direction)
{
    struct held held = {0};
    FOR_LAYERS (i, stack)
        if (protocols[i]->holds)
            protocols[i]->holds(stack->tiers[i].layer, direction, &held);
    return held;
}

void stack_flush(struct stack *stack)
{
    FOR_LAYERS (i, stack)
        if (protocols[i]->flush)
            protocols[i]->flush(stack->tiers[i].layer);
}

void stack_rules_changed(struct stack *stack)
{
    FOR_LAYERS (i, stack)
        if (protocols[i]->rules_changed)
            protocols[i]->rules_changed(stack->tiers[i].layer);
}

bool stack_is_empty(const struct stack *stack)
{
    FOR_LAYERS (i, stack)
        return false;
    return true;
}

bool stack_frames(const struct stack *stack)
{
    FOR_LAYERS (i, stack)
        if (protocols[i]->frames)
            return true;
    return false;
}

bool stack_is_at_rest(const struct stack *stack)
{
    FOR_LAYERS (i, stack)
        if (has_given_up(stack, i) || !plan_reads(stack->plan, protocol_unit(i)))
            return false;
    struct held down = stack_holds(stack, DOWN);
    struct held up = stack_holds(stack, UP);
    return !down.as_sent.size && !down.is_at_work && !up.as_sent.size && !up.is_at_work;
}
