/* A moment as ISO 8601 writes it. */
#ifndef SNAG_CONTROL_UTIL_ISO_TIME_H
#define SNAG_CONTROL_UTIL_ISO_TIME_H

#include <stdbool.h>
#include <stdint.h>

/* Reads a date, and perhaps a time and a zone, as in 2030-01-31T12:00:00.5+01:00. One with no zone
 * is in UTC. False if it is anything else, or no day of the calendar. */
bool iso_time_read(const char *text, int64_t *unix_us, bool *has_zone);

#endif
