/* The relay's tie to the daemon: the board, and a copy of the rules.
 *
 * There is always a board and a snapshot. With no live daemon the snapshot has no rules, and the
 * relay keeps looking for one. */
#ifndef SNAG_CONTROL_RELAY_TIE_H
#define SNAG_CONTROL_RELAY_TIE_H

#include "control/tls/settings.h"
#include "core/rules/unit.h"

struct tie_duties {
    void (*on_rules)(void); /* there is another snapshot */
    void (*on_board)(void); /* another daemon's board has taken the place of the old one */
    struct draw_record *(*find_records)(struct scope *scope, struct connection_slot **slot);
};

struct tie {
    const char *socket_path;
    struct board *board;
    int32_t pid;       /* the relay's, as a process slot gives it */
    int32_t relay_pid; /* as the slots of its processes give it */
    uint16_t network;
    bool shares_pids;    /* the daemon is in the relay's PID namespace */
    size_t bytes_in_use; /* by the core */
    /* Those of the first daemon, whose CA the programs trust; or NULL if it had no --tls. */
    struct tls_settings *tls;
};

extern struct tie tie;

/* Waits for the daemon's answer, and says so if none comes. False, with errno set, if there is no
 * memory for a board. */
bool tie_open(const char *socket_path, struct tie_duties duties);

/* The rules in force. It may go at the next call, unless it is held. */
struct snapshot *tie_snapshot(uint64_t now_ns);

#endif
