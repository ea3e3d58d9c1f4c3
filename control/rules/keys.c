#include "control/rules/keys.h"

#include "control/rules/spelling.h"

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define COUNT_MAX 1000000000000ULL
#define SHORT_TEXT .minimum = 1, .maximum = RULES_VALUE_MAX_BYTES
#define ANY_DURATION .maximum = DURATION_MAX_NS
#define METADATA_MAX_BYTES 65536

#define HTTP .unit = UNIT_EXCHANGE
#define EFFECT(NAME) .effects = BIT(EFFECT_##NAME)
#define PROBES(...) .probes = ((const struct probe[]){__VA_ARGS__, {0}})

/* A member of any other type fails to compile. An enum counts as unsigned. */
/* clang-format off */
#define FORM_OF(member)                                                                            \
    _Generic(member, bool: FORM_BOOLEAN, uint16_t: FORM_16_BITS, unsigned: FORM_32_BITS,           \
             uint64_t: FORM_64_BITS, double: FORM_REAL, struct span: FORM_SPAN,                    \
             struct threshold: FORM_THRESHOLD, struct ratio: FORM_RATIO,                           \
             struct destination: FORM_DESTINATION)
#define IN_RULE(member) {FORM_OF((struct rule){0}.member), offsetof(struct rule, member)}
#define IN_STEP(member) {FORM_OF((struct step){0}.member), offsetof(struct step, member)}
#define NOWHERE {FORM_NONE, 0}
/* clang-format on */

const struct rules_key rules_keys[KEYS] = {
#define KEY(ID, name, group, type, member, ...) {name, group, type, member, __VA_ARGS__},
#include "control/rules/key_table.h"
#undef KEY
};

/* An effect with no key of its name fails to compile. */
#define HAS_KEY(arg, NAME, ...) static_assert(KEY_##NAME < KEYS, #NAME);
EFFECT_TABLE(HAS_KEY, )

const size_t rules_key_count = KEYS;

const struct rules_key *rules_key_find(const char *name)
{
    for (const struct rules_key *key = rules_keys; key < rules_keys + KEYS; key++)
        if (same_name(name, key->name))
            return key;
    return NULL;
}
