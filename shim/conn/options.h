/* The socket options that bear on a link: the host's, and what the shim does through them. With the
 * conn locked, unless a function says otherwise. */
#ifndef SNAG_SHIM_CONN_OPTIONS_H
#define SNAG_SHIM_CONN_OPTIONS_H

#include "shim/conn/link.h"

/* Why no fault can be exact once the host has set that option, or NULL. Anywhere. */
const char *options_obstacle(int level, int name);

/* Reads the host's options, and notes its low-water mark. Returns why no fault can be exact, or
 * NULL. */
const char *options_review(struct link *link);

/* Lets the kernel hold about that much input, as its own tuning would for a long path. Returns the
 * size of its buffer. */
uint64_t options_grow_input(struct link *link, uint64_t size);
void options_forget(struct link *link);

/* Whether the input that TCP holds may keep the peer from sending more. */
bool options_input_is_crowded(struct link *link);

/* Makes the kernel wake whoever waits for the input that it has. */
void options_announce_input(struct link *link);

/* How long ago the last input came, to within a tick of the kernel's, or 0. */
uint64_t options_quiet_ns(struct link *link);

/* Whether a close is to be a reset. */
void options_set_linger(int fd, bool resets);

#endif
