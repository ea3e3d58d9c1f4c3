/* `grpc_status`: an answer that is a head alone, which gRPC calls Trailers-Only. */
#include "core/effects/http/effects.h"

static bool answer_as_grpc(struct unit *unit, struct answer *answer)
{
    (void)unit;
    answer->status = 200;
    answer->is_grpc = true;
    return true;
}

const struct answerer grpc_status_effect = {answer_as_grpc};
