#include "control/util/offspring.h"

#include "control/util/memory.h"
#include "control/util/text.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Adds the process to `children` if it is one. Its stat line reads "PID (NAME) STATE PARENT
 * ...". */
static void add_if_child(json_t *children, const char *pid, pid_t parent)
{
    char *path = text_printf("/proc/%s/stat", pid);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return;
    char line[256] = "";
    size_t size = fread(line, 1, sizeof line - 1, file);
    (void)fclose(file);
    char *name = strchr(line, '(');
    char *name_end = strrchr(line, ')');
    if (!name || !name_end || name_end + strlen(") S ") >= line + size ||
        strtol(name_end + strlen(") S "), NULL, 10) != parent)
        return;
    *name_end = '\0';
    json_object_set_new(children, pid, json_string_nocheck(name + 1));
}

json_t *offspring_list(pid_t parent)
{
    json_t *children = must(json_object());
    DIR *processes = opendir("/proc");
    if (!processes)
        return children;
    for (struct dirent *entry = readdir(processes); entry; entry = readdir(processes))
        if (strtol(entry->d_name, NULL, 10) > 0)
            add_if_child(children, entry->d_name, parent);
    closedir(processes);
    return children;
}
