#include "control/hunt/journeys/page.h"

#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>

#define REQUESTS_NS (1500 * NS_PER_MS) /* more than the longest delay that a hunt tries */
#define SETTLINGS_MAX 8

extern const char probe_script[];
__asm__(".pushsection .rodata\nprobe_script: .incbin \"" PROBE_SCRIPT_PATH
        "\"\n.byte 0\n.popsection");

bool page_open(struct page *page, struct run *run)
{
    const struct subject *subject = run->trial->subject;
    struct origin origin = origin_settle(subject->base, run->server_port);
    *page = (struct page){run,
                          {run, page_note_event, page, .to_browser = -1, .from_browser = -1},
                          .origins = must(json_pack("[o]", tree_take_text(origin_text(&origin)))),
                          .in_flight = must(json_object()),
                          .writes = must(json_object()),
                          .typed = must(json_array())};
    for (size_t i = 0; i < subject->asked.origins.count; i++) {
        origin_read(subject->asked.origins.items[i], &origin);
        json_array_append_new(page->origins, tree_take_text(origin_text(&origin)));
    }
    struct devtools *devtools = &page->devtools;
    if (!devtools_open(devtools, page->origins))
        return false;
    /* Without the first, each accessible name that is asked for would build the whole tree. */
    static const char *const switches[] = {"Accessibility.enable", "Page.enable", "Runtime.enable",
                                           "Network.enable", "Fetch.enable"};
    for (size_t i = 0; i < sizeof switches / sizeof *switches; i++)
        devtools_send(devtools, switches[i], NULL);
    devtools_send(devtools, "Network.setExtraHTTPHeaders",
                  json_pack("{sO}", "headers", subject->headers));
    devtools_send(devtools, "Network.setBypassServiceWorker", json_pack("{sb}", "bypass", true));
    devtools_send(devtools, "Page.setInterceptFileChooserDialog",
                  json_pack("{sb}", "enabled", true));
    devtools_send(devtools, "Emulation.setFocusEmulationEnabled",
                  json_pack("{sb}", "enabled", true));
    json_decref(devtools_call(devtools, "Page.addScriptToEvaluateOnNewDocument",
                              json_pack("{ss ss}", "source", probe_script, "worldName", "snag")));
    return true;
}

void page_close(struct page *page)
{
    devtools_close(&page->devtools);
    json_t *parts[] = {page->origins, page->in_flight, page->writes,
                       page->held,    page->typed,     page->opening};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        json_decref(parts[i]);
    free(page->load_error);
}

json_t *page_ask(struct page *page, const char *function, json_t *arguments)
{
    json_t *values = must(json_array());
    FOR_ITEMS (argument, arguments)
        json_array_append_new(values, json_pack("{sO}", "value", argument));
    json_t *reply =
        page->world ? devtools_call(&page->devtools, "Runtime.callFunctionOn",
                                    json_pack("{so sI sO sb sb}", "functionDeclaration",
                                              json_sprintf("(...all) => snag.%s(...all)", function),
                                              "executionContextId", page->world, "arguments",
                                              values, "returnByValue", true, "awaitPromise", true))
                    : NULL;
    const char *failure =
        json_string_value(tree_at(reply, "/exceptionDetails/exception/description"));
    if (failure)
        snprintf(page->run->outcome->error, sizeof page->run->outcome->error,
                 "snag's script failed in this browser: %s", failure);
    json_t *value = json_incref(tree_at(reply, "/result/value"));
    json_decref(reply);
    json_decref(values);
    json_decref(arguments);
    return value;
}

bool page_confirms(struct page *page, const char *function, json_t *arguments)
{
    json_t *value = page_ask(page, function, arguments);
    bool does = json_is_true(value);
    json_decref(value);
    return does;
}

static bool is_loaded(void *page)
{
    return !((struct page *)page)->is_loading;
}

static bool is_idle(void *page)
{
    return is_loaded(page) && !json_object_size(((struct page *)page)->in_flight);
}

/* A request that stays is a long poll, or a fault's. A document that a fault holds is let go. */
void page_settle(struct page *page)
{
    struct run *run = page->run;
    uint64_t end_ns = clock_now_ns() + REQUESTS_NS;
    for (int i = 0; i < SETTLINGS_MAX; i++) {
        uint64_t now_ns = clock_now_ns();
        if (!devtools_wait(&page->devtools, is_idle, end_ns - least(now_ns, end_ns)) &&
            page->is_loading) {
            if (run_has_fired(run))
                run_lift_faults(run);
            page->devtools.is_lost |=
                !devtools_wait(&page->devtools, is_loaded, run->trial->subject->case_time_ns);
            end_ns = clock_now_ns() + REQUESTS_NS;
        }
        if ((page_confirms(page, "settle", NULL) && (is_idle(page) || clock_now_ns() >= end_ns)) ||
            page->devtools.is_lost)
            break;
    }
    json_object_clear(page->in_flight);
}

void page_hold(struct page *page, bool holds)
{
    FOR_ITEMS (id, page->held)
        devtools_send(&page->devtools, "Fetch.continueRequest", json_pack("{sO}", "requestId", id));
    json_decref(page->held);
    page->held = holds ? must(json_array()) : NULL;
}

json_t *page_picture(struct page *page)
{
    json_t *secrets = must(json_array());
    FOR_ITEMS (secret, page->run->trial->subject->secrets)
        json_array_append_new(secrets, json_string(json_string_value(secret)));
    bool hides = json_array_size(secrets);
    bool is_safe = !hides || page_confirms(page, "hide", json_pack("[O]", secrets));
    json_t *reply = is_safe ? devtools_call(&page->devtools, "Page.captureScreenshot",
                                            json_pack("{sb}", "optimizeForSpeed", true))
                            : NULL;
    if (hides)
        page_confirms(page, "hide", json_pack("[[]]"));
    json_t *picture = json_incref(json_object_get(reply, "data"));
    json_decref(reply);
    json_decref(secrets);
    return picture;
}
