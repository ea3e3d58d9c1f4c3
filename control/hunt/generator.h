/* Chooses the cases of a hunt. What it gives depends only on its options and on the outcomes that
 * it was told of, in order: never on time, or on the number of workers. */
#ifndef SNAG_CONTROL_HUNT_GENERATOR_H
#define SNAG_CONTROL_HUNT_GENERATOR_H

#include "control/hunt/catalog.h"

#define ROUND_CASES 32

struct generator_options {
    const struct survey *survey;
    const struct catalog *catalog;
    json_t *corpus;        /* an array of scenarios; those with no actions are given the next */
    const json_t *actions; /* those of the run without faults, or NULL */
    const char *seed;
    unsigned shard; /* from 0 */
    unsigned shards;
};

struct generator;

/* `clean` is a run without faults. What the options point to must outlive the generator. */
struct generator *generator_open(const struct generator_options *options,
                                 const struct outcome *clean);
void generator_close(struct generator *generator);

/* The next round: an array of up to ROUND_CASES finished scenarios, none of which was given before.
 * Empty if there is nothing left to try. A new reference. */
json_t *generator_round(struct generator *generator);

/* It may also be told of cases that it did not choose. */
void generator_learn(struct generator *generator, const json_t *scenario,
                     const struct outcome *outcome, struct failure failure);

const struct targets *generator_targets(const struct generator *generator);
size_t generator_kept_count(const struct generator *generator);

/* How many targets of the run without faults no case has been aimed at, nor dealt to another shard.
 */
size_t generator_untried_count(const struct generator *generator);

/* Whether any shard has a case to run. */
bool generator_has_work(const struct generator *generator);

#endif
