/* Where control sockets live. Each path returned is the caller's to free. */
#ifndef SNAG_CONTROL_DAEMON_SOCKET_PATH_H
#define SNAG_CONTROL_DAEMON_SOCKET_PATH_H

#include "control/daemon/daemon.h"

/* The user's default socket. Makes its folder if need be, with mode 0700, and fails with NULL if
 * the folder is a link, is somebody else's, or is open to others. */
char *socket_path_default(struct daemon_error *error);

/* A new name in the same folder, unlike any other process's or call's. */
char *socket_path_private(struct daemon_error *error);

/* The live sockets in that folder, sorted, as a JSON array of paths. Never NULL. */
json_t *socket_path_list_live(void);

/* Whether something listens at `path`. Never waits. */
bool socket_path_is_live(const char *path);

/* A non-blocking socket that is connected there, or -1 with errno set. */
int socket_path_dial(const char *path);

/* A listening, non-blocking socket of mode 0600, or 0660 if there is a `group`; or -1. A stale
 * socket file is replaced. A live one never is, even when daemons start together, and nor is any
 * other kind of file. */
int socket_path_listen(const char *path, const char *group, struct daemon_error *error);

#endif
