#include "control/hunt/evidence.h"

#include "control/daemon/daemon.h"
#include "control/hunt/scenario.h"
#include "control/hunt/tale.h"
#include "control/rules/spelling.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>
#include <string.h>

#define TRAFFIC_EVENTS_MAX 500
#define FAULT_EVENTS_MAX 500
#define HITS_MAX 4
#define TOLD_STEPS_MAX 12
#define TOLD_LINE_BYTES 2000

char *evidence_output(const struct outcome *outcome, struct scrubber *scrubber)
{
    char *scrubbed = scrub_text(scrubber, outcome->output);
    char *rest = scrubbed;
    char *result;
    size_t size;
    FILE *out = must(open_memstream(&result, &size));
    if (outcome->output_was_cut) {
        /* The cut may have left the end of a secret, or a header's value without its name. */
        rest += strnlen(rest, SECRET_MAX_BYTES);
        strsep(&rest, "\n");
        fputs("[earlier output left out]\n", out);
    }
    while (rest && *rest) {
        char *line = strsep(&rest, "\n");
        size_t length = strlen(line);
        if (length && line[length - 1] == '\r')
            line[length - 1] = '\0';
        while (line) {
            char *printable = text_printable(strsep(&line, "\t"));
            fprintf(out, "%s%c", printable, line ? '\t' : '\n');
            free(printable);
        }
    }
    fclose(out);
    free(scrubbed);
    return must(result);
}

/* Scrubs a field in place. One that is full may end in the first part of a secret. */
static void scrub_field(struct scrubber *scrubber, char *field, size_t size)
{
    size_t length = strlen(field);
    if (length == size - 1 && json_array_size(scrubber->secrets))
        field[scrub_before_cut_secret(scrubber->secrets, field)] = '\0';
    char *scrubbed = scrub_text(scrubber, field);
    snprintf(field, size, "%s", scrubbed);
    free(scrubbed);
}

static struct daemon_event event_of(const struct sighting *sighting, const json_t *scenario,
                                    struct scrubber *scrubber)
{
    struct daemon_event event = {.raw = sighting->event};
    if (sighting->rule >= 0)
        event.rule = json_string_value(
            json_object_get(scenario_rule(scenario, (size_t)sighting->rule), "id"));
    scrub_field(scrubber, event.raw.process, sizeof event.raw.process);
    scrub_field(scrubber, event.raw.host, sizeof event.raw.host);
    scrub_field(scrubber, event.raw.target, sizeof event.raw.target);
    scrub_field(scrubber, event.raw.reason, sizeof event.raw.reason);
    return event;
}

static bool is_traffic(const struct event *event)
{
    return event->type >= EVENT_OPENED && event->type <= EVENT_CLOSED;
}

static char *event_json_line(const struct daemon_event *event)
{
    json_t *object = daemon_event_json(event);
    char *line = must(json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15)));
    json_decref(object);
    return line;
}

static char *list_events(const struct outcome *outcome, const json_t *scenario,
                         struct scrubber *scrubber, size_t traffic_max,
                         char *(*line_of)(const struct daemon_event *))
{
    char *result;
    size_t size;
    FILE *out = must(open_memstream(&result, &size));
    size_t faults = 0;
    for (size_t i = 0; i < outcome->sighting_count; i++) {
        const struct sighting *sighting = &outcome->sightings[i];
        if (is_traffic(&sighting->event) ? outcome->sighting_count - i > traffic_max
                                         : faults++ >= FAULT_EVENTS_MAX)
            continue;
        struct daemon_event event = event_of(sighting, scenario, scrubber);
        event.sequence = i + 1;
        char *line = line_of(&event);
        fprintf(out, "%s\n", line);
        free(line);
    }
    fclose(out);
    return must(result);
}

char *evidence_events(const struct outcome *outcome, const json_t *scenario,
                      struct scrubber *scrubber)
{
    return list_events(outcome, scenario, scrubber, TRAFFIC_EVENTS_MAX, event_json_line);
}

char *evidence_faults(const struct outcome *outcome, const json_t *scenario,
                      struct scrubber *scrubber)
{
    return list_events(outcome, scenario, scrubber, 0, daemon_event_text);
}

/* A fault of a whole connection has hit whatever its client had last begun. */
static void write_hit(FILE *out, const struct sighting *first, const struct sighting *fault,
                      struct scrubber *scrubber)
{
    const struct event *named = &fault->event;
    unsigned messages = 0;
    for (const struct sighting *before = first; before < fault; before++) {
        const struct event *event = &before->event;
        if (event->connection != fault->event.connection || !event->connection)
            continue;
        messages += event->type == EVENT_MESSAGE;
        if (!*fault->event.target && (event->type == EVENT_REQUEST || event->type == EVENT_COMMAND))
            named = event;
    }
    struct event shown = event_of(&(struct sighting){*named, -1}, NULL, scrubber).raw;
    if (*shown.target)
        fprintf(out, "%s%s%s", shown.method, *shown.method ? " " : "", shown.target);
    else if (fault->event.effects & LOOKUP_EFFECTS)
        fprintf(out, "the lookup of %s", shown.host);
    else if (fault->event.effects & CONNECT_EFFECTS)
        fputs("a dial", out);
    else if (messages)
        fprintf(out, "message %u of a connection", messages);
    else
        fputs("a connection, before its first request", out);
}

char *evidence_hits(const struct outcome *outcome, struct scrubber *scrubber)
{
    struct writer hits;
    FILE *out = writer_open(&hits);
    unsigned count = 0;
    for (size_t i = 0; i < outcome->sighting_count && count <= HITS_MAX; i++) {
        if (outcome->sightings[i].event.type != EVENT_FAULT)
            continue;
        fputs(count ? ", then " : "", out);
        if (count++ == HITS_MAX)
            fputs("more", out);
        else
            write_hit(out, outcome->sightings, &outcome->sightings[i], scrubber);
    }
    char *printable = text_printable(writer_close(&hits));
    free(hits.text);
    return printable;
}

static char *scrub_own(void *scrubber, const char *text)
{
    return scrub_values(scrubber, text);
}

json_t *evidence_story(const struct outcome *outcome, struct scrubber *scrubber)
{
    json_t *tale = tale_of(outcome);
    const json_t *objection = tale_find(tale, outcome->failure);
    json_t *story =
        json_pack("{s[] sO* sO*}", "steps", "detail", json_object_get(objection, "detail"), "curl",
                  json_object_get(objection, "curl"));
    json_array_append(json_object_get(story, "steps"), json_object_get(tale, "opening"));
    for (size_t i = 0; i < scenario_number(objection, "after"); i++)
        json_array_append(json_object_get(story, "steps"),
                          json_array_get(json_object_get(tale, "steps"), i));
    bool kept_paths = scrubber->keeps_paths;
    scrub_strings(json_object_get(story, "detail"), scrub_own, scrubber);
    scrubber->keeps_paths = true; /* a route such as /tmp/upload is no folder of this machine */
    scrub_strings(json_object_get(story, "steps"), scrub_own, scrubber);
    scrub_strings(json_object_get(story, "curl"), scrub_own, scrubber);
    scrubber->keeps_paths = kept_paths;
    json_object_set(story, "screenshot", json_object_get(objection, "screenshot"));
    if (!objection)
        json_decref(story);
    json_decref(tale);
    return objection ? story : NULL;
}

static char *story_text(const json_t *story, size_t most_steps)
{
    struct writer text;
    FILE *out = writer_open(&text);
    const json_t *steps = json_object_get(story, "steps");
    FOR_ITEMS (step, steps)
        if (json_array_size(steps) - step_index <= most_steps)
            fprintf(out, "%zu. %s\n", step_index + 1, json_string_value(step));
    if (*tree_text(story, "detail"))
        fprintf(out, "%s\n", tree_text(story, "detail"));
    if (*tree_text(story, "curl"))
        fprintf(out, "%s\n", tree_text(story, "curl"));
    return writer_close(&text);
}

char *evidence_story_text(const json_t *story)
{
    return story_text(story, SIZE_MAX);
}

void evidence_tell_story(const struct outcome *outcome, struct scrubber *scrubber)
{
    json_t *story = evidence_story(outcome, scrubber);
    char *text = story_text(story, TOLD_STEPS_MAX);
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        message("  %.*s%s", TOLD_LINE_BYTES, line,
                strlen(line) > TOLD_LINE_BYTES ? "... (cut)" : "");
    free(text);
    json_decref(story);
}
