#include "control/hunt/cause.h"

#include "control/hunt/scenario.h"
#include "control/hunt/tale.h"
#include "control/hunt/workload.h"
#include "control/util/memory.h"
#include "core/base/choice.h"

#include <stdlib.h>
#include <string.h>

#define LAST_LINES 3

static bool is_one_of(const json_t *value, const char *one, const char *other)
{
    const char *text = json_string_value(value) ?: "";
    return strcmp(text, one) == 0 || strcmp(text, other) == 0;
}

static void read_faults(struct cause *cause, const json_t *scenario)
{
    const json_t *rule = scenario_rule(scenario, 0);
    const json_t *steps = scenario_steps(rule);
    const json_t *step = json_array_get(steps, 0);
    const json_t *cut = json_object_get(step, "cut");
    const json_t *dial = json_object_get(step, "connect") ?: json_object_get(step, "dns");
    bool is_single = scenario_rule_count(scenario) == 1 && json_array_size(steps) == 1;
    cause->is_client = !is_one_of(json_object_get(rule, "side"), "server", "server");
    cause->port = scenario_number(rule, "port");
    cause->stalls =
        is_single && (is_one_of(cut, "hang", "blackhole") || is_one_of(dial, "timeout", "timeout"));
    cause->breaks = is_single && (cut || dial) && !cause->stalls;
    for (size_t i = 0; (rule = scenario_rule(scenario, i)); i++) {
        cause->is_wide |= !json_object_get(rule, "method") && !json_object_get(rule, "command") &&
                          !json_object_get(rule, "per");
        cause->depth += scenario_number(rule, "times") ?: 1;
        cause->faults = scenario_hash(choice_mix(cause->faults, scenario_number(rule, "times")),
                                      scenario_steps(rule));
    }
}

/* Words with a digit or a slash are names, numbers and paths, which differ from route to route. */
static uint64_t hash_words(char *line)
{
    uint64_t hash = 0;
    for (char *word; (word = strsep(&line, " \t\r"));)
        if (!strpbrk(word, "0123456789/"))
            hash = choice_hash(hash, word, strlen(word));
    return hash;
}

static bool is_of_library(const char *frame)
{
    static const char *const marks[] = {"/lib/", "<frozen", "node:", "node_modules", "at java."};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (strstr(frame, marks[i]))
            return true;
    return false;
}

/* Python lists the innermost frame last, and Node and Java first. */
static void read_output(struct cause *cause, const char *output)
{
    char *text = must(strdup(output));
    uint64_t lines[LAST_LINES] = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *frame = line + strspn(line, " \t");
        bool is_innermost = strncmp(frame, "File \"", strlen("File \"")) == 0 ||
                            (!cause->frame && strncmp(frame, "at ", strlen("at ")) == 0);
        const char *slash = strrchr(frame, '/'); /* a folder may be the case's own */
        if (frame != line && is_innermost && !is_of_library(frame))
            cause->frame = choice_hash(0, slash ?: frame, strlen(slash ?: frame));
        uint64_t hash = hash_words(line);
        if (hash) {
            memmove(lines, lines + 1, sizeof lines - sizeof *lines);
            lines[LAST_LINES - 1] = hash;
        }
    }
    /* What lies before the last line of a program that printed no trace is its progress. */
    cause->last_words = cause->frame ? choice_hash(0, lines, sizeof lines) : lines[LAST_LINES - 1];
    free(text);
}

struct cause cause_of(const struct subject *subject, const json_t *scenario,
                      const struct outcome *outcome, uint64_t usual_words)
{
    struct cause cause = {.failure = subject->workload->places_are_routes
                                         ? failure_without_place(outcome->failure)
                                         : outcome->failure};
    json_t *tale = tale_of(outcome);
    cause.ground = *failure_place(&cause.failure)
                       ? 1
                       : scenario_number(tale_find(tale, outcome->failure), "likeness");
    json_decref(tale);
    read_faults(&cause, scenario);
    read_output(&cause, outcome->output);
    cause.is_mute = json_object_get(scenario_rule(scenario, 0), "method") &&
                    (!cause.last_words || cause.last_words == usual_words);
    return cause;
}

void cause_note_shrunk(struct cause *cause, const json_t *scenario)
{
    if (scenario_rule_count(scenario) || !scenario_actions(scenario))
        return;
    json_t *conditions = scenario_triggers(scenario);
    if (json_object_size(conditions))
        cause->ground = scenario_hash(cause->frame, conditions);
    else if (!cause->ground)
        cause->ground = cause->frame;
    json_decref(conditions);
}

uint64_t cause_last_words(const struct outcome *outcome)
{
    struct cause cause = {0};
    read_output(&cause, outcome->output);
    return cause.last_words;
}

bool cause_is_shared(const struct cause *one, const struct cause *other)
{
    if (one->ground && one->ground == other->ground)
        return failure_equal(one->failure, other->failure);
    if (!one->faults || !failure_equal(one->failure, other->failure) ||
        one->is_client != other->is_client ||
        (one->port && other->port && one->port != other->port))
        return false;
    if (one->stalls && other->stalls && failure_equal(one->failure, failure_by_hang(false)))
        return true;
    /* An oracle may object to a write that is lost, and to one that is doubled. */
    bool says_the_same = one->last_words == other->last_words;
    bool are_alike = (one->breaks && other->breaks) ||
                     (one->depth > 1 && one->depth == other->depth && says_the_same);
    bool is_its_dial =
        are_alike && (one->is_wide || other->is_wide) && !failure_is_of_oracle(one->failure);
    return one->frame == other->frame &&
           (is_its_dial || (one->faults == other->faults && says_the_same && !one->is_mute));
}
