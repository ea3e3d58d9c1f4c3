/* One item of a key's value: the value itself, or one entry of a list. Reading gives both what the
 * item means, for the compiler, and its canonical spelling. */
#ifndef SNAG_CONTROL_RULES_ITEM_H
#define SNAG_CONTROL_RULES_ITEM_H

#include "control/rules/address.h"
#include "control/rules/keys.h"
#include "control/rules/spelling.h"

struct item {
    struct bytes canonical;
    uint64_t number; /* an amount, a choice's index, a boolean, or the first of two numbers */
    uint64_t other;  /* the end of a range, or an interval */
    double probability;
    struct threshold threshold;
    struct place place;
    /* Parts of `canonical`: a header's name and value, or OLD and NEW. With no value, offset 0. */
    struct pair parts;
};

/* `text` is literal. After a success, the caller frees `canonical.data`. */
bool item_read(const struct rules_key *key, struct bytes text, struct item *item,
               struct rules_error *error);

#endif
