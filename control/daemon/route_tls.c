/* The routes of --tls. */
#include "control/daemon/routes.h"
#include "control/tls/variables.h"
#include "control/util/memory.h"

#include <stdlib.h>

void route_ca(struct api_request *call)
{
    if (!call->daemon->tls) {
        reply_error(call->request, STATUS_CONFLICT,
                    "the daemon has no CA, since it was started without --tls");
        return;
    }
    char *pem = authority_pem(call->daemon->tls->settings->authority.certificate, false);
    reply_json(call->request, STATUS_OK, must(json_pack("{ss}", "certificate", pem)));
    free(pem);
}

void route_variables(struct api_request *call)
{
    json_t *variables = daemon_variables(call->daemon, call->body, true);
    if (variables)
        reply_json(call->request, STATUS_OK, variables);
    else
        reply_error(call->request, STATUS_CONFLICT, NO_VARIABLES_FORMAT);
}
