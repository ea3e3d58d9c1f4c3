#include "shim/runtime/guard.h"

#include "shim/runtime/kernel.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

enum { FREE, HELD, WANTED };

/* A host built with ThreadSanitizer has these. It sees the shim's memcpy, but not its atomics. */
__attribute__((weak, visibility("default"))) void __tsan_acquire(void *address);
__attribute__((weak, visibility("default"))) void __tsan_release(void *address);

/* As glibc does, a process with one thread spares itself the atomic steps. */
void lock_take(struct lock *lock)
{
    uint32_t state = FREE;
    if (libc_is_alone() && atomic_load_explicit(&lock->state, memory_order_relaxed) == FREE)
        atomic_store_explicit(&lock->state, HELD, memory_order_relaxed);
    else if (!atomic_compare_exchange_strong(&lock->state, &state, HELD))
        while (atomic_exchange(&lock->state, WANTED) != FREE)
            futex_wait(&lock->state, WANTED, NEVER);
    if (__tsan_acquire)
        __tsan_acquire(lock);
}

void lock_drop(struct lock *lock)
{
    if (__tsan_release)
        __tsan_release(lock);
    if (libc_is_alone())
        atomic_store_explicit(&lock->state, FREE, memory_order_relaxed);
    else if (atomic_exchange(&lock->state, FREE) == WANTED)
        futex_wake(&lock->state, 1);
}

bool lock_is_wanted(const struct lock *lock)
{
    return atomic_load(&lock->state) == WANTED;
}

static _Atomic uint32_t visitors;
static _Atomic uint32_t excluding;
static _Atomic bool holding_signals;

static _Atomic bool until_started = true;
/* Once the shim has started, this is in a page that a forked child gets zeroed. */
static _Atomic bool *is_same_process = &until_started;
static void (*follow_unseen_fork)(bool was_quiet);

static __thread struct {
    volatile bool inside;
    bool ours;
    bool excludes;
    bool masked;
    volatile int deferred_signal;
    int saved_errno;
    int cancel_state;
    sigset_t mask;
} visit;

OUT_OF_LINE void guard_block_signals(sigset_t *previous)
{
    sigset_t all;
    sigfillset(&all);
    /* These are raised by the thread's own instructions, and kill it if they are blocked. */
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGSYS);
    pthread_sigmask(SIG_BLOCK, &all, previous);
}

void guard_start(void (*on_unseen_fork)(bool was_quiet))
{
    _Atomic bool *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return;
    madvise(page, 1, MADV_WIPEONFORK);
    *page = true;
    follow_unseen_fork = on_unseen_fork;
    is_same_process = page;
}

void guard_notice_fork(void)
{
    if (!LIKELY(atomic_load(is_same_process)) && !visit.inside &&
        !atomic_exchange(is_same_process, true))
        follow_unseen_fork(!atomic_load(&visitors) && !atomic_load(&excluding));
}

static bool step_inside(void)
{
    if (visit.inside)
        return false;
    guard_notice_fork();
    int cancel_state = PTHREAD_CANCEL_DISABLE;
    if (!libc_is_alone())
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool masks = !visit.ours && atomic_load_explicit(&holding_signals, memory_order_relaxed);
    if (masks)
        guard_block_signals(&visit.mask);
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
    if (cancel_state != PTHREAD_CANCEL_DISABLE)
        pthread_setcancelstate(cancel_state, NULL);
    int number = visit.deferred_signal;
    if (number) {
        visit.deferred_signal = 0;
        (void)raise(number);
    }
}

bool guard_defer_signal(int number)
{
    if (visit.inside)
        visit.deferred_signal = number;
    return visit.inside;
}

static inline void count_visitor(uint32_t change)
{
    if (libc_is_alone())
        atomic_store_explicit(&visitors, atomic_load(&visitors) + change, memory_order_relaxed);
    else
        atomic_fetch_add(&visitors, change);
}

bool guard_enter(void)
{
    if (!step_inside())
        return false;
    for (;;) {
        count_visitor(1);
        if (LIKELY(!atomic_load(&excluding)))
            return true;
        count_visitor(UINT32_MAX);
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
    count_visitor(UINT32_MAX);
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

void guard_forked(void)
{
    atomic_store(is_same_process, true);
    atomic_store(&visitors, visit.inside && !visit.excludes);
    atomic_store(&excluding, 0);
    visit.deferred_signal = 0;
    guard_hold_signals(false);
    guard_admit();
}

void guard_adopt_thread(void)
{
    visit.ours = true;
}
