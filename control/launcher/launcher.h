/* Getting libsnag.so into a program: where the library is, the environment that loads it, and
 * whether a given command would take it. Starting the program is up to the caller. */
#ifndef SNAG_CONTROL_LAUNCHER_LAUNCHER_H
#define SNAG_CONTROL_LAUNCHER_LAUNCHER_H

#include <jansson.h>
#include <stdbool.h>

/* The library of this binary, beside it or where `cmake --install` puts it, as an absolute path
 * that LD_PRELOAD can hold, for free(). A path with a space, colon or dollar sign cannot be held,
 * so a link in the user's socket folder stands for it. On failure, says why and returns NULL. */
char *launcher_find_library(void);

/* The same for the library of --clock. */
char *launcher_find_clock_library(void);

struct attaching {
    const char *socket_path; /* the daemon's */
    const char *library;     /* with none, the program loses any libsnag.so */
    const json_t *more;      /* further variables, or NULL; SNAG_CLOCK brings its library */
    bool is_relayed;
    const char *name; /* of the node, or NULL to leave SNAG_NAME as it is */
    bool has_warden;
};

/* The variables that attach a program to a daemon, as "NAME=value" strings
 * ending in NULL. Other preloads are kept, after `library`; a preloaded sanitizer stays first, and
 * a program built with ASan is told to accept the order. For launcher_free. */
char **launcher_variables(const struct attaching *attaching);

/* This process's environment, with those variables put over it. For execve, and then launcher_free.
 */
char **launcher_environment(const struct attaching *attaching);

void launcher_free(char **strings);

/* Exits with a usage error unless it can be a node's. */
void launcher_check_name(const char *name);

enum verdict {
    VERDICT_OK,
    VERDICT_UNKNOWN, /* it cannot be examined, and may well work */
    VERDICT_NOT_FOUND,
    VERDICT_NOT_EXECUTABLE,
    /* These would run, and ignore the library. */
    VERDICT_STATIC,
    VERDICT_GO,
    VERDICT_MUSL,
    VERDICT_SETUID, /* also setgid, and file capabilities */
    VERDICT_ARCHITECTURE,
    VERDICT_ENVIRONMENT, /* `env` takes the library out of LD_PRELOAD */
};

#define DOCTOR_MAX_CHAIN 12

struct diagnosis {
    enum verdict verdict;
    /* The command's file, then each that it hands over to by `#!` or `env`. The verdict is about
     * the last. */
    char *chain[DOCTOR_MAX_CHAIN];
    unsigned chain_length;
    char *reason;       /* a sentence that names the file */
    const char *advice; /* what to do instead, or NULL */
};

/* Examines `command` (an argv, found as by execvp) without running it. For diagnosis_free. */
struct diagnosis doctor_examine(char *const *command);

void diagnosis_free(struct diagnosis *diagnosis);

/* Whether the relay can take a program with that verdict, where the machine allows it. */
bool doctor_fits_relay(enum verdict verdict);

/* Whether the last command of a shell's line is one for which snag chooses the relay. Says so if it
 * is. Only running the line would tell more. */
bool doctor_chooses_relay_for_line(const char *line);

/* 0 if `command` is worth starting, under the relay if `*relays`, which this sets where it chooses
 * that. Otherwise says why not, and returns the status to exit with: 127 if it is not found, 126 if
 * it cannot be executed, and 1 if it would have no faults. */
int doctor_admit(char *const *command, bool *relays, bool is_quiet);

#endif
