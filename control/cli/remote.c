#include "control/cli/remote.h"

#include "control/daemon/auth.h"
#include "control/daemon/daemon.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"

#include <errno.h>
#include <event2/keyvalq_struct.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEPARATORS ", \t\r\n"

static struct remote remotes[REMOTES_MAX];
static size_t remote_count;

/* The URL that a daemon prints has its token. */
static char *token_for(const struct evhttp_uri *uri, const char *given)
{
    struct evkeyvalq query;
    evhttp_parse_query_str(evhttp_uri_get_query(uri) ?: "", &query);
    const char *token = evhttp_find_header(&query, "token") ?: given ?: getenv(ENV_TOKEN) ?: "";
    char *copy = must(strndup(token, strcspn(token, "\r\n"))); /* as from a file */
    evhttp_clear_headers(&query);
    return copy;
}

static void add_remote(const char *typed, const char *token)
{
    char *whole = text_printf(strstr(typed, "://") ? "%s" : "http://%s", typed);
    struct evhttp_uri *uri = evhttp_uri_parse(whole);
    free(whole);
    int shown = (int)strcspn(typed, "?");
    if (!uri || !*(evhttp_uri_get_host(uri) ?: "") || evhttp_uri_get_userinfo(uri) ||
        strlen(evhttp_uri_get_path(uri)) > 1)
        exit(usage_error("'%.*s' is not a daemon's URL, such as http://" DAEMON_DEFAULT_DASHBOARD,
                         shown, typed));
    if (strcasecmp(evhttp_uri_get_scheme(uri), "http") != 0)
        exit(usage_error("%.*s: a daemon speaks plain http; reach it through a tunnel instead",
                         shown, typed));
    int port = evhttp_uri_get_port(uri);
    struct remote remote = {port < 0 ? text_printf("http://%s%s", evhttp_uri_get_host(uri),
                                                   strchr(DAEMON_DEFAULT_DASHBOARD, ':'))
                                     : text_printf("http://%s:%d", evhttp_uri_get_host(uri), port),
                            .token = token_for(uri, token)};
    evhttp_uri_free(uri);
    remote.authority = remote.url + strlen("http://");
    if (host_port_read(remote.authority, &remote.place))
        exit(usage_error("'%s' has no valid host and port", remote.url));
    if (!auth_token_is_valid(remote.token))
        exit(usage_error("%s needs the daemon's token: give --token, or set " ENV_TOKEN,
                         remote.url));
    for (size_t i = 0; i < remote_count; i++)
        if (strcmp(remotes[i].url, remote.url) == 0) {
            free(remote.url);
            free(remote.token);
            return;
        }
    if (remote_count == REMOTES_MAX)
        exit(usage_error("at most %d daemons can be steered at once", REMOTES_MAX));
    remotes[remote_count++] = remote;
}

const struct remote *remotes_read(const struct option_list *urls, const char *token, size_t *count)
{
    char *listed = must(strdup(urls->count ? "" : getenv(ENV_URL) ?: ""));
    char *rest = listed;
    for (const char *url; (url = strtok_r(NULL, SEPARATORS, &rest));)
        add_remote(url, token);
    free(listed);
    for (size_t i = 0; i < urls->count; i++)
        add_remote(urls->items[i], token);
    *count = remote_count;
    return remotes;
}

int remote_dial(const struct remote *remote, int patience_s)
{
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(remote->place.host, remote->place.service,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    int error = 0;
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        int fd = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){patience_s, 0},
                   sizeof(struct timeval));
        if (connect(fd, each->ai_addr, each->ai_addrlen) == 0) {
            freeaddrinfo(found);
            return fd;
        }
        error = errno == EINPROGRESS ? ETIMEDOUT : errno;
        close(fd);
    }
    if (found)
        freeaddrinfo(found);
    message("cannot reach the daemon at %s: %s", remote->url,
            failure ? gai_strerror(failure) : strerror(error));
    exit(EXIT_FAILURE);
}
