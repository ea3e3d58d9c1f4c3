#include "control/daemon/partitions.h"

#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/base/choice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PARTITION_PREFIX "partition:"
#define GROUP_IN_ID_MAX 80

/* Such as "partition:a:b,c". A group that is too long for an id stands there as its hash. */
static json_t *id_of(const char *kind, const char *from, const char *to)
{
    if (strlen(from) > GROUP_IN_ID_MAX || strlen(to) > GROUP_IN_ID_MAX)
        return json_sprintf(PARTITION_PREFIX "%s%016" PRIx64, kind,
                            choice_hash(choice_hash(0, from, strlen(from) + 1), to, strlen(to)));
    return json_sprintf(PARTITION_PREFIX "%s%s:%s", kind, from, to);
}

/* Takes over `rules`. */
static json_t *put_all(struct rulebook *book, json_t *rules, struct rules_error *error)
{
    struct batch batch = {0};
    batch.document = rules_canonical_document(rules, &batch.error);
    json_t *ids = NULL;
    if (batch.document && batch_compile(&batch) && rulebook_put(book, &batch))
        ids = must(json_pack("[ss]", source_id(json_array_get(rules, 0)),
                             source_id(json_array_get(rules, 1))));
    *error = batch.error;
    batch_release(&batch);
    json_decref(rules);
    return ids;
}

/* Of the connections that group number `dialler` opens to the other. */
static json_t *rule_for(const struct partition *partition, int dialler)
{
    const char *from = partition->groups[dialler];
    const char *to = partition->groups[!dialler];
    const char *kind = !partition->is_one_way ? "" : dialler ? "down:" : "up:";
    json_t *rule =
        must(json_pack("{so ss ss ss ss*}", "id", id_of(kind, from, to), "side", "client", "node",
                       from, "peer_node", to, "duration", partition->duration));
    json_object_update_new(
        rule,
        partition->is_one_way
            ? json_pack("{ss ss}", "cut", "hang", "stream", dialler ? "down" : "up")
            : json_pack("{ss ss ss}", "connect", "timeout", "cut", "blackhole", "cut_after", "0s"));
    return rule;
}

json_t *partitions_add(struct rulebook *book, const struct partition *partition,
                       struct rules_error *error)
{
    return put_all(book, must(json_pack("[oo]", rule_for(partition, 0), rule_for(partition, 1))),
                   error);
}

/* Its peers may not be under snag, so the first rule acts in the node itself, at either end. */
json_t *partitions_isolate(struct rulebook *book, const char *node, struct rules_error *error)
{
    char *others = text_printf("!%s", node);
    json_t *rules =
        must(json_pack("[{so ss ss ss ss ss} {so ss ss ss ss}]", "id", id_of("out:", node, "all"),
                       "node", node, "peer_node", others, "connect", "timeout", "cut", "blackhole",
                       "cut_after", "0s", "id", id_of("in:", "all", node), "side", "client", "node",
                       others, "peer_node", node, "connect", "timeout"));
    free(others);
    return put_all(book, rules, error);
}

bool partitions_own_rule(const char *id)
{
    return strncmp(id, PARTITION_PREFIX, strlen(PARTITION_PREFIX)) == 0;
}

json_t *partitions_heal(struct rulebook *book, const char *node)
{
    json_t *own =
        node ? json_pack("[oo]", id_of("out:", node, "all"), id_of("in:", "all", node)) : NULL;
    json_t *ids = must(json_array());
    for (size_t i = 0; i < book->count; i++) {
        json_t *id = json_object_get(book->entries[i].source, "id");
        if (own ? json_equal(id, json_array_get(own, 0)) || json_equal(id, json_array_get(own, 1))
                : partitions_own_rule(json_string_value(id)))
            json_array_append(ids, id);
    }
    rulebook_remove(book, ids);
    json_decref(own);
    return ids;
}

bool partitions_isolates(const struct rulebook *book, const char *node)
{
    json_t *id = id_of("out:", node, "all");
    bool isolates = rulebook_find(book, json_string_value(id));
    json_decref(id);
    return isolates;
}
