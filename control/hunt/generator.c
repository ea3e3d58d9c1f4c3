#include "control/hunt/generator.h"

#include "control/hunt/mutate.h"
#include "control/hunt/novelty.h"
#include "control/hunt/scenario.h"
#include "control/util/memory.h"
#include "core/base/choice.h"

#include <stdlib.h>
#include <string.h>

#define FRUITLESS_DRAWS_MAX 500
#define EARLY_WRITES 4 /* of each kind */

struct scenario_queue {
    json_t *scenarios;
    size_t next;
};

struct generator {
    struct generator_options options;
    struct targets targets;
    struct targets clean; /* those of the run without faults, as they were there */
    json_t *ground;       /* its scenario */
    json_t *duds;         /* as keys: each target and step that has found nothing to act on */
    json_t *traits;
    json_t *kept;
    json_t *given; /* the hashes of scenarios, as keys */

    struct scenario_queue openings; /* the corpus, and each single fault on each first occurrence */
    struct scenario_queue follow_ups; /* faults on what a kept case was the first to show */
    struct scenario_queue repeats;    /* single faults on later occurrences */
    size_t dealt;                     /* to all shards, of the openings and repeats */
    json_t *dealt_keys;
    size_t turn;
    uint64_t key;
    uint64_t draws;
};

/* These take over the reference to the scenario. */
static void enqueue(struct scenario_queue *queue, json_t *scenario)
{
    if (scenario)
        json_array_append_new(queue->scenarios, scenario);
}

/* False if this scenario was seen before. */
static bool claim(struct generator *generator, const json_t *finished)
{
    char hash[17];
    snprintf(hash, sizeof hash, "%016llx", (unsigned long long)scenario_hash(0, finished));
    bool fresh = !json_object_get(generator->given, hash);
    json_object_set_new(generator->given, hash, json_true());
    return fresh;
}

static void mark_tried(struct generator *generator, const json_t *scenario)
{
    for (size_t i = 0; i < scenario_rule_count(scenario); i++)
        for (struct target *target = generator->clean.items;
             target < generator->clean.items + generator->clean.count; target++)
            target->is_tried |= mutate_aims_at(scenario_rule(scenario, i), target);
}

static void deal(struct generator *generator, struct scenario_queue *queue, json_t *scenario)
{
    /* A case that is dealt twice must go to the same shard. */
    char *key = scenario ? scenario_key(scenario) : NULL;
    bool is_new = key && !json_object_get(generator->dealt_keys, key);
    if (is_new)
        json_object_set_new(generator->dealt_keys, key, json_true());
    free(key);
    if (!is_new) {
        json_decref(scenario);
        return;
    }
    if (generator->dealt++ % generator->options.shards == generator->options.shard) {
        enqueue(queue, scenario);
        return;
    }
    mark_tried(generator, scenario);
    json_t *finished = scenario_finish(scenario);
    if (finished)
        claim(generator, finished);
    json_decref(finished);
    json_decref(scenario);
}

/* The first three occurrences and the last, by `rank`. Mutations reach the others. */
static bool ranked_skip(const struct target *target, size_t rank, uint64_t *skip)
{
    size_t count = target_occurrences(target);
    if (rank >= count)
        return false;
    size_t places[] = {0, count - 1, 1, 2};
    *skip = target->skips[places[rank]];
    return true;
}

/* The most telling fault, which loses the reply, on each of the first `most` occurrences of the
 * targets that are writes, or else of those that are messages: any of them may be one. */
static void deal_lost_replies(struct generator *generator, bool of_writes, size_t most)
{
    const struct targets *targets = &generator->targets;
    for (size_t rank = 0; rank < most; rank++)
        for (const struct target *target = targets->items; target < targets->items + targets->count;
             target++) {
            if (rank >= target_occurrences(target) ||
                !(of_writes ? target->is_write : target->shape == SHAPE_MESSAGE))
                continue;
            json_t *steps = catalog_steps(generator->options.catalog, target);
            if (json_array_size(steps))
                deal(generator, &generator->openings,
                     mutate_add_fault(generator->ground, target, target->skips[rank],
                                      json_array_get(steps, 0)));
            json_decref(steps);
        }
}

/* Every target gets its most telling fault before any gets its second. */
static void deal_singles(struct generator *generator, struct scenario_queue *queue, size_t rank)
{
    const struct targets *targets = &generator->targets;
    json_t *steps = must(json_array());
    size_t depth = 0;
    for (size_t i = 0; i < targets->count; i++) {
        json_array_append_new(steps, catalog_steps(generator->options.catalog, &targets->items[i]));
        depth = greatest(depth, json_array_size(json_array_get(steps, i)));
    }
    for (size_t place = 0; place < depth; place++) {
        for (size_t i = 0; i < targets->count; i++) {
            const json_t *step = json_array_get(json_array_get(steps, i), place);
            uint64_t skip;
            if (step && ranked_skip(&targets->items[i], rank, &skip))
                deal(generator, queue,
                     mutate_add_fault(generator->ground, &targets->items[i], skip, step));
        }
        if (!rank && !place) {
            deal_lost_replies(generator, true, EARLY_WRITES);
            deal_lost_replies(generator, false, OCCURRENCES_MAX);
        }
    }
    json_decref(steps);
}

struct generator *generator_open(const struct generator_options *options,
                                 const struct outcome *clean)
{
    struct generator *generator = allocate(1, sizeof *generator);
    *generator = (struct generator){
        .options = *options,
        .targets = targets_of(options->survey, clean),
        .clean = targets_of(options->survey, clean),
        .duds = must(json_object()),
        .dealt_keys = must(json_object()),
        .traits = must(json_object()),
        .ground = scenario_with_actions(NULL, json_incref((json_t *)options->actions)),
        .kept = must(json_array()),
        .given = must(json_object()),
        .openings.scenarios = must(json_array()),
        .follow_ups.scenarios = must(json_array()),
        .repeats.scenarios = must(json_array()),
        .key = choice_mix(choice_hash(0, options->seed, strlen(options->seed)), options->shard),
    };
    json_array_append(generator->kept, generator->ground);
    novelty_note(generator->traits, &generator->targets, failure_none());
    for (size_t i = 0; i < json_array_size(options->corpus); i++) {
        json_t *scenario = json_array_get(options->corpus, i);
        if (!scenario_actions(scenario))
            json_object_set(scenario, "action", scenario_actions(generator->ground));
        deal(generator, &generator->openings, scenario_copy(scenario));
        json_array_append_new(generator->kept, scenario_copy(scenario));
    }
    deal_lost_replies(generator, true, 1);
    for (size_t rank = 0; rank < 4; rank++)
        deal_singles(generator, rank ? &generator->repeats : &generator->openings, rank);
    return generator;
}

void generator_close(struct generator *generator)
{
    targets_free(&generator->targets);
    targets_free(&generator->clean);
    json_decref(generator->ground);
    json_decref(generator->duds);
    json_decref(generator->dealt_keys);
    json_decref(generator->traits);
    json_decref(generator->kept);
    json_decref(generator->given);
    json_decref(generator->openings.scenarios);
    json_decref(generator->follow_ups.scenarios);
    json_decref(generator->repeats.scenarios);
    free(generator);
}

/* For free(). The values of a step matter less than its keys, and the kind of its cut. */
static char *dud_key(const json_t *rule)
{
    json_t *aim = scenario_match_of(rule);
    const char *name;
    json_t *value;
    json_object_foreach (json_array_get(scenario_steps(rule), 0), name, value)
        json_object_set(aim, name, rules_key_find(name)->choices ? value : json_true());
    char *key = scenario_key(aim);
    json_decref(aim);
    return key;
}

static const struct target *find_aim(const struct targets *targets, const json_t *rule)
{
    for (size_t i = 0; i < targets->count; i++)
        if (mutate_aims_at(rule, &targets->items[i]))
            return &targets->items[i];
    return NULL;
}

/* Until its first fault, a case is the run without faults. A rule of the corpus may fire anywhere,
 * and so may one on other actions. */
static bool can_fire(const struct generator *generator, const json_t *scenario)
{
    bool can = scenario_actions(scenario) &&
               !json_equal(scenario_actions(scenario), scenario_actions(generator->ground));
    for (size_t i = 0; i < json_array_size(generator->options.corpus); i++)
        can |= json_equal(scenario, json_array_get(generator->options.corpus, i));
    for (size_t i = 0; !can && i < scenario_rule_count(scenario); i++) {
        const json_t *rule = scenario_rule(scenario, i);
        const struct target *target = find_aim(&generator->clean, rule);
        char *key = dud_key(rule);
        can = target ? scenario_number(rule, "skip") <=
                               target->skips[target_occurrences(target) - 1] &&
                           !json_object_get(generator->duds, key)
                     : !find_aim(&generator->targets, rule);
        free(key);
    }
    return can;
}

static bool offer(struct generator *generator, const json_t *scenario, json_t *round)
{
    json_t *finished = scenario_rule_count(scenario) ? scenario_finish(scenario) : NULL;
    bool fresh = finished && can_fire(generator, scenario) && claim(generator, finished);
    if (fresh)
        json_array_append(round, finished);
    json_decref(finished);
    return fresh;
}

static bool take_queued(struct generator *generator, struct scenario_queue *queue, json_t *round)
{
    while (queue->next < json_array_size(queue->scenarios))
        if (offer(generator, json_array_get(queue->scenarios, queue->next++), round))
            return true;
    return false;
}

static bool take_mutation(struct generator *generator, json_t *round)
{
    bool taken = false;
    for (int i = 0; i < FRUITLESS_DRAWS_MAX && generator->targets.count && !taken; i++) {
        uint64_t key = choice_mix(generator->key, generator->draws++);
        const json_t *parent =
            json_array_get(generator->kept, choice_below(key, json_array_size(generator->kept)));
        json_t *scenario =
            mutate_randomly(parent, &generator->targets, generator->options.catalog, key);
        taken = offer(generator, scenario, round);
        json_decref(scenario);
    }
    return taken;
}

/* Of four cases, two follow up, one is a later single fault, and one is a mutation. */
static bool take_next(struct generator *generator, json_t *round)
{
    size_t turn = generator->turn++ % 4;
    return (turn == 3 && take_mutation(generator, round)) ||
           (turn == 1 && take_queued(generator, &generator->repeats, round)) ||
           take_queued(generator, &generator->follow_ups, round) ||
           take_queued(generator, &generator->repeats, round) || take_mutation(generator, round);
}

json_t *generator_round(struct generator *generator)
{
    json_t *round = must(json_array());
    while (json_array_size(round) < ROUND_CASES &&
           take_queued(generator, &generator->openings, round))
        continue;
    /* What the openings show is worth waiting for. */
    if (json_array_size(round))
        return round;
    while (json_array_size(round) < ROUND_CASES && take_next(generator, round))
        continue;
    return round;
}

/* Aims at the first occurrence that no run had before: a fallback, or a retry. */
static void follow_up(struct generator *generator, const json_t *scenario,
                      const struct target *target, size_t known_count)
{
    uint64_t skip = target->skips[least(known_count, OCCURRENCES_MAX - 1)];
    json_t *steps = catalog_steps(generator->options.catalog, target);
    if (scenario_rule_count(scenario))
        enqueue(&generator->follow_ups, mutate_persist(scenario, target));
    for (size_t i = 0; i < json_array_size(steps); i++)
        enqueue(&generator->follow_ups,
                mutate_add_fault(scenario, target, skip, json_array_get(steps, i)));
    json_decref(steps);
}

void generator_learn(struct generator *generator, const json_t *scenario,
                     const struct outcome *outcome, struct failure failure)
{
    bool is_faulted = scenario_rule_count(scenario);
    mark_tried(generator, scenario);
    if (scenario_rule_count(scenario) == 1 && !outcome->fired[0]) {
        char *key = dud_key(scenario_rule(scenario, 0));
        json_object_set_new(generator->duds, key, json_true());
        free(key);
    }
    struct targets shown = targets_of(generator->options.survey, outcome);
    if (is_faulted && novelty_note(generator->traits, &shown, failure))
        json_array_append_new(generator->kept, scenario_copy(scenario));

    /* More faults on top of a failing case would only find that failure again. */
    for (size_t i = 0; i < shown.count && !failure_is_real(failure); i++) {
        const struct target *target = &shown.items[i];
        const struct target *known = targets_find(&generator->targets, target);
        size_t known_count = known ? known->count : 0;
        if ((is_faulted ? target->count > known_count : !known) &&
            targets_merge(&generator->targets, target))
            follow_up(generator, scenario, target, known_count);
    }
    targets_free(&shown);
}

const struct targets *generator_targets(const struct generator *generator)
{
    return &generator->targets;
}

size_t generator_kept_count(const struct generator *generator)
{
    return json_array_size(generator->kept) - 1;
}

size_t generator_untried_count(const struct generator *generator)
{
    size_t count = 0;
    for (size_t i = 0; i < generator->clean.count; i++) {
        json_t *steps = catalog_steps(generator->options.catalog, &generator->clean.items[i]);
        count += !generator->clean.items[i].is_tried && json_array_size(steps);
        json_decref(steps);
    }
    return count;
}

bool generator_has_work(const struct generator *generator)
{
    return generator->dealt > 0;
}
