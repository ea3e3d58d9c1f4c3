#include "shim/background/threads.h"

#include "shim/attach/attachment.h"
#include "shim/runtime/guard.h"
#include "shim/runtime/kernel.h"
#include "shim/runtime/limit.h"
#include "shim/runtime/sandbox.h"

#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>

/* Enough for the host's exit handlers too, which run on the last thread of a process. */
#define STACK_BYTES (1 << 20)
#define PATIENCE_NS NS_PER_S
#define POLL_NS 20000

static struct {
    struct lock lock;
    struct thread *_Atomic all;
    _Atomic uint32_t parks;
    _Atomic enum { ALLOWED, FORBIDDEN, PRETENDED } starts;
    size_t stack_bytes;
} threads;

static __thread struct thread *self;

/* glibc takes every library's thread-local storage out of a new thread's stack. */
static int add_storage(struct dl_phdr_info *object, size_t size, void *total)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

void threads_prepare(void)
{
    threads.stack_bytes = STACK_BYTES;
    dl_iterate_phdr(add_storage, &threads.stack_bytes);
}

/* The kernel forgets a thread's robust list when the thread ends. */
bool threads_main_has_ended(void)
{
    void *head = NULL;
    return !libc.syscall(SYS_get_robust_list, attachment.own_pid, &head, &(size_t){0}) && !head;
}

void threads_forked(bool by_libc)
{
    static struct robust_list_head empty = {.list = {&empty.list}};
    if (!by_libc && threads_main_has_ended())
        libc.syscall(SYS_set_robust_list, &empty, sizeof empty);
    threads.parks = 0;
    if (threads.starts == PRETENDED)
        threads.starts = ALLOWED;
    for (struct thread *thread = threads.all; thread; thread = thread->next) {
        thread->runs = thread->is_wanted = false;
        thread->tid = 0;
    }
}

static void *run(void *argument)
{
    self = argument;
    guard_adopt_thread();
    atomic_store(&self->tid, kernel_thread_id());
    if (sandbox_allows(NEED_PROCESS)) {
        REAL(prctl)(PR_SET_NAME, self->name);
        REAL(prctl)(PR_SET_TIMERSLACK, 1);
    }
    self->run();
    atomic_store(&self->left_ns, now_ns());
    return NULL;
}

/* pthread_join would return while the kernel still counts the thread. */
static bool has_gone(struct thread *thread)
{
    int32_t tid = atomic_load(&thread->tid);
    uint64_t left_ns = atomic_load(&thread->left_ns);
    /* After that long, its id may be another's. */
    return !tid || (left_ns && (now_ns() > left_ns + PATIENCE_NS ||
                                libc.syscall(SYS_tgkill, attachment.own_pid, tid, 0) != 0));
}

static bool create(struct thread *thread)
{
    /* A vfork child's thread would run in its parent's memory. */
    if (getpid() != attachment.own_pid)
        return false;
    for (uint64_t limit_ns = now_ns() + PATIENCE_NS; !has_gone(thread); kernel_nap(POLL_NS))
        if (now_ns() > limit_ns)
            return false;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, threads.stack_bytes);
    sigset_t previous;
    guard_block_signals(&previous);
    limit_lift(true);
    atomic_store(&thread->left_ns, 0);
    atomic_store(&thread->tid, -1);
    bool created = pthread_create(&(pthread_t){0}, &attributes, run, thread) == 0;
    if (!created)
        atomic_store(&thread->tid, 0);
    limit_lift(false);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return created;
}

/* Under the lock. */
static bool start(struct thread *thread)
{
    if (!thread->runs && threads.starts != ALLOWED)
        return threads.starts == PRETENDED;
    if (!thread->runs && !threads.parks)
        thread->runs = create(thread);
    return thread->is_wanted = thread->runs || threads.parks;
}

bool thread_start(struct thread *thread)
{
    if (LIKELY(atomic_load(&thread->runs)))
        return true;
    lock_take(&threads.lock);
    struct thread *known = threads.all;
    while (known && known != thread)
        known = known->next;
    if (!known) {
        thread->next = threads.all;
        threads.all = thread;
    }
    bool started = start(thread);
    lock_drop(&threads.lock);
    return started;
}

bool thread_pauses(struct thread *thread)
{
    if (LIKELY(!atomic_load(&threads.parks)))
        return false;
    lock_take(&threads.lock);
    bool pauses = threads.parks;
    thread->runs = !pauses;
    lock_drop(&threads.lock);
    return pauses;
}

bool thread_retires(struct thread *thread, bool (*is_needed)(void))
{
    lock_take(&threads.lock);
    thread->runs = false;
    bool stays = is_needed && is_needed();
    thread->runs = thread->is_wanted = stays;
    lock_drop(&threads.lock);
    return !stays;
}

void threads_park(void)
{
    if (!guard_enter())
        return;
    lock_take(&threads.lock);
    threads.parks++;
    lock_drop(&threads.lock);
    uint64_t limit_ns = now_ns() + PATIENCE_NS;
    for (struct thread *thread = threads.all; thread; thread = thread->next)
        while (thread != self && !has_gone(thread) && now_ns() < limit_ns) {
            if (atomic_load(&thread->runs))
                thread->rouse();
            guard_leave();
            kernel_nap(POLL_NS);
            guard_return();
        }
    guard_leave();
}

bool threads_resume(void)
{
    if (!guard_enter())
        return true;
    lock_take(&threads.lock);
    bool started = true;
    threads.parks -= threads.parks > 0;
    for (struct thread *thread = threads.all; thread; thread = thread->next)
        started &= !thread->is_wanted || start(thread);
    lock_drop(&threads.lock);
    guard_leave();
    return started;
}

void threads_forbid(bool pretends)
{
    atomic_store(&threads.starts, pretends ? PRETENDED : FORBIDDEN);
}

static uint32_t count_own(void)
{
    uint32_t count = 0;
    for (struct thread *thread = threads.all; thread; thread = thread->next)
        count += !has_gone(thread);
    return count;
}

uint32_t threads_of_host(void)
{
    if (libc_is_alone())
        return 1;
    uint32_t own;
    struct stat tasks;
    do {
        own = count_own();
        if (!sandbox_allows(NEED_FILES) || !kernel_stat(AT_FDCWD, "/proc/self/task", &tasks))
            return 0;
    } while (own != count_own());
    return (uint32_t)greatest(tasks.st_nlink - least(tasks.st_nlink, 2 + own), 1);
}
