/* Responses that are invented in place of the real handler's. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_ANSWER_H
#define SNAG_CORE_PROTOCOLS_HTTP1_ANSWER_H

#include "core/protocols/http1/message.h"
#include "core/protocols/http1/request.h"
#include "core/rules/unit.h"

/* The words that follow a status in its line. */
struct text status_phrase(uint16_t status);

/* Adds the field that RFC 9110 requires with that status, unless the head has it. */
void status_add_required(struct buffer *head, uint16_t status);

/* A response to be invented in place of the real one. */
struct answer {
    struct firing *firing; /* NULL if there is none */
    uint16_t status;
    bool is_grpc;
    uint64_t retry_after_s; /* or 0 */
};

/* The first answer among the unit's firings. Counts the request against their rate limits. */
struct answer answer_choose(struct unit *unit);

/* What a stub answers where no rule does. */
struct answer answer_of_stub(const struct request *request);

/* Writes the fields that let a page of the request's origin read its answer. */
void answer_admit_origin(const struct request *request, struct buffer *fields);

/* Adds the answer's head and body to the buffers, and describes it. `request` is what it
 * answers. */
struct message answer_write(const struct answer *answer, const struct message *request, bool closes,
                            struct text fields, struct buffer *head, struct buffer *body);

#endif
