#include "control/launcher/readiness.h"

#include "control/launcher/launcher.h"
#include "control/launcher/members.h"
#include "control/rules/rules.h"
#include "control/util/clock.h"
#include "control/util/file.h"
#include "control/util/offspring.h"
#include "control/util/text.h"
#include "core/shared/attach.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAUSE_NS (50 * NS_PER_MS)

struct readiness readiness_begin(const char *check, struct family *family)
{
    return (struct readiness){check, family, .output_fd = -1};
}

static void run_check(struct readiness *readiness)
{
    struct family *family = readiness->family;
    if (readiness->output_fd >= 0)
        close(readiness->output_fd);
    readiness->output_fd = file_in_memory("snag-ready", TEXT(""));
    readiness->runs_since_end += !family->command_pid;
    char *argv[] = {"/bin/sh", "-c", (char *)readiness->check, NULL};
    char **environment =
        launcher_environment(&(struct attaching){.socket_path = getenv(ENV_SOCKET)});
    pid_t pid = offspring_start(argv, environment, readiness->output_fd);
    launcher_free(environment);
    family->check_pid = pid > 0 ? pid : 0;
    readiness->has_run = pid > 0;
    readiness->next_ns = 0;
}

bool readiness_is_reached(struct readiness *readiness)
{
    struct family *family = readiness->family;
    if (!readiness->check)
        return members_listen(0);
    if (family->check_pid)
        return false;
    if (readiness->has_run && !family->check_status)
        return true;
    if (readiness->has_run && !readiness->next_ns)
        readiness->next_ns = clock_now_ns() + PAUSE_NS;
    if (clock_now_ns() >= readiness->next_ns)
        run_check(readiness);
    return false;
}

bool readiness_may_follow_end(const struct readiness *readiness)
{
    return readiness->check && (!readiness->runs_since_end || readiness->family->check_pid);
}

char *readiness_explain(const struct readiness *readiness, uint64_t waited_ns)
{
    char *time = rules_format_duration(waited_ns);
    char said[160] = "";
    ssize_t size = readiness->check ? pread(readiness->output_fd, said, sizeof said - 1, 0) : 0;
    said[size > 0 ? strcspn(said, "\n") : 0] = '\0';
    char *text = readiness->check
                     ? text_printf("is not ready after %s: its --ready check has not passed%s%s",
                                   time, *said ? ", and says: " : "", said)
                     : text_printf("does not listen after %s; raise --service-time, or say with "
                                   "--ready when it is ready",
                                   time);
    free(time);
    return text;
}

void readiness_end(struct readiness *readiness)
{
    pid_t pid = readiness->family->check_pid;
    if (pid && kill(-pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
    readiness->family->check_pid = 0;
    if (readiness->output_fd >= 0)
        close(readiness->output_fd);
}
