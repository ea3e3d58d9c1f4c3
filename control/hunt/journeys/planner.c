#include "control/hunt/journeys/planner.h"

#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>

#define OVERSIZED_BYTES 1000
#define REFILLS_MAX 3

static const char *ordinary_text(const char *type)
{
    static const char *const texts[][2] = {{"email", "ada@mail.example"},
                                           {"url", "https://site.example/"},
                                           {"tel", "5550100"},
                                           {"number", "1"},
                                           {"range", "1"},
                                           {"password", "Correct-horse-9"},
                                           {"date", "2030-01-15"},
                                           {"time", "12:30"},
                                           {"month", "2030-01"},
                                           {"week", "2030-W03"},
                                           {"datetime-local", "2030-01-15T12:30"},
                                           {"color", "#336699"}};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (strcmp(type, texts[i][0]) == 0)
            return texts[i][1];
    return "sample";
}

/* A journey goes round them all, from one that it draws. */
static json_t *awkward_text(struct journey *journey, const char *type, struct dice *dice)
{
    static const char *const texts[][2] = {{"", ""},
                                           {NULL, "99999999999"},
                                           {"'\"<b>&;%\\/#?{}", "-1"},
                                           {"שלום مرحبا", "0"},
                                           {"😀👍🏽🇺🇳", "0.5"}};
    size_t count = sizeof texts / sizeof *texts;
    journey->text_turn = 1 + (journey->text_turn ?: dice_below(dice, count));
    const char *text = texts[journey->text_turn % count][strcmp(type, "number") == 0];
    return text ? json_string(text)
                : tree_take_text(memset(allocate(OVERSIZED_BYTES + 1, 1), 'W', OVERSIZED_BYTES));
}

/* How often it has been tried on this page. With `tries`, it now is once more. */
static json_int_t times_tried(struct journey *journey, const char *thing, bool tries)
{
    json_t *tried = tree_branch(journey->tried, tree_text(journey->view, "path"));
    tree_count(tried, thing, tries);
    return json_integer_value(json_object_get(tried, thing)) - tries;
}

static bool is_field(const json_t *control)
{
    return tree_says(control, "kind", "text");
}

static bool is_suspect(const struct journey *journey, const json_t *control)
{
    return json_integer_value(json_object_get(journey->presses, tree_text(control, "label"))) == 1;
}

/* `dice` is NULL for ordinary values. */
static json_t *step_on(struct journey *journey, const json_t *control, struct dice *dice)
{
    const char *key = tree_text(control, "key");
    const char *type = tree_text(control, "type");
    const json_t *options = json_object_get(control, "options");
    times_tried(journey, tree_text(control, "label"), true);
    if (is_field(control))
        return json_pack("{ss so so*}", "fill", key, "text",
                         dice && !dice_one_in(dice, 4) ? awkward_text(journey, type, dice)
                                                       : json_string(ordinary_text(type)),
                         "enter", tree_flag(control, "needs_enter") ? json_true() : NULL);
    if (tree_says(control, "kind", "select"))
        return json_pack(
            "{ss ss}", "fill", key, "text",
            json_string_value(dice ? dice_item(dice, options)
                                   : json_array_get(options, json_array_size(options) - 1))
                ?: "");
    bool is_twice = tree_says(control, "kind", "submit") && !(dice && dice_one_in(dice, 4));
    return json_pack("{ss so*}", "press", key, "twice", is_twice ? json_true() : NULL);
}

/* The order in which a tour takes them, from 1; or 0 if it has no more to do with this one. */
enum { RANK_FIELD = 1, RANK_CHOICE, RANK_BUTTON, RANK_SUSPECT, RANK_LINK, RANKS };

static int rank_of(struct journey *journey, const json_t *control)
{
    json_int_t times = times_tried(journey, tree_text(control, "label"), false);
    if (is_field(control))
        return !times || (tree_flag(control, "is_empty") && !tree_flag(control, "needs_enter") &&
                          times < REFILLS_MAX)
                   ? RANK_FIELD
                   : 0;
    if (times)
        return is_suspect(journey, control) && times < REFILLS_MAX ? RANK_SUSPECT : 0;
    return tree_says(control, "kind", "link") ? RANK_LINK
           : tree_says(control, "kind", "toggle") || tree_says(control, "kind", "select")
               ? RANK_CHOICE
               : RANK_BUTTON;
}

static bool has_work(struct journey *journey, const char *path)
{
    return tree_flag(json_object_get(journey->tried, path), " is unfinished");
}

json_t *planner_tour(struct journey *journey)
{
    const json_t *next = NULL;
    int best = RANKS;
    size_t left = 0;
    FOR_ITEMS (control, json_object_get(journey->view, "controls")) {
        int rank = rank_of(journey, control);
        /* A link that every page has is followed once. */
        if (rank == RANK_LINK && json_object_get(journey->presses, tree_text(control, "label")) &&
            !is_suspect(journey, control))
            rank = 0;
        left += rank != 0;
        if (rank && rank < best) {
            best = rank;
            next = control;
        }
    }
    if (journey->width != WIDE_PIXELS)
        return json_pack("{si}", "width", WIDE_PIXELS);
    if (json_object_size(journey->view) && !times_tried(journey, " tab", true))
        return json_pack("{sb}", "tab", true);
    if (tree_flag(journey->view, "is_responsive") && !times_tried(journey, " width", true))
        return json_pack("{si}", "width", NARROW_PIXELS);
    json_object_set_new(tree_branch(journey->tried, tree_text(journey->view, "path")),
                        " is unfinished", json_boolean(left > 1 || best == RANK_SUSPECT));
    if (next)
        return step_on(journey, next, NULL);
    const char *start = json_object_iter_key(json_object_iter(journey->tried));
    return has_work(journey, start) && !tree_says(journey->view, "path", start)
               ? json_pack("{sb}", "reopen", true)
               : NULL;
}

json_t *planner_draw(struct journey *journey, struct dice *dice, const json_t *like)
{
    const json_t *chosen = NULL;
    uint64_t total = 0;
    FOR_ITEMS (control, json_object_get(journey->view, "controls")) {
        if (tree_says(control, "key", tree_text(like, "fill")))
            return step_on(journey, control, dice);
        /* What has just been typed should also be sent. */
        uint64_t weight = rank_of(journey, control) ? 3 : 1;
        weight *= is_field(control)                       ? 3
                  : !tree_says(control, "kind", "submit") ? 1
                  : journey->has_typed                    ? 12
                                                          : 1;
        if (dice_below(dice, total += weight) < weight)
            chosen = control;
    }
    uint64_t way = dice_below(dice, 24);
    if (!chosen || way == 0)
        return json_pack("{sb}", "reopen", true);
    if (way == 1)
        return json_pack("{sb}", "tab", true);
    if (way == 2 && (tree_flag(journey->view, "is_responsive") || journey->width != WIDE_PIXELS))
        return json_pack("{si}", "width",
                         journey->width == WIDE_PIXELS ? NARROW_PIXELS : WIDE_PIXELS);
    journey->has_typed =
        is_field(chosen) || (journey->has_typed && !tree_says(chosen, "kind", "submit"));
    return step_on(journey, chosen, dice);
}
