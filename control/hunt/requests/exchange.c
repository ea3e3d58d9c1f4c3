#include "control/hunt/requests/exchange.h"
#include "control/hunt/scenario.h"

#include "control/hunt/requests/judge.h"
#include "control/hunt/tale.h"
#include "control/hunt/workload.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>

#define ABANDON_PAUSE_NS (5 * NS_PER_MS)
#define DEATH_NS (2 * NS_PER_S) /* from the closing of its port */
#define FIRST_RETRY_NS (10 * NS_PER_MS)

struct exchanges exchanges_open(struct run *run, const struct description *description)
{
    return (struct exchanges){run, description, caller_open(run), .ailing = must(json_object()),
                              .dropped = must(json_object())};
}

/* Takes over the detail, and does nothing without one. Returns whether there was one. */
static bool object(const struct letter *letter, const char *oracle, char *detail)
{
    struct run *run = letter->caller->run;
    if (!detail)
        return false;
    json_t *objection = tale_object(run, oracle, letter->operation->name, detail);
    if (objection)
        json_object_set_new(objection, "curl", tree_take_text(letter_curl(letter)));
    tale_spoil(run);
    return true;
}

static bool has_died(struct run *run)
{
    return run_has_lost_server(run) || run_server_is_gone(run);
}

/* A dying server closes its sockets before it can be waited for. One that has been seen to drop
 * this operation's connections and live is not waited for again. */
static void await_death(struct exchanges *exchanges, const struct letter *letter,
                        const struct reply *reply)
{
    struct run *run = exchanges->run;
    bool is_dropped = reply->ending == ENDING_BROKEN && letter->delivery != DELIVERY_ABANDON &&
                      !json_object_get(exchanges->dropped, letter->operation->name);
    if (is_dropped)
        json_object_set_new(exchanges->dropped, letter->operation->name, json_true());
    if (subject_starts_servers(run->trial->subject) &&
        (is_dropped || reply->ending == ENDING_UNREACHED))
        run_wait_for(run, has_died, is_dropped ? DEATH_NS / 8 : DEATH_NS, NEVER);
}

/* Whether the reply's ending ends the run. A death is the trial's to report. */
static bool is_fatal(struct exchanges *exchanges, const struct letter *letter,
                     const struct reply *reply)
{
    struct run *run = exchanges->run;
    await_death(exchanges, letter, reply);
    if (reply->ending <= ENDING_ENDLESS)
        return false;
    exchanges->is_stuck = true;
    if (run->stopped || has_died(run))
        return true;
    if (reply->ending == ENDING_UNREACHED && !exchanges->last) {
        char *origin = origin_text(&exchanges->caller.origin);
        snprintf(run->outcome->error, sizeof run->outcome->error, "cannot reach %s: %s", origin,
                 reply->why);
        free(origin);
        return true;
    }
    run_has_fired(run);
    if (reply->ending == ENDING_BROKEN || run->has_own_fault)
        return exchanges->is_stuck = false;
    object(letter, reply->ending == ENDING_SILENT ? "hang" : "server-error", judge_failure(reply));
    tale_avoid(run, letter->operation->name, true);
    return true;
}

/* The same values, refused in the same words, show one bug at whatever route. */
static bool object_to_refusal(struct exchanges *exchanges, const struct letter *letter,
                              const json_t *action, const struct reply *reply)
{
    json_t *objections = json_object_get(exchanges->run->tale, "objections");
    size_t count = json_array_size(objections);
    if (!object(letter, "refusal", judge_refusal(exchanges->description, letter->operation, reply)))
        return false;
    json_t *objection = json_array_get(objections, count);
    json_t *alike = json_copy((json_t *)action);
    json_object_del(alike, "path");
    json_object_set(alike, "request", json_object_get(objection, "detail"));
    if (!exchanges->run->has_conditions)
        json_object_set_new(objection, "likeness",
                            json_integer((json_int_t)(scenario_hash(0, alike) >> 1)));
    json_decref(alike);
    return true;
}

/* A mutation may have changed a schema that responses share, which only the gateway knows of. */
static void judge(struct exchanges *exchanges, const struct letter *letter, const json_t *action,
                  const struct reply *reply)
{
    struct run *run = exchanges->run;
    const struct operation *operation = letter->operation;
    bool is_faulted = run_has_fired(run);
    char *failure = judge_failure(reply);
    if (is_faulted && (failure || !json_object_size(exchanges->ailing)) &&
        !json_object_get(exchanges->ailing, operation->name))
        json_object_set(exchanges->ailing, operation->name, (json_t *)action);
    if (is_faulted)
        free(failure);
    else if (object(letter, "server-error", failure) ||
             object_to_refusal(exchanges, letter, action, reply))
        return;
    if (!run->has_conditions && !run->has_own_fault && !(is_faulted && reply->status >= 400) &&
        reply->ending <= ENDING_ENDLESS)
        object(letter, "bad-response", judge_response(exchanges->description, operation, reply));
    if (letter->delivery && !json_array_size(run->trial->rules) &&
        workload_heeds(run->trial->subject, "delivery"))
        object(letter, "delivery", judge_delivery(letter, reply));
}

static void count_reply(struct run *run, const struct operation *operation,
                        const struct reply *reply)
{
    char status[12];
    snprintf(status, sizeof status, "%u", reply->status);
    tale_note_trait(run, operation->name, status);
    tale_count(run, "statuses", reply->status ? status : "none");
    if (reply->status && reply->status < 400)
        tale_count(run, "accepted", operation->name);
    run->has_answer |= reply->status != 0;
}

void exchanges_send(struct exchanges *exchanges, const json_t *action)
{
    struct run *run = exchanges->run;
    const char *flaw = delivery_of(action) == DELIVERIES
                           ? "its delivery is not known"
                           : request_flaw(exchanges->description, action);
    if (flaw) {
        tale_count(run, "skipped", flaw);
        return;
    }
    struct letter letter = letter_open(&exchanges->caller, exchanges->description, action);
    bool is_abandoned = letter.delivery == DELIVERY_ABANDON;
    tale_add_action(run, action, letter_words(&letter));
    tale_count(run, "sent", letter.operation->name);
    struct reply reply =
        letter_send(&letter, is_abandoned ? DELIVERY_ABANDON : DELIVERY_WHOLE, ABANDON_PAUSE_NS);
    if (is_abandoned)
        run_wait_for_fd(run, -1, false, ABANDON_PAUSE_NS);
    else
        count_reply(run, letter.operation, &reply);
    if (!is_fatal(exchanges, &letter, &reply) && !is_abandoned)
        judge(exchanges, &letter, action, &reply);
    json_decref(exchanges->last);
    exchanges->last = json_incref((json_t *)action);
    reply_free(&reply);
    letter_close(&letter);
}

/* A circuit breaker may stay open for a while, so it has all of --case-time. */
static void await_recovery(struct exchanges *exchanges, const json_t *action)
{
    struct run *run = exchanges->run;
    struct letter letter = letter_open(&exchanges->caller, exchanges->description, action);
    uint64_t end_ns = clock_now_ns() + run->trial->subject->case_time_ns;
    for (uint64_t pause_ns = FIRST_RETRY_NS; !exchanges->is_stuck; pause_ns *= 2) {
        struct reply reply = letter_send(&letter, DELIVERY_WHOLE, 0);
        char *failure = is_fatal(exchanges, &letter, &reply) ? NULL : judge_failure(&reply);
        reply_free(&reply);
        if (!failure)
            break;
        uint64_t now_ns = clock_now_ns();
        if (now_ns >= end_ns)
            exchanges->is_stuck = object(
                &letter, "recovery",
                text_printf("The faults had been lifted for all of --case-time. %s", failure));
        else
            run_wait_for_fd(run, -1, false, least(pause_ns, end_ns - now_ns));
        free(failure);
    }
    letter_close(&letter);
}

/* The request may fail whenever it is repeated, which a run without the faults must show. */
static void repeat_wanted(struct exchanges *exchanges)
{
    struct run *run = exchanges->run;
    struct failure wanted = run->trial->wanted;
    const json_t *repeated = NULL;
    FOR_ITEMS (action, json_object_get(run->tale, "actions"))
        if (tree_says(action, "request", failure_place(&wanted)))
            repeated = action;
    if (repeated && failure_equal(failure_without_place(wanted), (struct failure){"recovery"}))
        exchanges_send(exchanges, repeated);
}

void exchanges_close(struct exchanges *exchanges)
{
    struct run *run = exchanges->run;
    if (run_has_fired(run))
        run_lift_faults(run);
    else if (!exchanges->is_stuck && !json_array_size(run->trial->rules))
        repeat_wanted(exchanges);
    FOR_MEMBERS (name, action,
                 workload_heeds(run->trial->subject, "recovery") ? exchanges->ailing : NULL)
        if (!tale_find(run->tale, run->trial->wanted))
            await_recovery(exchanges, action);
    if (exchanges->last) {
        struct letter letter =
            letter_open(&exchanges->caller, exchanges->description, exchanges->last);
        json_object_set_new(run->tale, "last",
                            json_pack("{ss so}", "place", letter.operation->name, "curl",
                                      tree_take_text(letter_curl(&letter))));
        letter_close(&letter);
    }
    json_decref(exchanges->last);
    json_decref(exchanges->ailing);
    json_decref(exchanges->dropped);
    caller_close(&exchanges->caller);
}
