/* Partitions, which are ordinary rules. They act at the end that dialled, where the node at the
 * other end is known at once, and are known by their ids. */
#ifndef SNAG_CONTROL_DAEMON_PARTITIONS_H
#define SNAG_CONTROL_DAEMON_PARTITIONS_H

#include "control/daemon/rulebook.h"

struct partition {
    const char *groups[2]; /* globs, with commas between them */
    bool is_one_way;
    const char *duration; /* or NULL */
};

/* Each returns the ids of the rules that it has added or removed, as a new reference. The first two
 * may fail, with NULL and no change. */
json_t *partitions_add(struct rulebook *book, const struct partition *partition,
                       struct rules_error *error);
json_t *partitions_isolate(struct rulebook *book, const char *node, struct rules_error *error);

/* With a `node`, only those that isolate it. */
json_t *partitions_heal(struct rulebook *book, const char *node);

bool partitions_own_rule(const char *id);

bool partitions_isolates(const struct rulebook *book, const char *node);

#endif
