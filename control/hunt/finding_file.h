/* A finding as a rules file that names its command and its failure. */
#ifndef SNAG_CONTROL_HUNT_FINDING_FILE_H
#define SNAG_CONTROL_HUNT_FINDING_FILE_H

#include "control/hunt/scrub.h"
#include "control/hunt/triage.h"

/* The file's document, scrubbed. A new reference. */
json_t *finding_file_document(const struct finding *finding, const struct reproducer *reproducer,
                              struct scrubber *scrubber);

/* Only the rules of a scenario, likewise. */
json_t *finding_file_rules(const json_t *scenario, struct scrubber *scrubber);

struct finding_file {
    json_t *scenario;
    struct subject subject;
    struct failure failure;
};

/* Loads a file and expands its placeholders. The values of `headers` join the secrets. On failure,
 * says why. Either way, the result is for finding_file_free. */
bool finding_file_load(const char *path, json_t *secrets, const struct option_list *headers,
                       struct finding_file *file);
void finding_file_free(struct finding_file *file);

/* One word for a shell, for free(). */
char *finding_file_quote(const char *word);

#endif
