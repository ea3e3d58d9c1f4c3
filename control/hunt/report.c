#include "control/hunt/report.h"

#include "control/hunt/bundle.h"
#include "control/hunt/evidence.h"
#include "control/hunt/finding_file.h"
#include "control/hunt/junit.h"
#include "control/hunt/tale.h"
#include "control/rules/spelling.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>
#include <string.h>

/* How much of the results goes into the bundle. */
struct report_extent {
    size_t findings;
    size_t with_evidence;
    bool targets;
    const json_t *cases; /* or NULL */
};

struct report_writer {
    const struct triage *triage;
    struct scrubber scrubber;
    json_t *files;
    json_t *records;
};

static json_t *pretty(const json_t *value)
{
    char *dumped = must(json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(9)));
    json_t *text = tree_take_text(text_printf("%s\n", dumped));
    free(dumped);
    return text;
}

static char *scrub_one(void *scrubber, const char *text)
{
    return scrub_text(scrubber, text);
}

static json_t *scrubbed_words(struct report_writer *writer, const json_t *scenario)
{
    json_t *copy =
        must(json_pack("{so}", "rules", finding_file_rules(scenario, &writer->scrubber)));
    json_t *words = tree_take_text(scenario_words(copy));
    json_decref(copy);
    return words;
}

/* The failure is named where it has a place, which may be all that tells it from the finding's. */
static json_t *also_words(struct report_writer *writer, const json_t *other)
{
    struct failure failure = tale_failure(other);
    json_t *words = scrubbed_words(writer, other);
    if (!*failure_place(&failure))
        return words;
    json_t *whole =
        json_sprintf("%s%s%s", failure.expect, json_string_length(words) ? " under " : "",
                     json_string_value(words));
    json_decref(words);
    return whole;
}

static void add_file(struct report_writer *writer, json_t *record, const char *key,
                     const char *suffix, json_t *content)
{
    const char *fingerprint = json_string_value(json_object_get(record, "fingerprint"));
    char *name = text_printf("findings/%s.%s", fingerprint, suffix);
    json_object_set_new(writer->files, name, content);
    json_object_set_new(record, key, tree_take_text(name));
}

static void add_story(struct report_writer *writer, json_t *record, const struct outcome *outcome,
                      bool with_evidence)
{
    json_t *story = evidence_story(outcome, &writer->scrubber);
    if (!story)
        return;
    json_t *encoded = json_pack("{sO}", "base64", json_object_get(story, "screenshot"));
    json_object_del(story, "screenshot");
    json_object_update(record, story);
    struct bytes picture;
    if (with_evidence)
        add_file(writer, record, "story", "steps.txt", tree_take_text(evidence_story_text(story)));
    if (with_evidence && bytes_from_json(encoded, &picture)) {
        add_file(writer, record, "screenshot", "png",
                 json_stringn_nocheck(picture.data, picture.size));
        free(picture.data);
    }
    json_decref(encoded);
    json_decref(story);
}

static void add_finding(struct report_writer *writer, const struct finding *finding,
                        bool with_evidence)
{
    json_t *document =
        finding_file_document(finding, writer->triage->reproducer, &writer->scrubber);
    json_t *triggers = must(json_array());
    for (size_t i = 0; i < json_array_size(finding->triggers); i++)
        json_array_append_new(triggers,
                              scrubbed_words(writer, json_array_get(finding->triggers, i)));
    const struct comparison *comparison = &finding->comparison;
    json_t *record = must(json_pack(
        "{ss ss ss so sO sb sI sI so ss* ss*}", "fingerprint", finding->fingerprint.text, "status",
        standing_name(finding->standing), "expect", finding->outcome->failure.expect, "words",
        scrubbed_words(writer, finding->scenario), "rules", scenario_rules(document), "shrunk",
        finding->shrunk, "case", (json_int_t)finding->first_case, "cases",
        (json_int_t)finding->cases, "triggers", triggers, "class", comparison->class, "baseline",
        comparison->class ? comparison->baseline.expect : NULL));

    json_object_set_new(record, "hit",
                        tree_take_text(evidence_hits(finding->outcome, &writer->scrubber)));
    json_t *also = must(json_object());
    const char *fingerprint;
    const json_t *other;
    json_object_foreach (finding->also, fingerprint, other)
        json_object_set_new(also, fingerprint, also_words(writer, other));
    json_object_set_new(record, "also", also);
    add_file(writer, record, "file", "ini", tree_take_text(rules_to_ini(document)));
    json_object_set(record, "actions", scenario_actions(document));
    add_story(writer, record, finding->outcome, with_evidence);
    if (with_evidence) {
        add_file(writer, record, "events", "events.jsonl",
                 tree_take_text(
                     evidence_events(finding->outcome, finding->scenario, &writer->scrubber)));
        add_file(writer, record, "output", "output.txt",
                 tree_take_text(evidence_output(finding->outcome, &writer->scrubber)));
    }
    json_array_append_new(writer->records, record);
    json_decref(document);
}

json_t *report_case(uint64_t number, const json_t *scenario, const struct outcome *outcome,
                    struct scrubber scrubber)
{
    struct report_writer writer = {.scrubber = scrubber};
    char *hits = evidence_hits(outcome, &scrubber);
    json_t *record = must(json_pack("{sI so ss ss?}", "case", (json_int_t)number, "words",
                                    scrubbed_words(&writer, scenario), "result",
                                    outcome->was_moving ? "slow" : outcome->failure.expect, "hit",
                                    *hits ? hits : NULL));
    free(hits);
    return record;
}

static json_t *json_lines(const json_t *records)
{
    char *lines;
    size_t size;
    FILE *out = must(open_memstream(&lines, &size));
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_dumpf(json_array_get(records, i), out, JSON_COMPACT | JSON_REAL_PRECISION(15));
        fputc('\n', out);
    }
    fclose(out);
    return tree_take_text(must(lines));
}

/* Only what makes a finding the one it is: no time, process id, output, seed or case number. */
static void compute_digest(const struct triage *triage, struct scrubber scrubber, char *digest)
{
    json_t *identities = must(json_object());
    for (size_t i = 0; i < triage->count; i++) {
        const struct finding *finding = &triage->findings[i];
        if (finding->standing > STANDING_UNCONFIRMED)
            continue;
        json_t *document = finding_file_document(finding, triage->reproducer, &scrubber);
        json_object_set_new(identities, finding->fingerprint.text,
                            json_pack("[Os?O*]", scenario_rules(document),
                                      finding->comparison.class, scenario_actions(document)));
        json_decref(document);
    }
    char *key = scenario_key(identities);
    SHA256Data((const uint8_t *)key, strlen(key), digest);
    free(key);
    json_decref(identities);
}

/* Looks through the finished files once more, and removes any secret that is still there. */
static json_t *scan(struct report_writer *writer)
{
    struct scrubber *scrubber = &writer->scrubber;
    size_t still_there = 0;
    for (void *at = json_object_iter(writer->files); at;
         at = json_object_iter_next(writer->files, at)) {
        json_t *text = json_object_iter_value(at);
        if (scrub_finds_secret(scrubber->secrets, json_string_value(text)))
            scrub_strings(text, scrub_one, scrubber);
        still_there += scrub_finds_secret(scrubber->secrets, json_string_value(text));
    }
    json_t *result = must(json_pack("{sb sI sI sI sI sI}", "clean", !still_there, "files_scanned",
                                    (json_int_t)json_object_size(writer->files), "secrets_declared",
                                    (json_int_t)json_array_size(scrubber->secrets),
                                    "secrets_removed", (json_int_t)scrubber->secret_count,
                                    "headers_removed", (json_int_t)scrubber->header_count,
                                    "paths_replaced", (json_int_t)scrubber->path_count));
    json_t *text = pretty(result);
    json_decref(result);
    return text;
}

static json_t *summarize(struct report_writer *writer, const json_t *facts,
                         struct report_extent extent, const char *digest)
{
    const struct triage *triage = writer->triage;
    json_t *summary = scenario_copy(facts);
    if (!extent.targets)
        json_object_del(summary, "targets");
    scrub_strings(summary, scrub_one, &writer->scrubber);
    size_t listed = triage->count - triage_count(triage, STANDING_IGNORED);
    json_object_update_new(
        summary,
        json_pack("{sI sI sI s{sI sI} ss}", "findings", (json_int_t)triage_failures(triage),
                  "flaky", (json_int_t)triage_count(triage, STANDING_FLAKY), "ignored",
                  (json_int_t)triage_count(triage, STANDING_IGNORED), "left_out", "findings",
                  (json_int_t)(listed - extent.findings), "evidence",
                  (json_int_t)(listed - extent.with_evidence), "digest", digest));
    return summary;
}

static void fill_report(struct report *report, const struct triage *triage, const json_t *facts,
                        const struct scrubber *scrubber, struct report_extent extent)
{
    struct report_writer writer = {triage, *scrubber, must(json_object()), must(json_array())};
    for (enum standing standing = 0; standing < STANDING_IGNORED; standing++)
        for (size_t i = 0; i < triage->count; i++) {
            size_t place = json_array_size(writer.records);
            if (triage->findings[i].standing == standing && place < extent.findings)
                add_finding(&writer, &triage->findings[i], place < extent.with_evidence);
        }
    report->files = writer.files;
    report->summary = summarize(&writer, facts, extent, report->digest);
    json_object_set_new(writer.files, "findings.jsonl", json_lines(writer.records));
    if (extent.cases)
        json_object_set_new(writer.files, "cases.jsonl", json_lines(extent.cases));
    json_object_set_new(writer.files, "summary.json", pretty(report->summary));
    json_object_set_new(writer.files, "junit.xml",
                        tree_take_text(junit_document(report->summary, writer.records)));
    json_object_set_new(writer.files, "scan.json", scan(&writer));
    json_decref(writer.records);
}

static uint64_t size_bytes(const struct report *report)
{
    char *manifest = bundle_manifest(report->files, report->digest);
    uint64_t total = strlen(manifest);
    free(manifest);
    for (void *at = json_object_iter(report->files); at;
         at = json_object_iter_next(report->files, at))
        total += json_string_length(json_object_iter_value(at));
    return total;
}

/* False if there is nothing more to leave out. */
static bool narrow(struct report_extent *extent)
{
    if (extent->cases)
        extent->cases = NULL;
    else if (extent->with_evidence)
        extent->with_evidence = extent->with_evidence * 3 / 4;
    else if (extent->targets)
        extent->targets = false;
    else if (extent->findings)
        extent->findings = extent->findings * 3 / 4;
    else
        return false;
    return true;
}

struct report report_make(const struct triage *triage, const json_t *facts, const json_t *cases,
                          const struct scrubber *scrubber, uint64_t limit_bytes)
{
    struct report report;
    compute_digest(triage, *scrubber, report.digest);
    size_t listed = triage->count - triage_count(triage, STANDING_IGNORED);
    for (struct report_extent extent = {listed, listed, true, cases};; report_free(&report)) {
        fill_report(&report, triage, facts, scrubber, extent);
        if (size_bytes(&report) <= limit_bytes || !narrow(&extent))
            return report;
    }
}

void report_free(struct report *report)
{
    json_decref(report->files);
    json_decref(report->summary);
}
