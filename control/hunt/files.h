/* Whole files and folders. */
#ifndef SNAG_CONTROL_HUNT_FILES_H
#define SNAG_CONTROL_HUNT_FILES_H

#include <stdbool.h>
#include <stddef.h>

/* TMPDIR, or /tmp. */
const char *files_temporary_root(void);

/* Writes a new file. False with errno on failure. */
bool files_write(const char *folder, const char *name, const char *data, size_t size);

/* Removes a folder and all in it, following no link and entering no other file system. */
void files_remove_tree(const char *path);

#endif
