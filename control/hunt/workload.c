#include "control/hunt/workload.h"

#include "control/hunt/scrub.h"
#include "control/openapi/regex.h"
#include "control/rules/spelling.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>

#define HEADER_LINE "^[-!#$%&'*+.^_`|~0-9A-Za-z]+:[^\\x00-\\x08\\x0a-\\x1f\\x7f]*$"
#define FRAMING_HEADER "(?i)^(content-length|transfer-encoding|connection):"

static bool lists(const char *list, const char *name, size_t size)
{
    for (size_t length; *(list += strspn(list, ", ")); list += length)
        if ((length = strcspn(list, ", ")) == size && strncmp(list, name, size) == 0)
            return true;
    return false;
}

bool workload_heeds(const struct subject *subject, const char *oracle)
{
    const struct option_list *skipped = &subject->asked.skipped_oracles;
    for (size_t i = 0; i < skipped->count; i++)
        if (lists(skipped->items[i], oracle, strlen(oracle)))
            return false;
    return true;
}

static bool knows_oracles(const struct subject *subject)
{
    const struct option_list *skipped = &subject->asked.skipped_oracles;
    for (size_t i = 0; i < skipped->count; i++)
        for (const char *name = skipped->items[i]; *(name += strspn(name, ", "));
             name += strcspn(name, ", "))
            if (!lists(subject->workload->oracles, name, strcspn(name, ", "))) {
                usage_error("--skip-oracle: unknown oracle '%.*s'; the oracles are %s",
                            (int)strcspn(name, ", "), name, subject->workload->oracles);
                return false;
            }
    return true;
}

static const char *misuse(const struct subject *subject)
{
    const struct workload_options *asked = &subject->asked;
    int count = !!asked->openapi + !!asked->browse + !!json_array_size(subject->command);
    if (count != 1)
        return count ? "give only one of CMD, --openapi and --browse"
                     : "give a CMD after --, or else --openapi or --browse";
    if (asked->mutates_spec && !(asked->openapi && subject->server))
        return "--mutate-spec needs --openapi, and a --server that loads $SNAG_OPENAPI";
    if ((asked->loading_time || asked->origins.count) && !asked->browse)
        return "--loading-time and --allow-origin need --browse";
    if (json_array_size(subject->command))
        return asked->base_url || asked->header_names.count || asked->skipped_oracles.count
                   ? "--base-url, --header and --skip-oracle need --openapi or --browse"
                   : NULL;
    return subject->server || (asked->base_url && *asked->base_url != '/')
               ? NULL
               : "give a --server to start, or the --base-url of one that runs";
}

bool workload_open(struct subject *subject)
{
    const struct workload_options *asked = &subject->asked;
    subject->workload = asked->openapi  ? &request_workload
                        : asked->browse ? &journey_workload
                                        : &command_workload;
    const char *problem = misuse(subject);
    if (problem) {
        usage_error("%s", problem);
        return false;
    }
    if (!workload_has_actions(subject))
        return true;
    if ((problem = origin_read(asked->base_url ?: "", &subject->base))) {
        usage_error("--base-url %s", problem);
        return false;
    }
    return knows_oracles(subject) && subject->workload->open(subject);
}

static void keep_secret(json_t *secrets, const char *text)
{
    if (strlen(text) >= SECRET_MIN_BYTES && strlen(text) <= SECRET_MAX_BYTES)
        json_array_append_new(secrets, json_string_nocheck(text));
}

/* A server may repeat a token without its scheme, or one cookie of several. */
static void keep_secrets(json_t *secrets, const char *name, char *value)
{
    keep_secret(secrets, value);
    if (strcasestr(name, "authorization") && strchr(value, ' '))
        keep_secret(secrets, strrchr(value, ' ') + 1);
    for (char *cookie; !strcasecmp(name, "cookie") && (cookie = strsep(&value, ";"));)
        keep_secret(secrets, strchr(cookie, '=') ? strchr(cookie, '=') + 1 : "");
}

bool workload_take_headers(struct subject *subject, const struct option_list *lines)
{
    subject->headers = must(json_object());
    for (size_t i = 0; i < lines->count; i++) {
        if (!regex_matches(HEADER_LINE, lines->items[i]) ||
            regex_matches(FRAMING_HEADER, lines->items[i])) {
            usage_error("--header number %zu must be 'Name: value', on one line, and leave the "
                        "framing to snag",
                        i + 1);
            return false;
        }
        char *name = must(strdup(lines->items[i]));
        char *value = name;
        strsep(&value, ":");
        value = trim(value);
        bool is_new = !subject_header(subject, name);
        if (is_new)
            json_object_set_new(subject->headers, name, json_string(value));
        else
            usage_error("--header %s is given twice; join its values in one", name);
        keep_secrets(subject->secrets, name, value);
        free(name);
        if (!is_new)
            return false;
    }
    struct option_list *names = &subject->asked.header_names;
    names->items = must(reallocarray(names->items, lines->count + 1, sizeof *names->items));
    FOR_MEMBERS (name, value, subject->headers)
        names->items[names->count++] = name;
    return true;
}
