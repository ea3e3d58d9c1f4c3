#include "control/hunt/junit.h"

#include "control/util/memory.h"
#include "control/util/text.h"

#include <stdlib.h>
#include <string.h>

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void write_escaped(FILE *out, const char *text)
{
    char *printable = text_printable(text);
    for (const char *at = printable; *at; at++)
        if (strchr("<>&\"", *at))
            fprintf(out, "&#%d;", *at);
        else if (strncmp(at, "\uFFFE", 3) == 0 || strncmp(at, "\uFFFF", 3) == 0)
            fputc('?', out), at += 2; /* valid in UTF-8, but not in XML */
        else
            fputc(*at, out);
    free(printable);
}

static bool is_failure(const json_t *record)
{
    const char *status = text_of(record, "status");
    return strcmp(status, "confirmed") == 0 || strcmp(status, "unconfirmed") == 0;
}

static void write_record(FILE *out, const json_t *record)
{
    const char *element = is_failure(record) ? "failure" : "skipped";
    fprintf(out, "    <testcase classname=\"snag.hunt\" name=\"%s\">\n      <%s message=\"%s",
            text_of(record, "fingerprint"), element, text_of(record, "expect"));
    fprintf(out, " (%s%s%s)\">", text_of(record, "status"), *text_of(record, "class") ? ", " : "",
            text_of(record, "class"));
    write_escaped(out, text_of(record, "words"));
    if (*text_of(record, "file"))
        fprintf(out, "\nsnag replay %s", text_of(record, "file"));
    fprintf(out, "</%s>\n    </testcase>\n", element);
}

char *junit_document(const json_t *summary, const json_t *records)
{
    size_t count = json_array_size(records);
    size_t failures = 0;
    for (size_t i = 0; i < count; i++)
        failures += is_failure(json_array_get(records, i));
    bool complete = json_is_true(json_object_get(summary, "complete"));

    char *document;
    size_t size;
    FILE *out = must(open_memstream(&document, &size));
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"snag hunt\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
            "skipped=\"%zu\" time=\"%.3f\">\n"
            "    <testcase classname=\"snag.hunt\" name=\"search\">",
            count + 1, failures, count - failures + !complete,
            json_number_value(json_object_get(summary, "duration_s")));
    if (!complete)
        fprintf(out, "<skipped message=\"incomplete: %s\"/>", text_of(summary, "stopped_by"));
    fputs("</testcase>\n", out);
    for (size_t i = 0; i < count; i++)
        write_record(out, json_array_get(records, i));
    fputs("  </testsuite>\n</testsuites>\n", out);
    fclose(out);
    return must(document);
}
