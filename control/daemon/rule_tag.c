#include "control/daemon/rule_tag.h"

#include "control/daemon/render.h"
#include "control/rules/rules.h"
#include "control/util/text.h"
#include "core/base/choice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* For free(). */
static char *tag_of(const json_t *rule)
{
    char *line = render_line(rule);
    char *tag = text_printf("\"%016" PRIx64 "\"", choice_hash(0, line, strlen(line)));
    free(line);
    return tag;
}

void rule_tag_add(struct evhttp_request *request, const json_t *rule)
{
    char *tag = tag_of(rule);
    reply_header(request, "ETag", tag);
    free(tag);
}

bool rule_tag_holds(struct evhttp_request *request, const char *id, const json_t *rule)
{
    const char *wanted = request_header(request, "If-Match");
    if (!wanted)
        return true;
    char *tag = rule ? tag_of(rule) : NULL;
    bool holds = tag && (strcmp(wanted, "*") == 0 || strstr(wanted, tag));
    free(tag);
    return holds ||
           reply_error(request, STATUS_PRECONDITION_FAILED, "rule '%.*s' has %s since it was read",
                       RULES_ID_MAX_BYTES, id, rule ? "changed" : "been removed");
}
