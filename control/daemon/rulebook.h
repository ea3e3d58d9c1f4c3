/* The rules and switches in force. Each change is published before it returns, and one that fails
 * changes nothing. */
#ifndef SNAG_CONTROL_DAEMON_RULEBOOK_H
#define SNAG_CONTROL_DAEMON_RULEBOOK_H

#include "control/daemon/mappings.h"
#include "control/rules/rules.h"

struct rule_counts {
    uint64_t matched;
    uint64_t applied;
    uint64_t skipped;
};

struct entry {
    json_t *source; /* canonical */
    size_t weight;  /* of that */
    struct compiled_rule *compiled;
    struct rule_counts baseline; /* at the last reset of the stats */
    uint64_t earlier_matches;    /* from before the seed was last set */
};

/* Who has, or last had, one of the board's rule counters. Events outlive their rule. */
struct tenant {
    char *id;
    uint64_t instance;
    bool in_force;
    bool watch_both_ends; /* `side=any`, and users have not been told that it acts at both */
};

struct rulebook {
    struct shared_memory *memory;
    struct entry *entries;
    size_t count;
    json_t *extras;  /* the document's members other than `seed` and `rules` */
    bool hides_host; /* `redact_headers` names Host */

    char *seed;
    bool enabled;
    bool is_held; /* no rule acts yet, since services are starting */
    bool trace;
    bool opens_tls;
    bool has_certificate;
    uint64_t spike_until_ns;
    uint64_t queue_limit_bytes;
    uint64_t queue_total_bytes;
    uint64_t drain_ns;

    uint64_t version; /* of the rules */
    uint64_t last_instance;
    uint32_t last_counter;
    struct tenant *tenants; /* BOARD_RULES of them */
};

/* Rules on their way in. Compiling one touches no rulebook, so any thread may do it. */
struct batch {
    json_t *document; /* canonical; the batch holds a reference */
    struct compiled_rule **compiled;
    const struct entry *before; /* for rulebook_put of one rule: what it is to precede, or NULL */
    struct rules_error error;
};

/* Whether compiling may have to wait for a name server. */
bool batch_may_resolve(const struct batch *batch);
bool batch_compile(struct batch *batch);
void batch_release(struct batch *batch);

/* Publishes an empty set. */
void rulebook_open(struct rulebook *book, struct shared_memory *memory,
                   const struct daemon_options *options, const char *seed);
void rulebook_close(struct rulebook *book);

/* Each takes the compiled rules out of the batch, or fills its `error`. `put` adds each, or
 * replaces the rule of the same id. */
bool rulebook_replace(struct rulebook *book, struct batch *batch);
bool rulebook_put(struct rulebook *book, struct batch *batch);

/* `ids` is an array of those of rules that are there. */
void rulebook_remove(struct rulebook *book, const json_t *ids);
void rulebook_clear(struct rulebook *book);

/* `source` differs from the entry's in `enabled` and `probability` at most. Takes the reference.
 * The rule moves in front of `before`, which may be itself, or with NULL to the end. */
void rulebook_adjust(struct rulebook *book, struct entry *entry, json_t *source,
                     const struct entry *before);

/* With a `seed`, even the same one, each rule's draws start again. It may be NULL. */
void rulebook_set_state(struct rulebook *book, bool enabled, uint64_t spike_until_ns,
                        const char *seed);

/* Ends `is_held`. The rules' windows count from now. */
void rulebook_release(struct rulebook *book);

/* The text of a seed, held to the same terms as one in a document. For free(), or NULL. */
char *rulebook_read_seed(json_t *seed, struct rules_error *error);

/* Publishes the same rules again, which makes every host look at its connections. */
void rulebook_publish(struct rulebook *book);

/* Does that if a rule has `peer_node`, and an end of an open connection has got its name since. */
void rulebook_follow_nodes(struct rulebook *book);

struct entry *rulebook_find(const struct rulebook *book, const char *id); /* or NULL */

/* As GET /v1/rules. A new reference, which shares the rules. */
json_t *rulebook_document(const struct rulebook *book);

static inline const char *source_id(const json_t *source)
{
    return json_string_value(json_object_get(source, "id"));
}

static inline struct rule *entry_rule(const struct entry *entry)
{
    return rules_compiled_rule(entry->compiled);
}

#endif
