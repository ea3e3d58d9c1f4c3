/* How faithfully each semantic of a transport-fault model is produced, and what follows --clock. */
#include "control/rules/rules.h"
#include "control/util/memory.h"

struct capability {
    const char *semantic;
    const char *fidelity;
    const char *reason;
};

/* Sorted by semantic. tests/rules/test_fidelity.py checks each claim on the wire. */
static const struct capability capabilities[] = {
    {"bandwidth", "exact", "The body is paced on the socket, with no initial burst."},
    {"chunked-response", "exact", "The body is framed again, in HTTP chunks of that size."},
    {"connection-refusal", "emulated",
     "Where the match needs the request, the connection is already open, so it is reset before the "
     "handler sees the request. With an empty match, a preloaded client gets ECONNREFUSED."},
    {"connection-reset", "exact",
     "The peer gets a TCP RST in place of the response. The real handler has run by then."},
    {"delay", "exact", "Each byte of the response arrives that much later."},
    {"disconnect-after-bytes", "exact", "A FIN follows exactly that many bytes of the body."},
    {"half-close", "exact", "The response stream ends with a FIN, and the request stream goes on."},
    {"host-remap", "emulated",
     "A preloaded client dials another address. The host is matched by what it resolves to, before "
     "any request, so the rule can match on nothing else."},
    {"jitter", "exact", "A seeded random delay is added, and bytes stay in order."},
    {"malformed-response", "exact", "The body becomes FF FE 00 and its first 16 bytes."},
    {"request-corruption", "exact", "The request's body is changed before the handler reads it."},
    {"response-corruption", "exact", "The response's body is changed, with valid framing."},
    {"response-substitution", "exact",
     "The answer is made up, and the real handler never sees the request."},
    {"timeout", "exact",
     "Nothing of the response arrives, and then the connection is reset. The real handler runs "
     "meanwhile."},
    {"truncated-response", "exact",
     "The first bytes of the body arrive, framed as a whole message."},
};

/* tests/systems/test_clock.py checks these. */
static const struct capability of_clock[] = {
    {"wall-clock", "exact",
     "clock_gettime, gettimeofday, time, timespec_get and ftime give the controlled time, in "
     "programs that call glibc for it."},
    {"monotonic-clock", "exact",
     "It is never touched, and nor are sleeps and timeouts of a given length."},
    {"absolute-waits", "emulated",
     "A wait until a time of the wall clock ends within 50 ms of the clock reaching it, or after "
     "as long as it had left when it began."},
    {"absolute-timers", "emulated",
     "A timerfd or POSIX timer fires after as long as it had left when it was set, and does not "
     "follow a later change."},
    {"go-clock", "unsupported",
     "Go, static and musl programs do not ask glibc for the time. They keep the real one, which is "
     "reported."},
    {"kernel-times", "unsupported",
     "The times that the kernel gives to files and packets are real."},
};

static json_t *render(const struct capability *rows, size_t count)
{
    json_t *list = must(json_array());
    for (const struct capability *row = rows; row < rows + count; row++)
        json_array_append_new(list, json_pack("{ss ss ss}", "semantic", row->semantic, "fidelity",
                                              row->fidelity, "reason", row->reason));
    return list;
}

json_t *rules_capabilities(void)
{
    return must(json_pack("{ss ss so so}", "schema", "wp-codebox/transport-fault-capabilities/v1",
                          "adapter", "snag", "capabilities",
                          render(capabilities, sizeof capabilities / sizeof *capabilities), "clock",
                          render(of_clock, sizeof of_clock / sizeof *of_clock)));
}
