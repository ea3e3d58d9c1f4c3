/* The files of dashboard/, compiled into the binary. They hold no secret and need no token.
 *
 * The page loads nothing but these files and the API, and has no inline script or style, so it
 * works under DASHBOARD_CONTENT_SECURITY_POLICY. Safe from any thread. */
#ifndef SNAG_CONTROL_DASHBOARD_ASSETS_H
#define SNAG_CONTROL_DASHBOARD_ASSETS_H

#include <stddef.h>

#define DASHBOARD_CONTENT_SECURITY_POLICY                                                          \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

struct dashboard_asset {
    const char *path; /* as in a URL: "/js/main.js" */
    const char *content_type;
    const unsigned char *bytes;
    size_t size;
};

/* `path` is a URL's path without its query; "/" is the page. NULL if there is no such file. */
const struct dashboard_asset *dashboard_asset_find(const char *path);

#endif
