/* The clock that the daemon shares with its hosts. */
#ifndef SNAG_CONTROL_UTIL_CLOCK_H
#define SNAG_CONTROL_UTIL_CLOCK_H

#include <stdint.h>
#include <sys/time.h>

/* CLOCK_MONOTONIC. */
uint64_t clock_now_ns(void);

int64_t clock_unix_us(void);

/* The Unix time of a moment on the monotonic clock, to the millisecond. */
double clock_unix_s(uint64_t monotonic_ns);

/* A duration as libevent takes it, rounded up. */
struct timeval clock_timeval(uint64_t duration_ns);

struct timespec clock_timespec(uint64_t duration_ns);

#endif
