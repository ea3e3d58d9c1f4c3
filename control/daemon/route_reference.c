/* The routes of the tables that describe rules. */
#include "control/daemon/routes.h"

#define DEFAULT_CHAOS_PROBABILITY "10%"

void route_keys(struct api_request *call)
{
    reply_json(call->request, STATUS_OK, rules_keys_json());
}

void route_chaos(struct api_request *call)
{
    const char *text = evhttp_find_header(&call->query, "probability");
    struct rules_error error = {0};
    double probability = 0;
    json_t *rule = NULL;
    if (rules_parse_probability("probability", text ? text : DEFAULT_CHAOS_PROBABILITY,
                                &probability, &error))
        rule = rules_chaos(probability, evhttp_find_header(&call->query, "match"),
                           evhttp_find_header(&call->query, "faults"), &error);
    if (rule)
        reply_json(call->request, STATUS_OK, rule);
    else
        reply_bad_rule(call->request, &error);
}

void route_capabilities(struct api_request *call)
{
    reply_json(call->request, STATUS_OK, rules_capabilities());
}
