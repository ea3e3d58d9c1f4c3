/* snag's own messages. They go to stderr, so that stdout stays the user's. */
#ifndef SNAG_CONTROL_UTIL_MESSAGE_H
#define SNAG_CONTROL_UTIL_MESSAGE_H

/* Writes "snag: ", the text made printable, and a newline. Keeps errno, so `%m` works too. */
void message(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
