#include "control/hunt/failure.h"

#include "control/util/text.h"

#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define FAILURE_FORMS                                                                              \
    "^((server )?(exit [0-9]{1,3}|signal [A-Z0-9]{1,12}|hang)|oracle [0-9]{1,9}|[a-z][-a-zA-Z0-9 " \
    "]* at .+)$"
#define AT " at "

struct failure failure_none(void)
{
    return (struct failure){"pass"};
}

static struct failure of_status(const char *prefix, int wait_status)
{
    struct failure failure;
    size_t size = sizeof failure.expect;
    if (WIFEXITED(wait_status))
        snprintf(failure.expect, size, "%sexit %d", prefix, WEXITSTATUS(wait_status));
    else if (sigabbrev_np(WTERMSIG(wait_status)))
        snprintf(failure.expect, size, "%ssignal SIG%s", prefix,
                 sigabbrev_np(WTERMSIG(wait_status)));
    else
        snprintf(failure.expect, size, "%ssignal %d", prefix, WTERMSIG(wait_status));
    return failure;
}

struct failure failure_of_command(int wait_status)
{
    return wait_status ? of_status("", wait_status) : failure_none();
}

struct failure failure_of_server(int wait_status)
{
    return of_status("server ", wait_status);
}

struct failure failure_of_oracle(unsigned number)
{
    struct failure failure;
    snprintf(failure.expect, sizeof failure.expect, "oracle %u", number);
    return failure;
}

struct failure failure_by_hang(bool of_server)
{
    return of_server ? (struct failure){"server hang"} : (struct failure){"hang"};
}

struct failure failure_at(const char *name, const char *place)
{
    struct failure failure;
    char *printable = text_printable(place);
    size_t size = strnlen(printable, sizeof failure.expect - strlen(name) - sizeof AT);
    while ((printable[size] & 0xc0) == 0x80)
        size--;
    snprintf(failure.expect, sizeof failure.expect, "%s" AT "%.*s", name, (int)size, printable);
    free(printable);
    return failure;
}

struct failure failure_without_place(struct failure failure)
{
    char *at = strstr(failure.expect, AT);
    if (at)
        *at = '\0';
    return failure;
}

const char *failure_place(const struct failure *failure)
{
    const char *at = strstr(failure->expect, AT);
    return at ? at + strlen(AT) : "";
}

struct failure failure_through_shell(struct failure failure)
{
    for (int number = 1; number < NSIG; number++) {
        if (failure_equal(failure, failure_of_command(W_EXITCODE(0, number))))
            return failure_of_command(W_EXITCODE(128 + number, 0));
        if (failure_equal(failure, failure_of_server(W_EXITCODE(0, number))))
            return failure_of_server(W_EXITCODE(128 + number, 0));
    }
    return failure;
}

bool failure_parse(const char *text, struct failure *failure)
{
    regex_t forms;
    if (regcomp(&forms, FAILURE_FORMS, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool known = regexec(&forms, text, 0, NULL, 0) == 0;
    regfree(&forms);
    snprintf(failure->expect, sizeof failure->expect, "%s", text);
    return known;
}

bool failure_is_real(struct failure failure)
{
    return !failure_equal(failure, failure_none());
}

bool failure_is_of_oracle(struct failure failure)
{
    return strncmp(failure.expect, "oracle", strlen("oracle")) == 0;
}

bool failure_equal(struct failure one, struct failure other)
{
    return strcmp(one.expect, other.expect) == 0;
}

bool failure_is_of_server(struct failure failure)
{
    return strncmp(failure.expect, "server ", strlen("server ")) == 0;
}

bool failure_matches(struct failure one, struct failure other)
{
    return failure_is_of_server(one)
               ? failure_equal(failure_without_place(one), failure_without_place(other))
               : failure_equal(one, other);
}
