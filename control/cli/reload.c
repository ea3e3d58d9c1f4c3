#include "control/cli/reload.h"

#include "control/rules/rules.h"
#include "control/util/message.h"

#include <string.h>

/* A file that is empty or gone is most often in the middle of being saved. */
#define LOOKS_AT_NOTHING 10

/* stat follows every link, and unlike inotify it works on any file system. */
static struct stat look_at(const char *file)
{
    struct stat status;
    return file && stat(file, &status) == 0 ? status : (struct stat){0};
}

static bool is_same(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino &&
           one->st_size == other->st_size && one->st_ctim.tv_sec == other->st_ctim.tv_sec &&
           one->st_ctim.tv_nsec == other->st_ctim.tv_nsec;
}

bool reload_begin(struct reload *reload, const struct rule_options *options, bool keeps_seed)
{
    struct rules_error error;
    *reload = (struct reload){options, keeps_seed, .read_file = look_at(options->file)};
    reload->document = rule_options_read(options, &error);
    if (!reload->document)
        message("%s", error.text);
    return reload->document;
}

/* A pipe has been read to its end, and would now give no rules, or block. */
const char *reload_obstacle(const struct rule_options *options)
{
    if (!options->file)
        return "there is no -c FILE";
    struct stat status = look_at(options->file);
    bool is_regular =
        strcmp(options->file, "-") != 0 && (!status.st_mode || S_ISREG(status.st_mode));
    return is_regular ? NULL : "it is not a regular file";
}

static void reload_rules(struct reload *reload, struct daemon *daemon, bool even_if_same)
{
    const char *file = reload->options->file;
    const char *obstacle = reload_obstacle(reload->options);
    reload->read_file = look_at(file);
    if (obstacle) {
        message(file ? "cannot reload %s: %s" : "nothing to reload%s: %s", file ?: "", obstacle);
        return;
    }
    struct rules_error problem;
    struct daemon_error error;
    json_t *document = rule_options_read(reload->options, &problem);
    bool is_same_rules = !even_if_same && json_equal(document, reload->document);
    json_t *given = json_copy(document);
    if (reload->keeps_seed)
        json_object_del(given, "seed");
    const char *failure = !document ? problem.text
                          : is_same_rules || daemon_replace_rules(daemon, given, &error)
                              ? NULL
                              : error.text;
    json_decref(given);
    daemon_note_rules_file(daemon, failure);
    if (failure) {
        message("%s", failure);
        message("not reloaded; the rules stay as they were");
        json_decref(document);
        return;
    }
    json_decref(reload->document);
    reload->document = document;
    size_t count = json_array_size(json_object_get(document, "rules"));
    if (is_same_rules)
        message("%s has changed, but its rules have not", file);
    else
        message("reloaded %s: %zu rule%s", file, count, count == 1 ? "" : "s");
}

void reload_now(struct reload *reload, struct daemon *daemon)
{
    reload_rules(reload, daemon, true);
}

void reload_look(struct reload *reload, struct daemon *daemon)
{
    struct stat status = look_at(reload->options->file);
    reload->steady_looks = is_same(&status, &reload->seen_file) ? reload->steady_looks + 1 : 0;
    reload->seen_file = status;
    if (!is_same(&status, &reload->read_file) &&
        reload->steady_looks >= (status.st_size ? 1 : LOOKS_AT_NOTHING))
        reload_rules(reload, daemon, false);
}
