/* What the page's events mean: for its state, for where it may go, and to the oracles. The
 * browser's own log, which has a line for each request that fails, is never asked for. */
#include "control/hunt/journeys/page.h"

#include "control/hunt/scrub.h"
#include "control/hunt/tale.h"
#include "control/openapi/regex.h"
#include "control/openapi/styles.h"
#include "control/rules/spelling.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <ctype.h>
#include <stdlib.h>

#define PLACE_BYTES 120
#define DETAIL_BYTES 1000
#define TYPED_MIN_BYTES 3
#define BOUNDARY "WebKitFormBoundary"

static const char *own_origin(const struct page *page)
{
    return json_string_value(json_array_get(page->origins, 0));
}

/* What follows the origin in the URL, or NULL if it is of another. */
static const char *within(const char *url, const char *origin)
{
    return strncmp(url, origin, strlen(origin)) == 0 && strchr("/?#", url[strlen(origin)])
               ? url + strlen(origin)
               : NULL;
}

static size_t typed_at(const struct page *page, const char *text)
{
    size_t size = 0;
    FOR_ITEMS (typed, page->typed)
        if (json_string_length(typed) >= TYPED_MIN_BYTES &&
            strncmp(text, json_string_value(typed), json_string_length(typed)) == 0)
            size = greatest(size, json_string_length(typed));
    return size;
}

/* A first line without what differs between two runs into one bug: the origin, numbers, and what
 * was typed. For free(). */
static char *place_of(const struct page *page, const char *text)
{
    char *scrubbed = scrub_values(
        &(struct scrubber){page->run->trial->subject->secrets, .keeps_paths = true}, text);
    struct writer place;
    FILE *out = writer_open(&place);
    for (const char *at = scrubbed;
         *at && *at != '\n' && (ftell(out) < PLACE_BYTES || (*at & 0xc0) == 0x80);) {
        size_t typed = typed_at(page, at);
        size_t digits = strspn(at, "0123456789");
        if (within(at, own_origin(page)))
            at = within(at, own_origin(page));
        else if (typed || digits)
            at += (fputs(typed ? "..." : "N", out), typed ?: digits);
        else
            fputc(*at++, out);
    }
    free(scrubbed);
    fputs(ftell(out) ? "" : "(no text)", out);
    return writer_close(&place);
}

static void object_to_text(struct page *page, const char *oracle, const char *text,
                           const json_t *frame)
{
    if (page->is_damaged)
        return;
    char *place = place_of(page, text);
    char *line = must(strndup(text, least(strcspn(text, "\n"), DETAIL_BYTES)));
    line[scrub_before_cut_secret(
        strlen(line) == DETAIL_BYTES ? page->run->trial->subject->secrets : NULL, line)] = '\0';
    const char *url = tree_text(frame, "url");
    tale_object(page->run, oracle, place,
                text_printf(*url ? "%s (%s:%lld)" : "%s", line,
                            within(url, own_origin(page)) ?: url,
                            json_integer_value(json_object_get(frame, "lineNumber")) + 1));
    free(line);
    free(place);
}

static void write_value(FILE *out, const json_t *remote)
{
    const json_t *value = json_object_get(remote, "description") ?: json_object_get(remote, "value") ?: json_object_get(remote, "type");
    char *text = value ? style_text(value) : NULL;
    fprintf(out, "%s%s", ftell(out) ? " " : "", text ?: "");
    free(text);
}

static void on_exception(struct page *page, const json_t *parameters)
{
    page->effects++; /* one finding is enough for a control that throws */
    const json_t *details = json_object_get(parameters, "exceptionDetails");
    struct writer text;
    write_value(writer_open(&text), json_object_get(details, "exception"));
    object_to_text(page,
                   strstr(tree_text(details, "text"), "(in promise)") ? "unhandled-rejection"
                                                                      : "uncaught-error",
                   *writer_close(&text) ? text.text : tree_text(details, "text"),
                   tree_at(details, "/stackTrace/callFrames/0") ?: details);
    free(text.text);
}

static void on_console(struct page *page, const json_t *parameters)
{
    if (!tree_says(parameters, "type", "error") && !tree_says(parameters, "type", "assert"))
        return;
    page->effects++;
    struct writer text;
    FILE *out = writer_open(&text);
    FOR_ITEMS (argument, json_object_get(parameters, "args"))
        write_value(out, argument);
    object_to_text(page, "console-error", writer_close(&text),
                   tree_at(parameters, "/stackTrace/callFrames/0"));
    free(text.text);
}

static bool is_main(const struct page *page, const json_t *object)
{
    return json_equal(json_object_get(object, "frameId"), page->devtools.frame);
}

static bool is_write(const json_t *request)
{
    return !regex_matches("^(GET|HEAD|OPTIONS)$", tree_text(request, "method"));
}

/* The headers without those of --header, which are for the page's own origin alone. */
static json_t *headers_for_others(const struct page *page, const json_t *request)
{
    json_t *headers = must(json_array());
    FOR_MEMBERS (name, value, json_object_get(request, "headers"))
        if (!subject_header(page->run->trial->subject, name))
            json_array_append_new(headers, json_pack("{ss sO}", "name", name, "value", value));
    return headers;
}

/* The page itself stays on its own origin. `type_name` is that of the parameter with the type. */
static bool is_allowed(const struct page *page, const json_t *parameters, const char *type_name)
{
    const char *url = tree_text(json_object_get(parameters, "request"), "url");
    bool leaves = tree_says(parameters, type_name, "Document") && is_main(page, parameters);
    FOR_ITEMS (origin, page->origins)
        if (within(url, json_string_value(origin)))
            return !origin_index || !leaves;
    return false;
}

/* A navigation that is aborted leaves the page as it is. */
static void on_paused(struct page *page, const json_t *parameters)
{
    const json_t *request = json_object_get(parameters, "request");
    const char *url = tree_text(request, "url");
    json_t *id = json_object_get(parameters, "requestId");
    bool is_own = within(url, own_origin(page));
    if (!is_allowed(page, parameters, "resourceType")) {
        const char *host = strstr(url, "//") ? strstr(url, "//") + 2 : url;
        char *origin = must(strndup(url, (size_t)(host - url) + strcspn(host, "/?#")));
        tale_count(page->run, "blocked", origin);
        free(origin);
        devtools_send(&page->devtools, "Fetch.failRequest",
                      json_pack("{sO ss}", "requestId", id, "errorReason",
                                tree_says(parameters, "resourceType", "Document")
                                    ? "Aborted"
                                    : "BlockedByClient"));
    } else if (is_own && page->held && is_write(request)) {
        json_array_append(page->held, id);
    } else {
        devtools_send(&page->devtools, "Fetch.continueRequest",
                      json_pack("{sO so*}", "requestId", id, "headers",
                                is_own ? NULL : headers_for_others(page, request)));
    }
}

/* What makes two requests the same, for free(). NULL if its body is not known, or if it has a key
 * by which the server can tell a repeat. */
static char *identity_of(const json_t *request)
{
    FOR_MEMBERS (name, value, json_object_get(request, "headers"))
        if (strcasestr(name, "idempoten"))
            return NULL;
    bool is_plain_form = tree_says(json_object_get(request, "headers"), "Content-Type",
                                   "application/x-www-form-urlencoded");
    if (tree_flag(request, "hasPostData") && !json_object_get(request, "postData") &&
        !is_plain_form)
        return NULL;
    char *identity = text_printf("%s %s %s", tree_text(request, "method"),
                                 tree_text(request, "url"), tree_text(request, "postData"));
    for (char *at = identity; (at = strstr(at, BOUNDARY));)
        for (at += strlen(BOUNDARY); isalnum((unsigned char)*at); at++)
            *at = '0';
    return identity;
}

static void note_write(struct page *page, const json_t *request, const char *path, json_t *id)
{
    char *identity = identity_of(request);
    if (identity && json_object_get(page->writes, identity) && !page->is_damaged) {
        char *route = text_printf("%s %s", tree_text(request, "method"), path);
        char *place = place_of(page, route);
        tale_object(page->run, "double-submit", place,
                    text_printf("One step sent %s twice, with the same body", route));
        free(place);
        free(route);
    }
    if (identity)
        json_object_set(page->writes, identity, id);
    free(identity);
}

static void on_request(struct page *page, const json_t *parameters)
{
    const json_t *request = json_object_get(parameters, "request");
    const char *type = tree_text(parameters, "type");
    const char *own = within(tree_text(request, "url"), own_origin(page));
    const char *rest = own ?: tree_text(request, "url");
    char *path = must(strndup(rest, strcspn(rest, "?#")));
    page->effects++;
    page->opening = page->opening ?: json_incref(json_object_get(parameters, "requestId"));
    if (!regex_matches("^(EventSource|Media|Ping|Other)$", type))
        json_object_set_new(page->in_flight, tree_text(parameters, "requestId"), json_true());
    if (own && regex_matches("^(Fetch|XHR|EventSource)$", type))
        json_object_set_new(page->run->aimed_paths, path, json_true());
    if (is_write(request) && regex_matches("^(Fetch|XHR|Document)$", type) &&
        is_allowed(page, parameters, "type"))
        note_write(page, request, path, json_object_get(parameters, "requestId"));
    free(path);
}

static void note_loss(struct page *page, const json_t *parameters, char *why)
{
    const char *type = tree_text(parameters, "type");
    page->is_damaged |=
        regex_matches("^(Document|Script|Stylesheet)$", type) && run_has_fired(page->run);
    if (json_equal(json_object_get(parameters, "requestId"), page->opening) && !page->load_error)
        page->load_error = why;
    else
        free(why);
}

/* A request that the server has turned down may be sent again. */
static void on_response(struct page *page, const json_t *parameters)
{
    int status = (int)json_integer_value(tree_at(parameters, "/response/status"));
    if (status < 400)
        return;
    note_loss(page, parameters, text_printf("the answer was %d", status));
    FOR_MEMBERS (identity, id, page->writes)
        if (json_equal(id, json_object_get(parameters, "requestId"))) {
            json_object_del(page->writes, identity);
            break;
        }
}

static void on_request_end(struct page *page, const json_t *parameters)
{
    json_object_del(page->in_flight, tree_text(parameters, "requestId"));
    if (*tree_text(parameters, "errorText") && !tree_flag(parameters, "canceled"))
        note_loss(page, parameters, text_printf("%s", tree_text(parameters, "errorText")));
}

static void on_context(struct page *page, const json_t *parameters)
{
    const json_t *context = json_object_get(parameters, "context");
    if (tree_says(context, "name", "snag") && is_main(page, json_object_get(context, "auxData")))
        page->world = json_integer_value(json_object_get(context, "id"));
}

static void on_new_document(struct page *page, const json_t *parameters)
{
    (void)parameters;
    page->world = 0;
    json_object_clear(page->in_flight); /* those of the old one are never said to end */
}

static void on_start_of_load(struct page *page, const json_t *parameters)
{
    page->is_loading |= is_main(page, parameters);
}

static void on_end_of_load(struct page *page, const json_t *parameters)
{
    page->is_loading &= !is_main(page, parameters);
}

static void on_effect(struct page *page, const json_t *parameters)
{
    (void)parameters;
    page->effects++;
}

static void on_dialog(struct page *page, const json_t *parameters)
{
    on_effect(page, parameters);
    devtools_send(&page->devtools, "Page.handleJavaScriptDialog",
                  json_pack("{sb ss}", "accept", true, "promptText", "sample"));
}

static void on_crash(struct page *page, const json_t *parameters)
{
    (void)parameters;
    page->devtools.is_lost = true;
}

void page_note_event(const char *method, const json_t *parameters, void *page)
{
    static const struct {
        const char *method;
        void (*take)(struct page *page, const json_t *parameters);
    } takers[] = {
        {"Runtime.exceptionThrown", on_exception},
        {"Runtime.consoleAPICalled", on_console},
        {"Runtime.executionContextCreated", on_context},
        {"Runtime.executionContextsCleared", on_new_document},
        {"Fetch.requestPaused", on_paused},
        {"Network.requestWillBeSent", on_request},
        {"Network.responseReceived", on_response},
        {"Network.loadingFinished", on_request_end},
        {"Network.loadingFailed", on_request_end},
        {"Network.webSocketCreated", on_effect},
        {"Network.webSocketFrameSent", on_effect},
        {"Page.frameStartedLoading", on_start_of_load},
        {"Page.frameStoppedLoading", on_end_of_load},
        {"Page.frameRequestedNavigation", on_effect},
        {"Page.windowOpen", on_effect},
        {"Page.downloadWillBegin", on_effect},
        {"Page.fileChooserOpened", on_effect},
        {"Page.javascriptDialogOpening", on_dialog},
        {"Inspector.targetCrashed", on_crash},
    };
    for (size_t i = 0; i < sizeof takers / sizeof *takers; i++)
        if (strcmp(method, takers[i].method) == 0)
            takers[i].take(page, parameters);
}
