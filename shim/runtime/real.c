#include "shim/runtime/real.h"

#include <errno.h>
#include <gnu/lib-names.h>

struct real real;
struct libc libc = {.clock_gettime = clock_gettime};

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

void real_find_libc(void)
{
    libc.handle = REAL(dlopen)(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD) ?: RTLD_NEXT;
    libc.clock_gettime = dlsym(libc.handle, "clock_gettime");
    libc.syscall = dlsym(libc.handle, "syscall");
}
