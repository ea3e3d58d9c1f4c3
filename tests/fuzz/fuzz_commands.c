/* Both streams of a connection through the framers of Redis and PostgreSQL. The first byte picks
 * the rules. The marks are control characters, since both protocols use most of the others. */
#include "tests/unit/support/script.h"

static const char *const rule_sets[] = {
    "per=message delay=1s close_delay=1s stream=both",
    "command=* cut=reset",
    "command='s* *;' final=yes cut=hang stream=up\ncommand=*a drip=1B/1s",
    "command=*a delay=1s\nper=message skip=1 loss=1",
};
#define RULE_SETS (sizeof rule_sets / sizeof *rule_sets)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct ruleset *sets[RULE_SETS];
    if (size < 2)
        return 0;
    size_t index = data[0] % RULE_SETS;
    if (!sets[index])
        sets[index] = rig_compile(rule_sets[index]);
    script_play(&commands_protocol, sets[index], true, "\x1b\x1c\x1d\x1e\x1f", data, size);
    return 0;
}
