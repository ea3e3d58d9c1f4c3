#include "shim/real.h"

#include <dlfcn.h>
#include <errno.h>

struct real real;

static long missing(void)
{
    errno = ENOSYS;
    return -1;
}

static void *find(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    return function ? function : (void *)missing;
}

void real_resolve(void)
{
    int saved_errno = errno;
#define RESOLVE(name) real.name = (__typeof__(real.name))find(#name);
    REAL_FUNCTIONS(RESOLVE)
    errno = saved_errno;
}
