#include "core/protocols/http1/request.h"

#include "core/base/glob.h"
#include "core/protocols/http1/head.h"
#include "core/protocols/http1/message.h"
#include "core/protocols/http1/percent.h"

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

OUT_OF_LINE static bool decoded_path_listed(const struct snapshot *snapshot, struct span list,
                                            struct text path)
{
    const struct span *globs = ruleset_at(snapshot->set, list);
    struct buffer decoded = {.runtime = snapshot->runtime};
    struct buffer glob = {.runtime = snapshot->runtime};
    percent_decode(&decoded, path, PERCENT_IN_PATH);
    bool is_listed = false;
    for (uint32_t i = 0; !is_listed && i < list.count; i++) {
        glob.size = 0;
        percent_decode(&glob, text_of(snapshot->set, globs[i]), PERCENT_IN_GLOB);
        is_listed = buffer_add(&glob, TEXT("\0")) && !glob.failed && !decoded.failed &&
                    glob_match(glob.data, decoded.data, decoded.size, GLOB_EXACT_CASE);
    }
    buffer_clear(&decoded);
    buffer_clear(&glob);
    return is_listed;
}

/* As it was sent, or else with the path and the globs both decoded. */
static bool path_listed(const struct snapshot *snapshot, const struct rule *rule, struct span globs,
                        struct text path)
{
    return ruleset_globs_match(snapshot->set, globs, path.data, path.size, GLOB_EXACT_CASE) ||
           ((rule->has_percent || text_find(path, '%') < path.size) &&
            decoded_path_listed(snapshot, globs, path));
}

static bool glob_holds(const struct ruleset *set, const struct pair *wanted, struct text value)
{
    return !wanted->second.offset ||
           glob_match(ruleset_at(set, wanted->second), value.data, value.size, GLOB_EXACT_CASE);
}

static bool has_parameter(const struct snapshot *snapshot, const struct pair *wanted,
                          struct text target)
{
    struct buffer decoded = {.runtime = snapshot->runtime};
    bool has = false;
    for (struct text rest = text_after(target, text_find(target, '?') + 1); !has && rest.size;) {
        struct text parameter = text_first(rest, text_find(rest, '&'));
        struct text name = text_first(parameter, text_find(parameter, '='));
        rest = text_after(rest, parameter.size + 1);
        decoded.size = 0;
        percent_decode(&decoded, name, PERCENT_IN_QUERY);
        if (!text_equals(buffer_text(&decoded), text_of(snapshot->set, wanted->first)))
            continue;
        decoded.size = 0;
        percent_decode(&decoded, text_after(parameter, name.size + 1), PERCENT_IN_QUERY);
        has = glob_holds(snapshot->set, wanted, buffer_text(&decoded));
    }
    buffer_clear(&decoded);
    return has;
}

static bool has_field(const struct ruleset *set, const struct pair *wanted, bool is_glob,
                      struct text head)
{
    for (struct field field = {0}; head_next_named(head, text_of(set, wanted->first), &field);)
        if (is_glob
                ? glob_holds(set, wanted, field.value)
                : !wanted->second.offset || text_equals(field.value, text_of(set, wanted->second)))
            return true;
    return false;
}

OUT_OF_LINE static bool has_pairs(const struct request *request, const struct snapshot *snapshot,
                                  const struct match *match)
{
    const struct ruleset *set = snapshot->set;
    const struct pair *headers = ruleset_at(set, match->headers);
    const struct pair *globs = ruleset_at(set, match->header_globs);
    const struct pair *queries = ruleset_at(set, match->queries);
    bool has = true;
    for (uint32_t i = 0; has && i < match->headers.count; i++)
        has = has_field(set, &headers[i], false, request->head);
    for (uint32_t i = 0; has && i < match->header_globs.count; i++)
        has = has_field(set, &globs[i], true, request->head);
    for (uint32_t i = 0; has && i < match->queries.count; i++)
        has = has_parameter(snapshot, &queries[i], request->target);
    return has;
}

OUT_OF_LINE bool request_is_preflight(const struct request *request)
{
    return text_equals(request->method, TEXT("OPTIONS")) &&
           head_value(request->head, TEXT("Access-Control-Request-Method")).size;
}

/* REG_STARTEND would spare the copy, but a host's sanitizer reads up to a NUL regardless. */
OUT_OF_LINE static bool regex_matches(const struct snapshot *snapshot, const struct rule *rule,
                                      struct text path)
{
    struct buffer terminated = {.runtime = snapshot->runtime};
    buffer_add(&terminated, path);
    const regex_t *regex = snapshot_regex(snapshot, rule);
    buffer_add(&terminated, TEXT("\0"));
    percent_decode(&terminated, path, PERCENT_IN_PATH);
    bool matches = regex && buffer_add(&terminated, TEXT("\0")) && !terminated.failed &&
                   (regexec(regex, terminated.data, 0, NULL, 0) == 0 ||
                    (terminated.size != 2 * (path.size + 1) &&
                     regexec(regex, terminated.data + path.size + 1, 0, NULL, 0) == 0));
    buffer_clear(&terminated);
    return matches;
}

bool request_matches(const struct request *request, const struct snapshot *snapshot,
                     const struct rule *rule)
{
    const struct ruleset *set = snapshot->set;
    const struct match *match = &rule->match;
    if (match->paths.count && !path_listed(snapshot, rule, match->paths, request->path))
        return false;
    if (match->exclude_paths.count &&
        path_listed(snapshot, rule, match->exclude_paths, request->path))
        return false;
    if (match->methods.count && !word_listed(set, match->methods, request->method))
        return false;
    if (match->hosts.count && !host_listed(set, match->hosts, host_of(request)))
        return false;
    /* Under --tls, such a rule is meant for the requests inside the tunnel. */
    if (set->opens_tls && !match->methods.count && text_equals(request->method, TEXT("CONNECT")))
        return false;
    /* A page would see a network error, and not the answer. */
    if ((rule->effects & ANSWER_EFFECTS) && !match->methods.count && request_is_preflight(request))
        return false;
    if (!has_pairs(request, snapshot, match))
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

/* False if it had to be cut. */
static bool copy_terminated(char *field, size_t capacity, struct text text)
{
    struct text kept = text_first(text, capacity - 1);
    memcpy(field, kept.data, kept.size);
    field[kept.size] = '\0';
    return kept.size == text.size;
}

static bool is_grpc(const struct request *request)
{
    return text_equals(request->method, TEXT("POST")) &&
           text_begins(head_value(request->head, TEXT("Content-Type")), GRPC_CONTENT_TYPE);
}

OUT_OF_LINE void request_describe(const struct request *request, struct request_label *label)
{
    label->marks = is_grpc(request) ? MARK_GRPC : 0;
    copy_terminated(label->method, sizeof label->method, request->method);
    if (!copy_terminated(label->host, sizeof label->host, host_of(request)))
        label->marks |= MARK_SHORT_HOST;
    if (!copy_terminated(label->target, sizeof label->target,
                         request->target.size ? request->target : request->path))
        label->marks |= MARK_SHORT_TARGET;
}

void request_count(const struct request *request, struct scope *scope)
{
    atomic_fetch_add_explicit(&scope->identity->slot->requests, 1, memory_order_relaxed);
    if (!scope->snapshot->set->trace)
        return;
    struct request_label label;
    request_describe(request, &label);
    scope_report(scope, EVENT_REQUEST, &label, label.marks & MARK_GRPC ? TRACE_GRPC : NULL);
}
