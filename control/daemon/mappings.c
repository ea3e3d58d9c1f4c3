#include "control/daemon/mappings.h"

#include "control/daemon/failure.h"
#include "core/shared/layout.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Seals after mapping, since F_SEAL_FUTURE_WRITE spares only the mappings that exist. */
static void *create(const char *name, size_t size, int seals, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0 || ftruncate(*fd, (off_t)size) != 0)
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (fcntl(*fd, F_ADD_SEALS, seals | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        munmap(memory, size);
        return NULL;
    }
    return memory;
}

bool mappings_open(struct shared_memory *memory, struct daemon_error *error)
{
    *memory = (struct shared_memory){
        .published_fd = -1, .board_fd = -1, .bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    memory->published_rules = create("snag-rules", sizeof(struct published_rules),
                                     F_SEAL_FUTURE_WRITE, &memory->published_fd);
    if (memory->published_rules)
        memory->board = create(BOARD_FILE_NAME, BOARD_FILE_BYTES, 0, &memory->board_fd);
    if (!memory->published_rules || !memory->board || memory->bell_fd < 0)
        return daemon_fail(error, DAEMON_FAILED, "cannot make shared memory: %m");
    memory->published_rules->layout_version = LAYOUT_VERSION;
    return true;
}

void mappings_retire(struct shared_memory *memory)
{
    atomic_store(&memory->published_rules->heartbeat_ns, 0);
    atomic_store(&memory->published_rules->edition.owner, FUTEX_OWNER_DIED);
    struct ruleset last = *mappings_published(memory);
    last.size_bytes = sizeof last;
    last.rule_count = 0;
    last.enabled = last.trace = last.opens_tls = false;
    mappings_publish(memory, &last);
}

void mappings_close(struct shared_memory *memory)
{
    if (memory->published_rules)
        munmap(memory->published_rules, sizeof *memory->published_rules);
    if (memory->board)
        munmap(memory->board, BOARD_FILE_BYTES);
    if (memory->published_fd >= 0)
        close(memory->published_fd);
    if (memory->board_fd >= 0)
        close(memory->board_fd);
    if (memory->bell_fd >= 0)
        close(memory->bell_fd);
}

uint32_t mappings_next_generation(const struct shared_memory *memory)
{
    /* Hosts use UINT32_MAX and 0 for "no daemon". Skipping both keeps the places alternating. */
    uint32_t next = atomic_load(&memory->published_rules->edition.generation) + 1;
    return next == UINT32_MAX ? 1 : next;
}

/* As near the start as the set in force allows, since hosts map all that lies before it. */
static uint32_t find_room(const struct published_rules *published_rules, uint32_t size_bytes)
{
    __auto_type current = &published_rules->places[published_rules->edition.generation % 2];
    return size_bytes <= current->offset ? 0 : (current->offset + current->size_bytes + 63) & ~63U;
}

void mappings_publish(struct shared_memory *memory, const struct ruleset *set)
{
    struct published_rules *published_rules = memory->published_rules;
    uint32_t generation = mappings_next_generation(memory);
    uint32_t offset = find_room(published_rules, set->size_bytes);
    struct ruleset *copy = memcpy(published_rules->sets + offset, set, set->size_bytes);
    copy->generation = generation;
    atomic_store(&published_rules->places[generation % 2].offset, offset);
    atomic_store(&published_rules->places[generation % 2].size_bytes, set->size_bytes);
    atomic_store(&published_rules->edition.generation, generation);
    syscall(SYS_futex, &published_rules->edition.generation, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    eventfd_write(memory->bell_fd, 1);
    if (memory->on_publish)
        memory->on_publish(memory->context);
}

const struct ruleset *mappings_published(const struct shared_memory *memory)
{
    const struct published_rules *published_rules = memory->published_rules;
    return (const void *)(published_rules->sets +
                          published_rules->places[published_rules->edition.generation % 2].offset);
}

bool mappings_send(const struct shared_memory *memory, int socket_fd, struct attach_facts facts,
                   bool is_relay, int settings_fd)
{
    int fds[] = {memory->published_fd, memory->board_fd, memory->bell_fd, settings_fd};
    size_t size = sizeof *fds * (!is_relay ? 2 : settings_fd < 0 ? 3 : 4);
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fds)] = {0};
    struct iovec parts[] = {{ATTACH_REPLY, strlen(ATTACH_REPLY)}, {&facts, sizeof facts}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = 2,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(size)};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(size);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), fds, size);
    return sendmsg(socket_fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}
