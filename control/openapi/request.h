/* A request as an action: {"request": "PUT /pets/{id}", "path": {"id": 1}, "query": {...},
 * "header": {...}, "cookie": {...}, "type": "application/json", "body": ...}. */
#ifndef SNAG_CONTROL_OPENAPI_REQUEST_H
#define SNAG_CONTROL_OPENAPI_REQUEST_H

#include "control/openapi/description.h"
#include "control/rules/spelling.h"
#include "control/util/dice.h"

/* One that conforms, as a new reference. Or else NULL, and a constant `why`. */
json_t *request_draw(const struct description *description, const struct operation *operation,
                     struct dice *dice, bool is_plain, const char **why);

/* NULL if it conforms and can be written, and else a constant reason. */
const char *request_flaw(const struct description *description, const json_t *request);

struct spelled_request {
    char *target;      /* from the operation's own path on */
    json_t *headers;   /* values by name */
    struct bytes body; /* with no data if there is none */
};

/* Of a request with no flaw. For request_unspell. */
struct spelled_request request_spell(const struct description *description, const json_t *request);
void request_unspell(struct spelled_request *spelled);

enum body_kind { BODY_UNKNOWN, BODY_JSON, BODY_FORM, BODY_MULTIPART, BODY_TEXT };

/* By a media type, which may have parameters. */
enum body_kind request_body_kind(const char *type);

/* The parameter that a form's field is written as. A new reference. */
json_t *request_field(const json_t *media, const char *name, const json_t *value);

/* Those of the schema, or of the one media type. */
json_t *request_parameter_schema(const json_t *parameter);

#endif
