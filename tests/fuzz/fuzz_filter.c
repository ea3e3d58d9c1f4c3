/* Any program is safe to run as a seccomp filter, also one that the kernel would refuse. */
#include "shim/runtime/filter.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct seccomp_data call;
    if (size <= sizeof call)
        return 0;
    memcpy(&call, data, sizeof call);
    size -= sizeof call;
    struct sock_fprog filter = {(unsigned short)(size / sizeof *filter.filter), malloc(size)};
    memcpy(filter.filter, data + sizeof call, size);
    filter_run(&filter, &call);
    free(filter.filter);
    return 0;
}
