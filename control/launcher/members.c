#include "control/launcher/members.h"

#include "control/util/listeners.h"
#include "control/util/offspring.h"
#include "control/util/proc.h"
#include "control/util/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_keeper(pid_t pid)
{
    static const char start[] = "snag\0_keeper";
    char line[sizeof start + 1];
    return proc_read(pid, "cmdline", line, sizeof line) == sizeof start &&
           memcmp(line, start, sizeof start) == 0;
}

/* Returns for how many `visit` is true. */
static size_t visit_each(bool (*visit)(const struct descendant *member, void *context),
                         void *context, pid_t spared)
{
    struct descendant *all = offspring_descendants(getpid(), spared);
    size_t count = 0;
    for (const struct descendant *member = all; member->pid; member++)
        count += !is_keeper(member->pid) && visit(member, context);
    free(all);
    return count;
}

/* One that has become another user's, as through sudo, is out of reach, and is not waited for. */
static bool send_signal(const struct descendant *member, void *number)
{
    return kill(member->pid, *(int *)number) == 0;
}

size_t members_signal(int number, pid_t spared)
{
    return visit_each(send_signal, &number, spared);
}

/* One that sleeps in the kernel, or whose main thread has ended, stops before it runs again. */
static bool send_stop(const struct descendant *member, void *unused)
{
    (void)unused;
    return !strchr("Tt", member->state) && kill(member->pid, SIGSTOP) == 0 &&
           !strchr("DZ", member->state);
}

size_t members_pause(void)
{
    return visit_each(send_stop, NULL, 0);
}

struct asking {
    json_t *asked;
    bool is_first;
};

static bool ask(const struct descendant *member, void *context)
{
    struct asking *asking = context;
    char *key = text_printf("%d", member->pid);
    if (!json_object_get(asking->asked, key) &&
        (asking->is_first || member->parent == getpid() || is_keeper(member->parent))) {
        json_object_set_new(asking->asked, key, json_true());
        kill(member->pid, SIGTERM);
        kill(member->pid, SIGCONT);
    }
    free(key);
    return true;
}

size_t members_ask_to_end(json_t *asked)
{
    return visit_each(ask, &(struct asking){asked, !json_object_size(asked)}, 0);
}

/* A keeper that is ending, or its child inside exec, has lost its command line and still has the
 * relay's own listeners. */
static bool listens(const struct descendant *member, void *unused)
{
    (void)unused;
    char line[2];
    return proc_read(member->pid, "cmdline", line, sizeof line) &&
           listeners_find_port(member->pid) != PORT_NONE;
}

bool members_listen(pid_t spared)
{
    return visit_each(listens, NULL, spared);
}
