/* How faithfully each semantic of a transport-fault model is produced. */
#include "control/rules/rules.h"
#include "control/util/memory.h"

/* Sorted by semantic. tests/rules/test_fidelity.py checks each claim on the wire. */
static const struct {
    const char *semantic;
    const char *fidelity;
    const char *reason;
} capabilities[] = {
    {"bandwidth", "exact", "The body is paced on the socket, with no initial burst."},
    {"chunked-response", "exact", "The body is framed again, in HTTP chunks of that size."},
    {"connection-refusal", "emulated",
     "Where the match needs the request, the connection is already open, so it is reset before the "
     "handler sees the request. With an empty match, a preloaded client gets ECONNREFUSED."},
    {"connection-reset", "exact", "The peer gets a TCP RST in place of the response."},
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
    {"timeout", "exact", "Nothing of the response arrives, and then the connection is reset."},
    {"truncated-response", "exact",
     "The first bytes of the body arrive, framed as a whole message."},
};

json_t *rules_capabilities(void)
{
    json_t *list = must(json_array());
    for (size_t i = 0; i < sizeof capabilities / sizeof *capabilities; i++)
        json_array_append_new(list, json_pack("{ss ss ss}", "semantic", capabilities[i].semantic,
                                              "fidelity", capabilities[i].fidelity, "reason",
                                              capabilities[i].reason));
    return must(json_pack("{ss ss so}", "schema", "wp-codebox/transport-fault-capabilities/v1",
                          "adapter", "snag", "capabilities", list));
}
