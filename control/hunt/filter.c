#include "control/hunt/filter.h"

#include "control/hunt/route.h"
#include "control/hunt/scenario.h"
#include "core/base/glob.h"
#include "core/rules/unit.h"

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
    *filter = (struct filter){.match = rules_match_from_words(words, error)};
    filter->set = filter->match ? compile(filter->match, error) : NULL;
    if (!filter->set)
        return false;
    const struct rule *rule = &filter->set->rules[0];
    filter->needs_http = rule->unit == UNIT_EXCHANGE;
    filter->has_regex =
        rule->match.path_regex.count &&
        regcomp(&filter->path_regex, ruleset_at(filter->set, rule->match.path_regex),
                REG_EXTENDED | REG_NOSUB) == 0;
    return true;
}

void filter_close(struct filter *filter)
{
    if (filter->has_regex)
        regfree(&filter->path_regex);
    json_decref(filter->match);
    free(filter->set);
}

static bool admits_connection(const struct ruleset *set, const struct event *event)
{
    struct match match = set->rules[0].match;
    if (event->ends.is_unix != (match.unix_paths.count != 0))
        return false;
    /* Events give no socket path. */
    match.unix_paths = (struct span){0};
    struct runtime runtime = {0};
    memcpy(runtime.name, event->process, sizeof event->process);
    struct snapshot snapshot = {.runtime = &runtime};
    return scope_matches(&(struct scope){.snapshot = &snapshot, .ends = event->ends}, set, &match);
}

static bool allows(const struct ruleset *set, struct span globs, const char *text, size_t size,
                   enum glob_case letters)
{
    return !globs.count || glob_match_any(set, globs, text, size, letters);
}

static bool admits_request(const struct filter *filter, const struct event *event)
{
    const struct ruleset *set = filter->set;
    const struct match *match = &set->rules[0].match;
    const char *host = event->host;
    const char *colon = strrchr(host, ':');
    char *path = route_path(event);
    bool admitted =
        allows(set, match->methods, event->method, strlen(event->method), GLOB_ANY_CASE) &&
        (allows(set, match->hosts, host, strlen(host), GLOB_ANY_CASE) ||
         (colon && allows(set, match->hosts, host, (size_t)(colon - host), GLOB_ANY_CASE))) &&
        allows(set, match->paths, path, strlen(path), GLOB_EXACT_CASE) &&
        !glob_match_any(set, match->exclude_paths, path, strlen(path), GLOB_EXACT_CASE) &&
        (!filter->has_regex || regexec(&filter->path_regex, path, 0, NULL, 0) == 0);
    free(path);
    return admitted;
}

bool filter_admits(const struct filter *filter, const struct event *event)
{
    return admits_connection(filter->set, event) &&
           (event->type != EVENT_REQUEST || admits_request(filter, event));
}
