#include "core/protocols/greeting.h"

void greeting_open(struct greeting *greeting, const struct plan *plan)
{
    *greeting = (struct greeting){.turns_left = plan->veiled || plan->hidden ? 0 : GREETING_TURNS,
                                  .records.runtime = plan->scope.snapshot->runtime};
}

void greeting_close(struct greeting *greeting)
{
    buffer_clear(&greeting->records);
    greeting->turns_left = 0;
}

static const char *reason_for_tls(const struct scope *scope)
{
    const struct ruleset *set = scope->snapshot->set;
    if (!set->opens_tls)
        return REASON_TLS;
    if (scope->ends.is_decrypted)
        return "the connection carries TLS inside TLS, and --tls opens only the outer one";
    if (scope->unix_path)
        return "the connection carries TLS on a Unix socket, which --tls does not open; use TCP";
    if (scope->ends.side == SIDE_SERVER && !set->has_certificate)
        return REASON_NO_CERTIFICATE;
    return REASON_LATE_TLS;
}

static const char *reason_for_http2(const struct scope *scope)
{
    return scope->snapshot->set->opens_tls
               ? "the connection carries HTTP/2, which --tls opens only on TCP and from its start"
               : REASON_HTTP2;
}

/* `name` is NULL if the ClientHello has not been seen. */
static void veil_tls(struct plan *plan, const char *name)
{
    struct scope *scope = &plan->scope;
    const char *reason = reason_for_tls(scope);
    bool is_new = !scope_is_greeted(scope);
    if (is_new && name)
        plan_greet(plan, name);
    else if (is_new)
        plan_miss_hello(plan);
    plan_veil(plan, UNITS_INSIDE & ~BIT(UNIT_MESSAGE), reason);
}

OUT_OF_LINE static struct greeting_news gather(struct greeting *greeting, struct plan *plan,
                                               struct text bytes)
{
    struct buffer message = {.runtime = greeting->records.runtime};
    struct hello hello;
    uint64_t early_bytes = greeting->records.size;
    enum hello_outcome outcome = buffer_add(&greeting->records, text_first(bytes, HELLO_MAX_BYTES))
                                     ? hello_read(&hello, buffer_text(&greeting->records), &message)
                                     : HELLO_INVALID;
    if (outcome == HELLO_WHOLE && hello_is_of_web(&hello))
        plan->absent |= BIT(UNIT_COMMAND);
    buffer_clear(&message);
    if (outcome == HELLO_PARTIAL)
        return (struct greeting_news){0};
    greeting_close(greeting);
    veil_tls(plan, outcome == HELLO_WHOLE ? hello.name : NULL);
    return (struct greeting_news){true, early_bytes};
}

OUT_OF_LINE struct greeting_news greeting_watch(struct greeting *greeting, struct plan *plan,
                                                enum direction direction, struct text bytes)
{
    struct scope *scope = &plan->scope;
    enum opener opener =
        scope->ends.wire == WIRE_HTTP1 ? OPENER_OTHER : opener_of(direction, bytes);
    if (opener == OPENER_POSTGRES)
        plan->absent |= BIT(UNIT_EXCHANGE);
    if (direction == UP && (greeting->records.size || opener == OPENER_HELLO))
        return gather(greeting, plan, bytes);
    /* A server's preface is a few small numbers, so it counts only before the client has spoken. */
    if (opener != OPENER_RECORD && opener != OPENER_FRAMES &&
        (opener != OPENER_HTTP2 || (direction == DOWN && greeting->turns_left < GREETING_TURNS))) {
        if (direction == UP && !--greeting->turns_left)
            plan_expect_no_hello(plan);
        return (struct greeting_news){0};
    }
    greeting_close(greeting);
    if (opener == OPENER_RECORD) {
        veil_tls(plan, NULL);
    } else {
        scope_set_wire(scope, WIRE_HTTP2);
        plan->absent |= BIT(UNIT_COMMAND);
        plan_veil(plan, UNITS_INSIDE, reason_for_http2(scope));
        plan_expect_no_hello(plan);
    }
    return (struct greeting_news){.is_news = true};
}
