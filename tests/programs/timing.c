/* Times bytes on their way over a connection that a rule acts on.
 *
 *   timing delay SECONDS COUNT    a line for each byte: how late it was, and then how late one was
 *                                 that followed a plain sleep on a second connection
 *   timing down|up BYTES          how long that many take
 */
#include "tests/programs/harness.h"

#include <netinet/tcp.h>
#include <pthread.h>
#include <semaphore.h>

#define BLOCK_BYTES (256 << 10)

struct receiver {
    int fd;
    size_t size;
    sem_t arrived; /* posted each time that `size` more bytes are there */
    double arrived_s;
    char block[BLOCK_BYTES];
};

static void *receive(void *context)
{
    struct receiver *receiver = context;
    size_t total = 0;
    for (ssize_t got; (got = read(receiver->fd, receiver->block, BLOCK_BYTES)) > 0;)
        if ((total += (size_t)got) % receiver->size == 0) {
            receiver->arrived_s = now_s();
            sem_post(&receiver->arrived);
        }
    return NULL;
}

static void start(struct receiver *receiver, int fd, size_t size)
{
    pthread_t thread;
    receiver->fd = fd;
    receiver->size = size;
    CHECK(!sem_init(&receiver->arrived, 0, 0) && !pthread_create(&thread, NULL, receive, receiver));
}

static double time_bytes(int fd, struct receiver *receiver, double sleep_s)
{
    static const char block[BLOCK_BYTES];
    double began_s = now_s();
    if (sleep_s > 0)
        nanosleep(&(struct timespec){0, (long)(sleep_s * 1e9)}, NULL);
    for (size_t left = receiver->size, size; left; left -= size) {
        size = left < sizeof block ? left : sizeof block;
        CHECK(write(fd, block, size) == (ssize_t)size);
    }
    CHECK(!sem_wait(&receiver->arrived));
    return receiver->arrived_s - began_s;
}

static void time_delays(double delay_s, long count)
{
    static struct receiver receivers[2];
    struct pair pairs[2];
    for (int i = 0; i < 2; i++) {
        pairs[i] = open_pair();
        CHECK(!setsockopt(pairs[i].near, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
        start(&receivers[i], pairs[i].far, 1);
    }
    while (count--) {
        double ruled_s = time_bytes(pairs[0].near, &receivers[0], 0);
        double slept_s = time_bytes(pairs[1].near, &receivers[1], delay_s);
        printf("%.9f %.9f\n", ruled_s - delay_s, slept_s - delay_s);
    }
}

int main(int count, char **arguments)
{
    static struct receiver receiver;
    CHECK(count >= 3);
    if (count == 4) {
        time_delays(strtod(arguments[2], NULL), strtol(arguments[3], NULL, 10));
        return 0;
    }
    struct pair pair = open_pair();
    int goes_up = strcmp(arguments[1], "up") == 0;
    start(&receiver, goes_up ? pair.near : pair.far, strtoul(arguments[2], NULL, 10));
    printf("%.9f\n", time_bytes(goes_up ? pair.far : pair.near, &receiver, 0));
    return 0;
}
