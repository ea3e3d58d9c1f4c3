#include "control/hunt/origin.h"

#include "control/openapi/regex.h"
#include "control/util/text.h"

#include <event2/http.h>
#include <stdio.h>

#define HOST "^([A-Za-z0-9._-]{1,253}|\\[[0-9A-Fa-f:.]{2,45}\\])$"

static int usual_port(const struct origin *origin)
{
    return origin->is_tls ? 443 : 80;
}

const char *origin_read(const char *url, struct origin *origin)
{
    *origin = (struct origin){.is_tls = regex_matches("(?i)^https:", url)};
    struct evhttp_uri *uri =
        regex_matches("(?i)^(https?://|/(?!/)|$)", url) ? evhttp_uri_parse(url) : NULL;
    if (!uri)
        return "must be such as http://localhost:8000/api, or a path alone";
    const char *host = evhttp_uri_get_host(uri);
    const char *problem = NULL;
    if (evhttp_uri_get_userinfo(uri))
        problem = "must hold no password; give --header 'Authorization: ...'";
    else if (evhttp_uri_get_query(uri) || evhttp_uri_get_fragment(uri) ||
             strlen(evhttp_uri_get_path(uri)) >= sizeof origin->path)
        problem = "must end with a path of less than 1024 bytes, and no query";
    else if (host && !regex_matches(HOST, host))
        problem = "has no valid host";
    for (size_t i = 0; !problem && host && host[i]; i++)
        origin->host[i] = (char)ascii_lower(host[i]);
    origin->port = evhttp_uri_get_port(uri) < 0 ? usual_port(origin) : evhttp_uri_get_port(uri);
    snprintf(origin->path, sizeof origin->path, "%s", evhttp_uri_get_path(uri));
    evhttp_uri_free(uri);
    return problem;
}

struct origin origin_settle(struct origin origin, int server_port)
{
    if (!*origin.host) {
        snprintf(origin.host, sizeof origin.host, "localhost");
        origin.port = server_port;
    }
    return origin;
}

bool origin_is_loopback(const struct origin *origin)
{
    return regex_matches("^(localhost|127\\.[0-9.]+|\\[::1\\])$", origin->host);
}

char *origin_text(const struct origin *origin)
{
    return text_printf(origin->port == usual_port(origin) ? "http%s://%s" : "http%s://%s:%d",
                       origin->is_tls ? "s" : "", origin->host, origin->port);
}
