/* What the cmocka tests of the core share. */
#ifndef SNAG_TESTS_CORE_CHECKS_H
#define SNAG_TESTS_CORE_CHECKS_H

#include "tests/unit/support/simulation.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* When the byte at that position of the down stream came. NEVER if it has not. */
static inline uint64_t came_ns(const struct wire *wire, size_t position)
{
    return position < wire->got[DOWN].size ? wire->got[DOWN].at_ns[position] : NEVER;
}

/* Fills `text` with up to `longest` characters of the alphabet, and a NUL. Returns how many. */
static inline size_t random_text(char *text, size_t longest, const char *alphabet)
{
    size_t size = sim_random(longest + 1);
    for (size_t i = 0; i < size; i++)
        text[i] = alphabet[sim_random(strlen(alphabet))];
    text[size] = '\0';
    return size;
}

#define assert_intact(receipt, expected_size)                                                      \
    do {                                                                                           \
        assert_int_equal((receipt).size, expected_size);                                           \
        assert_int_equal(sim_damage(&(receipt)), 0);                                               \
    } while (0)

#endif
