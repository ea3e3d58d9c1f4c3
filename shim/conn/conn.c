#include "shim/conn/conn.h"

#include "shim/runtime/pool.h"

static struct {
    struct lock lock;
    struct conn *free;
    struct conn *_Atomic ever; /* only grows, so it is walked with no lock */
} registry;

struct connection_slot no_slot;
_Atomic uint32_t conns_dormant;

static struct conn *take_conn(void)
{
    lock_take(&registry.lock);
    struct conn *conn = registry.free;
    if (conn) {
        registry.free = conn->next_free;
    } else if ((conn = pool_take_zeroed(sizeof *conn))) {
        conn->slot = &no_slot;
        conn->next_ever = atomic_load(&registry.ever);
        atomic_store(&registry.ever, conn);
    }
    lock_drop(&registry.lock);
    return conn;
}

struct conn *conn_create(int fd, int family)
{
    struct conn *conn = fd < TABLE_SIZE ? take_conn() : NULL;
    if (!conn) {
        attachment_untracked(fd < TABLE_SIZE
                                 ? "out of memory: a connection passes untouched" USE_RELAY
                                 : "a descriptor's number is above 1048575: its connection passes "
                                   "untouched" USE_RELAY);
        return NULL;
    }
    lock_take(&conn->lock);
    conn->state = CONN_UNCONNECTED;
    conn->family = (uint8_t)family;
    conn->descriptors = 1;
    conn->waiters = 0;
    conn->epoll_entries = NULL;
    conn->is_unusual = conn->is_found = false;
    atomic_store_explicit(&conn->is_handed_on, false, memory_order_relaxed);
    conn->fd = fd;
    conn->cookie = 0;
    conn->forks = attachment.forks;
    atomic_store_explicit(&conn->spawns, atomic_load(&attachment.spawns), memory_order_relaxed);
    atomic_store(&conn->reading, false);
    return conn;
}

bool conn_duplicate(int fd, int original)
{
    struct conn *conn = table_get(original, ENTRY_CONN);
    if (!conn)
        return false;
    lock_take(&conn->lock);
    bool shared = table_get(original, ENTRY_CONN) == conn && conn->descriptors < UINT16_MAX &&
                  table_get(fd, ENTRY_CONN) != conn && table_set(fd, entry_of(ENTRY_CONN, conn));
    conn->descriptors += shared;
    lock_drop(&conn->lock);
    return shared;
}

void conn_free(struct conn *conn)
{
    conn->state = CONN_FREE;
    atomic_fetch_add(&conn->serial, 1);
    lock_take(&registry.lock);
    conn->next_free = registry.free;
    registry.free = conn;
    lock_drop(&registry.lock);
}

struct conn *conn_first(void)
{
    return atomic_load(&registry.ever);
}
