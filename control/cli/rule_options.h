/* The options that give a daemon its first rules: -c, --rule and --chaos. */
#ifndef SNAG_CONTROL_CLI_RULE_OPTIONS_H
#define SNAG_CONTROL_CLI_RULE_OPTIONS_H

#include "control/rules/rules.h"
#include "control/usage/options.h"

#include <jansson.h>

struct rule_options {
    const char *file;
    struct option_list words;
    const char *chaos;
    const char *match;
    const char *faults;
};

/* The file's rules, then each --rule, then chaos, as a new canonical document. The file is read
 * afresh. NULL on failure. */
json_t *rule_options_read(const struct rule_options *options, struct rules_error *error);

#endif
