/* The protocols' layers on one connection. Each hands what it emits to the next, and the last to
 * the owner, with the units of them all. With no layer, bytes go straight through. */
#ifndef SNAG_CORE_STREAM_STACK_H
#define SNAG_CORE_STREAM_STACK_H

#include "core/rules/plan.h"
#include "core/stream/queue.h"

/* As `struct sink`, for what has passed every layer. The stamp's units are not held. */
struct stack_outlet {
    void (*emit)(void *context, enum direction direction, const struct stamp *stamp,
                 const void *data, size_t size);
    void (*end)(void *context, enum direction direction, const struct stamp *stamp);
};

/* The place of one protocol. */
struct tier {
    struct stack *stack;
    struct layer *layer; /* or NULL */
    struct unit *unit;   /* of the bytes that the layer is emitting just now */
    enum part part;
    bool has_given_up; /* so it is not to be tried again */
};

/* Must not move once it has a layer. */
struct stack {
    struct plan *plan;
    const struct stack_outlet *outlet;
    void *context;
    struct tier tiers[PROTOCOLS];
};

/* Opens the layers that the plan needs, tells the others of its change, and prunes. One that frames
 * is opened only if it `may_frame`. */
void stack_follow_plan(struct stack *stack, bool midstream, bool may_frame);

/* Closes the layers that are not needed, as soon as that is safe. */
void stack_prune(struct stack *stack);

/* Closes those that frame, or else all. What they hold is dropped. */
void stack_close(struct stack *stack, bool framing_only);

/* These are to all layers what the members of `struct protocol` are to one. */
void stack_feed(struct stack *stack, enum direction direction, const void *data, size_t size);
void stack_finish(struct stack *stack, enum direction direction);
uint64_t stack_opaque(const struct stack *stack, enum direction direction);
void stack_skip(struct stack *stack, enum direction direction, uint64_t size);
struct held stack_holds(const struct stack *stack, enum direction direction);
void stack_flush(struct stack *stack);
void stack_rules_changed(struct stack *stack);

/* What bytes would get that came out now. */
struct stamp stack_stamp(const struct stack *stack);

bool stack_is_empty(const struct stack *stack);
bool stack_frames(const struct stack *stack);

/* Whether every layer is needed, and holds nothing. */
bool stack_is_at_rest(const struct stack *stack);

#endif
