#include "control/cli/outcome.h"

#include "control/daemon/partitions.h"
#include "control/util/message.h"

#include <string.h>

static const json_t *find_rule(const json_t *document, const char *id)
{
    size_t index = 0;
    const json_t *rule = NULL;
    json_array_foreach (json_object_get(document, "rules"), index, rule)
        if (strcmp(json_string_value(json_object_get(rule, "id")), id) == 0)
            return rule;
    return NULL;
}

static bool only_passes(const json_t *rule)
{
    size_t index = 0;
    const json_t *step = NULL;
    json_array_foreach (json_object_get(rule, "steps"), index, step)
        if (!json_is_true(json_object_get(step, "pass")))
            return false;
    return rule != NULL;
}

static bool report_rule(const char *id, const json_t *counters, const json_t *document,
                        bool partition_has_fired)
{
    json_int_t matched = json_integer_value(json_object_get(counters, "matched"));
    json_int_t applied = json_integer_value(json_object_get(counters, "applied"));
    json_int_t skipped = json_integer_value(json_object_get(counters, "skipped"));
    if (skipped) {
        message("rule %s had %lld fault%s skipped", id, skipped, skipped == 1 ? "" : "s");
        return false;
    }
    if (applied || (partition_has_fired && partitions_own_rule(id)))
        return true;

    const json_t *rule = find_rule(document, id);
    if (json_is_false(json_object_get(rule, "enabled")) || (matched && only_passes(rule)))
        return true;
    if (matched)
        message("rule %s matched %lld time%s, but never fired", id, matched,
                matched == 1 ? "" : "s");
    else
        message("rule %s never matched", id);
    return false;
}

bool outcome_report(const json_t *stats, const json_t *document)
{
    json_int_t lost_bytes = json_integer_value(json_object_get(stats, "lost_bytes"));
    if (lost_bytes)
        message("%lld held byte%s lost", lost_bytes, lost_bytes == 1 ? " was" : "s were");
    bool all_well = !lost_bytes;
    const char *id = NULL;
    const json_t *counters = NULL;
    bool partition_has_fired = false; /* often only one group dials the other */
    json_object_foreach (json_object_get(stats, "rules"), id, counters)
        partition_has_fired |=
            partitions_own_rule(id) && json_integer_value(json_object_get(counters, "applied"));
    json_object_foreach (json_object_get(stats, "rules"), id, counters)
        all_well &= report_rule(id, counters, document, partition_has_fired);
    return all_well;
}
