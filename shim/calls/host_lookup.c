#include "shim/calls/host_lookup.h"

#include "core/base/choice.h"
#include "core/rules/lookup.h"
#include "core/shared/names.h"
#include "shim/attach/attachment.h"
#include "shim/attach/mappings.h"
#include "shim/conn/ends.h"
#include "shim/drive/sweep.h"
#include "shim/runtime/guard.h"
#include "shim/runtime/kernel.h"
#include "shim/runtime/sandbox.h"

#include <arpa/inet.h>
#include <resolv.h>
#include <stdio.h>
#include <string.h>

/* How soon a lookup that waits notices that its rule has gone. */
#define NAP_NS (10 * NS_PER_MS)

static bool is_followed(void)
{
    return (attachment.started || attachment.only_looks_on) && sandbox_allows(NEED_CORE);
}

/* Enters the guard, and gives the scope the time and the rules in force. */
static bool enter(struct scope *scope)
{
    if (!is_followed() || !guard_enter())
        return false;
    scope->identity = &attachment.identity;
    scope->now_ns = now_ns();
    struct snapshot *newer = attachment_newer_snapshot(scope->snapshot, scope->now_ns);
    if (newer) {
        if (scope->snapshot && scope->snapshot->set->generation > newer->set->generation)
            scope_forget_firings(scope); /* it is another daemon's */
        snapshot_release(scope->snapshot);
        scope->snapshot = newer;
    }
    if (!scope->snapshot)
        guard_leave();
    return scope->snapshot;
}

static void find_daemon(void)
{
    if (attachment.only_looks_on)
        attachment_look_on();
    else
        sweep_find_daemon();
}

/* As long as libc would wait for one name server that is silent. */
static uint64_t patience_ns(void)
{
    struct __res_state resolver = {0};
    uint64_t seconds = (uint64_t)RES_TIMEOUT * RES_DFLRETRY;
    if (res_ninit(&resolver) == 0) {
        seconds = greatest((uint64_t)resolver.retrans, 1) * greatest((uint64_t)resolver.retry, 1);
        res_nclose(&resolver);
    }
    return seconds * NS_PER_S;
}

static bool times_out(const struct lookup *lookup)
{
    bool found = false;
    FOR_LIVE_FIRINGS (firing, lookup->unit)
        found |= text_equals(text_of(firing->snapshot->set, firing->step->dns), TEXT(DNS_TIMEOUT));
    return found;
}

/* Inside the guard, which it leaves while it sleeps. Returns NULL if it cannot come back. */
static const char *await_answer(struct lookup *lookup, bool *is_inside)
{
    uint64_t timeout_ns = 0;
    for (;;) {
        struct lookup_verdict verdict = lookup_judge(lookup, timeout_ns);
        bool lacks_timeout = !timeout_ns && times_out(lookup);
        if (!lacks_timeout && verdict.due_ns <= lookup->scope.now_ns)
            return verdict.answer;
        struct timespec nap = ns_timespec(least(verdict.due_ns - lookup->scope.now_ns, NAP_NS));
        guard_leave();
        if (lacks_timeout)
            timeout_ns = patience_ns();
        else
            REAL(ppoll)(NULL, 0, &nap, NULL);
        if (!(*is_inside = enter(&lookup->scope)))
            return NULL;
    }
}

static bool is_name(const char *name)
{
    return name && *name && strlen(name) < NAME_BYTES && !strchr(name, ':') &&
           !inet_aton(name, &(struct in_addr){0});
}

void host_lookup_begin(struct host_lookup *host, const char *name)
{
    int saved_errno = errno;
    struct lookup lookup = {0};
    *host = (struct host_lookup){.asked = name};
    if (!is_followed() || !is_name(name))
        return;
    find_daemon();
    bool is_inside = enter(&lookup.scope);
    const char *answer = NULL;
    if (is_inside) {
        names_spell(host->name, name);
        lookup_draw(&lookup, host->name);
        answer = await_answer(&lookup, &is_inside);
    }
    if (answer && strcmp(answer, DNS_NXDOMAIN) == 0)
        host->outcome = LOOKUP_NO_NAME;
    else if (answer && (strcmp(answer, DNS_SERVFAIL) == 0 || strcmp(answer, DNS_TIMEOUT) == 0))
        host->outcome = LOOKUP_TRY_AGAIN;
    else if (answer)
        host->asked = memcpy(host->address, answer, strnlen(answer, sizeof host->address - 1));
    host->is_stubbed = lookup.is_stubbed && !answer;
    if (is_inside) {
        unit_release(lookup.unit);
        snapshot_release(lookup.scope.snapshot);
        guard_leave();
    }
    errno = saved_errno;
}

/* Each name has an address of its own, so that `peer` tells them apart. It is on loopback, so that
 * a dial that no rule takes stays on this machine. */
bool host_lookup_stub(struct host_lookup *lookup)
{
    if (!lookup->is_stubbed)
        return false;
    unsigned bits = (unsigned)choice_hash(0, lookup->name, strlen(lookup->name));
    (void)snprintf(lookup->address, sizeof lookup->address, "127.%u.%u.%u", 64 + (bits >> 16) % 128,
                   (bits >> 8) % 256, 1 + bits % 254);
    lookup->asked = lookup->address;
    return true;
}

static void note(const struct host_lookup *lookup, const struct socket_address *found)
{
    struct address address = address_of(found);
    if (!*lookup->name || !guard_enter())
        return;
    struct name_table *names = mappings_names();
    if (!names)
        attachment_notice("out of memory: peer does not learn of this process's lookups");
    else if (!names_note(names, lookup->name, &address, now_ns()))
        attachment_notice("programs have resolved very many names, so peer forgets the oldest");
    guard_leave();
}

void host_lookup_found(const struct host_lookup *lookup, const struct addrinfo *list)
{
    for (struct socket_address found; list; list = list->ai_next)
        if (ends_copy(&found, list->ai_addr, list->ai_addrlen))
            note(lookup, &found);
}

void host_lookup_found_entry(const struct host_lookup *lookup, const struct hostent *entry)
{
    for (char **bytes = entry ? entry->h_addr_list : NULL; bytes && *bytes; bytes++) {
        struct socket_address found = {.storage.ss_family = (sa_family_t)entry->h_addrtype};
        if (entry->h_addrtype == AF_INET)
            memcpy(&found.v4.sin_addr, *bytes, sizeof found.v4.sin_addr);
        else
            memcpy(&found.v6.sin6_addr, *bytes, sizeof found.v6.sin6_addr);
        note(lookup, &found);
    }
}

void host_lookup_unseen(const char *reason)
{
    static _Atomic uint64_t told_instance;
    struct scope scope = {0};
    if (!enter(&scope))
        return;
    told_instance = lookup_report_unseen(&scope, told_instance, reason);
    snapshot_release(scope.snapshot);
    guard_leave();
}

OUT_OF_LINE void host_lookup_note_target(const struct sockaddr *address, socklen_t size)
{
    struct socket_address target;
    if (is_followed() && ends_copy(&target, address, size) &&
        (address->sa_family == AF_INET || address->sa_family == AF_INET6) &&
        address_port(&target) == NAMESERVER_PORT)
        host_lookup_unseen(
            "the process asks a name server by itself, as c-ares does, and snag sees "
            "only libc's lookups; match its connections by address or port");
}
