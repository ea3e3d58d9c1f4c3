#include "core/rules/attempts.h"

#include "core/base/choice.h"
#include "core/shared/names.h"

#define ATTEMPTS 256
#define ADDRESSES 16

/* From the end of one dial to the start of the next. */
#define PAUSE_NS NS_PER_S

static struct attempt {
    uint64_t key; /* of the process, the port and the rule */
    uint64_t ends_ns;
    uint64_t ordinal;
    uint64_t since_ns;
    uint64_t connection; /* the id of its last dial */
    struct address first;
    uint32_t dialled[ADDRESSES]; /* their hashes */
    unsigned dial_count;
    int step; /* or -1 */
} attempts[ATTEMPTS];

/* Held for a few instructions, by threads that neither a fork nor a hook can interrupt. */
static atomic_flag is_in_use = ATOMIC_FLAG_INIT;

static void enter(void)
{
    while (atomic_flag_test_and_set(&is_in_use))
        continue;
}

/* Programs with a resolver of their own find both of these for localhost too. */
static bool is_localhost(const struct address *address)
{
    static const struct address v4 = {{[10] = 0xff, [11] = 0xff, [12] = 127, [15] = 1}};
    static const struct address v6 = {{[15] = 1}};
    return !memcmp(address, &v4, sizeof v4) || !memcmp(address, &v6, sizeof v6);
}

static bool share_a_name(struct name_table *table, const struct address *one,
                         const struct address *other)
{
    char names[2][NAME_BYTES];
    for (unsigned i = 0; names_next(table, one, &i, names[0]);)
        for (unsigned k = 0; names_next(table, other, &k, names[1]);)
            if (strcmp(names[0], names[1]) == 0)
                return true;
    return is_localhost(one) && is_localhost(other);
}

static bool is_untried(const struct attempt *attempt, uint32_t hash)
{
    for (unsigned i = 0; i < attempt->dial_count; i++)
        if (attempt->dialled[i] == hash)
            return false;
    return attempt->dial_count < ADDRESSES;
}

static uint64_t longest_dial_ns(const struct step *step)
{
    return !step ? 0 : step->connect_delay_ns + (step->connect == CONNECT_TIMEOUT) * SYN_TIMEOUT_NS;
}

struct attempt_draw attempts_draw(struct scope *scope, const struct rule *rule)
{
    const struct step *steps = ruleset_at(scope->snapshot->set, rule->steps);
    const struct address *peer = &scope->ends.peer;
    uint64_t key = choice_mix(choice_mix(rule->added_ns + rule->instance, scope->ends.port),
                              (uint64_t)scope->identity->pid);
    uint32_t hash = (uint32_t)choice_hash(0, peer, sizeof *peer);
    struct attempt *joined = NULL;
    struct attempt *spare = attempts;
    struct name_table *table = snapshot_names(scope->snapshot);
    enter();
    for (struct attempt *attempt = attempts; attempt < attempts + ATTEMPTS; attempt++) {
        if (attempt->ends_ns < spare->ends_ns)
            spare = attempt;
        if (attempt->key == key && scope->now_ns < attempt->ends_ns && is_untried(attempt, hash) &&
            (!joined || attempt->ordinal > joined->ordinal) &&
            share_a_name(table, &attempt->first, peer))
            joined = attempt;
    }
    struct attempt *attempt = joined ?: spare;
    if (!joined) {
        *attempt = (struct attempt){key, .since_ns = scope->now_ns, .first = *peer};
        const struct step *step = scope_draw(scope, rule, &attempt->ordinal);
        attempt->step = step ? (int)(step - steps) : -1;
    }
    struct attempt_draw draw = {attempt->step < 0 ? NULL : &steps[attempt->step], attempt->ordinal,
                                attempt->since_ns, joined != NULL};
    attempt->dialled[attempt->dial_count++] = hash;
    attempt->connection = scope->id;
    attempt->ends_ns =
        greatest(scope->now_ns, attempt->since_ns + longest_dial_ns(draw.step)) + PAUSE_NS;
    atomic_flag_clear(&is_in_use);
    return draw;
}

void attempts_end(const struct scope *scope)
{
    enter();
    for (struct attempt *attempt = attempts; attempt < attempts + ATTEMPTS; attempt++)
        if (attempt->connection == scope->id)
            attempt->ends_ns = 0;
    atomic_flag_clear(&is_in_use);
}
