#include "control/hunt/journeys/steps.h"

#include "control/hunt/scenario.h"
#include "control/hunt/tale.h"
#include "control/hunt/workload.h"
#include "control/openapi/schema.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>

#define HEIGHT_PIXELS 800
#define TABS_MAX 60
#define SHOWN_LETTERS_MAX 60
#define BETWEEN_PRESSES_NS (40 * NS_PER_MS)
#define EFFECT_NS (400 * NS_PER_MS) /* a handler may be debounced */
#define LINGER_NS (200 * NS_PER_MS)
#define POLL_NS (50 * NS_PER_MS)

static void call(struct journey *journey, const char *method, json_t *parameters)
{
    json_decref(devtools_call(&journey->page.devtools, method, parameters));
}

static void linger(struct journey *journey, uint64_t duration_ns)
{
    devtools_wait(&journey->page.devtools, NULL, duration_ns);
}

static const char *path_of(const struct journey *journey)
{
    return *tree_text(journey->view, "path") ? tree_text(journey->view, "path")
                                             : journey->run->trial->subject->asked.browse;
}

static void take_pictures(struct journey *journey)
{
    struct failure wanted = journey->run->trial->wanted;
    json_t *picture = NULL;
    FOR_ITEMS (objection, json_object_get(journey->run->tale, "objections"))
        if (!json_object_get(objection, "screenshot") &&
            (!*wanted.expect || failure_matches(tale_failure(objection), wanted)) &&
            (picture || (picture = page_picture(&journey->page))))
            json_object_set(objection, "screenshot", picture);
    json_decref(picture);
}

/* Its time counts from when the faults are lifted, which is as soon as one has had its effect. */
static void await_loading(struct journey *journey)
{
    struct run *run = journey->run;
    uint64_t limit_ns = run->trial->subject->loading_ns;
    uint64_t start_ns = clock_now_ns();
    json_t *sign;
    bool has_waited = false;
    while (json_is_string(sign = page_ask(&journey->page, "loadingSign", NULL)) &&
           !journey->page.is_damaged &&
           !tale_find(run->tale, failure_at("endless-loading", json_string_value(sign)))) {
        if (!run->are_faults_lifted && run_has_fired(run)) {
            run_lift_faults(run);
            start_ns = clock_now_ns();
        }
        if (clock_now_ns() - start_ns >= limit_ns) {
            tale_object(
                run, "endless-loading", json_string_value(sign),
                text_printf("It was still there after --loading-time, with no fault in force"));
            break;
        }
        json_decref(sign);
        linger(journey, POLL_NS);
        has_waited = true;
    }
    json_decref(sign);
    if (has_waited)
        page_settle(&journey->page);
}

static void look(struct journey *journey)
{
    struct run *run = journey->run;
    struct page *page = &journey->page;
    if (workload_heeds(run->trial->subject, "endless-loading"))
        await_loading(journey);
    json_t *view = page_ask(page, "look", NULL);
    if (page->devtools.is_lost && !run->stopped && !run_has_lost_server(run))
        tale_object(run, "hang", path_of(journey),
                    text_printf("The page stopped answering, or its tab crashed"));
    if (page->devtools.is_lost)
        tale_spoil(run);
    if (!json_equal(json_object_get(view, "origin"), json_array_get(page->origins, 0)))
        json_object_clear(view);
    json_decref(journey->view);
    journey->view = view;
    FOR_ITEMS (flaw, page->is_damaged ? NULL : json_object_get(view, "flaws"))
        tale_object(run, tree_text(flaw, "oracle"), tree_text(flaw, "place"),
                    text_printf("%s", tree_text(flaw, "detail")));
    FOR_ITEMS (control, json_object_get(view, "controls"))
        tale_note_trait(run, path_of(journey), tree_text(control, "label"));
    if (json_object_size(view))
        tale_count(run, "pages", path_of(journey));
    json_object_set_new(run->tale, "last", json_pack("{ss}", "place", path_of(journey)));
    take_pictures(journey);
}

static void press_key(struct journey *journey, const char *key, int code)
{
    for (int i = 0; i < 2; i++)
        call(journey, "Input.dispatchKeyEvent",
             json_pack("{ss ss ss si ss}", "type", i ? "keyUp" : "keyDown", "key", key, "code", key,
                       "windowsVirtualKeyCode", code, "text", !i && code == '\r' ? "\r" : ""));
}

static json_t *mouse_event(const char *type, const json_t *aim, int count)
{
    return json_pack("{ss sO sO ss si}", "type", type, "x", json_object_get(aim, "x"), "y",
                     json_object_get(aim, "y"), "button", count ? "left" : "none", "clickCount",
                     count);
}

static void click(struct journey *journey, const json_t *aim, int count)
{
    devtools_send(&journey->page.devtools, "Input.dispatchMouseEvent",
                  mouse_event("mousePressed", aim, count));
    call(journey, "Input.dispatchMouseEvent", mouse_event("mouseReleased", aim, count));
}

static bool has_had_effect(struct journey *journey, uint64_t effects)
{
    return journey->page.effects != effects ||
           !page_confirms(&journey->page, "isUnchanged", NULL) || journey->page.effects != effects;
}

/* A control may have nothing to do just now. So the search wants two idle presses and no other
 * before it objects, and any run in which it acts is a pardon. */
static void judge_press(struct journey *journey, const char *label, uint64_t effects)
{
    struct run *run = journey->run;
    json_int_t idle = json_integer_value(json_object_get(journey->presses, label));
    if (idle < 0 || run_has_fired(run) || !workload_heeds(run->trial->subject, "dead-control"))
        return;
    if (!has_had_effect(journey, effects))
        linger(journey, EFFECT_NS);
    bool acts = has_had_effect(journey, effects);
    json_object_set_new(journey->presses, label, json_integer(acts ? -1 : idle + 1));
    if (acts)
        tale_pardon(run, "dead-control", label);
    else
        tale_spoil(run);
    if (!acts && (idle || failure_equal(run->trial->wanted, failure_at("dead-control", label))))
        tale_object(run, "dead-control", label,
                    text_printf("Pressing it changed nothing on the page, and sent no request"));
}

/* The first request is held until the second press, as it would be on a slower network. */
static bool press(struct journey *journey, const json_t *step)
{
    struct page *page = &journey->page;
    json_t *aim = page_ask(page, "aim", json_pack("[s]", tree_text(step, "press")));
    bool is_there = json_is_object(aim);
    bool is_twice = tree_flag(step, "twice");
    if (is_there) {
        tale_add_action(
            journey->run, step,
            text_printf("Press %s%s", tree_text(step, "press"), is_twice ? " twice, quickly" : ""));
        call(journey, "Input.dispatchMouseEvent", mouse_event("mouseMoved", aim, 0));
        page_confirms(page, "mark", NULL);
        uint64_t effects = page->effects;
        page_hold(page, is_twice);
        for (int count = 1; count <= 1 + is_twice; count++) {
            click(journey, aim, count);
            linger(journey, is_twice ? BETWEEN_PRESSES_NS : 0);
        }
        page_hold(page, false);
        page_settle(page);
        if (tree_flag(aim, "must_act"))
            judge_press(journey, tree_text(aim, "label"), effects);
    }
    json_decref(aim);
    return is_there;
}

/* For free(). */
static char *fill_words(const json_t *step)
{
    const char *text = tree_text(step, "text");
    const char *field = tree_text(step, "fill");
    const char *then = tree_flag(step, "enter") ? ", and press Enter" : "";
    size_t length = schema_length(text, strlen(text));
    if (length > SHOWN_LETTERS_MAX)
        return text_printf("Fill %s with %zu characters%s", field, length, then);
    return length ? text_printf("Fill %s with \"%s\"%s", field, text, then)
                  : text_printf("Empty %s%s", field, then);
}

static bool fill(struct journey *journey, const json_t *step)
{
    const char *text = tree_text(step, "text");
    json_t *needs_typing =
        page_ask(&journey->page, "prepare", json_pack("[ss]", tree_text(step, "fill"), text));
    if (!json_is_boolean(needs_typing))
        return false;
    tale_add_action(journey->run, step, fill_words(step));
    json_array_append_new(journey->page.typed, json_string(text));
    if (json_is_true(needs_typing) && *text)
        call(journey, "Input.insertText", json_pack("{ss}", "text", text));
    else if (json_is_true(needs_typing))
        press_key(journey, "Delete", 46);
    if (tree_flag(step, "enter"))
        press_key(journey, "Enter", '\r');
    page_settle(&journey->page);
    return true;
}

/* Where the styles leave a doubt, the pixels decide. */
static void judge_focus(struct journey *journey, const char *place)
{
    struct page *page = &journey->page;
    json_t *with = page_picture(page);
    page_confirms(page, "blur", NULL);
    json_t *without = page_picture(page);
    json_t *objection =
        json_equal(with, without) && !page->is_damaged
            ? tale_object(
                  journey->run, "invisible-focus", place,
                  text_printf("The page looks the same whether or not it has the keyboard's focus"))
            : NULL;
    json_object_set(objection, "screenshot", with);
    json_decref(with);
    json_decref(without);
}

static void tab_through(struct journey *journey)
{
    json_t *seen = must(json_object());
    bool judges = workload_heeds(journey->run->trial->subject, "invisible-focus");
    for (int i = 0, strays = 0; i < TABS_MAX && strays < 2 && !journey_is_over(journey); i++) {
        press_key(journey, "Tab", 9);
        json_t *focus = page_ask(&journey->page, "focus", NULL);
        const char *place = tree_text(focus, "place");
        char *index = text_printf("%llu", (unsigned long long)scenario_number(focus, "index"));
        strays += !*place ? 1 : json_object_get(seen, index) ? 2 : 0;
        if (*place && judges && !tree_flag(focus, "is_plain") && !json_object_get(seen, place)) {
            json_object_set_new(seen, place, json_true());
            judge_focus(journey, place);
        }
        json_object_set_new(seen, index, json_true());
        free(index);
        json_decref(focus);
    }
    json_decref(seen);
    page_settle(&journey->page);
}

static void resize(struct journey *journey, int width)
{
    journey->width = width;
    call(journey, "Emulation.setDeviceMetricsOverride",
         json_pack("{si si si sb}", "width", width, "height", HEIGHT_PIXELS, "deviceScaleFactor", 1,
                   "mobile", false));
}

static char *start_url(const struct journey *journey)
{
    const struct subject *subject = journey->run->trial->subject;
    int size = (int)strlen(subject->base.path);
    return text_printf("%s%.*s%s", json_string_value(json_array_get(journey->page.origins, 0)),
                       size - (size && subject->base.path[size - 1] == '/'), subject->base.path,
                       subject->asked.browse);
}

static void open_start(struct journey *journey)
{
    struct page *page = &journey->page;
    page->is_loading = true;
    devtools_send(&page->devtools, "Page.navigate",
                  json_pack("{so}", "url", tree_take_text(start_url(journey))));
    page_settle(page);
}

void journey_take(struct journey *journey, const json_t *step)
{
    struct run *run = journey->run;
    uint64_t width = scenario_number(step, "width");
    json_object_clear(journey->page.writes);
    bool is_done = true;
    if (json_object_get(step, "press")) {
        is_done = press(journey, step);
    } else if (json_object_get(step, "fill")) {
        is_done = fill(journey, step);
    } else if (tree_flag(step, "tab")) {
        tale_add_action(run, step, text_printf("Move through the page with the Tab key"));
        tab_through(journey);
    } else if (tree_flag(step, "reopen")) {
        tale_add_action(run, step, text_printf("Open %s again", run->trial->subject->asked.browse));
        open_start(journey);
    } else if ((is_done = width && width <= WIDE_PIXELS)) {
        tale_add_action(run, step, text_printf("Make the window %d pixels wide", (int)width));
        resize(journey, (int)width);
        page_settle(&journey->page);
    }
    tale_count(run, is_done ? "taken" : "skipped",
               is_done ? "steps" : "its control is not on the page, or is covered");
    look(journey);
}

bool journey_is_over(struct journey *journey)
{
    return tale_is_over(journey->run) || journey->page.devtools.is_lost || journey->page.is_damaged;
}

bool journey_begin(struct journey *journey, struct run *run)
{
    *journey = (struct journey){run, .presses = must(json_object()), .tried = must(json_object())};
    if (!page_open(&journey->page, run))
        return false;
    json_object_set_new(run->tale, "opening",
                        json_sprintf("Open %s", run->trial->subject->asked.browse));
    resize(journey, WIDE_PIXELS);
    open_start(journey);
    look(journey);
    const char *why = journey->page.load_error
                          ?: journey->view && !json_object_size(journey->view)
                             ? "it leads to another origin"
                             : NULL;
    if (!why || journey->page.is_damaged || run_has_lost_server(run) || run->outcome->error[0])
        return true;
    char *url = start_url(journey);
    snprintf(run->outcome->error, sizeof run->outcome->error, "cannot open %s: %s", url, why);
    free(url);
    return false;
}

/* An error may come a moment after the step that caused it. */
void journey_end(struct journey *journey)
{
    if (journey->page.devtools.session && !journey_is_over(journey)) {
        linger(journey, LINGER_NS);
        look(journey);
    }
    page_close(&journey->page);
    json_decref(journey->view);
    json_decref(journey->presses);
    json_decref(journey->tried);
}
