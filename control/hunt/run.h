/* The processes of a trial: starting them, keeping their output, and waiting while they run. What
 * is started, and what its end means, is the trial's to say. */
#ifndef SNAG_CONTROL_HUNT_RUN_H
#define SNAG_CONTROL_HUNT_RUN_H

#include "control/hunt/trial.h"

struct program {
    pid_t pid;
    bool ended;
    int status;
};

struct run {
    const struct trial *trial;
    const struct bench *bench;
    struct outcome *outcome;
    struct event_base *base;
    struct event *output;
    struct event *signalled;
    struct daemon *daemon;
    int output_pipe[2];
    size_t output_bytes;
    long open_connections;
    long open_accepted; /* of those */
    bool stopped;
    bool is_fd_ready;
    bool is_slowed;
    struct program server;
    struct program foreground; /* the command, and then each oracle */
    int server_port;
    struct services services;
    bool is_starting;              /* the services */
    struct program fallen_service; /* the first that has ended by itself */

    /* For a workload with actions. */
    json_t *tale;
    size_t tale_weight;
    json_t *aimed_paths; /* as keys, those of its own requests that faults may be aimed at */
    bool has_conditions;
    bool has_answer;
    bool has_own_fault; /* one has hit its own connections */
    bool is_browser_faulted;
    bool are_faults_lifted;
};

/* Makes the loop and the case's folder, and puts the folder and the worker's number in this
 * process's environment. Each of these two fills the outcome's `error` if it fails. */
bool run_open(struct run *run);
bool run_start(struct run *run, struct program *program, const json_t *arguments, bool is_faulted);

/* The same as run_start, for a shell command. */
bool run_start_shell(struct run *run, struct program *program, const json_t *command,
                     bool is_faulted);

/* Turns the loop until `done`, which is asked at least every `interval_ns`. False if time ran out
 * or the run was stopped. */
bool run_wait_for(struct run *run, bool (*done)(struct run *), uint64_t limit_ns,
                  uint64_t interval_ns);

/* The same, until `fd` is readable or writable. Also false if the server or the foreground has
 * ended. An `fd` of -1 makes it a pause. */
bool run_wait_for_fd(struct run *run, int fd, bool to_write, uint64_t limit_ns);

/* Whether the server has ended, and whether it or a service has failed. */
bool run_server_is_gone(struct run *run);
bool run_has_lost_server(struct run *run);

/* Whether any rule has taken effect so far. */
bool run_has_fired(struct run *run);
void run_lift_faults(struct run *run);

/* Adds a piece to the outcome's `output`. False if there is none just now. */
bool run_read_output(struct run *run);

void run_close(struct run *run);

#endif
