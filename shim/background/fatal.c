#include "shim/background/fatal.h"

#include "shim/attach/attachment.h"
#include "shim/runtime/guard.h"
#include "shim/runtime/kernel.h"
#include "shim/runtime/sandbox.h"

static struct {
    struct lock lock;
    void (*drain)(void);
    _Atomic bool is_armed;
    _Atomic int32_t dying_pid;
    struct sigaction shown[NSIG]; /* the host's own, where the kernel has one of the shim's */
} fatal;

void fatal_prepare(void (*drain)(void))
{
    fatal.drain = drain;
}

void fatal_die_of(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    REAL(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    (void)raise(number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static bool is_fatal(int number)
{
    static const unsigned standard = BIT(SIGHUP) | BIT(SIGINT) | BIT(SIGQUIT) | BIT(SIGABRT) |
                                     BIT(SIGUSR1) | BIT(SIGUSR2) | BIT(SIGPIPE) | BIT(SIGALRM) |
                                     BIT(SIGTERM) | BIT(SIGXCPU) | BIT(SIGXFSZ) | BIT(SIGVTALRM) |
                                     BIT(SIGPROF) | BIT(SIGIO) | BIT(SIGPWR);
    return number > 0 &&
           (number < 32 ? standard & BIT(number) : number >= SIGRTMIN && number < NSIG);
}

/* The host's other threads would be dead by now, so each passes the signal on and stops. */
static void drain_or_stop(int number)
{
    bool is_first = atomic_exchange(&fatal.dying_pid, attachment.own_pid) != attachment.own_pid;
    if (sandbox_allows(NEED_PROCESS))
        kill(attachment.own_pid, number);
    if (!is_first)
        for (;;)
            kernel_nap(NS_PER_S);
    fatal.drain();
}

static void end_process(int number, siginfo_t *information, void *context)
{
    (void)information;
    (void)context;
    if (guard_defer_signal(number))
        return;
    if (attachment_is_mine())
        drain_or_stop(number);
    fatal_die_of(number);
}

static void arm(int number);

/* Stands in for a handler with SA_RESETHAND, after which the default action is back. */
static void relay(int number, siginfo_t *information, void *context)
{
    struct sigaction own = fatal.shown[number];
    if (attachment_is_mine() && guard_enter()) {
        lock_take(&fatal.lock);
        arm(number);
        lock_drop(&fatal.lock);
        guard_leave();
    }
    if (own.sa_flags & SA_SIGINFO)
        own.sa_sigaction(number, information, context);
    else
        own.sa_handler(number);
}

static bool is_ours(const struct sigaction *action)
{
    return action->sa_sigaction == end_process || action->sa_sigaction == relay;
}

/* Under the lock. */
static void arm(int number)
{
    struct sigaction action;
    if (!fatal.is_armed || REAL(sigaction)(number, NULL, &action) != 0 || is_ours(&action) ||
        action.sa_handler == SIG_IGN ||
        (action.sa_handler != SIG_DFL && !(action.sa_flags & SA_RESETHAND)))
        return;
    fatal.shown[number] = action;
    if (action.sa_handler == SIG_DFL) {
        action = (struct sigaction){.sa_sigaction = end_process, .sa_flags = SA_RESTART};
        sigfillset(&action.sa_mask);
    } else {
        action.sa_sigaction = relay;
    }
    action.sa_flags |= SA_SIGINFO;
    REAL(sigaction)(number, &action, NULL);
}

static void disarm(int number)
{
    struct sigaction action;
    if (REAL(sigaction)(number, NULL, &action) == 0 && is_ours(&action))
        REAL(sigaction)(number, &fatal.shown[number], NULL);
}

static void set_all(bool is_armed, void (*set)(int number))
{
    if (atomic_load(&fatal.is_armed) == is_armed)
        return;
    lock_take(&fatal.lock);
    atomic_store(&fatal.is_armed, is_armed);
    for (int number = 1; number < NSIG; number++)
        if (is_fatal(number))
            set(number);
    lock_drop(&fatal.lock);
}

void fatal_arm(void)
{
    /* The first process of a PID namespace ignores a signal for which it has no handler. */
    if (attachment.own_pid != 1 && !atomic_load(&attachment.runtime.is_ending))
        set_all(true, arm);
}

void fatal_disarm(void)
{
    set_all(false, disarm);
}

/* A change of the host's, between two of the shim's. */
struct action_change {
    int number;
    bool is_locked;
    struct sigaction shown;
};

static struct action_change begin_change(int number)
{
    struct action_change change = {.number = is_fatal(number) ? number : 0};
    change.is_locked = change.number && attachment.started && guard_enter();
    if (change.is_locked)
        lock_take(&fatal.lock);
    change.shown = fatal.shown[change.number];
    return change;
}

static void end_change(const struct action_change *change, struct sigaction *previous, bool has_set)
{
    int result_errno = errno;
    if (previous && change->number && is_ours(previous))
        *previous = change->shown;
    if (!change->is_locked)
        return;
    if (has_set && fatal.is_armed && getpid() == attachment.own_pid)
        arm(change->number);
    lock_drop(&fatal.lock);
    guard_leave();
    errno = result_errno;
}

int fatal_sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    struct action_change change = begin_change(number);
    int result = REAL(sigaction)(number, action, previous);
    end_change(&change, result ? NULL : previous, action);
    return result;
}

sighandler_t fatal_signal(sighandler_t (*set)(int, sighandler_t), int number, sighandler_t handler)
{
    struct action_change change = begin_change(number);
    struct sigaction previous = {.sa_handler = set(number, handler)};
    end_change(&change, &previous, true);
    return previous.sa_handler;
}
