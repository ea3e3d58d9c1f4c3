#include "control/hunt/progress.h"

#include "control/util/clock.h"
#include "core/rules/rule.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define REDRAW_NS (100 * NS_PER_MS)
#define LOG_NS (10 * NS_PER_S)
#define CLEAR_LINE "\r\033[K"

struct progress progress_start(uint64_t cases_max)
{
    const char *terminal = getenv("TERM");
    return (struct progress){
        .on_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
        .started_ns = clock_now_ns(),
        .activity = "running without faults",
        .cases_max = cases_max,
    };
}

void progress_tick(void *context)
{
    struct progress *progress = context;
    uint64_t now_ns = clock_now_ns();
    if (progress->on_terminal
            ? progress->visible && now_ns - progress->drawn_ns < REDRAW_NS
            : now_ns < greatest(progress->drawn_ns, progress->started_ns) + LOG_NS)
        return;
    char of[32] = "";
    if (progress->cases_max != NEVER)
        snprintf(of, sizeof of, "/%" PRIu64, progress->cases_max);
    uint64_t seconds = (now_ns - progress->started_ns) / NS_PER_S;
    char line[160];
    snprintf(line, sizeof line,
             "snag: %" PRIu64 ":%02" PRIu64 "  cases %" PRIu64 "%s  findings %" PRIu64 "  %s",
             seconds / 60, seconds % 60, progress->cases, of, progress->findings,
             progress->activity);

    progress->drawn_ns = now_ns;
    if (!progress->on_terminal) {
        fprintf(stderr, "%s\n", line);
        return;
    }
    /* A line that wraps cannot be redrawn. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, CLEAR_LINE "%.*s", window.ws_col ? window.ws_col - 1 : (int)sizeof line, line);
    progress->visible = true;
}

void progress_hide(struct progress *progress)
{
    if (progress->visible)
        fputs(CLEAR_LINE, stderr);
    progress->visible = false;
}
