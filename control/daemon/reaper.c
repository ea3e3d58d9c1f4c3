#include "control/daemon/reaper.h"

#include "control/daemon/board_reader.h"
#include "control/daemon/reach.h"
#include "core/shared/slots.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool has_died(const struct board *board, const struct process_slot *process, int32_t pid)
{
    int32_t relay_pid = atomic_load(&process->relay_pid);
    if (relay_pid < 0) {
        process = &board->processes[~(uint32_t)relay_pid % BOARD_PROCESSES];
        if (!atomic_load(&process->pid))
            return true;
    }
    pid = relay_pid ?: pid;
    return ((atomic_load(&process->rule_thread) | atomic_load(&process->lifeline)) &
            FUTEX_OWNER_DIED) ||
           (pid > 0 && reach_has_died(pid));
}

static struct event event_of(const struct board *board, uint32_t process_index, uint32_t type,
                             uint64_t now_ns)
{
    struct identity process;
    board_reader_process(board, process_index, &process);
    struct event event = {
        .type = type, .pid = process.pid, .time_ns = now_ns, .node = process.node};
    memcpy(event.process, process.name, sizeof event.process - 1);
    return event;
}

static void report_connection(struct board *board, uint32_t index, uint32_t process_index,
                              uint64_t now_ns)
{
    struct connection_copy connection;
    if (!atomic_load(&board->processes[process_index].held_bytes) ||
        !board_reader_connection(board, index, &connection))
        return;
    struct event event = event_of(board, process_index, EVENT_LOSS, now_ns);
    event.connection = connection.id;
    event.ends = connection.ends;
    (void)snprintf(
        event.reason, sizeof event.reason,
        "the process was killed, or crashed, before the bytes that it held had gone out" USE_RELAY);
    for (unsigned i = 0; i < connection.active_count; i++) {
        event.rule_counter = connection.active[i];
        board_post(board, &event);
    }
}

static void report_process(struct board *board, uint32_t index, uint64_t now_ns)
{
    struct process_slot *process = &board->processes[index];
    uint64_t lost_bytes = atomic_exchange(&process->held_bytes, 0);
    if (!lost_bytes)
        return;
    atomic_fetch_add(&process->lost_bytes, lost_bytes);
    struct event event = event_of(board, index, EVENT_NOTICE, now_ns);
    (void)snprintf(event.reason, sizeof event.reason,
                   "%" PRIu64 " held bytes are lost: process %d was killed, or crashed", lost_bytes,
                   event.pid);
    board_post(board, &event);
}

static bool is_gone(const struct board *board, uint16_t member, const int32_t *dead_pids)
{
    if (!member || member > BOARD_PROCESSES)
        return true;
    int32_t pid = atomic_load(&board->processes[member - 1].pid);
    return !pid || pid == dead_pids[member - 1];
}

static void remove_the_dead(struct board *board, uint32_t index, const int32_t *dead_pids,
                            uint64_t now_ns)
{
    struct connection_slot *slot = BOARD_SLOT(board, index);
    for (uint64_t line = atomic_load(&slot->line); line; line >>= ROSTER_MEMBER_BITS) {
        uint16_t member = roster_at(line, 0);
        if (!is_gone(board, member, dead_pids))
            continue;
        report_connection(board, index, (member - 1U) % BOARD_PROCESSES, now_ns);
        roster_remove(&slot->line, member, 0);
    }
    uint64_t holders = atomic_load(&slot->holders);
    for (holders = holders_are_present(holders) ? holders : 0; holders;
         holders >>= ROSTER_MEMBER_BITS) {
        if (!is_gone(board, roster_at(holders, 0), dead_pids))
            continue;
        atomic_store(&slot->left_ns, atomic_load(&slot->is_shared) ? now_ns : 0);
        roster_remove(&slot->holders, roster_at(holders, 0), HOLDERS_LEFT);
    }
}

/* Nobody can tell whether input that was put back will still be read, so it stays while it can. */
static bool cells_are_short(const struct board *board)
{
    return atomic_load(&board->pushback_cells[PUSHBACK_WORDS / 2]) != 0;
}

static void free_if_forgotten(struct board *board, uint32_t index, uint64_t now_ns)
{
    struct connection_slot *slot = BOARD_SLOT(board, index);
    uint64_t left = HOLDERS_LEFT;
    uint64_t left_ns = atomic_load(&slot->left_ns);
    if (atomic_load(&slot->holders) != left || atomic_load(&slot->line) ||
        (left_ns && now_ns < left_ns + LEFT_SLOT_NS) ||
        (atomic_load(&slot->pushback) && !cells_are_short(board)) ||
        !atomic_compare_exchange_strong(&slot->holders, &left, HOLDERS_CLEARING))
        return;
    board_give_cells(board, (union pushback){.word = atomic_exchange(&slot->pushback, 0)});
    slots_free(board, index, slot);
}

unsigned reaper_run(struct board *board, uint64_t now_ns)
{
    int32_t dead_pids[BOARD_PROCESSES] = {0};
    unsigned live = 0;
    uint32_t processes = board_reader_process_slots(board);
    for (uint32_t i = 0; i < processes; i++) {
        int32_t pid = atomic_load(&board->processes[i].pid);
        if (pid && has_died(board, &board->processes[i], pid))
            dead_pids[i] = pid;
        else if (pid && !atomic_load(&board->processes[i].is_twin))
            live++;
    }
    for (uint32_t i = 0, slots = board_reader_connection_slots(board); i < slots; i++) {
        remove_the_dead(board, i, dead_pids, now_ns);
        free_if_forgotten(board, i, now_ns);
    }
    for (uint32_t i = 0; i < processes; i++) {
        struct process_slot *process = &board->processes[i];
        if (!dead_pids[i] || atomic_load(&process->pid) != dead_pids[i])
            continue;
        report_process(board, i, now_ns);
        atomic_store(&process->rule_thread, 0);
        atomic_store(&process->lifeline, 0);
        atomic_store(&process->relay_pid, 0);
        atomic_store(&process->is_twin, false);
        atomic_store(&process->pid, 0);
    }
    return live;
}
