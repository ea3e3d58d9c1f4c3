/* The rule model, in the flat form that the daemon publishes and hosts copy.
 *
 * A rule set is one block with no pointers: a `struct ruleset`, its rules, then whatever their
 * spans refer to. It is immutable once built, so any thread may read it. The control side has
 * validated it: nothing here checks ranges or combinations again. */
#ifndef SNAG_CORE_RULES_RULE_H
#define SNAG_CORE_RULES_RULE_H

#include "core/base/address.h"
#include "core/base/glob.h"
#include "core/base/text.h"
#include "core/rules/effect.h"

#define RULES_MAX 4096
#define RULESET_MAX_BYTES (64U << 20)
#define SPIKE_PROBABILITY 0.8

#define DEFAULT_QUEUE_LIMIT_BYTES (32ULL << 20)
#define DEFAULT_QUEUE_TOTAL_BYTES (1ULL << 30)
#define DEFAULT_DRAIN_NS (10 * NS_PER_S)

/* When Linux gives up on a SYN, by default. */
#define SYN_TIMEOUT_NS (127 * NS_PER_S)

enum direction { DOWN, UP, DIRECTIONS }; /* down is server to client */
enum side { SIDE_ANY, SIDE_SERVER, SIDE_CLIENT, SIDE_LOOKUP /* which no connection has */ };
enum repeat { REPEAT_LAST, REPEAT_CYCLE, REPEAT_NONE, REPEAT_RANDOM };
enum cut { CUT_NONE, CUT_RESET, CUT_CLOSE, CUT_HALF_CLOSE, CUT_HANG, CUT_GOAWAY, CUT_BLACKHOLE };
enum tls_fault {
    TLS_NORMAL,
    TLS_EXPIRED,
    TLS_WRONG_HOST,
    TLS_UNTRUSTED,
    TLS_ALERT,
    TLS_STALL,
    TLS_NO_CLOSE_NOTIFY, /* the only one that acts after the handshake */
};
enum connect_fault {
    CONNECT_NORMAL,
    CONNECT_REFUSE,
    CONNECT_UNREACHABLE,
    CONNECT_TIMEOUT,
    CONNECT_ACCEPT
};
#define DNS_NXDOMAIN "nxdomain"
#define DNS_SERVFAIL "servfail"
#define DNS_TIMEOUT "timeout"
enum mangle { MANGLE_FLIP_BYTE, MANGLE_INVALID_ENCODING, MANGLE_MALFORMED, MANGLE_HALF };
enum mutate_kind { MUTATE_CLASSIC, MUTATE_NULL, MUTATE_TYPE, MUTATE_EDGE, MUTATE_EXTRA };

/* What a rule draws for: a connection, a message found by `contains`, a command, or an HTTP
 * exchange. Each kind after the first is found by one protocol, and bytes pass the protocols in
 * this order. */
enum unit_kind { UNIT_CONNECTION, UNIT_MESSAGE, UNIT_COMMAND, UNIT_EXCHANGE, UNIT_KINDS };
#define UNITS_INSIDE (BIT(UNIT_KINDS) - 1 - BIT(UNIT_CONNECTION))

/* `count` items at `offset` bytes from the start of the rule set, aligned for their type. Text is
 * a span of bytes with a NUL after them. An absent key is all zero; empty text has an offset. */
struct span {
    uint32_t offset;
    uint32_t count;
};

struct pair { /* of texts: a header's name and value, or `replace`'s old and new */
    struct span first;
    struct span second;
};

struct range {
    uint16_t low;
    uint16_t high;
};

struct network {
    struct address address;
    uint32_t prefix_bits; /* of the 128 */
};

/* `after` and `cut_after`. */
struct threshold {
    enum { THRESHOLD_NONE, THRESHOLD_BYTES, THRESHOLD_NS } kind;
    uint64_t value;
};

/* So many bytes or requests in so much time. */
struct ratio {
    uint64_t amount;
    uint64_t time_ns;
};

struct destination {
    struct span addresses; /* struct address: all that the host name resolved to */
    uint16_t port;
};

#define EFFECT_MEMBERS(arg, NAME, name, class, traits, hue, members) members

struct step {
    uint64_t effects;       /* BIT(enum effect) for each one present; 0 is `pass` */
    uint32_t directions;    /* BIT(enum direction): `stream` */
    uint64_t count;         /* at least 1; under repeat=random, the step's weight */
    struct threshold after; /* when its byte effects begin */
    bool is_early;          /* `early` */
    bool is_encoded;        /* `encoded` */
    EFFECT_TABLE(EFFECT_MEMBERS, )
};

/* Globs know `*`, `?`, `[...]` and a backslash that quotes the next character: see glob_match. */
struct match {
    enum side side;
    bool needs_hello; /* it has `sni` or `tls`, so it matches from the ClientHello on */
    unsigned per_message;
    struct span server_names;  /* struct span: globs */
    struct span ports;         /* struct range */
    struct span peers;         /* struct network */
    struct span peer_names;    /* struct span: globs */
    struct span unix_paths;    /* struct span: globs */
    struct span processes;     /* struct span: globs */
    struct span nodes;         /* the same, and one that begins with `!` excludes */
    struct span peer_nodes;    /* likewise */
    struct span contains;      /* text */
    struct span command;       /* text: a glob */
    struct span methods;       /* struct span */
    struct span hosts;         /* struct span: globs */
    struct span paths;         /* struct span: globs */
    struct span exclude_paths; /* struct span: globs */
    struct span path_regex;    /* text */
    struct span headers;       /* struct pair; with no `second`, any value matches */
    struct span header_globs;  /* the same, and each `second` is a glob */
    struct span queries;       /* as `header_globs` */
    struct span if_statuses;   /* struct range */
};

struct rule {
    enum unit_kind unit;
    bool enabled;
    bool final;
    struct match match;

    struct span id;      /* text */
    struct span steps;   /* struct step, at least one */
    uint64_t effects;    /* the union over its steps */
    uint32_t directions; /* the union over its steps that have effects */
    bool needs_http2;    /* a step has `cut=goaway` */
    bool stubs;          /* a step has `connect=accept` */
    bool has_percent;    /* in a glob on paths */
    double probability;
    uint64_t skip;
    uint64_t times; /* NEVER: no limit */
    uint64_t start_ns;
    uint64_t duration_ns; /* NEVER: no end */
    uint64_t every_ns;    /* 0: once */
    enum repeat repeat;

    /* Set by the daemon. Times are CLOCK_MONOTONIC. */
    uint32_t counter;    /* its index in the board's `rules` */
    uint64_t instance;   /* new when the rule is added or replaced; never 0 */
    uint64_t added_ns;   /* the origin of its window */
    uint64_t enabled_ns; /* when it last came into force: added, enabled, or the master switch */
    uint32_t enabled_generation; /* the generation that first published that `enabled_ns` */
};

struct ruleset {
    uint32_t size_bytes; /* of the whole block */
    uint32_t rule_count;

    /* Set by the daemon. */
    uint32_t generation;
    bool enabled;            /* the master switch */
    bool trace;              /* report every connection and HTTP request as an event, for `hunt` */
    uint8_t peer_node_sides; /* BIT(enum side) of the rules with `peer_node` */
    bool opens_tls;          /* --tls */
    bool has_certificate;    /* --tls-cert */
    uint64_t seed;           /* choice_hash(0, the seed's text) */
    uint64_t spike_until_ns;
    uint64_t queue_limit_bytes; /* per connection and direction */
    uint64_t queue_total_bytes; /* per process */
    uint64_t drain_ns;          /* how long exit and exec wait for queued bytes */

    struct rule rules[];
};

static inline const void *ruleset_at(const struct ruleset *set, struct span span)
{
    return (const char *)set + span.offset;
}

/* The text that a span of a rule refers to. */
static inline struct text text_of(const struct ruleset *set, struct span span)
{
    return (struct text){ruleset_at(set, span), span.count};
}

struct window {
    bool open;
    uint64_t opened_ns;    /* when it last opened, if open */
    uint64_t next_edge_ns; /* when it next opens or closes, or NEVER */
};

struct window rule_window(const struct rule *rule, uint64_t now_ns);

/* When the next of the set's windows opens or closes, or NEVER. */
uint64_t ruleset_next_edge_ns(const struct ruleset *set, uint64_t now_ns);

/* Whether the master switch, `enabled` and the window all let the rule act now. */
bool rule_in_force(const struct ruleset *set, const struct rule *rule, uint64_t now_ns);

/* Whether it draws for every message, and so needs to understand none. */
static inline bool rule_takes_any_message(const struct rule *rule)
{
    return rule->unit == UNIT_COMMAND && !rule->match.command.offset;
}

/* The step of the rule's firing number `firing` (from 0), or -1 if `repeat=none` has run out.
 * `draw` is a random number, which only repeat=random uses. */
int rule_step_index(const struct ruleset *set, const struct rule *rule, uint64_t firing,
                    uint64_t draw);

/* Whether any glob of a rule's list matches. */
bool ruleset_globs_match(const struct ruleset *set, struct span globs, const char *text,
                         size_t size, enum glob_case letters);

#endif
