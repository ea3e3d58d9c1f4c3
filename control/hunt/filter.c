#include "control/hunt/filter.h"

#include "control/hunt/route.h"
#include "control/hunt/scenario.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/protocols/http1/request.h"

#include <stdlib.h>
#include <string.h>

/* The match keys as a rule that does nothing, so that the core can be asked about them. */
static struct ruleset *compile(const json_t *match, struct rules_error *error)
{
    json_t *draft = scenario_copy(match);
    json_object_set_new(draft, "pass", json_true());
    json_t *rule = rules_canonical_rule("of --match", draft, error);
    struct compiled_rule *compiled = rule ? rules_compile(rule, error) : NULL;
    struct ruleset *set = compiled ? rules_link(&compiled, 1, error) : NULL;
    rules_compiled_free(compiled);
    json_decref(rule);
    json_decref(draft);
    return set;
}

bool filter_open(struct filter *filter, const char *words, struct rules_error *error)
{
    static const struct runtime runtime = {.take = malloc, .give = memory_give};
    *filter = (struct filter){.match = rules_match_from_words(words, error)};
    struct ruleset *set = filter->match ? compile(filter->match, error) : NULL;
    if (!set)
        return false;
    struct rule *rule = &set->rules[0];
    rule->match.headers = rule->match.header_globs = rule->match.queries = rule->match.peer_nodes =
        (struct span){0}; /* events show none whole */
    filter->needs_http = rule->unit == UNIT_EXCHANGE;
    filter->snapshot = must(snapshot_open(&runtime, NULL, set));
    return true;
}

void filter_close(struct filter *filter)
{
    json_decref(filter->match);
    snapshot_release(filter->snapshot);
}

static struct identity identity_of(const struct event *event)
{
    struct identity identity = {0};
    memcpy(identity.name, event->process, sizeof event->process);
    memcpy(identity.node_name, event->node_name, sizeof event->node_name);
    return identity;
}

static bool admits_connection(struct snapshot *snapshot, const struct event *event)
{
    const struct ruleset *set = snapshot->set;
    struct match match = set->rules[0].match;
    if (event->ends.is_unix != (match.unix_paths.count != 0))
        return false;
    match.unix_paths = (struct span){0}; /* events give no socket path */
    /* A connection opens before its ClientHello, and a long name is cut. */
    match.needs_hello &=
        event->type != EVENT_OPENED && strlen(event->server_name) < sizeof event->server_name - 1;
    struct identity identity = identity_of(event);
    struct scope scope = {.identity = &identity,
                          .snapshot = snapshot,
                          .ends = event->ends,
                          .server_name = (char *)event->server_name};
    return scope_matches(&scope, set, &match);
}

static bool admits_request(const struct snapshot *snapshot, const struct event *event)
{
    char *path = route_path(event);
    struct request request = {
        .method = {event->method, strlen(event->method)},
        .authority = {event->host, strlen(event->host)},
        .path = {path, strlen(path)},
    };
    bool admitted = request_matches(&request, snapshot, &snapshot->set->rules[0]);
    free(path);
    return admitted;
}

/* Only its verb is known. */
static bool admits_command(const struct ruleset *set, const struct event *event)
{
    const char *glob = ruleset_at(set, set->rules[0].match.command);
    char *text = text_printf("%s%.*s", event->target, *event->reason == ' ', event->reason);
    bool admitted =
        !set->rules[0].match.command.offset ||
        glob_match(glob, text, strlen(text), GLOB_ANY_CASE) ||
        (*event->reason && glob_may_match_more(glob, text, strlen(text), GLOB_ANY_CASE));
    free(text);
    return admitted;
}

static bool admits_lookup(const struct filter *filter, const struct event *event)
{
    const struct ruleset *set = filter->snapshot->set;
    const struct match *match = &set->rules[0].match;
    struct identity identity = identity_of(event);
    size_t fitting_keys = !!match->peers.offset + !!match->processes.count + !!match->nodes.count +
                          (match->side == SIDE_CLIENT);
    return json_object_size(filter->match) == fitting_keys &&
           strlen(event->host) < sizeof event->host - 1 &&
           scope_is_of_process(&(struct scope){.identity = &identity}, set, match) &&
           (!match->peers.offset || match_names_peer(set, match, event->host));
}

bool filter_admits(const struct filter *filter, const struct event *event)
{
    if (event->type == EVENT_LOOKUP)
        return admits_lookup(filter, event);
    return admits_connection(filter->snapshot, event) &&
           (event->type != EVENT_COMMAND || admits_command(filter->snapshot->set, event)) &&
           (event->type != EVENT_REQUEST || admits_request(filter->snapshot, event));
}
