#include "control/launcher/services.h"

#include "control/daemon/wardens.h"
#include "control/launcher/launcher.h"
#include "control/launcher/warden.h"
#include "control/rules/rules.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/proc.h"
#include "control/util/text.h"
#include "core/shared/nodes.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WARDEN_TIE_FD 3
#define DEFAULT_READY_NS (30 * NS_PER_S)

/* For free(). */
static char *name_of(const char *item)
{
    return must(strndup(item, strcspn(item, "=")));
}

const char *services_find(const struct option_list *list, const char *name)
{
    for (size_t i = 0; name && i < list->count; i++)
        if (strncmp(list->items[i], name, strlen(name)) == 0 && list->items[i][strlen(name)] == '=')
            return list->items[i] + strlen(name) + 1;
    return NULL;
}

static char *check_item(const char *option, const struct option_list *list, const char *item,
                        const char *name)
{
    const char *command = item + strlen(name);
    if (!*command || !nodes_name_is_valid(name))
        return text_printf("--%s takes NAME=CMD, where NAME is " NODE_NAME_TERMS "; not '%s'",
                           option, item);
    if (!command[strspn(command + 1, " \t\n") + 1])
        return text_printf("--%s %s has no command", option, name);
    return services_find(list, name) == command + 1
               ? NULL
               : text_printf("--%s %s is given twice", option, name);
}

char *services_check(struct service_options *options, const char *own_name)
{
    struct rules_error error;
    options->ready_ns = DEFAULT_READY_NS;
    if (options->time &&
        !rules_parse_duration("--service-time", options->time, &options->ready_ns, &error))
        return must(strdup(error.text));
    if (!options->ready_ns)
        return text_printf("--service-time must be more than 0");
    if (options->commands.count > SERVICES_MAX)
        return text_printf("there can be at most %d services", SERVICES_MAX);
    if (services_find(&options->commands, own_name))
        return text_printf("%s names both CMD and a --service", own_name);
    char *problem = NULL;
    for (size_t i = 0; !problem && i < options->commands.count + options->checks.count; i++) {
        bool is_check = i >= options->commands.count;
        const struct option_list *list = is_check ? &options->checks : &options->commands;
        const char *item = list->items[i - (is_check ? options->commands.count : 0)];
        char *name = name_of(item);
        problem = check_item(is_check ? "ready" : "service", list, item, name);
        if (!problem && !services_find(&options->commands, name) &&
            strcmp(name, own_name ?: "") != 0)
            problem = text_printf("--ready %s: no --service has that name", name);
        free(name);
    }
    return problem;
}

void services_choose_engines(struct service_options *options, bool relays, bool is_forced)
{
    for (size_t i = 0; i < options->commands.count; i++)
        if (relays || (!is_forced &&
                       doctor_chooses_relay_for_line(strchr(options->commands.items[i], '=') + 1)))
            options->relayed |= BIT(i);
}

void services_free_options(struct service_options *options)
{
    free(options->commands.items);
    free(options->checks.items);
}

static pid_t clone_process(int exit_signal)
{
    return (pid_t)syscall(SYS_clone, exit_signal, NULL, NULL, NULL, NULL);
}

/* A *sentry* is the warden's parent. It sends no signal at its end, so that those who wait for
 * CMD's processes never see it. It keeps the tie of the service before it open, so they end in
 * reverse order even if snag is killed. It allocates nothing, since another thread may hold the
 * heap's lock. */
__attribute__((noreturn)) static void be_sentry(const char *program, char **argv,
                                                char **environment, int tie_fd, int earlier_tie_fd,
                                                int output_fd)
{
    setsid();
    if (!clone_process(SIGCHLD)) {
        sigset_t none;
        sigemptyset(&none);
        for (int number = 1; number < SIGRTMIN; number++)
            (void)signal(number, SIG_DFL);
        sigprocmask(SIG_SETMASK, &none, NULL);
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
        dup2(output_fd, STDOUT_FILENO);
        dup2(output_fd, STDERR_FILENO);
        dup2(tie_fd, WARDEN_TIE_FD);
        fcntl(STDERR_FILENO, F_SETFD, 0);
        fcntl(WARDEN_TIE_FD, F_SETFD, 0);
        closefrom(WARDEN_TIE_FD + 1);
        execve(program, argv, environment);
    } else {
        closefrom(dup2(earlier_tie_fd, STDIN_FILENO) + 1);
        while (wait(NULL) < 0 && errno == EINTR)
            continue;
    }
    for (;;)
        syscall(SYS_exit_group, EXIT_FAILURE);
}

static void on_answer(void *context, const char *problem)
{
    struct services *services = context;
    services->has_answered = true;
    services->problem = problem ? text_printf("service %s", problem) : NULL;
}

/* False, with errno set, if it cannot be done. */
static bool spawn(struct services *services, const struct ward *ward,
                  const struct service_site *site)
{
    json_t *more = daemon_variables(site->daemon, NULL, false);
    int ends[2];
    if (!more || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        json_decref(more);
        return false;
    }
    char **environment =
        launcher_environment(&(struct attaching){daemon_socket_path(site->daemon), site->library,
                                                 more, ward->launch.is_relayed, ward->name, true});
    char **argv = warden_arguments(ward);
    const char *program = proc_own_file();
    pid_t sentry = clone_process(0);
    if (!sentry)
        be_sentry(program, argv, environment, ends[1],
                  services->count ? services->started[services->count - 1].tie_fd : -1,
                  site->output_fd);
    json_decref(more);
    launcher_free(environment);
    launcher_free(argv);
    close(ends[1]);
    if (sentry < 0) {
        close(ends[0]);
        return false;
    }
    services->started[services->count].sentry = sentry;
    services->started[services->count++].tie_fd = ends[0];
    wardens_add(site->daemon, ward->name, fcntl(ends[0], F_DUPFD_CLOEXEC, 0), true);
    return true;
}

bool services_start(struct services *services, const struct service_options *options,
                    const struct service_site *site)
{
    for (size_t i = 0; i < options->commands.count && !services->problem && !*site->is_called_off;
         i++) {
        char *name = name_of(options->commands.items[i]);
        char *argv[] = {"/bin/sh", "-c", (char *)services_find(&options->commands, name), NULL};
        struct ward ward = {{.argv = argv, .is_relayed = options->relayed & BIT(i)},
                            name,
                            .service_fd = WARDEN_TIE_FD,
                            services_find(&options->checks, name),
                            options->ready_ns};
        services->has_answered = !spawn(services, &ward, site);
        if (services->has_answered)
            services->problem = text_printf("cannot start service %s: %m", name);
        else
            wardens_order(site->daemon, name, ORDER_START, on_answer, services);
        while (!services->has_answered && !*site->is_called_off)
            event_base_loop(site->base, EVLOOP_ONCE);
        free(name);
    }
    return !services->problem && !*site->is_called_off;
}

static bool is_asked_to_stop(int signal_fd)
{
    struct signalfd_siginfo received;
    return read(signal_fd, &received, sizeof received) > 0 &&
           family_asks_to_stop((int)received.ssi_signo);
}

void services_end(struct services *services, uint64_t patience_ns, int signal_fd)
{
    while (services->count) {
        __auto_type service = &services->started[--services->count];
        struct pollfd fds[] = {{service->tie_fd, POLLRDHUP, 0}, {signal_fd, POLLIN, 0}};
        uint64_t began_ns = clock_now_ns();
        send(service->tie_fd, &(uint8_t){ORDER_END}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        while (!fds[0].revents && clock_now_ns() - began_ns < patience_ns)
            if (poll(fds, 2, 100) > 0 && fds[1].revents && is_asked_to_stop(signal_fd))
                patience_ns = 0;
        send(service->tie_fd, &(uint8_t){ORDER_KILL}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        shutdown(service->tie_fd, SHUT_RDWR);
        waitpid(service->sentry, NULL, (int)__WALL);
        close(service->tie_fd);
    }
    free(services->problem);
    services->problem = NULL;
}
