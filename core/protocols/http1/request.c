#include "core/protocols/http1/request.h"

#include "core/base/glob.h"
#include "core/protocols/http1/head.h"
#include "core/protocols/http1/message.h"

#include <string.h>

OUT_OF_LINE static void split_absolute_target(struct request *request)
{
    struct text rest = request->target;
    struct text after_scheme = text_after(rest, text_find(rest, ':'));
    if (text_begins(after_scheme, TEXT("://")))
        rest = text_after(after_scheme, strlen("://"));
    else if (!text_is(request->method, TEXT("CONNECT")))
        return;
    struct text authority = text_first(rest, least(text_find(rest, '/'), text_find(rest, '?')));
    request->target = text_after(rest, authority.size);
    size_t at_sign = text_find(authority, '@');
    request->authority = at_sign < authority.size ? text_after(authority, at_sign + 1) : authority;
}

void request_parse(struct request *request, struct text head)
{
    struct text method = text_first(head, text_find(head, ' '));
    struct text rest = text_after(head, method.size);
    while (rest.size && rest.data[0] == ' ')
        rest = text_after(rest, 1);
    *request = (struct request){.head = head, .content = head, .method = method};
    request->target = text_first(rest, text_find(rest, ' '));

    if (rest.size && rest.data[0] != '/' && rest.data[0] != '*')
        split_absolute_target(request);
    request->path = text_first(request->target, text_find(request->target, '?'));
    if (!request->path.size)
        request->path = TEXT("/");
}

static struct text host_of(const struct request *request)
{
    return request->authority.size ? request->authority : head_value(request->head, TEXT("Host"));
}

OUT_OF_LINE static bool word_listed(const struct ruleset *set, struct span list, struct text word)
{
    const struct span *words = ruleset_at(set, list);
    for (uint32_t i = 0; i < list.count; i++)
        if (text_is(word, text_of(set, words[i])))
            return true;
    return false;
}

/* An IPv6 literal's brackets would read as a class in a glob, so equal text matches as well. */
static bool name_listed(const struct ruleset *set, struct span globs, struct text name)
{
    return ruleset_globs_match(set, globs, name.data, name.size, GLOB_ANY_CASE) ||
           word_listed(set, globs, name);
}

OUT_OF_LINE static bool host_listed(const struct ruleset *set, struct span globs, struct text host)
{
    if (name_listed(set, globs, host))
        return true;
    if (!text_begins(host, TEXT("[")))
        return name_listed(set, globs, text_first(host, text_find(host, ':')));
    size_t bracket = text_find(host, ']');
    return name_listed(set, globs, text_first(host, bracket + 1)) ||
           name_listed(set, globs, text_after(text_first(host, bracket), 1));
}

static bool path_listed(const struct ruleset *set, struct span globs, struct text path)
{
    return ruleset_globs_match(set, globs, path.data, path.size, GLOB_EXACT_CASE);
}

OUT_OF_LINE static bool has_field(const struct ruleset *set, const struct pair *wanted,
                                  struct text head)
{
    for (struct field field = {0}; head_next_named(head, text_of(set, wanted->first), &field);)
        if (!wanted->second.offset || text_equals(field.value, text_of(set, wanted->second)))
            return true;
    return false;
}

/* REG_STARTEND would spare the copy, but a host's sanitizer reads up to a NUL regardless. */
OUT_OF_LINE static bool regex_matches(const struct snapshot *snapshot, const struct rule *rule,
                                      struct text path)
{
    struct buffer terminated = {.runtime = snapshot->runtime};
    buffer_add(&terminated, path);
    const regex_t *regex = snapshot_regex(snapshot, rule);
    bool matches = regex && buffer_add(&terminated, TEXT("\0")) &&
                   regexec(regex, terminated.data, 0, NULL, 0) == 0;
    buffer_clear(&terminated);
    return matches;
}

bool request_matches(const struct request *request, const struct snapshot *snapshot,
                     const struct rule *rule)
{
    const struct ruleset *set = snapshot->set;
    const struct match *match = &rule->match;
    if (match->paths.count && !path_listed(set, match->paths, request->path))
        return false;
    if (match->exclude_paths.count && path_listed(set, match->exclude_paths, request->path))
        return false;
    if (match->methods.count && !word_listed(set, match->methods, request->method))
        return false;
    if (match->hosts.count && !host_listed(set, match->hosts, host_of(request)))
        return false;
    /* Under --tls, such a rule is meant for the requests inside the tunnel. */
    if (set->opens_tls && !match->methods.count && text_equals(request->method, TEXT("CONNECT")))
        return false;
    const struct pair *headers = ruleset_at(set, match->headers);
    for (uint32_t i = 0; i < match->headers.count; i++)
        if (!has_field(set, &headers[i], request->head))
            return false;
    return !match->path_regex.offset || regex_matches(snapshot, rule, request->path);
}

bool request_contains(const struct request *request, const struct ruleset *set,
                      const struct rule *rule)
{
    struct text wanted = text_of(set, rule->match.contains);
    return !wanted.size ||
           memmem(request->content.data, request->content.size, wanted.data, wanted.size);
}

static void copy_terminated(char *field, size_t capacity, struct text text)
{
    text = text_first(text, capacity - 1);
    memcpy(field, text.data, text.size);
    field[text.size] = '\0';
}

OUT_OF_LINE void request_describe(const struct request *request, struct request_label *label)
{
    copy_terminated(label->method, sizeof label->method, request->method);
    copy_terminated(label->host, sizeof label->host, host_of(request));
    copy_terminated(label->target, sizeof label->target,
                    request->target.size ? request->target : request->path);
}

void request_count(const struct request *request, struct scope *scope)
{
    atomic_fetch_add_explicit(&scope->identity->slot->requests, 1, memory_order_relaxed);
    if (!scope->snapshot->set->trace)
        return;
    struct request_label label;
    request_describe(request, &label);
    bool is_grpc = text_begins(head_value(request->head, TEXT("Content-Type")), GRPC_CONTENT_TYPE);
    scope_report(scope, EVENT_REQUEST, &label, is_grpc ? TRACE_GRPC : NULL);
}
