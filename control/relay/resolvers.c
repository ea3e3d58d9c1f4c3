#include "control/relay/resolvers.h"

#include "control/relay/tie.h"
#include "control/util/proc.h"
#include "core/rules/lookup.h"

void resolvers_note_dial(struct owner *owner, pid_t tid)
{
    uint64_t now_ns = loop_now_ns();
    struct scope scope = {&owner->identity, tie_snapshot(now_ns), .now_ns = now_ns};
    if (!lookup_is_wanted(&scope, owner->told_instance))
        return;
    owner_follow_exec(owner, tid);
    if (!owner->resolver)
        owner->resolver = proc_avoids_glibc(tid)        ? RESOLVER_OWN
                          : !proc_maps(tid, "/libsnag") ? RESOLVER_UNHOOKED
                                                        : RESOLVER_OF_LIBC;
    if (owner->resolver == RESOLVER_UNHOOKED)
        owner->told_instance = lookup_report_unseen(
            &scope, owner->told_instance,
            "the process has not loaded libsnag.so, so snag does not see its lookups; pass on "
            "LD_PRELOAD, or match its connections by address, port or sni");
    if (owner->resolver == RESOLVER_OWN)
        owner->told_instance = lookup_report_unseen(
            &scope, owner->told_instance,
            "the program resolves names without glibc, as Go, static and musl programs do, so snag "
            "does not see its lookups; match its connections by address, port or sni");
}

void resolvers_note_unseen(struct owner *owner, pid_t tid)
{
    uint64_t now_ns = loop_now_ns();
    struct scope scope = {&owner->identity, tie_snapshot(now_ns), .now_ns = now_ns};
    owner_follow_exec(owner, tid);
    owner->told_instance = lookup_report_unseen(
        &scope, owner->told_instance,
        "the process cannot reach the daemon's socket, so snag does not see its lookups; run snag "
        "as its user");
}
