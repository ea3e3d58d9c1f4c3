/* The descriptors that this process was started with. Its own all close on exec. */
#ifndef SNAG_CONTROL_UTIL_INHERITED_H
#define SNAG_CONTROL_UTIL_INHERITED_H

void inherited_each(void (*visit)(int fd));

/* Closes it, so that whoever waits for the end of a pipe that CMD has does not wait for this
 * process too. One of the first three becomes /dev/null. */
void inherited_let_go(int fd);

#endif
