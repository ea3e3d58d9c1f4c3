#include "control/relay/facade.h"

#include "control/relay/loopback.h"
#include "control/relay/sockets.h"
#include "control/util/memory.h"

#include <search.h>
#include <stdlib.h>

#define RETIRED_MAX 4096

static void *facades;

/* The cookie is a facade's first member. */
static int compare(const void *one, const void *other)
{
    uint64_t first = *(const uint64_t *)one;
    uint64_t second = *(const uint64_t *)other;
    return (first > second) - (first < second);
}

struct facade *facade_open(int copy, int fd)
{
    struct facade *facade = allocate(1, sizeof *facade);
    *facade =
        (struct facade){socket_cookie(copy, SO_COOKIE), fd, .inner = socket_own_address(copy)};
    return *(struct facade **)must(tsearch(facade, &facades, compare)) = facade;
}

struct facade *facade_find(uint64_t cookie)
{
    struct facade **found = tfind(&cookie, &facades, compare);
    return found ? *found : NULL;
}

void facade_forget(uint64_t cookie)
{
    tdelete(&cookie, &facades, compare);
}

void facade_retire(struct facade *facade)
{
    static struct facade *retired[RETIRED_MAX];
    static size_t count;
    struct facade **oldest = &retired[count++ % RETIRED_MAX];
    if (*oldest && facade_find((*oldest)->cookie) == *oldest)
        facade_forget((*oldest)->cookie);
    free(*oldest);
    *oldest = facade;
}

bool facade_is_held(const struct facade *facade)
{
    return facade_find(facade->cookie) == facade &&
           loopback_is_held(&facade->inner, facade->cookie);
}
