/* Carries out the steps of a journey, and looks at the page after each. They are:
 *
 *     {"press": CONTROL}, which may have "twice": true
 *     {"fill": CONTROL, "text": ...}, also for a list, which may have "enter": true
 *     {"tab": true}, {"width": 390} and {"reopen": true}
 *
 * A control is named by its role and its name, such as: button "Delete" (2). */
#ifndef SNAG_CONTROL_HUNT_JOURNEYS_STEPS_H
#define SNAG_CONTROL_HUNT_JOURNEYS_STEPS_H

#include "control/hunt/journeys/page.h"

#define JOURNEY_ORACLES                                                                            \
    "uncaught-error, unhandled-rejection, console-error, dead-control, endless-loading, "          \
    "overflow, clipped-text, invisible-focus, unnamed-control, double-submit, hang"

#define WIDE_PIXELS 1280
#define NARROW_PIXELS 390

struct journey {
    struct run *run;
    struct page page;
    json_t *view;    /* from the probe's `look`, or NULL if the page has left its origin */
    json_t *presses; /* by control, how many had no effect; -1 once one had */
    json_t *tried;   /* for the planner: by page and control, how often */
    bool has_typed;  /* and whether text is waiting to be sent */
    size_t text_turn;
    int width;
};

/* Opens the page. On failure, fills the outcome's `error`. Either way, for journey_end. */
bool journey_begin(struct journey *journey, struct run *run);
void journey_take(struct journey *journey, const json_t *step);
bool journey_is_over(struct journey *journey);
void journey_end(struct journey *journey);

#endif
