/* Checks on globs and regular expressions. Each returns NULL, or what is wrong. */
#ifndef SNAG_CONTROL_RULES_PATTERN_H
#define SNAG_CONTROL_RULES_PATTERN_H

#include "control/rules/keys.h"

const char *glob_problem(enum key_id key, const char *glob);

/* Also refuses what would cost a host too much time or memory to compile or match. */
const char *regex_problem(const char *regex);

/* A glob that matches just this text, as one item of a list. For free(). */
char *glob_quote(const char *text);

#endif
