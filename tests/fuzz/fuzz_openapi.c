/* Any text is refused as a description, with a message, or gives requests that conform, also once
 * it is mutated. */
#include "control/openapi/mutators.h"
#include "control/openapi/references.h"
#include "control/openapi/request.h"
#include "control/openapi/yaml.h"
#include "control/util/tree.h"

#include <stdlib.h>

static bool names_a_file(const json_t *node)
{
    bool does = *tree_text(node, "$ref") && *tree_text(node, "$ref") != '#';
    FOR_ITEMS (item, node)
        does = does || names_a_file(item);
    FOR_MEMBERS (name, member, node)
        does = does || names_a_file(member);
    return does;
}

static void check_requests(const struct description *description, struct dice *dice)
{
    for (int i = 0; i < 4; i++) {
        const char *why = NULL;
        json_t *request = request_draw(
            description, &description->operations[dice_below(dice, description->operation_count)],
            dice, !i, &why);
        if (request ? request_flaw(description, request) != NULL : !why)
            abort();
        json_decref(request);
    }
}

static void check_description(const struct description *description, struct dice *dice)
{
    check_requests(description, dice);
    json_t *mutations =
        json_pack("[o*]", mutators_draw(description, description->operations, dice));
    struct description *mutated = mutators_apply(description, mutations);
    if (mutated)
        check_requests(mutated, dice);
    description_close(mutated);
    json_decref(mutations);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *problem;
    json_t *root = yaml_read((struct text){(const char *)data, size}, "fuzz.yaml", &problem);
    if (!root == !problem)
        abort();
    struct description *description = NULL;
    if (root && !names_a_file(root) && !(problem = references_resolve(root, "fuzz.yaml")))
        description = description_open(json_incref(root), NULL, &problem);
    if (description)
        check_description(description, &(struct dice){size, 0});
    description_close(description);
    json_decref(root);
    free(problem);
    return 0;
}
