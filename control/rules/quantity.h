/* Numbers with units, read exactly. A reader returns NULL, or what is wrong with the text. */
#ifndef SNAG_CONTROL_RULES_QUANTITY_H
#define SNAG_CONTROL_RULES_QUANTITY_H

#include "control/rules/rules.h"

enum measure {
    MEASURE_COUNT,
    MEASURE_DURATION, /* in nanoseconds */
    MEASURE_SIZE,     /* in bytes */
    MEASURE_RATE,     /* in bits a second */
};

const char *quantity_read(enum measure measure, const char *text, uint64_t *amount);
const char *threshold_read(const char *text, struct threshold *threshold);
const char *probability_read(const char *text, double *probability);

/* The shortest exact spelling, for free(). */
char *quantity_format(enum measure measure, uint64_t amount);
char *probability_format(double probability);

#endif
