#include "shim/runtime/real.h"

#include "shim/runtime/old_glibc.h"

#include <errno.h>
#include <gnu/lib-names.h>

#define STAND_IN(name) .name = old_##name,
struct real real = {NEWER_FUNCTIONS(STAND_IN)};
struct libc libc = {.clock_gettime = clock_gettime, .is_single_threaded = ""};

#define RESOLVE(name) real.name = (__typeof__(real.name))dlsym(RTLD_NEXT, #name) ?: real.name;

OUT_OF_LINE void real_resolve(void)
{
    int saved_errno = errno;
    REAL_FUNCTIONS(RESOLVE)
    errno = saved_errno;
}

void real_find_libc(void)
{
    NEWER_FUNCTIONS(RESOLVE)
    libc.handle = REAL(dlopen)(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD) ?: RTLD_NEXT;
    libc.clock_gettime = dlsym(libc.handle, "clock_gettime");
    libc.syscall = dlsym(libc.handle, "syscall");
    libc.is_single_threaded = dlsym(RTLD_DEFAULT, "__libc_single_threaded") ?: "";
    dlerror(); /* or the host would find the error of a search that failed */
}
