/* A hunt's results as JUnit XML. */
#ifndef SNAG_CONTROL_HUNT_JUNIT_H
#define SNAG_CONTROL_HUNT_JUNIT_H

#include <jansson.h>

/* From the contents of summary.json and the records of findings.jsonl. For free(). */
char *junit_document(const json_t *summary, const json_t *records);

#endif
