/* What the core is given by the program that it runs in, which is the shim or the daemon. */
#ifndef SNAG_CORE_BASE_RUNTIME_H
#define SNAG_CORE_BASE_RUNTIME_H

#include "core/base/basics.h"

struct connection_slot;
struct draw_record;
struct name_table;
struct scope;

struct runtime {
    /* Thread-safe. `take` gives uninitialised memory aligned to 16 bytes, or NULL. `give` gets the
     * size that was asked for, and ignores NULL. */
    void *(*take)(size_t size);
    void (*give)(void *memory, size_t size);
    /* The first of the connection's records and its slot, or NULL. May be NULL itself. */
    struct draw_record *(*find_records)(struct scope *scope, struct connection_slot **slot);
    /* For a board that is not mapped whole. It gives NULL for want of memory. */
    struct name_table *(*find_names)(void);
    /* Lets another process run for NODE_NAP_NS, and returns the time. May be NULL. */
    uint64_t (*nap)(void);
    bool is_deputy;         /* it draws on behalf of a process that is asleep */
    _Atomic bool is_ending; /* a signal may have interrupted malloc, so regexes are not freed */
};

#endif
