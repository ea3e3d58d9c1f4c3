/* Calls hooks before any constructor has run, and from inside its allocator. */
#include "tests/programs/harness.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>

#define VISIBLE __attribute__((visibility("default")))
#define HEADER_BYTES 16

static _Alignas(HEADER_BYTES) char heap[16 << 20];
static _Atomic size_t heap_used;
static struct pair pair = {-1, -1};

/* Never reuses memory, so all of it is zeroed. */
VISIBLE void *malloc(size_t size)
{
    int fd = open("/dev/zero", O_RDONLY);
    CHECK(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) == 1 && read(fd, &(char){0}, 1) == 1);
    close(fd);
    size_t total = (size + HEADER_BYTES - 1) / HEADER_BYTES * HEADER_BYTES + HEADER_BYTES;
    size_t start = atomic_fetch_add(&heap_used, total);
    CHECK(start + total <= sizeof heap);
    memcpy(heap + start, &size, sizeof size);
    return heap + start + HEADER_BYTES;
}

VISIBLE void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

VISIBLE void *realloc(void *old, size_t size)
{
    size_t old_size = 0;
    if (old)
        memcpy(&old_size, (char *)old - HEADER_BYTES, sizeof old_size);
    void *memory = malloc(size);
    return old ? memcpy(memory, old, old_size < size ? old_size : size) : memory;
}

VISIBLE void free(void *memory)
{
    (void)memory;
}

static void exchange(void)
{
    char byte;
    CHECK(write(pair.near, "x", 1) == 1 && read(pair.far, &byte, 1) == 1 && byte == 'x');
}

static void before_constructors(void)
{
    pair = open_pair();
    exchange();
}

__attribute__((section(".preinit_array"),
               used)) static void (*const early)(void) = before_constructors;

/* Prints how long an exchange takes on the early connection. */
int main(void)
{
    double began_s = now_s();
    exchange();
    return printf("%f\n", now_s() - began_s) < 0;
}
