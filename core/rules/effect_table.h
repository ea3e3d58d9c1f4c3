/* The one table of effects. Each row has:
 *
 * - the effect's name, in capitals and as it is written, which is also the name of its rule key;
 * - its class and its traits, which core/rules/effect.h defines;
 * - the hue in which the dashboard shows it;
 * - the members that its keys fill in a `struct step`.
 *
 * Events list effects in the order of the rows, and the edits of one step apply in that order. */
#ifndef SNAG_CORE_RULES_EFFECT_TABLE_H
#define SNAG_CORE_RULES_EFFECT_TABLE_H

/* clang-format off */
#define EFFECT_TABLE(X, arg)                                                                       \
    X(arg, DELAY, delay, SHAPER, 0, 80,                                                            \
      uint64_t delay_ns; uint64_t jitter_ns; uint64_t delay_p99_ns;)                               \
    X(arg, BANDWIDTH, bandwidth, SHAPER, NEEDS_BYTES, 190, double bytes_per_s; bool shared;)       \
    X(arg, DRIP, drip, SHAPER, NEEDS_BYTES, 230, struct ratio drip;)                               \
    X(arg, LOSS, loss, SHAPER, NEEDS_BYTES | BY_CHANCE, 200, double loss;)                         \
    X(arg, CORRUPT, corrupt, SHAPER, NEEDS_BYTES | REWRITES, 320, double corrupt;)                 \
    X(arg, CUT, cut, CUTTER, 0, 350, enum cut cut; struct threshold cut_after;)                    \
    X(arg, CLOSE_DELAY, close_delay, SHAPER, OUTLIVES_UNIT, 115, uint64_t close_delay_ns;)         \
    X(arg, CONNECT, connect, DIALLER, CAN_BE_EMULATED, 5, enum connect_fault connect;)             \
    X(arg, CONNECT_DELAY, connect_delay, DIALLER, CAN_BE_EMULATED, 100,                            \
      uint64_t connect_delay_ns;)                                                                  \
    X(arg, REDIRECT, redirect, DIALLER, 0, 265, struct destination redirect;)                      \
    X(arg, STATUS, status, ANSWERER, 0, 30, struct span statuses; /* uint16_t */)                  \
    X(arg, SET_STATUS, set_status, HEAD_EDITOR, RESPONSE_ONLY | REFRAMES, 50,                      \
      uint16_t set_status;)                                                                        \
    X(arg, BODY, body, BODY_EDITOR, 0, 255, struct span body; /* text */)                          \
    X(arg, SET_HEADER, set_header, HEAD_EDITOR, 0, 135,                                            \
      struct span set_headers; /* struct pair */)                                                  \
    X(arg, REMOVE_HEADER, remove_header, HEAD_EDITOR, COMES_FIRST, 170,                            \
      struct span remove_headers; /* struct span: names */)                                        \
    X(arg, HEADER_HAVOC, header_havoc, HEAD_EDITOR, 0, 150,                                        \
      struct span havoc_headers; /* struct span: names; none means `any` */)                       \
    X(arg, REPLACE, replace, BODY_EDITOR, READS_CONTENT, 240,                                      \
      struct span replacements; /* struct pair */)                                                 \
    X(arg, MUTATE_JSON, mutate_json, BODY_EDITOR, READS_CONTENT | BY_CHANCE, 300,                  \
      double mutate_json; uint32_t mutate_kinds; /* BIT(enum mutate_kind), at least one */)        \
    X(arg, MANGLE, mangle, BODY_EDITOR, READS_CONTENT, 335,                                        \
      uint32_t mangles; /* BIT(enum mangle) */)                                                    \
    X(arg, TRUNCATE, truncate, BODY_EDITOR, READS_CONTENT, 280, uint64_t truncate_bytes;)          \
    X(arg, RECHUNK, rechunk, FRAMER, 0, 210, uint64_t rechunk_bytes;)                              \
    X(arg, RATE_LIMIT, rate_limit, ANSWERER, BY_CHANCE, 65, struct ratio rate_limit;)              \
    X(arg, GRPC_STATUS, grpc_status, ANSWERER, 0, 15, uint32_t grpc_status;)                       \
    X(arg, TLS, tls, HANDSHAKER, 0, 290, enum tls_fault tls;)                                      \
    X(arg, DNS, dns, RESOLVER, 0, 40, struct span dns; /* text: a failure or an address */)        \
    X(arg, DNS_DELAY, dns_delay, RESOLVER, 0, 92, uint64_t dns_delay_ns;)                          \
    X(arg, MANGLE_REQUEST, mangle_request, BODY_EDITOR, READS_CONTENT | REQUEST_ONLY, 325,         \
      uint32_t request_mangles; /* BIT(enum mangle) */)
/* clang-format on */

#endif
