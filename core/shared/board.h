/* The two mappings that the daemon shares with its hosts.
 *
 * The published rules are written by the daemon alone, and hosts map them read-only. The board is
 * written by hosts, so the daemon trusts nothing in it: it bounds each index, and copies and
 * terminates each text. Both start zeroed. Nothing here takes a lock, so a process killed at any
 * instruction leaves nobody waiting. Counters only grow, and the daemon resets stats by keeping a
 * baseline; but it zeroes a rule's `matched` and `fired` when the seed is set.
 *
 * Both are large and sparse. A host maps the start of each, and the rest piece by piece. */
#ifndef SNAG_CORE_SHARED_BOARD_H
#define SNAG_CORE_SHARED_BOARD_H

#include "core/rules/rule.h"
#include "core/shared/desk.h"
#include "core/shared/endpoints.h"
#include "core/shared/roster.h"

#include <assert.h>
#include <linux/futex.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>

#define BOARD_PROCESSES 4096
#define BOARD_CONNECTIONS 131072
#define BOARD_RULES (4 * RULES_MAX)
#define BOARD_EVENTS 8192
#define BOARD_RATE_WINDOWS 16384
#define BOARD_LESSONS 1024
#define BOARD_NAMES 4096
#define BOARD_NODES 2047
#define NODE_NAME_BYTES 64
#define NODE_LISTENERS 65536
#define NODE_ADDRESSES 4096
#define NODE_CLOSED_DIALS 4096
#define NAME_BYTES 256
#define BLOCK_CONNECTIONS 512
#define BOARD_BLOCKS (BOARD_CONNECTIONS / BLOCK_CONNECTIONS)
#define SLOT_NAME_BYTES 112
#define STACK_MAX 16 /* the most rules that act on one unit */

/* Each piece that is mapped by itself begins at a multiple of this, the largest page size. That is
 * done by padding, since alignas would promise an alignment that mmap does not give. */
#define PIECE_BYTES 65536
#define BOARD_FRONT_BYTES (118UL * PIECE_BYTES + BOARD_PROCESSES * sizeof(struct process_slot))

/* The board's file goes on after `struct board`, with input that hosts have put back. */
#define PUSHBACK_CELL_BYTES (1 << 20)
#define PUSHBACK_WORDS 16 /* of 64 cells */
#define BOARD_FILE_NAME "snag-board"
#define BOARD_FILE_BYTES (sizeof(struct board) + PUSHBACK_WORDS * 64ULL * PUSHBACK_CELL_BYTES)

#define HEARTBEAT_INTERVAL_NS (100 * NS_PER_MS)
#define HEARTBEAT_STALE_NS (1300 * NS_PER_MS)

/* One load of `both` tells a host whether the rules have changed or the daemon has died. */
union edition {
    struct {
        /* Starts at 1 and skips 0. Hosts sleep on it as a shared futex, which the daemon wakes. */
        _Atomic uint32_t generation;
        /* A robust futex of the daemon's, in which the kernel sets FUTEX_OWNER_DIED. */
        _Atomic uint32_t owner;
    };
    _Atomic uint64_t both;
};

/* Once a thread has given this to set_robust_list, the kernel sets FUTEX_OWNER_DIED in one word
 * when the thread ends, however it ends, if the word then holds the thread's id. */
struct epitaph {
    struct robust_list_head head;
    struct robust_list entry;
};

static inline void epitaph_aim(struct epitaph *epitaph, const _Atomic uint32_t *word)
{
    epitaph->entry.next = &epitaph->head.list;
    epitaph->head.futex_offset = (long)((uintptr_t)word - (uintptr_t)&epitaph->entry);
    epitaph->head.list.next = &epitaph->entry;
}

struct published_rules {
    union {
        struct {
            uint32_t layout_version;
            union edition edition;
            /* Generation g is at places[g % 2] in `sets`. The daemon writes the next one clear of
             * it, and then stores the new generation; a host copies a set and then checks that the
             * generation has not moved. */
            struct {
                _Atomic uint32_t offset;
                _Atomic uint32_t size_bytes;
            } places[2];
            alignas(64) _Atomic uint64_t
                heartbeat_ns;             /* CLOCK_MONOTONIC; 0 once the daemon has quit */
            alignas(64) struct desk desk; /* set before any host attaches */
        };
        char padding[PIECE_BYTES];
    };
    unsigned char sets[3 * RULESET_MAX_BYTES];
};

static inline bool published_is_fresh(const struct published_rules *published_rules,
                                      uint64_t now_ns)
{
    uint64_t heartbeat_ns = atomic_load(&published_rules->heartbeat_ns);
    return heartbeat_ns && now_ns < heartbeat_ns + HEARTBEAT_STALE_NS;
}

struct process_slot {
    /* 0 when free. A host takes a slot at start and after fork, and frees it at exit. The daemon
     * frees that of a host that died, after its connection slots. Negative if it is of a PID
     * namespace that the daemon cannot look into. */
    alignas(64) _Atomic int32_t pid;
    /* A robust futex of its rule thread's. While it is 0, the daemon is the process's deputy. */
    _Atomic uint32_t rule_thread;
    _Atomic uint32_t lifeline; /* one of its main thread's, where `pid` is negative */
    /* Of the relay that keeps the slot for the process, or 0. Where the daemon cannot look into its
     * namespace, the relay has a slot of its own, and this is minus its number as a member. */
    _Atomic int32_t relay_pid;
    _Atomic uint8_t needs_rule_thread;  /* set by a deputy that could not reach it */
    _Atomic uint8_t awaits_rule_thread; /* which has been started, and has yet to run */
    _Atomic uint8_t is_nudged; /* another process wants its rule thread to look at the slots */
    _Atomic uint8_t is_twin;   /* a relay's, for a host that has a slot of its own too */
    char name[16];
    char program[64];
    uint16_t node;
    uint16_t network;
    _Atomic uint8_t has_clock;   /* it has loaded libsnag-clock.so; a relay does not say */
    _Atomic uint64_t held_bytes; /* that the program has written, and the kernel has yet to get */
    /* Sums over all the slot's owners. */
    _Atomic uint64_t attachments;
    _Atomic uint64_t connections;
    _Atomic uint64_t untracked; /* connections passed through for want of memory or a slot */
    _Atomic uint64_t lost_bytes;
    _Atomic uint64_t requests;
    _Atomic uint64_t faults;           /* firings applied */
    _Atomic uint64_t effects[EFFECTS]; /* the same, by the kinds in their step */
};

/* What `holders` is in place of a roster. A slot that was left is kept for a while, for a process
 * that has the socket and has yet to use it. */
#define HOLDERS_FREE 0
#define HOLDERS_LEFT 0xffff
#define HOLDERS_CLEARING 0xfffe

/* The bits of `cuts`, above which is the connection's id. */
enum {
    CUTS_REQUESTED = 1, /* by a user; whoever sets CUTS_RESET reports it */
    CUTS_RESET = 2,
    CUTS_CLOSE = 4,
    CUTS_HALF_CLOSE = 8, /* shifted by the direction */
    CUTS_BITS = 8,
};

/* One socket, however many processes have it. */
struct connection_slot {
    alignas(64) _Atomic uint64_t holders; /* a roster of the processes that use it */
    _Atomic uint64_t line; /* a roster of those that hold bytes for it, in the order of writing */
    _Atomic uint64_t bytes[DIRECTIONS];      /* sums over all the slot's connections */
    _Atomic uint64_t bytes_base[DIRECTIONS]; /* `bytes` when this one opened */
    _Atomic uint64_t id;
    _Atomic uint64_t opened_ns; /* stored last, and 0 while the slot is being filled */
    _Atomic uint64_t left_ns;
    _Atomic uint64_t cuts;      /* that are made from outside; each holder follows them */
    _Atomic uint64_t pushback;  /* a union pushback */
    _Atomic uint64_t low_water; /* see shim/conn/options.c */
    _Atomic int32_t fd;         /* where its latest holder had it */
    _Atomic uint32_t writes;    /* tells a holder's protocol layer that another has written */
    _Atomic uint8_t is_hoarded; /* a holder has input that it could not put back */
    _Atomic uint8_t is_edited;  /* a holder's protocol layer keeps output until more comes */
    _Atomic uint8_t is_established;
    _Atomic uint8_t is_shared;
    _Atomic uint8_t is_obstructed; /* no fault can act on it */
    _Atomic uint8_t has_draws;
    _Atomic uint8_t is_shut;    /* a holder has called shutdown, so no other may write */
    _Atomic uint8_t owes_fin;   /* and the kernel has not heard of that yet */
    _Atomic uint8_t is_deaf;    /* it drops all that arrives, for `cut=blackhole` */
    _Atomic uint8_t is_hurried; /* those in line are to let their bytes go at once */
    struct endpoints ends;
    _Atomic uint16_t active[STACK_MAX]; /* `counter` + 1 of each rule in force on it, then 0 */
};

/* Input that a holder took from the kernel, and put back for whichever process reads next. It
 * fills a run of cells that lies within one word of `pushback_cells`. */
union pushback {
    struct {
        uint64_t first_cell : 10;
        uint64_t size_bytes : 27;
        uint64_t read_bytes : 27;
    };
    uint64_t word; /* 0 if there is none */
};

/* How one connection rule was drawn for one connection: see core/rules/ledger.h. */
struct draw_record {
    alignas(64) _Atomic uint64_t claim;
    _Atomic uint64_t sealed; /* equal to `claim` once the rest is written */
    uint64_t ordinal;
    uint64_t since_ns;
    uint64_t bytes_base[DIRECTIONS]; /* the slot's `bytes` at that time */
    uint32_t step;                   /* from 1, or 0 if the rule did not fire */
    _Atomic uint32_t told;           /* BIT(enum event_type) of what has been reported */
};

struct slot_block {
    union {
        struct {
            struct connection_slot slots[BLOCK_CONNECTIONS];
            char names[BLOCK_CONNECTIONS][SLOT_NAME_BYTES]; /* a Unix path, or a server name */
        };
        char padding[3 * PIECE_BYTES];
    };
};

/* A connection's records lie far apart, so that one rule touches few pages. */
struct draw_block {
    struct draw_record records[STACK_MAX][BLOCK_CONNECTIONS];
};

struct rule_counters {
    alignas(64) _Atomic uint64_t matched; /* the next match's ordinal */
    _Atomic uint64_t fired;               /* the next firing's number, which selects the step */
    _Atomic uint64_t applied;
    _Atomic uint64_t skipped;
    _Atomic uint64_t budget_ns[DIRECTIONS]; /* shared=yes: the bandwidth is spent until then */
};

/* One peer's window under `rate_limit`. */
struct rate_window {
    _Atomic uint64_t key;
    _Atomic uint64_t state;
};

/* See core/shared/names.h. */
struct resolved_name {
    _Atomic uint32_t version; /* 0 if it has never been used, and odd while it is written */
    _Atomic uint64_t used_ns;
    struct address address;
    char name[NAME_BYTES];
};

struct name_table {
    struct resolved_name places[BOARD_NAMES];
};

/* See core/shared/nodes.h. The arrays are by a node's number. */
struct node_states {
    _Atomic uint32_t count;
    _Atomic uint8_t servers_ask;  /* a rule has `peer_node`, and may match an accepted connection */
    _Atomic uint8_t has_late_end; /* the other end may have looked for it in vain */
    _Atomic uint8_t has_run[BOARD_NODES + 1];
    _Atomic int64_t clocks[BOARD_NODES + 1]; /* see core/shared/wall.h */
};

/* What a host maps only once there is a node. The first three arrays are by its number. */
struct node_table {
    _Atomic uint64_t keys[BOARD_NODES + 1];
    _Atomic uint8_t is_written[BOARD_NODES + 1];
    char names[BOARD_NODES + 1][NODE_NAME_BYTES];
    _Atomic uint32_t closes;
    _Atomic uint64_t addresses[NODE_ADDRESSES];
    _Atomic uint64_t listeners[NODE_LISTENERS];
    _Atomic uint64_t closed[NODE_CLOSED_DIALS];
    _Atomic uint64_t dials[BOARD_CONNECTIONS]; /* by their slots */
};

enum event_type {
    EVENT_FAULT,   /* a step took effect */
    EVENT_SKIPPED, /* a step was chosen, but could not be applied: see `reason` */
    EVENT_NOTICE,  /* a limit that users should know of, with or without a rule: see `reason` */
    EVENT_CUT,     /* a connection was reset on request */
    EVENT_OPENED,  /* under `trace`: a connection was accepted or dialled */
    EVENT_REQUEST, /* under `trace`: an HTTP request */
    EVENT_COMMAND, /* under `trace`: a command, with the rest of a glob for it as the `reason` */
    EVENT_MESSAGE, /* under `trace`: a client's turn in another protocol */
    EVENT_LOOKUP,  /* under `trace`: the lookup of a name */
    EVENT_CLOSED,  /* under `trace`: a connection ended, with `bytes` and `messages` */
    /* The daemon turns these two into a notice and skipped faults. */
    EVENT_LAPSE, /* the process gets no faults from the rules newer than `rule_instance` */
    EVENT_LOSS,  /* held bytes are lost, of a connection under the rule with `rule_counter` */
    EVENT_TYPES
};

#define TRACE_GRPC "gRPC" /* the `reason` of such a request */

/* What an event's texts do not show: the request is gRPC's, or a text was cut to fit. */
enum { MARK_GRPC = 1, MARK_SHORT_HOST = 2, MARK_SHORT_TARGET = 4 };

struct event {
    uint32_t type; /* enum event_type */
    int32_t pid;
    uint64_t time_ns;
    uint64_t connection;    /* its id, or 0 */
    uint64_t rule_instance; /* or 0 */
    uint64_t ordinal;       /* of the match, from 0 */
    uint64_t effects;       /* BIT(enum effect) */
    uint32_t rule_counter;
    uint32_t step;     /* from 0 */
    uint32_t messages; /* how often the client began to send: at first, and after each reply */
    uint16_t node;
    uint16_t status; /* that the fault answered with or set, or 0 */
    uint64_t bytes[DIRECTIONS];
    struct endpoints ends;
    uint8_t grpc_status; /* where `effects` has it */
    uint8_t marks;
    char process[16];
    char method[16];
    char host[64];
    char server_name[56];
    /* With its query, from which the daemon removes secrets. With no method, a command's verb. */
    char target[160];
    char reason[192];
    char node_name[NODE_NAME_BYTES]; /* not in the ring: board_read looks it up */
};

struct event_cell {
    alignas(64) _Atomic uint64_t published; /* the event's position + 1, stored last */
    char event[offsetof(struct event, node_name)];
};

struct board {
    union {
        struct {
            alignas(64) _Atomic uint64_t connection_ids; /* the last id handed out */
            /* Slots from these on have never been used. */
            alignas(64) _Atomic uint32_t processes_used;
            _Atomic uint32_t connections_used;
            /* Hosts claim positions at the tail while it is less than BOARD_EVENTS ahead of the
             * head, which only the daemon moves. The daemon steps over a position that stays
             * unpublished. */
            alignas(64) _Atomic uint64_t events_tail;
            _Atomic uint64_t events_dropped;
            alignas(64) _Atomic uint64_t events_head;

            struct process_slot processes[BOARD_PROCESSES];
            struct rule_counters rules[BOARD_RULES];
            struct rate_window rate_windows[BOARD_RATE_WINDOWS];
            _Atomic uint64_t lessons[BOARD_LESSONS];         /* see control/relay/tls/verdict.c */
            _Atomic uint64_t pushback_cells[PUSHBACK_WORDS]; /* a bit for each that is in use */
            _Atomic uint64_t cookies[BOARD_CONNECTIONS]; /* the SO_COOKIE of each slot's socket */
            struct event_cell events[BOARD_EVENTS];
            struct node_states nodes;
        };
        char padding[BOARD_FRONT_BYTES];
    };
    struct {
        struct slot_block connections;
        struct draw_block draws;
    } blocks[BOARD_BLOCKS];
    struct name_table names;
    union {
        struct node_table node_table;
        char node_padding[28 * PIECE_BYTES];
    };
};

static_assert(offsetof(struct published_rules, sets) == PIECE_BYTES &&
                  offsetof(struct board, blocks) == BOARD_FRONT_BYTES &&
                  sizeof(struct slot_block) % PIECE_BYTES == 0 &&
                  sizeof(struct draw_block) % PIECE_BYTES == 0 &&
                  sizeof(struct name_table) % PIECE_BYTES == 0 &&
                  sizeof(struct board) % PIECE_BYTES == 0,
              "a piece has outgrown its padding");

/* For a board that is mapped whole. */
#define BOARD_SLOT(board, index)                                                                   \
    (&(board)->blocks[(index) / BLOCK_CONNECTIONS].connections.slots[(index) % BLOCK_CONNECTIONS])
#define BOARD_NAME(board, index)                                                                   \
    ((board)->blocks[(index) / BLOCK_CONNECTIONS].connections.names[(index) % BLOCK_CONNECTIONS])
#define BOARD_RECORDS(board, index)                                                                \
    (&(board)->blocks[(index) / BLOCK_CONNECTIONS].draws.records[0][(index) % BLOCK_CONNECTIONS])

static inline bool holders_are_present(uint64_t holders)
{
    return holders != HOLDERS_FREE && holders != HOLDERS_LEFT && holders != HOLDERS_CLEARING;
}

/* The bits of `cuts` that concern the slot's connection. */
unsigned board_cuts(const struct connection_slot *slot);

/* Adds to those of connection `id`, and returns the ones that there were. */
unsigned board_add_cuts(struct connection_slot *slot, uint64_t id, unsigned cuts);

/* Finds cells for that many bytes. Its `word` is 0 if there are none. */
union pushback board_take_cells(struct board *board, uint64_t size_bytes);
void board_give_cells(struct board *board, union pushback pushback);

/* Adds an event to the ring, or counts it as dropped. Never waits. */
void board_post(struct board *board, const struct event *event);

/* Copies out the event at `position`, with its texts terminated. False if it is not published. */
bool board_read(const struct board *board, uint64_t position, struct event *event);

#endif
