/* Libraries that are loaded with RTLD_DEEPBIND find libc's functions before the hooks. Their
 * references to those are pointed at the hooks afterwards, and no others are touched. */
#ifndef SNAG_SHIM_PROCESS_DEEPBIND_H
#define SNAG_SHIM_PROCESS_DEEPBIND_H

/* Does what dlopen does when it is called from `caller`. */
void *deepbind_open(const char *name, int flags, const void *caller);

#endif
