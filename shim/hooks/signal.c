/* The calls that set what a signal does. */
#include "shim/background/fatal.h"
#include "shim/runtime/real.h"

SNAG_HOOK int sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    return fatal_sigaction(number, action, previous);
}

SNAG_HOOK sighandler_t signal(int number, sighandler_t handler)
{
    return fatal_signal(REAL(signal), number, handler);
}

SNAG_HOOK sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return fatal_signal(REAL(sysv_signal), number, handler);
}

/* What `signal` is in strict ISO C. NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*) */
SNAG_HOOK sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return sysv_signal(number, handler);
}
