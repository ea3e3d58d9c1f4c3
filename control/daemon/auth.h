/* Who gets in over TCP. The Unix socket needs none of this: its file's mode decides. */
#ifndef SNAG_CONTROL_DAEMON_AUTH_H
#define SNAG_CONTROL_DAEMON_AUTH_H

#include <event2/http.h>
#include <sha2.h>
#include <stdbool.h>

#define TOKEN_MAX_BYTES 256

struct auth {
    uint8_t token_digest[SHA256_DIGEST_LENGTH];
    /* The name that a loopback port was given. NULL on any other, which has names we cannot
     * know. */
    char *loopback_name;
};

/* Whether `token` can stand in a header: visible ASCII, within the limit. */
bool auth_token_is_valid(const char *token);

void auth_set_token(struct auth *auth, const char *token);

/* Whether that value of an Authorization header, which may be NULL, has the token. */
bool auth_is_authorization(const struct auth *auth, const char *value);

/* Each of these has refused the request when it returns false. */

/* Stops a page whose own name was pointed at the loopback address. */
bool auth_host(const struct auth *auth, struct evhttp_request *request);

/* Stops what a browser sends for a page on another origin. */
bool auth_origin(struct evhttp_request *request);

bool auth_token(const struct auth *auth, struct evhttp_request *request);

#endif
