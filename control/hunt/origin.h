/* Where a workload sends its requests. */
#ifndef SNAG_CONTROL_HUNT_ORIGIN_H
#define SNAG_CONTROL_HUNT_ORIGIN_H

#include <stdbool.h>

struct origin {
    bool is_tls;
    char host[256]; /* an IPv6 address has its brackets; empty for the --server */
    int port;
    char path[1024]; /* may be empty */
};

/* From a URL, or from a path alone, which may be empty. NULL, or what is wrong. */
const char *origin_read(const char *url, struct origin *origin);

/* The origin, with the --server's place if it names none. */
struct origin origin_settle(struct origin origin, int server_port);

/* Such as http://localhost:8000, as a browser spells it. For free(). */
char *origin_text(const struct origin *origin);

bool origin_is_loopback(const struct origin *origin);

#endif
