/* A ward as a command line. Its name and its daemon are in the environment. */
#include "control/launcher/warden.h"

#include "control/usage/options.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/shared/attach.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define OWN_WORDS_MAX 10

char **warden_arguments(const struct ward *ward)
{
    size_t count = 0;
    while (ward->launch.argv[count])
        count++;
    char **argv = allocate(OWN_WORDS_MAX + count + 1, sizeof *argv);
    char **next = argv;
    *next++ = text_printf("snag");
    *next++ = text_printf("_warden");
    *next++ = text_printf("--time=%" PRIu64, ward->ready_ns);
    if (ward->service_fd >= 0)
        *next++ = text_printf("--tie=%d", ward->service_fd);
    if (ward->ready)
        *next++ = text_printf("--ready=%s", ward->ready);
    if (ward->launch.is_relayed)
        *next++ = text_printf("--relay");
    if (ward->stays)
        *next++ = text_printf("--stay");
    if (ward->is_quiet)
        *next++ = text_printf("--quiet");
    *next++ = text_printf("--");
    for (size_t i = 0; i < count; i++)
        *next++ = must(strdup(ward->launch.argv[i]));
    return argv;
}

int warden_command(int argc, char **argv)
{
    struct ward ward = {.name = getenv(ENV_NAME), .socket_path = getenv(ENV_SOCKET)};
    const char *time = NULL;
    const char *tie = NULL;
    const struct option_spec options[] = {
        {"time", "NS", "", .value = &time},
        {"tie", "FD", "", .value = &tie},
        {"ready", "CMD", "", .value = &ward.ready},
        {"relay", NULL, "", .flag = &ward.launch.is_relayed},
        {"stay", NULL, "", .flag = &ward.stays},
        {"quiet", NULL, "", .flag = &ward.is_quiet},
        {0},
    };
    const struct syntax syntax = {"_warden",
                                  "-- CMD...",
                                  "Runs a --service or a named run.\n",
                                  .min_operands = 1,
                                  OPERANDS_ANY,
                                  true,
                                  options};
    char **command = options_parse(&syntax, argc, argv);
    if (!ward.name || !ward.socket_path || !time)
        return usage_error("'%s' is for --service and --name alone", argv[0]);
    ward.ready_ns = options_number("time", time, 0, UINT64_MAX);
    ward.service_fd = tie ? (int)options_number("tie", tie, 0, INT_MAX) : -1;
    fcntl(ward.service_fd, F_SETFD, FD_CLOEXEC);
    ward.launch = (struct launch){*command, command, environ, .is_relayed = ward.launch.is_relayed,
                                  .is_tied = true};
    return warden_run(&ward);
}
