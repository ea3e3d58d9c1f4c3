#include "tests/unit/support/board_client.h"

#include "control/util/clock.h"
#include "core/shared/attach.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const struct endpoints accepted = {
    .peer.bytes = {[10] = 0xff, 0xff, 127, 0, 0, 1},
    .port = 8080,
    .client_port = 51234,
    .side = SIDE_SERVER,
};

int board_client_ask(const char *socket_path, const char *request)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", socket_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        write(fd, request, strlen(request)) == (ssize_t)strlen(request))
        return fd;
    close(fd);
    return -1;
}

bool board_client_attach(struct board_client *client, int fd)
{
    int fds[2];
    char reply[sizeof ATTACH_REPLY] = "";
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fds)];
    struct msghdr message = {.msg_iov = &(struct iovec){reply, sizeof reply - 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header =
        recvmsg(fd, &message, MSG_CMSG_CLOEXEC) > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    close(fd);
    if (!header || strcmp(reply, ATTACH_REPLY) != 0)
        return false;
    memcpy(fds, CMSG_DATA(header), sizeof fds);
    *client = (struct board_client){
        .published_rules =
            mmap(NULL, sizeof(struct published_rules), PROT_READ, MAP_SHARED, fds[0], 0),
        .board = mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE, MAP_SHARED, fds[1], 0),
        .published_fd = fds[0],
        .board_fd = fds[1],
    };
    return client->published_rules != MAP_FAILED && client->board != MAP_FAILED;
}

void board_client_detach(struct board_client *client)
{
    munmap((void *)client->published_rules, sizeof *client->published_rules);
    munmap(client->board, sizeof *client->board);
    close(client->published_fd);
    close(client->board_fd);
}

const struct ruleset *board_client_rules(const struct board_client *client)
{
    const struct published_rules *published_rules = client->published_rules;
    return (const void *)(published_rules->sets +
                          published_rules->places[published_rules->edition.generation % 2].offset);
}

uint32_t board_add_process(struct board *board, int32_t pid, const char *name)
{
    uint32_t index = atomic_fetch_add(&board->processes_used, 1);
    struct process_slot *slot = &board->processes[index];
    (void)snprintf(slot->name, sizeof slot->name, "%s", name);
    atomic_store(&slot->pid, pid);
    return index;
}

uint32_t board_add_connection(struct board *board, uint32_t process_index)
{
    uint32_t index = atomic_fetch_add(&board->connections_used, 1);
    uint64_t id = atomic_fetch_add(&board->connection_ids, 1) + 1;
    struct connection_slot *slot = BOARD_SLOT(board, index);
    atomic_store(&slot->id, id);
    atomic_store(&slot->holders, process_index + 1);
    slot->ends = accepted;
    atomic_store(&slot->opened_ns, clock_now_ns());
    atomic_fetch_add(&board->processes[process_index].connections, 1);
    return index;
}

struct event board_fault_of(const struct rule *rule)
{
    return (struct event){
        .type = EVENT_FAULT,
        .pid = getpid(),
        .time_ns = clock_now_ns(),
        .connection = 1,
        .rule_instance = rule->instance,
        .rule_counter = rule->counter,
        .effects = rule->effects,
        .ends = accepted,
        .process = "host",
    };
}
