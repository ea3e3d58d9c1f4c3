/* One layer on the fake runtime, with all that it emits recorded. Aborts if the layer breaks
 * its contract with the sink, or leaks. */
#ifndef SNAG_TESTS_RIG_H
#define SNAG_TESTS_RIG_H

#include "core/protocols/protocol.h"
#include "tests/unit/support/fake_runtime.h"

#include <stdio.h>

struct recording {
    FILE *file;
    char *data; /* terminated */
    size_t size;
    size_t faulted_body_bytes; /* emitted as PART_BODY */
    FILE *labelled_file;
    char *labelled; /* those bytes that had a unit, with a | wherever that changed */
    size_t labelled_size;
    uint64_t last_ordinal;
    size_t emissions;
    bool ended;
};

struct rig {
    struct scope scope;
    const struct protocol *protocol;
    struct layer *layer;
    struct recording out[DIRECTIONS];
    bool skips; /* move opaque bytes past the layer, as the shim does */
};

/* A rule set, for free(), from the words of one rule per line. Exits if they are refused. */
struct ruleset *rig_compile(const char *lines);

void rig_open(struct rig *rig, const struct protocol *protocol, const struct ruleset *set,
              uint64_t seed, enum side side, bool midstream);
void rig_close(struct rig *rig);

void rig_feed(struct rig *rig, enum direction direction, const void *data, size_t size);

/* Turns the master switch, which ends all firings when off. */
void rig_switch(struct rig *rig, bool enabled);

bool rig_is_unsure(const struct rig *rig);

#endif
