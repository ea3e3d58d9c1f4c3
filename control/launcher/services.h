/* --service: the programs that start before a run's own, in their order, and end in reverse. */
#ifndef SNAG_CONTROL_LAUNCHER_SERVICES_H
#define SNAG_CONTROL_LAUNCHER_SERVICES_H

#include "control/daemon/daemon.h"
#include "control/usage/options.h"

#define SERVICES_MAX 64

struct service_options {
    struct option_list commands; /* each is NAME=CMD, and so is each check */
    struct option_list checks;
    const char *time;
    /* Filled in by the two functions below. */
    uint64_t ready_ns;
    uint64_t relayed; /* a bit for each */
};

/* clang-format off */
#define SERVICE_OPTION_SPECS(options)                                                              \
    {"service", "N=CMD", "start this shell command first, as the node N; may repeat",              \
     .list = &(options)->commands},                                                                \
    {"ready", "N=CMD", "N is ready once this passes (default: once it listens); may repeat",       \
     .list = &(options)->checks},                                                                  \
    {"service-time", "DURATION", "how long a node may take to be ready (default: 30s)",            \
     .value = &(options)->time}
/* clang-format on */

/* Checks what was typed. `own_name` is that of the run's own command, or NULL. Returns what is
 * wrong, for free(), or NULL. */
char *services_check(struct service_options *options, const char *own_name);

/* Gives the relay to all, or else to those that need it, and says so. */
void services_choose_engines(struct service_options *options, bool relays, bool is_forced);

/* The CMD that a list has for the name, or NULL. */
const char *services_find(const struct option_list *list, const char *name);

void services_free_options(struct service_options *options);

/* Those that have been started. It begins zeroed, and outlives the daemon. */
struct services {
    unsigned count;
    struct {
        pid_t sentry;
        int tie_fd;
    } started[SERVICES_MAX];
    bool has_answered;
    char *problem; /* why one is not ready */
};

struct service_site {
    struct daemon *daemon;
    struct event_base *base;
    const char *library;
    int output_fd;
    const bool *is_called_off;
};

/* Turns the loop until all are ready. Otherwise false, with a `problem` unless it is called off. */
bool services_start(struct services *services, const struct service_options *options,
                    const struct service_site *site);

/* Returns once none of their processes is left. They are killed after `patience_ns` each, or once
 * the signalfd has a request to stop; it may be -1. */
void services_end(struct services *services, uint64_t patience_ns, int signal_fd);

#endif
