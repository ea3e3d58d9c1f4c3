/* One request to the API: reading its parts, and answering it exactly once.
 *
 * Each function that returns a bool has already refused the request when it returns false. */
#ifndef SNAG_CONTROL_DAEMON_API_REQUEST_H
#define SNAG_CONTROL_DAEMON_API_REQUEST_H

#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <jansson.h>
#include <stdbool.h>

enum status {
    STATUS_OK = 200,
    STATUS_CREATED = 201,
    STATUS_NO_CONTENT = 204,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_CONFLICT = 409,
    STATUS_PRECONDITION_FAILED = 412,
    STATUS_TOO_MANY = 429,
};

/* Gone when the route returns, but for `request`, which lasts until it is answered. */
struct api_request {
    struct daemon *daemon;
    struct evhttp_request *request;
    const char *id; /* the last part of the path, decoded, on a route that takes one */
    struct evkeyvalq query;
    json_t *body; /* on a route that takes one */
};

/* Fills `query`. `known` lists the names that the route takes, with a space after each. */
bool api_request_read_query(struct api_request *call, const char *known);

/* Fills `body`. */
bool api_request_read_body(struct api_request *call);

/* These leave the result as it is when the parameter is absent. */
bool api_request_number(const struct api_request *call, const char *name, unsigned low,
                        unsigned high, unsigned *number);
bool api_request_choice(const struct api_request *call, const char *name, const char *if_false,
                        const char *if_true, bool *choice);

/* These three are about an object in `body`. `known` is as above, and `choices` ends with NULL. The
 * member of the second may be absent or null. */
bool api_request_members(const struct api_request *call, const char *known);
bool api_request_text(const struct api_request *call, const char *name, const char **text);
bool api_request_pick(const struct api_request *call, const char *name, const char *const *choices,
                      unsigned *place);

const char *request_header(struct evhttp_request *request, const char *name);
void reply_header(struct evhttp_request *request, const char *name, const char *value);

/* Sends whatever is in the request's output buffer. */
void reply_send(struct evhttp_request *request, enum status status, const char *content_type);

void reply_text(struct evhttp_request *request, const char *text);
void reply_done(struct evhttp_request *request);

/* Takes over the reference to `value`. */
void reply_json(struct evhttp_request *request, enum status status, json_t *value);

struct rules_error;
void reply_bad_rule(struct evhttp_request *request, const struct rules_error *error);

/* Adds to the answer that is still to be sent. */
void reply_warning(struct evhttp_request *request, const char *text);

/* Always false, for the caller to return. */
bool reply_error(struct evhttp_request *request, enum status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
