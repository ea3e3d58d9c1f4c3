#include "shim/attach/lifeline.h"

#include "shim/runtime/kernel.h"
#include "shim/runtime/sandbox.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

static struct {
    struct robust_list_head *head;
    struct robust_list *entry;
    pthread_key_t key;
    bool has_key;
} lifeline;

void lifeline_untie(void)
{
    if (lifeline.head && lifeline.head->list_op_pending == lifeline.entry)
        lifeline.head->list_op_pending = NULL;
    lifeline.head = NULL;
}

/* The main thread may end by pthread_exit while the process goes on. */
static void on_thread_exit(void *unused)
{
    (void)unused;
    lifeline_untie();
}

void lifeline_tie(_Atomic uint32_t *word)
{
    struct robust_list_head *head = NULL;
    if (!sandbox_allows(NEED_CORE) || kernel_thread_id() != getpid() ||
        libc.syscall(SYS_get_robust_list, 0, &head, &(size_t){0}) || !head)
        return;
    lifeline.has_key = lifeline.has_key || !pthread_key_create(&lifeline.key, on_thread_exit);
    if (!lifeline.has_key || pthread_setspecific(lifeline.key, word))
        return;
    atomic_store(word, (uint32_t)getpid());
    lifeline.head = head;
    head->list_op_pending = lifeline.entry = (void *)((char *)word - head->futex_offset);
}
