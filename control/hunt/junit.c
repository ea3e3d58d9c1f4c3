#include "control/hunt/junit.h"

#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>
#include <string.h>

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
    const char *status = tree_text(record, "status");
    return strcmp(status, "confirmed") == 0 || strcmp(status, "unconfirmed") == 0;
}

static void write_record(FILE *out, const json_t *record)
{
    const char *element = is_failure(record) ? "failure" : "skipped";
    fprintf(out, "    <testcase classname=\"snag.hunt\" name=\"%s\">\n      <%s message=\"",
            tree_text(record, "fingerprint"), element);
    write_escaped(out, tree_text(record, "expect"));
    fprintf(out, " (%s%s%s)\">", tree_text(record, "status"),
            *tree_text(record, "class") ? ", " : "", tree_text(record, "class"));
    write_escaped(out, tree_text(record, "words"));
    FOR_ITEMS (step, json_object_get(record, "steps")) {
        fputc('\n', out);
        write_escaped(out, json_string_value(step));
    }
    for (const char *const *name = (const char *[]){"detail", "curl", NULL}; *name; name++) {
        fputs(*tree_text(record, *name) ? "\n" : "", out);
        write_escaped(out, tree_text(record, *name));
    }
    if (*tree_text(record, "file"))
        fprintf(out, "\nsnag replay %s", tree_text(record, "file"));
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
        fprintf(out, "<skipped message=\"incomplete: %s\"/>", tree_text(summary, "stopped_by"));
    fputs("</testcase>\n", out);
    for (size_t i = 0; i < count; i++)
        write_record(out, json_array_get(records, i));
    fputs("  </testsuite>\n</testsuites>\n", out);
    fclose(out);
    return must(document);
}
