/* poll and select. Each looks again after an idle call, since a link may have appeared during
 * it. */
#include "shim/background/rule_thread.h"
#include "shim/calls/poll_wait.h"
#include "shim/runtime/pool.h"
#include "shim/runtime/timeout.h"

#include <string.h>

void __chk_fail(void) __attribute__((noreturn)); /* NOLINT: glibc's own name */

/* glibc declares poll's array as write-only, though the kernel reads it. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

SNAG_HOOK int poll(struct pollfd *entries, nfds_t count, int timeout_ms)
{
    poll_wait_discover(entries, count);
    if (poll_wait_is_needed(entries, count))
        return (int)to_libc(
            poll_wait(entries, count, deadline_after(timeout_of_ms(timeout_ms)), NULL));
    struct timespec mark;
    timeout_mark(&mark, timeout_ms > 0);
    int ready = REAL(poll)(entries, count, timeout_ms);
    if (ready <= 0 || !poll_wait_is_needed(entries, count))
        return ready;
    return (int)to_libc(
        poll_wait(entries, count, deadline_since(&mark, timeout_of_ms(timeout_ms)), NULL));
}

SNAG_HOOK int ppoll(struct pollfd *entries, nfds_t count, const struct timespec *timeout,
                    const sigset_t *mask)
{
    poll_wait_discover(entries, count);
    if (poll_wait_is_needed(entries, count) && timeout_is_valid(timeout))
        return (int)to_libc(poll_wait(entries, count, deadline_after(timeout_of(timeout)), mask));
    struct timespec mark;
    timeout_mark(&mark, timeout);
    int ready = REAL(ppoll)(entries, count, timeout, mask);
    if (ready <= 0 || !poll_wait_is_needed(entries, count))
        return ready;
    return (int)to_libc(
        poll_wait(entries, count, deadline_since(&mark, timeout_of(timeout)), mask));
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): what _FORTIFY_SOURCE turns the calls into */
SNAG_HOOK int __poll_chk(struct pollfd *entries, nfds_t count, int timeout_ms, size_t capacity)
{
    if (count > capacity / sizeof *entries)
        __chk_fail();
    return poll(entries, count, timeout_ms);
}

SNAG_HOOK int __ppoll_chk(struct pollfd *entries, nfds_t count, const struct timespec *timeout,
                          const sigset_t *mask, size_t capacity)
{
    if (count > capacity / sizeof *entries)
        __chk_fail();
    return ppoll(entries, count, timeout, mask);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

enum { READING, WRITING, EXCEPTIONS, SETS };

/* The sets of a select, as words: they may be longer than an fd_set. */
struct selection {
    int end;
    unsigned long *sets[SETS];
};

static size_t set_bytes(int end)
{
    return ((size_t)end + NFDBITS - 1) / NFDBITS * sizeof(unsigned long);
}

static bool has(const unsigned long *set, int fd)
{
    return set && (set[fd / NFDBITS] >> (fd % NFDBITS) & 1);
}

static short asked_of(const struct selection *selection, int fd)
{
    return (short)((has(selection->sets[READING], fd) ? POLLIN : 0) |
                   (has(selection->sets[WRITING], fd) ? POLLOUT : 0) |
                   (has(selection->sets[EXCEPTIONS], fd) ? POLLPRI : 0));
}

/* As poller_discover. Past FD_SETSIZE, the sets may not be as long as `end` says. */
static void discover_selected(const struct selection *selection)
{
    int end = selection->end < FD_SETSIZE ? selection->end : FD_SETSIZE;
    for (int set = READING; set <= WRITING; set++)
        for (int first = 0; selection->sets[set] && first < end; first += NFDBITS)
            for (unsigned long word = selection->sets[set][first / NFDBITS]; word; word &= word - 1)
                conn_tracked(first + __builtin_ctzl(word));
}

static bool selects_link(const struct selection *selection)
{
    if (LIKELY(!poll_wait_has_links()))
        return false;
    for (int fd = 0; fd < selection->end && fd < table_end(); fd++)
        if (poll_wait_is_linked(fd) && asked_of(selection, fd))
            return true;
    return false;
}

static unsigned outcome_of(const struct pollfd *entry)
{
    static const short asks[SETS] = {POLLIN, POLLOUT, POLLPRI};
    static const short answers[SETS] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
    unsigned outcome = 0;
    for (int set = 0; set < SETS; set++)
        if ((entry->events & asks[set]) && (entry->revents & answers[set]))
            outcome |= BIT(set);
    return outcome;
}

/* Returns the number of bits that select would set, or a negative errno. */
static int poll_as_select(struct pollfd *entries, nfds_t count, uint64_t deadline_ns,
                          const sigset_t *mask)
{
    for (;;) {
        int ready = poll_wait(entries, count, deadline_ns, mask);
        int bits = 0;
        for (nfds_t i = 0; ready > 0 && i < count; i++) {
            if (entries[i].revents & POLLNVAL)
                return -EBADF;
            bits += __builtin_popcount(outcome_of(&entries[i]));
            if (entries[i].revents && !outcome_of(&entries[i]))
                entries[i].fd = -1; /* poll reports a hang-up that select was not asked about */
        }
        if (ready <= 0 || bits)
            return ready <= 0 ? ready : bits;
    }
}

static void write_outcome(const struct selection *selection, const struct pollfd *entries,
                          nfds_t count)
{
    for (int set = 0; set < SETS; set++)
        if (selection->sets[set])
            memset(selection->sets[set], 0, set_bytes(selection->end));
    for (nfds_t i = 0; i < count; i++)
        for (int set = 0, fd = entries[i].fd; set < SETS; set++)
            if (selection->sets[set] && fd >= 0 && (outcome_of(&entries[i]) & BIT(set)))
                selection->sets[set][fd / NFDBITS] |= 1UL << (fd % NFDBITS);
}

/* Waits for what is `asked`, and puts the outcome in `selection`, which may be the same. */
OUT_OF_LINE static int select_by_poll(const struct selection *asked,
                                      const struct selection *selection, uint64_t deadline_ns,
                                      const sigset_t *mask)
{
    nfds_t count = 0;
    for (int fd = 0; fd < asked->end; fd++)
        count += asked_of(asked, fd) != 0;
    if (!guard_enter())
        return -EINTR;
    struct pollfd *entries = pool_take(count * sizeof *entries);
    guard_leave();
    if (!entries)
        return -ENOMEM;
    for (int fd = 0, i = 0; fd < asked->end; fd++)
        if (asked_of(asked, fd))
            entries[i++] = (struct pollfd){fd, asked_of(asked, fd), 0};

    int bits = poll_as_select(entries, count, deadline_ns, mask);
    if (bits >= 0)
        write_outcome(selection, entries, count);
    guard_return();
    pool_give(entries, count * sizeof *entries);
    guard_leave();
    return bits;
}

/* Some programs pass their limit on descriptors with a plain fd_set. The kernel reads no further
 * than its descriptor table goes, and the shim may have grown that. */
static int safe_end(int end)
{
    if (LIKELY(end <= FD_SETSIZE) || !rule_thread_has_grown_table())
        return end;
    int saved_errno = errno;
    bool is_meant = REAL(fcntl64)(end - 1, F_GETFD) >= 0 || end < table_end();
    errno = saved_errno;
    return is_meant ? end : (int)greatest(FD_SETSIZE, (uint64_t)table_end());
}

/* The real call overwrites the sets. A copy that is too long to keep has an end of 0. */
static struct selection keep(const struct selection *selection, fd_set copies[SETS])
{
    struct selection kept = {(unsigned)selection->end <= FD_SETSIZE ? selection->end : 0, {NULL}};
    for (int set = 0; set < SETS; set++)
        if (selection->sets[set])
            kept.sets[set] = memcpy(&copies[set], selection->sets[set], set_bytes(kept.end));
    return kept;
}

/* Without a copy, the call cannot be made again. If what it found was only held bytes, it ends as
 * one that a signal has interrupted, and the host makes it again. */
static int review_without_copy(const struct selection *selection, int bits)
{
    if (bits <= 0 || !selects_link(selection))
        return bits;
    return (int)to_libc(select_by_poll(selection, selection, 0, NULL) ?: -EINTR);
}

static unsigned long first_word(const fd_set *set)
{
    return set ? *(const unsigned long *)set : 0;
}

static int select_and_count_down(const struct selection *asked, const struct selection *selection,
                                 struct timeval *timeout)
{
    uint64_t deadline_ns = NEVER;
    if (timeout)
        deadline_ns = deadline_after(timespec_ns((struct timespec){timeout->tv_sec, 0}) +
                                     (uint64_t)timeout->tv_usec * 1000);
    int bits = select_by_poll(asked, selection, deadline_ns, NULL);
    struct timespec left = ns_timespec(deadline_ns - least(deadline_ns, now_ns()));
    if (timeout)
        *timeout = (struct timeval){left.tv_sec, left.tv_nsec / 1000};
    return (int)to_libc(bits);
}

/* The real call gave `bits`. Waits anew if one of the descriptors asked about is now a link. */
static int review_select(const struct selection *asked, const struct selection *selection,
                         struct timeval *timeout, int bits)
{
    if (!asked->end)
        return review_without_copy(selection, bits);
    if (bits <= 0 || !selects_link(asked))
        return bits;
    return select_and_count_down(asked, selection, timeout);
}

OUT_OF_LINE static int select_any(int end, fd_set *reading, fd_set *writing, fd_set *exceptions,
                                  struct timeval *timeout)
{
    end = safe_end(end);
    struct selection selection = {end, {(void *)reading, (void *)writing, (void *)exceptions}};
    discover_selected(&selection);
    if (selects_link(&selection) && !(timeout && (timeout->tv_sec < 0 || timeout->tv_usec < 0)))
        return select_and_count_down(&selection, &selection, timeout);
    fd_set copies[SETS];
    struct selection asked = keep(&selection, copies);
    int bits = REAL(select)(end, reading, writing, exceptions, timeout);
    return review_select(&asked, &selection, timeout, bits);
}

/* Most sets are one word long, and those are kept without memcpy. */
struct short_select {
    struct selection selection;
    struct timeval *timeout;
    unsigned long words[SETS];
};

OUT_OF_LINE static int review_short_select(struct short_select *call, int bits)
{
    unsigned long *words = call->words;
    struct selection asked = {call->selection.end,
                              {&words[READING], &words[WRITING], &words[EXCEPTIONS]}};
    return review_select(&asked, &call->selection, call->timeout, bits);
}

SNAG_HOOK int select(int end, fd_set *reading, fd_set *writing, fd_set *exceptions,
                     struct timeval *timeout)
{
    if (end < 1 || end > NFDBITS || !poll_wait_is_idle() ||
        ((first_word(reading) | first_word(writing)) & ~atomic_load(&table_known_low)))
        return select_any(end, reading, writing, exceptions, timeout);
    struct short_select call = {{end, {(void *)reading, (void *)writing, (void *)exceptions}},
                                timeout,
                                {first_word(reading), first_word(writing), first_word(exceptions)}};
    int bits = REAL(select)(end, reading, writing, exceptions, timeout);
    return LIKELY(poll_wait_is_idle()) ? bits : review_short_select(&call, bits);
}

SNAG_HOOK int pselect(int end, fd_set *reading, fd_set *writing, fd_set *exceptions,
                      const struct timespec *timeout, const sigset_t *mask)
{
    end = safe_end(end);
    struct selection selection = {end, {(void *)reading, (void *)writing, (void *)exceptions}};
    discover_selected(&selection);
    if (selects_link(&selection) && timeout_is_valid(timeout))
        return (int)to_libc(
            select_by_poll(&selection, &selection, deadline_after(timeout_of(timeout)), mask));
    fd_set copies[SETS];
    struct selection asked = keep(&selection, copies);
    struct timespec mark;
    timeout_mark(&mark, timeout);
    int bits = REAL(pselect)(end, reading, writing, exceptions, timeout, mask);
    if (!asked.end)
        return review_without_copy(&selection, bits);
    if (bits <= 0 || !selects_link(&asked))
        return bits;
    return (int)to_libc(
        select_by_poll(&asked, &selection, deadline_since(&mark, timeout_of(timeout)), mask));
}
