/* Runs a seccomp filter, a program in classic BPF, as the kernel would. */
#ifndef SNAG_SHIM_RUNTIME_FILTER_H
#define SNAG_SHIM_RUNTIME_FILTER_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>

/* What the filter returns for that call. The kernel has not checked it yet: one that it would
 * refuse may give anything, but is safe to run. */
uint32_t filter_run(const struct sock_fprog *filter, const struct seccomp_data *call);

#endif
