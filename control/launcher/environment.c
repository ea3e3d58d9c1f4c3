#include "control/launcher/launcher.h"

#include "control/launcher/warden.h"
#include "control/usage/options.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/shared/attach.h"
#include "core/shared/nodes.h"
#include "core/shared/wall.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ASan refuses to start unless it is the first library, in case another replaces malloc. The shim
 * does not. Preloading ASan instead would put its leak check into every child of the host. */
#define ASAN_ANY_ORDER "verify_asan_link_order=0"

static const char *inherited(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static bool is_sanitizer(const char *name)
{
    return fnmatch("lib*san.so*", name, 0) == 0 || fnmatch("libclang_rt.*", name, 0) == 0;
}

/* Two copies of the shim, as when one `snag run` starts another, would apply each fault twice. */
static bool is_other_library(const char *name)
{
    return !is_sanitizer(name) && fnmatch("libsnag*.so", name, 0) != 0;
}

static void write_inherited_preloads(FILE *list, bool (*wanted)(const char *name))
{
    char *preloads = must(strdup(inherited("LD_PRELOAD")));
    char *rest = NULL;
    for (char *path = strtok_r(preloads, " :", &rest); path; path = strtok_r(NULL, " :", &rest))
        if (wanted(basename(path)))
            (void)fprintf(list, "%s:", path);
    free(preloads);
}

static char *preload_variable(const struct attaching *attaching)
{
    const char *detour = attaching->is_relayed ? FOR_GLIBC_ALONE : "";
    char *clock_library = attaching->library && json_object_get(attaching->more, ENV_CLOCK)
                              ? launcher_find_clock_library()
                              : NULL;
    char *variable = NULL;
    size_t length = 0;
    FILE *list = must(open_memstream(&variable, &length));
    (void)fputs("LD_PRELOAD=", list);
    write_inherited_preloads(list, is_sanitizer);
    if (attaching->library)
        (void)fprintf(list, "%s%s:", detour, attaching->library);
    if (clock_library)
        (void)fprintf(list, "%s%s:", detour, clock_library);
    free(clock_library);
    write_inherited_preloads(list, is_other_library);
    (void)fclose(list);
    if (variable[length - 1] == ':')
        variable[length - 1] = '\0';
    return variable;
}

static char *asan_variable(void)
{
    const char *options = inherited("ASAN_OPTIONS");
    if (strstr(options, ASAN_ANY_ORDER))
        return text_printf("ASAN_OPTIONS=%s", options);
    return text_printf("ASAN_OPTIONS=" ASAN_ANY_ORDER "%s%s", *options ? ":" : "", options);
}

/* `go test` does not run a test that has passed before, unless GODEBUG differs. Go ignores a
 * setting there that it does not know. */
static char *go_variable(void)
{
    const char *settings = inherited("GODEBUG");
    return text_printf("GODEBUG=%s%ssnagrun=%" PRIu64, settings, *settings ? "," : "",
                       clock_now_ns());
}

char **launcher_variables(const struct attaching *attaching)
{
    char **variables = allocate(7 + json_object_size(attaching->more), sizeof *variables);
    size_t count = 0;
    if (attaching->library || *inherited("LD_PRELOAD"))
        variables[count++] = preload_variable(attaching);
    variables[count++] = text_printf(ENV_SOCKET "=%s", attaching->socket_path);
    if (attaching->library)
        variables[count++] = asan_variable();
    if (attaching->is_relayed)
        variables[count++] = go_variable();
    if (attaching->name)
        variables[count++] = text_printf(ENV_NAME "=%s", attaching->name);
    if (attaching->has_warden)
        variables[count++] = text_printf(ENV_WARDEN "=%s", attaching->name);
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)attaching->more, name, value)
        variables[count++] = text_printf("%s=%s", name, json_string_value(value) ?: "");
    return variables;
}

static size_t count_strings(const char *const *strings)
{
    size_t count = 0;
    while (strings && strings[count])
        count++;
    return count;
}

/* `environment` has room for all of `variables`. */
static void put_over(char **environment, const char *const *variables)
{
    for (; variables && *variables; variables++) {
        size_t prefix_length = strcspn(*variables, "=") + 1;
        char **slot = environment;
        while (*slot && strncmp(*slot, *variables, prefix_length) != 0)
            slot++;
        free(*slot);
        *slot = must(strdup(*variables));
    }
}

char **launcher_environment(const struct attaching *attaching)
{
    char **variables = launcher_variables(attaching);
    const char *const *own = (const char *const *)environ;
    const char *const *added = (const char *const *)variables;
    size_t room = count_strings(own) + count_strings(added) + 1;
    char **environment = allocate(room, sizeof *environment);
    put_over(environment, own);
    put_over(environment, added);
    launcher_free(variables);
    return environment;
}

void launcher_free(char **strings)
{
    for (char **string = strings; string && *string; string++)
        free(*string);
    free(strings);
}

void launcher_check_name(const char *name)
{
    if (!nodes_name_is_valid(name))
        exit(usage_error("a node's name is " NODE_NAME_TERMS ", not '%s'", name));
}
