/* A rule's ETag, with which a client changes it only if nobody else has. The tag follows from the
 * rule's keys alone, so it outlasts a restart of the daemon. */
#ifndef SNAG_CONTROL_DAEMON_RULE_TAG_H
#define SNAG_CONTROL_DAEMON_RULE_TAG_H

#include "control/daemon/api_request.h"

/* Adds the tag of a canonical rule to the answer that is still to be sent. */
void rule_tag_add(struct evhttp_request *request, const json_t *rule);

/* Whether the request has no If-Match, or one that holds for `rule`, which is NULL if there is none
 * of that id. Otherwise it is refused. */
bool rule_tag_holds(struct evhttp_request *request, const char *id, const json_t *rule);

#endif
