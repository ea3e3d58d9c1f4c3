#include "control/util/listeners.h"

#include "control/util/memory.h"
#include "control/util/text.h"

#include <dirent.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Columns of the tables in proc(5). */
enum { TCP_LOCAL = 1, TCP_STATE = 3, TCP_INODE = 9, UNIX_FLAGS = 3, UNIX_INODE = 6, COLUMNS = 10 };
#define TCP_LISTENING "0A"
#define UNIX_LISTENING "00010000"

/* The inodes of the process's sockets, as the keys of an object. */
static json_t *socket_inodes(pid_t pid)
{
    json_t *inodes = must(json_object());
    char *path = text_printf("/proc/%d/fd", (int)pid);
    DIR *descriptors = opendir(path);
    free(path);
    if (!descriptors)
        return inodes;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char link[64] = "";
        char inode[32];
        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1) > 0 &&
            sscanf(link, "socket:[%31[0-9]", inode) == 1)
            json_object_set_new(inodes, inode, json_true());
    }
    closedir(descriptors);
    return inodes;
}

static FILE *open_table(pid_t pid, const char *name)
{
    char *path = text_printf("/proc/%d/net/%s", (int)pid, name);
    FILE *table = fopen(path, "re");
    free(path);
    return table;
}

struct row {
    char line[512];
    const char *columns[COLUMNS];
};

static bool read_row(FILE *table, struct row *row)
{
    if (!fgets(row->line, sizeof row->line, table))
        return false;
    char *rest = NULL;
    for (int i = 0; i < COLUMNS; i++) {
        const char *column = strtok_r(i ? NULL : row->line, " \n", &rest);
        row->columns[i] = column ? column : "";
    }
    return true;
}

/* With no `inodes`, it visits those of every process. */
static void visit_table(pid_t pid, const char *name, const json_t *inodes,
                        void (*visit)(uint16_t port, void *context), void *context)
{
    FILE *table = !inodes || json_object_size(inodes) ? open_table(pid, name) : NULL;
    if (!table)
        return;
    for (struct row row; read_row(table, &row);) {
        const char *colon = strchr(row.columns[TCP_LOCAL], ':');
        if (colon && strcmp(row.columns[TCP_STATE], TCP_LISTENING) != 0)
            break; /* the listeners come first, and the rest can take long to list */
        if (colon && (!inodes || json_object_get(inodes, row.columns[TCP_INODE])))
            visit((uint16_t)strtol(colon + 1, NULL, 16), context);
    }
    fclose(table);
}

static bool listens_on_unix(pid_t pid, const json_t *inodes)
{
    FILE *table = open_table(pid, "unix");
    if (!table)
        return false;
    bool found = false;
    for (struct row row; !found && read_row(table, &row);)
        found = strcmp(row.columns[UNIX_FLAGS], UNIX_LISTENING) == 0 &&
                json_object_get(inodes, row.columns[UNIX_INODE]);
    fclose(table);
    return found;
}

void listeners_each_port(pid_t pid, void (*visit)(uint16_t port, void *context), void *context)
{
    json_t *inodes = socket_inodes(pid);
    visit_table(pid, "tcp", inodes, visit, context);
    visit_table(pid, "tcp6", inodes, visit, context);
    json_decref(inodes);
}

static void keep_lowest(uint16_t port, void *context)
{
    int *lowest = context;
    if (*lowest == PORT_NONE || port < *lowest)
        *lowest = port;
}

int listeners_find_port(pid_t pid)
{
    int port = PORT_NONE;
    listeners_each_port(pid, keep_lowest, &port);
    json_t *inodes = port == PORT_NONE ? socket_inodes(pid) : NULL;
    if (json_object_size(inodes) && listens_on_unix(pid, inodes))
        port = PORT_UNIX;
    json_decref(inodes);
    return port;
}

static void strike_out(uint16_t port, void *context)
{
    int *wanted = context;
    if (*wanted == port)
        *wanted = PORT_NONE;
}

bool listeners_have_port(int port)
{
    visit_table(getpid(), "tcp", NULL, strike_out, &port);
    visit_table(getpid(), "tcp6", NULL, strike_out, &port);
    return port == PORT_NONE;
}
