/* Whether a node that its warden has started is ready: it listens, or its check passes. */
#ifndef SNAG_CONTROL_LAUNCHER_READINESS_H
#define SNAG_CONTROL_LAUNCHER_READINESS_H

#include "control/launcher/family.h"

struct readiness {
    const char *check;     /* a shell command, or NULL */
    struct family *family; /* which reaps it */
    int output_fd;         /* of its latest run */
    uint64_t next_ns;
    bool has_run;
    unsigned runs_since_end; /* that began after the node had ended */
};

struct readiness readiness_begin(const char *check, struct family *family);

/* Never waits. The check runs again and again, outside snag. */
bool readiness_is_reached(struct readiness *readiness);

/* For a node that has ended well: whether a check may yet pass. */
bool readiness_may_follow_end(const struct readiness *readiness);

/* Why it is not ready after that long, to follow its name. For free(). */
char *readiness_explain(const struct readiness *readiness, uint64_t waited_ns);

void readiness_end(struct readiness *readiness);

#endif
