#include "control/relay/unix_use.h"

#include "control/daemon/reach.h"
#include "control/relay/tie.h"

#include <string.h>

#define USES_MAX 256

static struct use {
    pid_t pid; /* 0 if the place is free */
    struct identity identity;
    enum side side;
    char path[UNIX_PATH_BYTES];
    uint64_t reported_ns; /* rules that came into force before this have been looked at */
} uses[USES_MAX];

static void report(struct use *use)
{
    uint64_t now_ns = loop_now_ns();
    struct scope scope = {
        .identity = &use->identity,
        .snapshot = tie_snapshot(now_ns),
        .now_ns = now_ns,
        .ends = {.side = use->side, .engine = ENGINE_RELAY, .is_unix = true},
        .unix_path = use->path,
    };
    const struct ruleset *set = scope.snapshot->set;
    uint64_t before_ns = use->reported_ns;
    for (const struct rule *rule = set->rules; set->enabled && rule < set->rules + set->rule_count;
         rule++) {
        if (!rule->enabled || !rule->effects || rule->enabled_ns <= before_ns ||
            !scope_matches(&scope, set, &rule->match))
            continue;
        if (before_ns && reach_has_died(use->pid)) {
            use->pid = 0;
            return;
        }
        use->reported_ns = greatest(use->reported_ns, rule->enabled_ns);
        scope_skipped(
            &scope, rule,
            "the relay carries only TCP: a Unix socket has faults in a preloaded program alone");
    }
    use->reported_ns = use->reported_ns ?: 1;
}

void unix_use_note(const struct owner *owner, enum side side, const struct socket_address *server)
{
    static size_t count;
    struct use fresh = {owner->pid, owner->identity, .side = side};
    if (!address_unix_path(server, fresh.path) || strcmp(fresh.path, tie.socket_path) == 0)
        return;
    for (const struct use *use = uses; use < uses + least(count, USES_MAX); use++)
        if (use->pid == fresh.pid && use->side == side && strcmp(use->path, fresh.path) == 0)
            return;
    struct use *use = &uses[count++ % USES_MAX];
    *use = fresh;
    report(use);
}

void unix_use_review(void)
{
    for (struct use *use = uses; use < uses + USES_MAX; use++)
        if (use->pid)
            report(use);
}
