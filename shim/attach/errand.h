/* Requests to the relay's desk, as core/shared/desk.h describes them. For use anywhere. */
#ifndef SNAG_SHIM_ATTACH_ERRAND_H
#define SNAG_SHIM_ATTACH_ERRAND_H

#include "core/shared/desk.h"

/* The desk of the daemon or the relay under which this process started. Set before main. */
extern __attribute__((visibility("hidden"))) struct desk errand_first_desk;

struct errand_call {
    int channel; /* or -1; for errand_end */
    int answer;  /* the descriptor that has come, which is the caller's to close; or -1 */
};

/* Sends the request with `fd`, and waits for the answer, but not for long. */
struct errand_call errand_begin(const struct desk *desk, struct desk_request request, int fd);

/* Returns whether it `confirms`, and the relay will hear of that. */
bool errand_end(struct errand_call call, bool confirms);

#endif
