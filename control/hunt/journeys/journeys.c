/* The workload of --browse. */
#include "control/hunt/journeys/planner.h"
#include "control/hunt/scenario.h"
#include "control/hunt/smaller.h"
#include "control/hunt/tale.h"
#include "control/hunt/workload.h"
#include "control/openapi/regex.h"
#include "control/rules/rules.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/tree.h"

#define TOUR_STEPS_MAX 60

static bool open_browser(struct subject *subject)
{
    const struct workload_options *asked = &subject->asked;
    if (!regex_matches("^/[^\\x00-\\x20]{0,2000}$", asked->browse)) {
        usage_error(
            "--browse takes a path such as /cart, with no space; give the host in --base-url");
        return false;
    }
    for (size_t i = 0; i < asked->origins.count; i++) {
        struct origin origin;
        if (origin_read(asked->origins.items[i], &origin) || !*origin.host ||
            strlen(origin.path) > 1) {
            usage_error("--allow-origin takes an origin such as https://cdn.example, with no path");
            return false;
        }
    }
    struct rules_error error;
    if (!rules_parse_duration("--loading-time", asked->loading_time ?: "5s", &subject->loading_ns,
                              &error)) {
        usage_error("%s", error.text);
        return false;
    }
    return (subject->browser = devtools_find_browser()) != NULL;
}

static void take_draw(struct journey *journey, const json_t *draw)
{
    struct dice dice = {scenario_number(draw, "key"), 0};
    bool is_tour = tree_flag(draw, "tour");
    for (size_t i = 0; i < (is_tour ? TOUR_STEPS_MAX : scenario_number(draw, "draw")) &&
                       !journey_is_over(journey);
         i++) {
        json_t *step = is_tour ? planner_tour(journey)
                               : planner_draw(journey, &dice, json_object_get(draw, "like"));
        if (!step)
            break;
        journey_take(journey, step);
        json_decref(step);
    }
}

/* With no server of its own to fault, a hunt faults the browser. */
static bool perform(struct run *run)
{
    const struct trial *trial = run->trial;
    run->is_browser_faulted = !subject_starts_servers(trial->subject) &&
                              (json_array_size(trial->rules) || trial->wait_for_closes);
    run->aimed_paths = must(json_object());
    struct journey journey;
    bool has_begun = journey_begin(&journey, run);
    FOR_ITEMS (action, has_begun ? trial->actions : NULL) {
        if (journey_is_over(&journey))
            break;
        if (json_object_get(action, "draw"))
            take_draw(&journey, action);
        else
            journey_take(&journey, action);
    }
    journey_end(&journey);
    return has_begun;
}

static json_t *simplify(const struct subject *subject, const json_t *actions, size_t index,
                        size_t *way)
{
    (void)subject;
    json_t *step = json_copy(json_array_get(actions, index));
    if (!*way && json_object_del(step, "twice") && json_object_del(step, "enter"))
        ++*way;
    bool is_simpler =
        !*way || json_object_set_new(step, "text",
                                     smaller_value(json_object_get(step, "text"), *way - 1)) == 0;
    json_t *result = is_simpler ? json_copy((json_t *)actions) : NULL;
    json_array_set_new(result, index, step);
    return result;
}

static void conclude(const struct subject *subject, json_t *counts)
{
    (void)subject;
    json_int_t steps = json_integer_value(tree_at(counts, "/taken/steps"));
    size_t pages = json_object_size(json_object_get(counts, "pages"));
    message("the journeys took %lld steps on %zu page%s", steps, pages, pages == 1 ? "" : "s");
    FOR_MEMBERS (origin, count, json_object_get(counts, "blocked"))
        message("requests to %s were blocked; if the page needs them, give --allow-origin", origin);
    json_object_del(counts, "taken");
    json_object_set_new(counts, "steps", json_integer(steps));
}

const struct workload journey_workload = {
    .oracles = JOURNEY_ORACLES,
    .case_actions = 16,
    .unfaulted_case_actions = 16,
    .open = open_browser,
    .perform = perform,
    .simplify = simplify,
    .conclude = conclude,
};
