#include "control/launcher/launcher.h"

#include "control/launcher/env_line.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"
#include "core/shared/executable.h"

#include <argz.h>
#include <ctype.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DEFAULT_SEARCH_PATH "/bin:/usr/bin" /* execvp's, when PATH is not set */

static const char *const advice[] = {
    [VERDICT_STATIC... VERDICT_MUSL] = "snag runs it under the relay by itself, as with --relay",
    [VERDICT_SETUID] = "run snag as root, with --relay; or put a port in front of it: snag proxy "
                       "--listen HOST:PORT --to HOST:PORT",
    [VERDICT_ARCHITECTURE] = "use --relay, which takes 32-bit and emulated programs",
    [VERDICT_ENVIRONMENT] = "use --relay, or put env first: env ... snag run -- CMD",
};

struct examination {
    struct diagnosis diagnosis; /* complete once it has a reason */
    struct words command;       /* what is started next */
    bool is_interpreter;        /* which is a path, and never searched for */
    char *search_path;
};

__attribute__((format(printf, 3, 4))) static void
conclude(struct examination *examination, enum verdict verdict, const char *format, ...)
{
    struct diagnosis *diagnosis = &examination->diagnosis;
    va_list arguments;
    va_start(arguments, format);
    diagnosis->reason = text_vprintf(format, arguments);
    va_end(arguments);
    diagnosis->verdict = verdict;
    diagnosis->advice = advice[verdict];
}

static bool is_runnable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* The first file of that name that can be run, else the first that exists, else NULL. */
static char *search(const char *name, const char *search_path)
{
    char *folders = must(strdup(search_path));
    char *found = NULL;
    for (char *rest = folders; *name && rest && !(found && is_runnable(found));) {
        const char *folder = strsep(&rest, ":");
        char *path = text_printf("%s/%s", *folder ? folder : ".", name);
        if (is_runnable(path) || (!found && access(path, F_OK) == 0)) {
            free(found);
            found = path;
        } else {
            free(path);
        }
    }
    free(folders);
    return found;
}

/* What was probably meant by a word that stands where the command should. */
static const char *slip_in(const char *name)
{
    if (strncmp(name, "\u2013", strlen("\u2013")) == 0 ||
        strncmp(name, "\u2014", strlen("\u2014")) == 0)
        return "; an option starts with two hyphens, not with a dash";
    if (name[strcspn(name, "=/ ")] == '=')
        return isupper((unsigned char)*name)
                   ? "; set variables before 'snag', or start the command with 'env'"
                   : "; the words of a rule go in one quoted argument: --rule 'WORD WORD'";
    return strchr(name, ' ') ? "; leave out the quotes around the command, or use sh -c" : "";
}

static void conclude_missing(struct examination *examination, const char *name)
{
    const struct diagnosis *diagnosis = &examination->diagnosis;
    if (!diagnosis->chain_length)
        conclude(examination, VERDICT_NOT_FOUND, "%s: command not found%s", name, slip_in(name));
    else
        conclude(examination, VERDICT_NOT_FOUND, "%s needs '%s', which is not found%s",
                 diagnosis->chain[0], name,
                 strchr(name, '\r') ? ": its #! line has a Windows line ending" : "");
}

/* Adds the next program to the chain and returns its path, or concludes and returns NULL. */
static const char *locate(struct examination *examination)
{
    struct diagnosis *diagnosis = &examination->diagnosis;
    const char *name = examination->command.text;
    if (diagnosis->chain_length == DOCTOR_MAX_CHAIN) {
        conclude(examination, VERDICT_NOT_EXECUTABLE, "%s has too many levels of interpreters",
                 diagnosis->chain[0]);
        return NULL;
    }
    bool is_path = examination->is_interpreter || strchr(name, '/');
    char *path = is_path ? must(strdup(name)) : search(name, examination->search_path);
    if (!path || access(path, F_OK) != 0) {
        free(path);
        conclude_missing(examination, name);
        return NULL;
    }
    diagnosis->chain[diagnosis->chain_length++] = path;
    if (is_runnable(path))
        return path;
    conclude(examination, VERDICT_NOT_EXECUTABLE, "%s is not an executable file", path);
    return NULL;
}

/* Why the loader would start the program in its secure mode, or NULL. */
static const char *privilege_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if (status.st_mode & S_ISUID)
        return "is setuid";
    if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP))
        return "is setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

static void follow_interpreter(struct examination *examination, const char *interpreter,
                               const char *argument)
{
    struct words *command = &examination->command;
    if (*argument)
        argz_insert(&command->text, &command->size, command->text, argument);
    argz_insert(&command->text, &command->size, command->text, interpreter);
    examination->is_interpreter = true;
}

/* True if `env` needs no more looking into, because it starts nothing. */
static bool follow_env(struct examination *examination, const char *path)
{
    enum env_outcome outcome = env_line_consume(&examination->command, &examination->search_path);
    examination->is_interpreter = false;
    if (outcome == ENV_DROPS_LIBRARY)
        conclude(examination, VERDICT_ENVIRONMENT,
                 "%s takes libsnag.so out of LD_PRELOAD before it starts %s", path,
                 examination->command.text);
    else if (outcome == ENV_NOT_UNDERSTOOD)
        conclude(examination, VERDICT_UNKNOWN,
                 "%s has options that hide which program it starts; it may well work", path);
    return outcome == ENV_STARTS_NOTHING;
}

static void judge_native(struct examination *examination, const char *path,
                         const struct executable *file)
{
    if (file->format == FORMAT_GO)
        conclude(examination, VERDICT_GO,
                 "%s is a Go program, which makes its system calls without libc", path);
    else if (file->format == FORMAT_LOADER)
        conclude(examination, VERDICT_UNKNOWN,
                 "%s is the loader itself, so it depends on the program that it is given", path);
    else if (file->format == FORMAT_STATIC)
        conclude(examination, VERDICT_STATIC, "%s is statically linked, so it loads no library",
                 path);
    else if (file->format == FORMAT_MUSL)
        conclude(examination, VERDICT_MUSL, "%s is built on musl, and libsnag.so needs glibc",
                 path);
    else if (access(file->interpreter, F_OK) != 0)
        conclude_missing(examination, file->interpreter);
    else
        conclude(examination, VERDICT_OK, "%s is dynamically linked with glibc", path);
}

static struct executable read_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct executable file = executable_read(path, fd, pread64);
    if (fd >= 0)
        close(fd);
    return file;
}

/* Either concludes, or moves on to the program that this one starts. */
static void examine_file(struct examination *examination, const char *path)
{
    struct executable file = read_file(path);
    const char *privilege = privilege_of(path);
    if (file.format == FORMAT_SCRIPT)
        follow_interpreter(examination, file.interpreter, file.argument);
    else if (file.format == FORMAT_TEXT)
        follow_interpreter(examination, _PATH_BSHELL, "");
    else if (privilege)
        conclude(examination, VERDICT_SETUID,
                 "%s %s, and the loader ignores LD_PRELOAD in a program that gains privileges",
                 path, privilege);
    else if (file.format == FORMAT_UNREADABLE)
        conclude(examination, VERDICT_UNKNOWN, "%s cannot be read; it may well work", path);
    else if (file.format == FORMAT_OTHER)
        conclude(examination, VERDICT_NOT_EXECUTABLE, "%s is not a Linux program, or is damaged",
                 path);
    else if (file.format == FORMAT_FOREIGN_ELF)
        conclude(examination, VERDICT_ARCHITECTURE,
                 "%s is built for another architecture (%s) than libsnag.so (%s)", path,
                 file.machine, read_file("/proc/self/exe").machine);
    else if (strcmp(basename(path), "env") != 0 || follow_env(examination, path))
        judge_native(examination, path, &file);
}

struct diagnosis doctor_examine(char *const *command)
{
    const char *search_path = getenv("PATH");
    struct examination examination = {
        .search_path = must(strdup(search_path ? search_path : DEFAULT_SEARCH_PATH)),
    };
    argz_create(command, &examination.command.text, &examination.command.size);
    must(examination.command.text);
    while (!examination.diagnosis.reason) {
        const char *path = locate(&examination);
        if (path)
            examine_file(&examination, path);
    }
    free(examination.command.text);
    free(examination.search_path);
    return examination.diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    for (unsigned i = 0; i < diagnosis->chain_length; i++)
        free(diagnosis->chain[i]);
    free(diagnosis->reason);
}

bool doctor_fits_relay(enum verdict verdict)
{
    /* Under the filter, no program gains privileges unless snag has them. */
    return verdict != VERDICT_NOT_FOUND && verdict != VERDICT_NOT_EXECUTABLE &&
           (verdict != VERDICT_SETUID || !geteuid());
}

static bool chooses_relay(const struct diagnosis *diagnosis, bool is_quiet)
{
    bool chooses = diagnosis->verdict >= VERDICT_STATIC && diagnosis->verdict <= VERDICT_MUSL;
    if (chooses && !is_quiet)
        message("using the relay: %s", diagnosis->reason);
    return chooses;
}

/* The line's last command, with no `exec` or variables in front, and no quotes. For free(). */
static char *last_program_in(const char *line)
{
    char *program = must(strdup(""));
    bool is_first_word = true;
    for (size_t size; *line; line += size ? size : 1) {
        size = strcspn(line, " \t\n;&|");
        if (*line == '\n' || *line == ';' || strncmp(line, "&&", 2) == 0)
            is_first_word = true;
        char *word = must(strndup(line + strspn(line, "'\""), size));
        word[strcspn(word, " \t\n;&|'\"")] = '\0';
        bool takes = *word && is_first_word && !strchr(word, '=') && strcmp(word, "exec") != 0 &&
                     strcmp(word, "env") != 0;
        free(takes ? program : word);
        program = takes ? word : program;
        is_first_word &= !takes;
    }
    return program;
}

bool doctor_chooses_relay_for_line(const char *line)
{
    char *command[] = {last_program_in(line), NULL};
    struct diagnosis diagnosis = *command[0] ? doctor_examine(command) : (struct diagnosis){0};
    bool chooses = chooses_relay(&diagnosis, false);
    diagnosis_free(&diagnosis);
    free(command[0]);
    return chooses;
}

int doctor_admit(char *const *command, bool *relays, bool is_quiet)
{
    struct diagnosis diagnosis = doctor_examine(command);
    int status = EXIT_SUCCESS;
    if (!*relays && chooses_relay(&diagnosis, is_quiet)) {
        *relays = true;
    } else if (diagnosis.verdict >= VERDICT_STATIC &&
               !(*relays && doctor_fits_relay(diagnosis.verdict))) {
        if (*relays)
            message("cannot relay %s: it would not gain its privileges under the relay",
                    command[0]);
        else
            message("cannot preload %s: %s", command[0], diagnosis.reason);
        message("%s", diagnosis.advice);
        status = EXIT_FAILURE;
    } else if (diagnosis.verdict == VERDICT_NOT_FOUND ||
               diagnosis.verdict == VERDICT_NOT_EXECUTABLE) {
        message("%s", diagnosis.reason);
        status = diagnosis.verdict == VERDICT_NOT_FOUND ? 127 : 126;
    }
    diagnosis_free(&diagnosis);
    return status;
}
