#include "control/daemon/auth.h"

#include "control/daemon/api_request.h"

#include <arpa/inet.h>
#include <string.h>

bool auth_token_is_valid(const char *token)
{
    size_t length = 0;
    while (token[length] > ' ' && token[length] <= '~')
        length++;
    return length && length <= TOKEN_MAX_BYTES && !token[length];
}

static void digest(const char *token, uint8_t result[SHA256_DIGEST_LENGTH])
{
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)token, strlen(token));
    SHA256Final(result, &context);
}

void auth_set_token(struct auth *auth, const char *token)
{
    digest(token, auth->token_digest);
}

/* Compares digests in full, so the time taken tells nothing of the token, nor of its length. */
static bool is_the_token(const struct auth *auth, const char *offered)
{
    uint8_t offered_digest[SHA256_DIGEST_LENGTH];
    digest(offered, offered_digest);
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < sizeof offered_digest; i++)
        difference |= offered_digest[i] ^ auth->token_digest[i];
    return difference == 0;
}

bool auth_is_authorization(const struct auth *auth, const char *value)
{
    static const char scheme[] = "Bearer ";
    if (!value || strncasecmp(value, scheme, strlen(scheme)) != 0)
        return false;
    value += strlen(scheme);
    return is_the_token(auth, value + strspn(value, " "));
}

bool auth_token(const struct auth *auth, struct evhttp_request *request)
{
    if (auth_is_authorization(auth, request_header(request, "Authorization")))
        return true;
    reply_header(request, "WWW-Authenticate", "Bearer realm=\"snag\"");
    return reply_error(request, STATUS_UNAUTHORIZED,
                       "send 'Authorization: Bearer TOKEN', with the token from the dashboard URL "
                       "that snag printed");
}

/* Names that nobody else's DNS server answers for. */
static bool is_local_name(const char *name)
{
    const char *last_label = strrchr(name, '.');
    struct in_addr address;
    return *name == '[' || inet_pton(AF_INET, name, &address) == 1 ||
           strcasecmp(last_label ? last_label + 1 : name, "localhost") == 0;
}

bool auth_host(const struct auth *auth, struct evhttp_request *request)
{
    const char *name = evhttp_request_get_host(request); /* without its port */
    if (!auth->loopback_name || !name || is_local_name(name) ||
        strcasecmp(name, auth->loopback_name) == 0)
        return true;
    return reply_error(request, STATUS_FORBIDDEN,
                       "'%.64s' is not a name of this dashboard; use localhost or an IP address",
                       name);
}

bool auth_origin(struct evhttp_request *request)
{
    const char *origin = request_header(request, "Origin");
    const char *host = request_header(request, "Host");
    const char *site = request_header(request, "Sec-Fetch-Site");
    /* Any scheme will do, for the sake of a proxy that adds TLS. */
    const char *scheme_end = origin ? strstr(origin, "://") : NULL;
    bool own_origin =
        !origin || (scheme_end && host && strcasecmp(scheme_end + strlen("://"), host) == 0);
    bool own_site = !site || strcmp(site, "same-origin") == 0 || strcmp(site, "none") == 0;
    return (own_origin && own_site) ||
           reply_error(request, STATUS_FORBIDDEN, "pages on other origins may not use this API");
}
