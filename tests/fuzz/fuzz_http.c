/* Both streams of a connection through the HTTP layer. The first byte picks the rules. */
#include "tests/unit/support/script.h"

#define LOSSLESS_SETS 3

static const char *const rule_sets[] = {
    "path=/ delay=1s close_delay=1s stream=both",
    "path=/never-\\x7c status=503\nif_status=200 delay=1s final=yes\nmethod=GET drip=1B/1s",
    "host=h* header=A path_regex=a+b cut=reset stream=up",
    "path=/a status=204,503\ncontains=needle status=200 body=[1]\nmutate_json=1",
    "replace=/ab/c/ replace=/cc/dd/ stream=both",
    "mutate_json=50% mutate_kinds=classic,null,type,edge,extra stream=both",
    "mangle=flip_byte stream=both then mangle=half then mangle=malformed\ntruncate=9",
    "rechunk=3 mangle=invalid_encoding stream=both\nreplace=/a/bb/",
    "header_havoc=any set_header=A:b remove_header=Host stream=both",
    "if_status=200 set_status=204\nif_status=204,304,101 set_status=200 body=x",
    "rate_limit=1/1s rechunk=2\ncontains=a body=abc stream=up\nmangle=half stream=both",
    "query=a=b* header_glob='A: *' status=401,205 early=yes\npath=/%41* truncate=2 encoded=yes",
    "truncate=3 stream=both\nmangle=half stream=both\nmutate_json=1",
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
    script_play(&http1_protocol, sets[index], index < LOSSLESS_SETS, "|^~`$", data, size);
    return 0;
}
