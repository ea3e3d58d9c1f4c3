/* The match keys that describe a connection. */
#include "core/base/choice.h"
#include "core/rules/unit.h"
#include "core/shared/names.h"
#include "core/shared/nodes.h"

#include <string.h>

static bool port_listed(const struct ruleset *set, struct span list, uint16_t port)
{
    const struct range *ranges = ruleset_at(set, list);
    for (uint32_t i = 0; i < list.count; i++)
        if (ranges[i].low <= port && port <= ranges[i].high)
            return true;
    return false;
}

static bool network_holds(const struct network *network, const struct address *address)
{
    if (address_is_v4(address) && network->prefix_bits < V4_PREFIX_BITS)
        return false;
    uint32_t whole_bytes = network->prefix_bits / 8;
    uint32_t odd_bits = network->prefix_bits % 8;
    if (memcmp(network->address.bytes, address->bytes, whole_bytes) != 0)
        return false;
    return !odd_bits ||
           (network->address.bytes[whole_bytes] ^ address->bytes[whole_bytes]) >> (8 - odd_bits) ==
               0;
}

bool match_names_peer(const struct ruleset *set, const struct match *match, const char *name)
{
    return ruleset_globs_match(set, match->peer_names, name, strlen(name), GLOB_EXACT_CASE);
}

OUT_OF_LINE static bool peer_listed(const struct scope *scope, const struct ruleset *set,
                                    const struct match *match)
{
    const struct network *networks = ruleset_at(set, match->peers);
    for (uint32_t i = 0; i < match->peers.count; i++)
        if (network_holds(&networks[i], &scope->ends.peer))
            return true;
    struct name_table *table = match->peer_names.count ? snapshot_names(scope->snapshot) : NULL;
    char name[NAME_BYTES];
    for (unsigned cursor = 0; names_next(table, &scope->ends.peer, &cursor, name);)
        if (match_names_peer(set, match, name))
            return true;
    return false;
}

static bool name_listed(const struct ruleset *set, struct span globs, const char *name)
{
    return ruleset_globs_match(set, globs, name, strlen(name), GLOB_EXACT_CASE);
}

OUT_OF_LINE bool match_lists_node(const struct ruleset *set, struct span globs, const char *name)
{
    const struct span *items = ruleset_at(set, globs);
    bool only_excludes = true;
    bool is_listed = false;
    for (uint32_t i = 0; i < globs.count; i++) {
        const char *glob = ruleset_at(set, items[i]);
        bool excludes = *glob == '!';
        bool matches = *name && glob_match(glob + excludes, name, strlen(name), GLOB_EXACT_CASE);
        if (matches && excludes)
            return false;
        only_excludes &= excludes;
        is_listed |= matches;
    }
    return is_listed || only_excludes;
}

OUT_OF_LINE bool scope_has_peer_node(const struct scope *scope, const struct ruleset *set,
                                     const struct match *match)
{
    char name[NODE_NAME_BYTES];
    return match_lists_node(set, match->peer_nodes,
                            nodes_name(scope->snapshot->board, scope->ends.peer_node, name));
}

/* All the keys but `peer` and `peer_node`. */
static bool service_matches(const struct scope *scope, const struct ruleset *set,
                            const struct match *match)
{
    if (match->ports.count && !port_listed(set, match->ports, scope->ends.port))
        return false;
    if (match->side != SIDE_ANY && match->side != scope->ends.side)
        return false;
    if (scope->unix_path ? !name_listed(set, match->unix_paths, scope->unix_path)
                         : match->unix_paths.count != 0)
        return false;
    return scope_is_of_process(scope, set, match);
}

bool scope_matches_so_far(const struct scope *scope, const struct ruleset *set,
                          const struct match *match)
{
    return service_matches(scope, set, match) &&
           (!match->peers.offset || peer_listed(scope, set, match)) &&
           (!match->peer_nodes.count || scope_has_peer_node(scope, set, match));
}

bool scope_is_of_process(const struct scope *scope, const struct ruleset *set,
                         const struct match *match)
{
    const struct identity *identity = scope->identity;
    if (match->nodes.count && !match_lists_node(set, match->nodes, identity->node_name))
        return false;
    return !match->processes.count || name_listed(set, match->processes, identity->name) ||
           name_listed(set, match->processes, identity->program);
}

OUT_OF_LINE static bool hello_matches(const char *name, const struct ruleset *set,
                                      struct span globs)
{
    return name && (!globs.count ||
                    (*name && ruleset_globs_match(set, globs, name, strlen(name), GLOB_ANY_CASE)));
}

bool scope_matches(const struct scope *scope, const struct ruleset *set, const struct match *match)
{
    return scope_matches_so_far(scope, set, match) &&
           (!match->needs_hello || hello_matches(scope->server_name, set, match->server_names));
}

void scope_name_server(struct scope *scope, const char *name)
{
    size_t size = strlen(name) + 1;
    scope->server_name = scope->snapshot->runtime->take(size);
    scope->ends.is_greeted = scope->server_name != NULL;
    if (scope->server_name)
        memcpy(scope->server_name, name, size);
}

/* Stands for all that service_matches looks at, or is 0 for a Unix socket. */
static uint64_t service_of(const struct scope *scope)
{
    const struct identity *identity = scope->identity;
    uint64_t names =
        choice_hash(choice_hash(identity->node, identity->name, strlen(identity->name) + 1),
                    identity->program, strlen(identity->program));
    return scope->unix_path ? 0 : names << 18 | (scope->ends.side + 1U) << 16 | scope->ends.port;
}

bool scope_is_spared(const struct scope *scope)
{
    const struct ruleset *set = scope->snapshot->set;
    if (!set->rule_count)
        return true;
    uint64_t service = service_of(scope);
    _Atomic uint64_t *known = &scope->snapshot->spared[service % SPARED_SERVICES];
    if (service && atomic_load_explicit(known, memory_order_relaxed) == service)
        return true;
    for (uint32_t i = 0; i < set->rule_count; i++)
        if (service_matches(scope, set, &set->rules[i].match))
            return false;
    atomic_store_explicit(known, service, memory_order_relaxed);
    return true;
}

OUT_OF_LINE bool scope_admits(const struct scope *scope, const struct rule *rule)
{
    const struct ruleset *set = scope->snapshot->set;
    return (uint32_t)(rule - set->rules) < scope->rule_limit &&
           scope_matches(scope, set, &rule->match) && rule_in_force(set, rule, scope->now_ns);
}
