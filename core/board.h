/* The two mappings that the daemon shares with its hosts.
 *
 * The bulletin is written by the daemon alone, and hosts map it read-only. The board is written by
 * hosts, so the daemon trusts nothing in it: it bounds each index, and copies and terminates each
 * text. Both start zeroed. Nothing here takes a lock, so a process killed at any instruction
 * leaves nobody waiting. Counters only grow: the daemon resets stats by keeping a baseline. */
#ifndef SNAG_CORE_BOARD_H
#define SNAG_CORE_BOARD_H

#include "core/rule.h"

#include <stdalign.h>
#include <stdatomic.h>

/* Changes with any struct in this file or in rule.h. */
#define LAYOUT_VERSION 1

#define BOARD_PROCESSES 4096
#define BOARD_CONNECTIONS 131072
#define BOARD_RULES (4 * RULES_MAX)
#define BOARD_EVENTS 8192
#define BOARD_RATE_WINDOWS 16384
#define BOARD_APPLIED_MARKS 4096
#define STACK_MAX 16 /* the most rules that act on one unit */

#define HEARTBEAT_INTERVAL_NS (100 * NS_PER_MS)
#define HEARTBEAT_STALE_NS (1300 * NS_PER_MS)

struct bulletin {
    uint32_t layout_version;
    /* Starts at 1 and skips 0. Hosts sleep on it as a shared futex, which the daemon wakes. */
    _Atomic uint32_t generation;
    alignas(64) _Atomic uint64_t heartbeat_ns; /* CLOCK_MONOTONIC; 0 once the daemon has quit */
    /* Generation g is in sets[g % 2]. The daemon fills the other half and then stores the new
     * generation; a host copies its half and then checks that the generation has not moved. */
    alignas(4096) unsigned char sets[2][RULESET_MAX_BYTES];
};

struct process_slot {
    /* 0 when free. A host takes a slot at start and after fork, and frees it at exit. The daemon
     * frees that of a host that died, after its connection slots. */
    alignas(64) _Atomic int32_t pid;
    char name[32];
    /* Sums over all the slot's owners. */
    _Atomic uint64_t attachments;
    _Atomic uint64_t connections;
    _Atomic uint64_t untracked; /* connections passed through for want of memory or a slot */
    _Atomic uint64_t requests;
    _Atomic uint64_t faults;           /* firings applied */
    _Atomic uint64_t effects[EFFECTS]; /* the same, by the kinds in their step */
};

/* Who talks to whom. */
struct endpoints {
    struct address peer;  /* TCP only */
    uint16_t port;        /* the server's; 0 on a Unix socket */
    uint16_t client_port; /* 0 where not known */
    uint8_t side;         /* SIDE_SERVER or SIDE_CLIENT */
    bool is_unix;
};

#define TICKET_PROCESS_BITS 12
#define TICKET_ID(ticket) ((ticket) >> TICKET_PROCESS_BITS)
#define TICKET_PROCESS(ticket) ((ticket) & (BOARD_PROCESSES - 1))

struct connection_slot {
    /* 0 when free; else the connection's id and its owner's process slot. */
    alignas(64) _Atomic uint64_t ticket;
    _Atomic uint64_t bytes[DIRECTIONS];      /* sums over all the slot's connections */
    _Atomic uint64_t bytes_base[DIRECTIONS]; /* `bytes` when this one opened */
    _Atomic uint64_t opened_ns;              /* stored last, and 0 while the slot is being filled */
    /* The daemon stores the connection's id here and publishes a generation to have it reset. */
    _Atomic uint64_t cut_id;
    struct endpoints ends;
    _Atomic uint16_t active[STACK_MAX]; /* `counter` + 1 of each rule in force on it, then 0 */
    char unix_path[80];                 /* its end, if it is longer */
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
    _Atomic uint64_t expires_ns;
};

enum event_type {
    EVENT_FAULT,   /* a step took effect */
    EVENT_SKIPPED, /* a step was chosen, but could not be applied: see `reason` */
    EVENT_NOTICE,  /* a limit that users should know of, with or without a rule: see `reason` */
    EVENT_CUT,     /* a connection was reset on request */
    EVENT_OPENED,  /* under `trace`: a connection was accepted or dialled */
    EVENT_REQUEST, /* under `trace`: an HTTP request */
    EVENT_CLOSED,  /* under `trace`: a connection ended, with `bytes` and `messages` */
    EVENT_TYPES
};

struct event {
    uint32_t type; /* enum event_type */
    int32_t pid;
    uint64_t time_ns;
    uint64_t connection;    /* its id, or 0 */
    uint64_t rule_instance; /* or 0 */
    uint64_t ordinal;       /* of the match, from 0 */
    uint32_t rule_counter;
    uint32_t step;     /* from 0 */
    uint32_t effects;  /* BIT(enum effect) */
    uint32_t messages; /* how often the client began to send: at first, and after each reply */
    uint64_t bytes[DIRECTIONS];
    struct endpoints ends;
    char process[16];
    char method[16];
    char host[64];
    char target[160]; /* with its query, from which the daemon removes secrets */
    char reason[144];
};

struct event_cell {
    alignas(64) _Atomic uint64_t published; /* the event's position + 1, stored last */
    struct event event;
};

struct board {
    alignas(64) _Atomic uint64_t connection_ids; /* the last id handed out */
    /* Slots from these on have never been used. */
    alignas(64) _Atomic uint32_t processes_used;
    _Atomic uint32_t connections_used;
    /* Hosts claim positions at the tail while it is less than BOARD_EVENTS ahead of the head,
     * which only the daemon moves. The daemon steps over a position that stays unpublished. */
    alignas(64) _Atomic uint64_t events_tail;
    _Atomic uint64_t events_dropped;
    alignas(64) _Atomic uint64_t events_head;

    struct process_slot processes[BOARD_PROCESSES];
    struct rule_counters rules[BOARD_RULES];
    struct rate_window rate_windows[BOARD_RATE_WINDOWS];
    _Atomic uint64_t applied_marks[BOARD_APPLIED_MARKS]; /* of recent firings on connections */
    struct event_cell events[BOARD_EVENTS];
    struct connection_slot connections[BOARD_CONNECTIONS];
};

/* Adds an event to the ring, or counts it as dropped. Never waits. */
void board_post(struct board *board, const struct event *event);

/* Copies out the event at `position`, with its texts terminated. False if it is not published. */
bool board_read(const struct board *board, uint64_t position, struct event *event);

#endif
