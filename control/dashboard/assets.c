#include "control/dashboard/assets.h"

#include <string.h>

/* Written by the build from dashboard/. It ends with a NULL path. */
extern const struct dashboard_asset dashboard_assets[];

const struct dashboard_asset *dashboard_asset_find(const char *path)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";
    for (const struct dashboard_asset *asset = dashboard_assets; asset->path; asset++) {
        if (strcmp(asset->path, path) == 0)
            return asset;
    }
    return NULL;
}
