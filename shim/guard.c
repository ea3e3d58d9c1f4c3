#include "shim/guard.h"

#include "shim/kernel.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>

enum { FREE, HELD, WANTED };

/* A host built with ThreadSanitizer has these. It sees the shim's memcpy, but not its atomics. */
__attribute__((weak, visibility("default"))) void __tsan_acquire(void *address);
__attribute__((weak, visibility("default"))) void __tsan_release(void *address);

void lock_take(struct lock *lock)
{
    uint32_t state = FREE;
    if (!atomic_compare_exchange_strong(&lock->state, &state, HELD))
        while (atomic_exchange(&lock->state, WANTED) != FREE)
            futex_wait(&lock->state, WANTED, NEVER);
    if (__tsan_acquire)
        __tsan_acquire(lock);
}

void lock_drop(struct lock *lock)
{
    if (__tsan_release)
        __tsan_release(lock);
    if (atomic_exchange(&lock->state, FREE) == WANTED)
        futex_wake(&lock->state, 1);
}

bool lock_is_wanted(const struct lock *lock)
{
    return atomic_load(&lock->state) == WANTED;
}

static _Atomic uint32_t visitors;
static _Atomic uint32_t excluding;
static _Atomic bool holding_signals;
static _Atomic uint32_t thread_count;
static bool shut_for_good;

static __thread struct {
    volatile bool inside;
    bool ours;
    bool excludes;
    bool masked;
    int saved_errno;
    int cancel_state;
    sigset_t mask;
} visit;

static void block_signals(sigset_t *previous)
{
    sigset_t all;
    sigfillset(&all);
    /* These are raised by the thread's own instructions, and kill it if they are blocked. */
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGSYS);
    pthread_sigmask(SIG_BLOCK, &all, previous);
}

static bool step_inside(void)
{
    if (visit.inside || shut_for_good)
        return false;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool masks = !visit.ours && atomic_load_explicit(&holding_signals, memory_order_relaxed);
    if (masks)
        block_signals(&visit.mask);
    visit.inside = true;
    atomic_signal_fence(memory_order_seq_cst);
    visit.masked = masks;
    visit.saved_errno = errno;
    visit.cancel_state = cancel_state;
    return true;
}

static void step_outside(void)
{
    int cancel_state = visit.cancel_state;
    bool masked = visit.masked;
    errno = visit.saved_errno;
    atomic_signal_fence(memory_order_seq_cst);
    visit.inside = false;
    if (masked)
        pthread_sigmask(SIG_SETMASK, &visit.mask, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

bool guard_enter(void)
{
    if (!step_inside())
        return false;
    for (;;) {
        atomic_fetch_add(&visitors, 1);
        if (LIKELY(!atomic_load(&excluding)))
            return true;
        atomic_fetch_sub(&visitors, 1);
        futex_wait(&excluding, 1, NEVER);
    }
}

void guard_return(void)
{
    bool entered = guard_enter();
    (void)entered;
}

void guard_leave(void)
{
    atomic_fetch_sub(&visitors, 1);
    step_outside();
}

void guard_hold_signals(bool hold)
{
    atomic_store(&holding_signals, hold);
}

bool guard_exclude(void)
{
    if (!step_inside())
        return false;
    visit.excludes = true;
    while (atomic_exchange(&excluding, 1))
        futex_wait(&excluding, 1, NEVER);
    /* A visitor may be waiting for a lock that the host's own fork handlers have taken. */
    for (uint64_t deadline_ns = now_ns() + NS_PER_S; atomic_load(&visitors); sched_yield())
        if (now_ns() > deadline_ns)
            return false;
    return true;
}

void guard_admit(void)
{
    if (!visit.excludes)
        return;
    visit.excludes = false;
    atomic_store(&excluding, 0);
    futex_wake(&excluding, INT_MAX);
    step_outside();
}

void guard_forked(bool excluded)
{
    shut_for_good = !excluded;
    if (excluded)
        atomic_store(&visitors, 0);
    atomic_store(&thread_count, 0);
    guard_hold_signals(false);
    guard_admit();
}

bool guard_start_thread(void *(*run)(void *))
{
    sigset_t previous;
    block_signals(&previous);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

void guard_thread_begins(const char *name)
{
    visit.ours = true;
    atomic_fetch_add(&thread_count, 1);
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_TIMERSLACK, 1);
}

void guard_thread_ends(void)
{
    atomic_fetch_sub(&thread_count, 1);
}

uint32_t guard_thread_count(void)
{
    return atomic_load(&thread_count);
}
