/* Units and their firings: which rules act on a connection, a message or an exchange.
 *
 * Everything here belongs to one connection, whose owner serialises the calls. */
#ifndef SNAG_CORE_RULES_UNIT_H
#define SNAG_CORE_RULES_UNIT_H

#include "core/rules/snapshot.h"

/* The process at the owner's end of a connection. */
struct identity {
    int32_t pid;
    char name[16];                   /* the kernel's name for it */
    char program[64];                /* the last part of argv[0]; `process` matches either */
    struct process_slot *slot;       /* where its counts go */
    char node_name[NODE_NAME_BYTES]; /* or empty */
    uint16_t node;
    uint16_t network;
};

/* One connection, as rules see it. Its owner supplies the identity, the id and the ends. */
struct scope {
    const struct identity *identity;
    struct snapshot *snapshot; /* the generation in force */
    uint32_t rule_limit;       /* a `final` rule hides those from this index on */
    uint32_t unit_changes;     /* grows whenever a firing begins or ends */
    uint64_t now_ns;           /* set by the owner before each call into the core */
    uint64_t id;
    struct endpoints ends;
    bool is_rewritten;     /* a step that changes bytes has been drawn, at some time */
    bool is_shared;        /* other processes may have the socket too */
    bool has_timed_cut;    /* such a step has been drawn inside the connection, at some time */
    bool has_drip;         /* likewise, or for the connection */
    const char *unix_path; /* NULL for TCP */
    char *server_name;     /* NULL until a ClientHello is read, and empty if that has none */
    struct unit *units;    /* all that are alive */
};

/* A firing's progress along one stream. Only the schedule and the byte effects touch it. */
struct pace {
    uint64_t passed_bytes; /* of those that its sizes count */
    uint64_t paid_bytes;   /* `bandwidth` lets these go at `paid_ns` */
    uint64_t paid_ns;
    uint64_t piece_bytes; /* left of the drip's current piece */
    uint64_t next_piece_ns;
    uint64_t offers; /* `jitter` is drawn once for the bytes that were offered together */
    uint64_t offered_ns;
    uint64_t sound_bytes; /* `loss` lets the stream go this far, at `resent_ns` */
    uint64_t resent_ns;
    bool head_passed;
    bool hanging;
};

/* One step of one rule, chosen for a unit. */
struct firing {
    struct firing *next;       /* in the order of the rules */
    struct snapshot *snapshot; /* keeps `rule` and `step` alive; their spans refer to rules->set */
    const struct rule *rule;
    const struct step *step;
    uint64_t ordinal;
    uint64_t key;      /* for choice_mix; numbers below CHOICE_HTTP are taken */
    uint64_t since_ns; /* sizes and durations count from here */
    uint64_t drawn_ns;
    struct draw_record *record; /* that other processes know it by, while it has this `claim` */
    uint64_t claim;
    bool ended;            /* its rule went or its window closed: begin nothing more for it */
    bool emulates_connect; /* its connect effects are acted out on an established connection */
    bool applied;
    bool skipped;
    uint16_t status; /* of its answer, or 0 */
    struct pace pace[DIRECTIONS];
};

enum {
    CHOICE_FIRE,
    CHOICE_STEP,
    CHOICE_JITTER,
    CHOICE_CORRUPT,
    CHOICE_TAIL,
    CHOICE_LOSS,
    CHOICE_HTTP = 16
};

/* What events say of an exchange, a command or a lookup. Terminated, and cut to fit. */
struct request_label {
    char method[16];
    char host[64];
    char target[160];
    uint8_t marks; /* as an event's */
};

struct unit {
    struct unit *next;
    struct unit *previous;
    struct scope *scope;
    uint32_t references;
    enum unit_kind kind;
    struct firing *firings;
    struct request_label label;
};

/* Walks the firings of a unit, which may be NULL, that have not ended. */
#define FOR_LIVE_FIRINGS(firing, unit)                                                             \
    for (struct firing *firing = firing_live((unit) ? (unit)->firings : NULL); firing;             \
         firing = firing_live(firing->next))

static inline struct firing *firing_live(struct firing *firing)
{
    while (firing && firing->ended)
        firing = firing->next;
    return firing;
}

/* Whether the keys from `side` to `sni` hold, for a rule of `set`. */
bool scope_matches(const struct scope *scope, const struct ruleset *set, const struct match *match);

/* The same, but for what only a ClientHello can tell. */
bool scope_matches_so_far(const struct scope *scope, const struct ruleset *set,
                          const struct match *match);

/* Whether `process` and `node` hold, and whether `peer` has a glob for that name. */
bool scope_is_of_process(const struct scope *scope, const struct ruleset *set,
                         const struct match *match);
bool match_names_peer(const struct ruleset *set, const struct match *match, const char *name);

/* Whether `peer_node`, which the rule must have, holds. */
bool scope_has_peer_node(const struct scope *scope, const struct ruleset *set,
                         const struct match *match);

/* Whether a name, which is empty for no node, fits the list of `node` or `peer_node`. */
bool match_lists_node(const struct ruleset *set, struct span globs, const char *name);

static inline bool scope_is_greeted(const struct scope *scope)
{
    return scope->server_name != NULL;
}

/* Keeps a copy of the name, which plan_clear gives back. */
void scope_name_server(struct scope *scope, const char *name);

static inline void scope_set_wire(struct scope *scope, enum wire_protocol wire)
{
    if (LIKELY(scope->ends.wire == wire))
        return;
    scope->ends.wire = (uint8_t)wire;
    scope->unit_changes++; /* so that it is shown */
}

/* Whether none of scope->rules could match, whoever the peer is. Quick when it is asked again. */
bool scope_is_spared(const struct scope *scope);

/* Whether a rule of scope->rules matches in that way, is in force and is not hidden. */
bool scope_admits(const struct scope *scope, const struct rule *rule);

/* Counts a match of `rule`, one of scope->rules, and applies its When keys. If it fires with a step
 * that has effects, adds the firing to `*unit`, which is created with one reference if NULL, and
 * returns it. The caller honours `final`. `label` may be NULL. */
struct firing *unit_draw(struct unit **unit, struct scope *scope, const struct rule *rule,
                         const struct request_label *label);

/* The two halves of that. The first returns the step, or NULL. */
const struct step *scope_draw(struct scope *scope, const struct rule *rule, uint64_t *ordinal);
struct firing *unit_add(struct unit **unit, struct scope *scope, const struct rule *rule,
                        const struct step *step, uint64_t ordinal);

/* Both accept NULL. A unit lives, and counts as active, until its last reference goes. */
struct unit *unit_hold(struct unit *unit);
void unit_release(struct unit *unit);

/* Call when a firing changes what the peer or the host sees. The first call counts and reports. */
void firing_applied(struct unit *unit, struct firing *firing);

/* Ends a reason of the shim's, where the other engine would have applied the fault. */
#define USE_RELAY "; use --relay"

#define REASON_TLS "the connection carries TLS, which snag opens only with --tls"
#define REASON_HTTP2 "the connection carries HTTP/2, which snag opens only with --tls"
#define REASON_NO_CERTIFICATE                                                                      \
    "the program is the TLS server: to open its connections, give --tls-cert and --tls-key"
#define REASON_EARLIER_PROCESS                                                                     \
    "the process started before this daemon, so it does not trust its CA, and its TLS stays "      \
    "closed; start it again"
#define REASON_LATE_TLS                                                                            \
    "--tls opens TLS at a connection's start, or after CONNECT or PostgreSQL's request, and this " \
    "began otherwise; turn TLS off there, or have it begin at once"

/* Call when an effect of a firing cannot be applied. The first call counts and reports. */
void firing_skipped(struct unit *unit, struct firing *firing, const char *reason);

/* Counts a skip for a rule that never came to a draw, such as an HTTP rule that met TLS. */
void scope_skipped(struct scope *scope, const struct rule *rule, const char *reason);

/* Posts an event about the connection that involves no rule. `label` and `reason` may be NULL. */
void scope_report(struct scope *scope, enum event_type type, const struct request_label *label,
                  const char *reason);

/* An event of that type with the connection's fields filled in. */
struct event scope_event(const struct scope *scope, enum event_type type);

/* Ends the firings whose rule is no longer in force, or excludes the name that the peer now has. */
void scope_end_firings(struct scope *scope);

/* Ends every firing, and reports each as skipped if there is a `reason`. */
void scope_abandon_firings(struct scope *scope, const char *reason);

/* Ends every firing for good: its board has gone, so nothing more is counted for it. */
void scope_forget_firings(struct scope *scope);

/* Lists the rules of the live firings in the connection's slot, and says what it carries. The
 * second adds those of one of its HTTP/2 streams. */
void scope_show_firings(const struct scope *scope, struct connection_slot *slot);
void scope_show_more_firings(const struct scope *scope, struct connection_slot *slot);

/* Writes the server's name, if there is one, as the slot's. */
void scope_show_name(const struct scope *scope, char name[SLOT_NAME_BYTES]);

/* Frees the unit's ended firings. For a unit whose firings nobody else points to. */
void unit_drop_ended(struct unit *unit);

/* The rule of `set` that continues `rule` of another generation with no break, or NULL. */
const struct rule *ruleset_find(const struct ruleset *set, const struct rule *rule);

#endif
