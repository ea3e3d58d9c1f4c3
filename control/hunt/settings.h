/* The command line of `snag hunt`, checked. */
#ifndef SNAG_CONTROL_HUNT_SETTINGS_H
#define SNAG_CONTROL_HUNT_SETTINGS_H

#include "control/hunt/catalog.h"
#include "control/usage/options.h"

struct settings {
    struct subject subject;
    const char *baseline; /* or NULL */
    char *seed;
    uint64_t cases;   /* or NEVER */
    uint64_t time_ns; /* or NEVER */
    unsigned workers;
    unsigned shard; /* from 0 */
    unsigned shards;
    struct filter filter;
    struct catalog catalog;
    json_t *corpus;  /* scenarios */
    json_t *headers; /* the `redact_headers` of those */
    json_t *secrets;
    json_t *ignored; /* fingerprints, as keys */
    const char *out;
    uint64_t out_limit_bytes;
    bool json;
};

/* On bad usage, says why and returns false. Either way, the result is for settings_free. */
bool settings_read(struct settings *settings, int argc, char **argv);
void settings_free(struct settings *settings);

/* The values of --secret as an array, or NULL after a usage error. */
json_t *settings_secrets(const struct option_list *values);

/* Whether the program would have its faults, under the relay where this chooses that. If not, says
 * why. */
bool settings_admit(struct subject *subject);

#endif
