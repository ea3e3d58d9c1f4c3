/* What faults can be aimed at: the routes, commands, connections and lookups that runs have shown.
 */
#ifndef SNAG_CONTROL_HUNT_TARGETS_H
#define SNAG_CONTROL_HUNT_TARGETS_H

#include "control/hunt/filter.h"
#include "control/hunt/trial.h"

#define TARGETS_MAX 512
#define OCCURRENCES_MAX 64

enum shape {
    SHAPE_ROUTE,   /* the HTTP exchanges of one method and path */
    SHAPE_COMMAND, /* the commands of one verb */
    SHAPE_MESSAGE, /* the messages of any other protocol */
    SHAPE_STREAM,  /* connections that carry no HTTP */
    SHAPE_DIAL,    /* the making of connections */
    SHAPE_LOOKUP,  /* the lookups of one name, which a dial follows */
    SHAPES
};

struct target {
    enum shape shape;
    json_t *match; /* the keys of a rule that aims at it */
    bool is_http2; /* these two, of a route */
    bool is_grpc;
    bool is_write;  /* a request or a command that may change something */
    bool is_framed; /* a stream of commands, at which faults are aimed instead of at offsets */
    bool is_tried;
    size_t count; /* how often it occurred */
    /* The `skip` that reaches each of the first occurrences, and the last one. */
    uint64_t skips[OCCURRENCES_MAX];
    uint64_t bytes[DIRECTIONS]; /* the most on one connection, rounded down to a power of two */
    uint64_t messages;          /* likewise */
};

struct targets {
    struct target *items;
    size_t count;
    bool overflowed; /* there were more than TARGETS_MAX */
};

/* How traffic is turned into targets. */
struct survey {
    const struct filter *filter;
    const json_t *secrets;
    /* A port that changes from run to run cannot go into a rule. */
    bool port_is_stable[UINT16_MAX + 1];
};

/* Notes the ports that two runs have in common by more than chance. */
void survey_compare_ports(struct survey *survey, const struct outcome *one,
                          const struct outcome *other);

/* The targets of a run, in an order that does not depend on its timing. For targets_free. */
struct targets targets_of(const struct survey *survey, const struct outcome *outcome);

/* The item that stands for the same traffic as `like`, or NULL. */
struct target *targets_find(const struct targets *targets, const struct target *like);

/* Adds a copy, or keeps the one with more occurrences. False if there is no room. */
bool targets_merge(struct targets *targets, const struct target *target);

/* How many of `skips` are filled. */
size_t target_occurrences(const struct target *target);

/* For summary.json. A new reference. */
json_t *targets_json(const struct targets *targets);

void targets_free(struct targets *targets);

#endif
