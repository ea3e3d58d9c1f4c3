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

/* `facts` are the members of the summary that do not come from the findings. To stay within
 * `limit_bytes`, evidence is left out first, and then the last findings. */
struct report report_make(const struct triage *triage, const json_t *facts,
                          const struct scrubber *scrubber, uint64_t limit_bytes);

void report_free(struct report *report);

#endif
