#include "core/shared/nodes.h"

#include "core/base/choice.h"
#include "core/shared/slots.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define PORT_WINDOW 64 /* the places in which one port of one network is looked for */
#define HOST_MASK 0xfffff

union listener {
    struct {
        uint64_t node : 12;
        uint64_t port : 16;
        uint64_t network : 16;
        uint64_t host : 20; /* a hash of the address, or 0 for all */
    };
    uint64_t word;
};

union dial {
    struct {
        uint64_t node : 11;
        uint64_t is_seen : 1; /* by its server */
        uint64_t port : 16;
        uint64_t client_port : 16; /* 0 during the call */
        uint64_t host : 20;        /* a hash of the address; during the call, the time in ms */
    };
    uint64_t word;
};

struct node_table *(*nodes_map_table)(void);

static struct node_table *map_table(const struct board *board)
{
    return nodes_map_table ? nodes_map_table() : (struct node_table *)&board->node_table;
}

/* NULL while there is no node. */
static struct node_table *table_of(const struct board *board)
{
    return nodes_count(board) ? map_table(board) : NULL;
}

bool nodes_name_is_valid(const char *name)
{
    size_t length = strspn(name, NAME_CHARACTERS);
    return length && length < NODE_NAME_BYTES && !name[length];
}

char *nodes_name(const struct board *board, uint16_t node, char name[NODE_NAME_BYTES])
{
    memset(name, 0, NODE_NAME_BYTES);
    struct node_table *table = node && node <= BOARD_NODES ? map_table(board) : NULL;
    if (table && atomic_load(&table->is_written[node]))
        memcpy(name, table->names[node], NODE_NAME_BYTES - 1);
    return name;
}

uint16_t nodes_find(const struct board *board, const char *name)
{
    char other[NODE_NAME_BYTES];
    for (uint16_t node = 1; *name && node <= nodes_count(board); node++)
        if (strcmp(nodes_name(board, node, other), name) == 0)
            return node;
    return 0;
}

/* A place is claimed by the name's hash, so those who bring one name at once agree on it. */
uint16_t nodes_enrol(struct board *board, const char *name)
{
    struct node_table *table = *name ? map_table(board) : NULL;
    uint64_t key = choice_hash(0, name, strlen(name)) | 1;
    for (uint32_t node = 1; table && node <= BOARD_NODES; node++) {
        uint64_t found = 0;
        if (!atomic_compare_exchange_strong(&table->keys[node], &found, key) && found != key)
            continue;
        if (!atomic_load(&table->is_written[node]))
            memcpy(table->names[node], name, strnlen(name, NODE_NAME_BYTES - 1));
        atomic_store(&table->is_written[node], true);
        for (uint32_t count = atomic_load(&board->nodes.count);
             count < node && !atomic_compare_exchange_weak(&board->nodes.count, &count, node);)
            continue;
        return (uint16_t)node;
    }
    return 0;
}

static bool is_unspecified(const struct address *address)
{
    static const uint8_t zeros[sizeof address->bytes];
    size_t start = address_is_v4(address) ? V4_PREFIX_BITS / 8 : 0;
    return memcmp(address->bytes + start, zeros, sizeof zeros - start) == 0;
}

/* Whether every network has it for itself. */
static bool is_loopback(const struct address *address)
{
    return address_is_v4(address) ? address->bytes[V4_PREFIX_BITS / 8] == IN_LOOPBACKNET
                                  : memcmp(address, &in6addr_loopback, sizeof *address) == 0;
}

static uint64_t hash_of(const struct address *address)
{
    return choice_hash(0, (const char *)address->bytes, sizeof address->bytes);
}

/* The place that has the address, above its network, or else one to put it in. */
static _Atomic uint64_t *place_of_address(struct node_table *table, uint64_t key)
{
    _Atomic uint64_t *places = table->addresses;
    for (uint64_t i = key; i < key + PORT_WINDOW; i++) {
        uint64_t word = atomic_load(&places[i % NODE_ADDRESSES]);
        if (!word || word >> 16 == key)
            return &places[i % NODE_ADDRESSES];
    }
    return &places[key % NODE_ADDRESSES];
}

bool nodes_note_address(struct board *board, uint16_t network, const struct address *address)
{
    uint64_t key = hash_of(address) >> 16;
    struct node_table *table =
        is_loopback(address) || is_unspecified(address) ? NULL : map_table(board);
    uint64_t word = key << 16 | network;
    return table && atomic_exchange(place_of_address(table, key), word) != word;
}

static union listener listener_at(uint16_t network, const struct address *address, uint16_t port)
{
    uint64_t host = is_unspecified(address) ? 0 : (hash_of(address) & HOST_MASK) ?: 1;
    return (union listener){{0, port, network, host}};
}

static _Atomic uint64_t *place_of_listener(struct node_table *table, union listener key,
                                           unsigned step)
{
    return &table->listeners[(choice_mix(key.network, key.port) + step) % NODE_LISTENERS];
}

static bool share_port(union listener one, union listener other)
{
    return one.port == other.port && one.network == other.network;
}

static uint16_t owner_of(struct node_table *table, union listener wanted)
{
    uint16_t of_all = 0;
    for (unsigned step = 0; step < PORT_WINDOW; step++) {
        union listener found = {.word = atomic_load(place_of_listener(table, wanted, step))};
        if (!found.word)
            break;
        if (share_port(found, wanted) && found.host == wanted.host)
            return found.node;
        if (share_port(found, wanted) && (!found.host || (!wanted.host && !of_all)))
            of_all = found.node;
    }
    return of_all;
}

void nodes_note_listener(struct board *board, uint16_t node, uint16_t network,
                         const struct address *address, uint16_t port)
{
    struct node_table *table = table_of(board);
    if (!port || !table)
        return;
    union listener own = listener_at(network, address, port);
    own.node = node;
    nodes_note_address(board, network, address);
    bool is_placed = false;
    for (unsigned step = 0; step < PORT_WINDOW; step++) {
        _Atomic uint64_t *place = place_of_listener(table, own, step);
        union listener found = {.word = atomic_load(place)};
        if (!found.word && (is_placed || (!node && !step) ||
                            atomic_compare_exchange_strong(place, &found.word, own.word)))
            return;
        if (share_port(found, own) && (found.host == own.host || !own.host)) {
            is_placed |= found.host == own.host;
            found.node = node;
            atomic_store(place, found.word);
        }
    }
    if (!is_placed)
        atomic_store(place_of_listener(table, own, 0), own.word);
}

void nodes_each_port(const struct board *board, uint16_t node,
                     void (*visit)(uint16_t port, void *context), void *context)
{
    struct node_table *table = table_of(board);
    for (unsigned i = 0; table && i < NODE_LISTENERS; i++) {
        union listener found = {.word = atomic_load(&table->listeners[i])};
        if (found.node == node)
            visit(found.port, context);
    }
}

static uint16_t find_server(struct node_table *table, uint16_t network,
                            const struct endpoints *ends)
{
    if (!is_loopback(&ends->peer) && !is_unspecified(&ends->peer)) {
        uint64_t key = hash_of(&ends->peer) >> 16;
        uint64_t word = atomic_load(place_of_address(table, key));
        if (word >> 16 != key)
            return 0;
        network = (uint16_t)word;
    }
    return owner_of(table, listener_at(network, &ends->peer, ends->port));
}

static union dial dial_from(uint16_t network, const struct address *client,
                            const struct endpoints *ends)
{
    uint64_t host = choice_mix(hash_of(client), is_loopback(client) ? network : 0) & HOST_MASK;
    return (union dial){{0, false, ends->port, ends->client_port, host}};
}

void nodes_note_dial(struct board *board, uint32_t index, uint16_t node, uint16_t port,
                     uint64_t now_ns)
{
    union dial dial = {{node, false, port, 0, (now_ns / NS_PER_MS) & HOST_MASK}};
    struct node_table *table = node ? map_table(board) : NULL;
    if (table)
        atomic_store(&table->dials[index], dial.word);
}

static bool is_same_dial(union dial one, union dial other)
{
    return one.port == other.port && one.client_port == other.client_port && one.host == other.host;
}

void nodes_note_ends(struct board *board, uint32_t index, uint16_t node, uint16_t network,
                     const struct endpoints *ends)
{
    struct node_table *table = node && !ends->is_unix ? map_table(board) : NULL;
    if (!table)
        return;
    if (ends->side == SIDE_SERVER) { /* its listener may be inherited, or older than the board */
        bool is_new_address = nodes_note_address(board, network, &ends->local);
        uint16_t owner = owner_of(table, listener_at(network, &ends->local, ends->port));
        if (owner != node)
            nodes_note_listener(board, node, network, &ends->local, ends->port);
        if (!owner || is_new_address)
            atomic_store(&board->nodes.has_late_end, true);
        return;
    }
    union dial dial = dial_from(network, &ends->local, ends);
    dial.node = node;
    union dial before = {.word = atomic_load(&table->dials[index])};
    if (!is_same_dial(dial, before))
        atomic_store(&table->dials[index], ends->client_port ? dial.word : 0);
    if (ends->client_port && !before.word && atomic_load(&board->nodes.servers_ask))
        atomic_store(&board->nodes.has_late_end, true);
}

void nodes_note_close(struct board *board, uint32_t index)
{
    struct node_table *table = table_of(board);
    union dial dial = {.word = table ? atomic_load(&table->dials[index]) : 0};
    if (dial.client_port && !dial.is_seen && atomic_load(&board->nodes.servers_ask))
        atomic_store(&table->closed[atomic_fetch_add(&table->closes, 1) % NODE_CLOSED_DIALS],
                     dial.word);
    if (dial.word)
        atomic_store(&table->dials[index], 0);
}

static uint16_t find_client(struct node_table *table, uint32_t used, uint16_t network,
                            const struct endpoints *ends)
{
    union dial wanted = dial_from(network, &ends->peer, ends);
    for (uint32_t i = 0; i < used; i++) {
        union dial found = {.word = atomic_load(&table->dials[i])};
        if (!is_same_dial(found, wanted))
            continue;
        union dial seen = found;
        seen.is_seen = true;
        atomic_compare_exchange_strong(&table->dials[i], &found.word, seen.word);
        return seen.node;
    }
    for (uint32_t i = 0; i < NODE_CLOSED_DIALS; i++) {
        union dial found = {.word = atomic_load(&table->closed[i])};
        if (is_same_dial(found, wanted)) {
            atomic_store(&table->closed[i], 0);
            return found.node;
        }
    }
    return 0;
}

uint16_t nodes_find_peer(struct board *board, uint16_t network, const struct endpoints *ends)
{
    struct node_table *table = ends->is_unix || ends->is_stub ? NULL : table_of(board);
    if (!table)
        return 0;
    return ends->side == SIDE_SERVER ? find_client(table, slots_used(board), network, ends)
                                     : find_server(table, network, ends);
}

bool nodes_are_dialling(const struct board *board, uint16_t port, uint64_t now_ns)
{
    struct node_table *table = table_of(board);
    for (uint32_t i = 0, used = table ? slots_used(board) : 0; i < used; i++) {
        union dial found = {.word = atomic_load(&table->dials[i])};
        if (found.port == port && !found.client_port &&
            ((now_ns / NS_PER_MS + 1 - found.host) & HOST_MASK) <=
                NODE_DIAL_PATIENCE_NS / NS_PER_MS)
            return true;
    }
    return false;
}
