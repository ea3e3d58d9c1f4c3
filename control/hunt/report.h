/* The contents of a hunt's bundle. */
#ifndef SNAG_CONTROL_HUNT_REPORT_H
#define SNAG_CONTROL_HUNT_REPORT_H

#include "control/hunt/scrub.h"
#include "control/hunt/triage.h"

#include <sha2.h>

#define REPORT_MIN_BYTES 65536

struct report {
    json_t *files;   /* from names to texts */
    json_t *summary; /* as in summary.json */
    char digest[SHA256_DIGEST_STRING_LENGTH];
};

/* The record of one case. A new reference. */
json_t *report_case(uint64_t number, const json_t *scenario, const struct outcome *outcome,
                    struct scrubber scrubber);

/* `facts` are the members of the summary that do not come from the findings, and `cases` are from
 * report_case. To stay within `limit_bytes`, those are left out first, then evidence, and then the
 * last findings. */
struct report report_make(const struct triage *triage, const json_t *facts, const json_t *cases,
                          const struct scrubber *scrubber, uint64_t limit_bytes);

void report_free(struct report *report);

#endif
