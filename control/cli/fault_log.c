#include "control/cli/fault_log.h"

#include "control/util/message.h"
#include "core/base/choice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINES_PER_TICK 20

#define RED "\033[31m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"

bool fault_log_wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static bool is_warning(enum event_type type)
{
    return type == EVENT_SKIPPED || type == EVENT_NOTICE;
}

void fault_log_line(FILE *stream, bool coloured, enum event_type type, const char *prefix,
                    const char *text)
{
    const char *colour = type == EVENT_FAULT ? RED : CYAN;
    if (is_warning(type))
        colour = YELLOW;
    (void)fprintf(stream, "%s%s%s%s\n", prefix, coloured ? colour : "", text,
                  coloured ? PLAIN : "");
}

void fault_log_event(struct fault_log *log, const struct daemon_event *event)
{
    enum event_type type = event->raw.type;
    if (event->is_echo || (log->quiet && !is_warning(type)))
        return;
    const char *reason = event->raw.reason;
    uint64_t hash = choice_hash(choice_mix(0, event->raw.rule_instance), reason,
                                strnlen(reason, sizeof event->raw.reason));
    uint64_t *told = &log->told[hash % FAULT_LOG_MEMORY];
    if (type == EVENT_SKIPPED && *told == hash)
        return;
    if (log->shown[type] == LINES_PER_TICK) {
        log->left_out++;
        return;
    }
    if (type == EVENT_SKIPPED)
        *told = hash;
    log->shown[type]++;
    char *text = daemon_event_text(event);
    fault_log_line(stderr, log->coloured, type, "snag: ", text);
    free(text);
}

void fault_log_tick(struct fault_log *log)
{
    if (log->left_out)
        message("... and %" PRIu64 " more; 'snag stats' counts them all", log->left_out);
    log->left_out = 0;
    memset(log->shown, 0, sizeof log->shown);
}
