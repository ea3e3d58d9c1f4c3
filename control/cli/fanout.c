#include "control/cli/fanout.h"

#include "control/cli/output.h"
#include "control/util/file.h"
#include "control/util/memory.h"
#include "control/util/message.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUT, ERR, PIPES };

struct copy {
    const char *url;
    pid_t pid;
    struct buffer written[PIPES];
    char *last_message;
};

static struct {
    struct copy copies[REMOTES_MAX];
    struct pollfd pipes[REMOTES_MAX][PIPES];
    size_t count;
    bool is_json;
    bool streams;
} fanout;

static void pass_line(struct copy *copy, int pipe, const char *line)
{
    if (pipe == ERR) {
        free(copy->last_message);
        copy->last_message = must(strdup(line + (strncmp(line, "snag: ", 6) ? 0 : 6)));
        message("%s: %s", copy->url, copy->last_message);
        return;
    }
    json_t *event = fanout.is_json ? json_loads(line, 0, NULL) : NULL;
    if (json_object_set_new(event, "url", json_string(copy->url)) == 0)
        json_dumpf(event, stdout, JSON_REAL_PRECISION(15));
    else
        printf("%s %s", copy->url, line);
    json_decref(event);
    if (puts("") == EOF || fflush(stdout) != 0)
        exit(EXIT_FAILURE);
}

/* False at the pipe's end. */
static bool take(struct copy *copy, int pipe, int fd)
{
    char piece[BUFSIZ];
    struct buffer *written = &copy->written[pipe];
    ssize_t size = read(fd, piece, sizeof piece);
    if (size <= 0)
        return false;
    buffer_add(written, (struct text){piece, (size_t)size});
    for (char *end; (pipe == ERR || fanout.streams) && written->size &&
                    (end = memchr(written->data, '\n', written->size));) {
        *end = '\0';
        pass_line(copy, pipe, written->data);
        buffer_keep_last(written, written->size - (size_t)(end + 1 - written->data));
    }
    return true;
}

static void read_all(void)
{
    for (size_t open_count = fanout.count * PIPES; open_count;) {
        poll(&fanout.pipes[0][0], fanout.count * PIPES, -1);
        for (size_t i = 0; i < fanout.count * PIPES; i++) {
            struct pollfd *pipe = &fanout.pipes[i / PIPES][i % PIPES];
            if (pipe->revents && !take(&fanout.copies[i / PIPES], i % PIPES, pipe->fd)) {
                pipe->fd = -1;
                open_count--;
            }
        }
    }
}

/* Returns its exit status. */
static int report(const struct copy *copy, json_t *answers)
{
    int wait_status = W_EXITCODE(EXIT_FAILURE, 0);
    waitpid(copy->pid, &wait_status, 0);
    int status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : EXIT_FAILURE;
    struct text output = buffer_text(&copy->written[OUT]);
    if (fanout.is_json) {
        json_t *answer =
            output.size ? json_loadb(output.data, output.size, JSON_ALLOW_NUL, NULL) : NULL;
        json_object_set_new(answers, copy->url,
                            answer
                                ?: json_pack("{ss}", "error", copy->last_message ?: "no answer"));
    } else if (!fanout.streams) {
        printf("%s: %s\n", copy->url, status ? "failed" : "ok");
        if (output.size)
            printf("%.*s\n", (int)output.size, output.data);
    }
    return status;
}

const struct remote *fanout_split(const struct remote *remotes, size_t count, bool is_json,
                                  bool streams)
{
    fanout.is_json = is_json;
    fanout.streams = streams;
    (void)signal(SIGCHLD, SIG_DFL);
    (void)fflush(NULL);
    for (; fanout.count < count; fanout.count++) {
        struct copy *copy = &fanout.copies[fanout.count];
        int ends[PIPES][2];
        *copy = (struct copy){remotes[fanout.count].url, .written = {HEAP_BUFFER, HEAP_BUFFER}};
        if (pipe(ends[OUT]) || pipe(ends[ERR]) || (copy->pid = fork()) < 0) {
            message("cannot start a process for %s: %m", copy->url);
            exit(EXIT_FAILURE);
        }
        for (int i = 0; i < PIPES; i++) {
            if (!copy->pid)
                dup2(ends[i][1], STDOUT_FILENO + i);
            close(ends[i][1]);
            fanout.pipes[fanout.count][i] = (struct pollfd){ends[i][0], POLLIN, 0};
        }
        if (!copy->pid) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            return &remotes[fanout.count];
        }
    }
    read_all();
    int worst = EXIT_SUCCESS;
    json_t *answers = must(json_object());
    for (size_t i = 0; i < count; i++) {
        int status = report(&fanout.copies[i], answers);
        worst = status > worst ? status : worst;
    }
    if (is_json && !streams)
        output_json(answers);
    json_decref(answers);
    exit(worst);
}
