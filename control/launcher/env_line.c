#include "control/launcher/env_line.h"

#include "control/util/memory.h"

#include <argz.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The first word, for free(). NULL if there is none. */
static char *shift(struct words *words)
{
    if (!words->size)
        return NULL;
    char *word = must(strdup(words->text));
    argz_delete(&words->text, &words->size, words->text);
    return word;
}

/* If `word` is the option with these two spellings, returns its value for free(). */
static char *option_value(struct words *rest, const char *word, const char *letter,
                          const char *name)
{
    size_t length = strlen(name);
    if (strcmp(word, letter) == 0 || strcmp(word, name) == 0)
        return shift(rest);
    if (strncmp(word, letter, 2) == 0)
        return must(strdup(word + 2));
    if (strncmp(word, name, length) == 0 && word[length] == '=')
        return must(strdup(word + length + 1));
    return NULL;
}

/* Puts the words of a -S string in front of the rest. */
static bool split_in_front(struct words *rest, char *string)
{
    if (strpbrk(string, "'\"\\$#"))
        return false;
    struct words all = {0};
    char *left = NULL;
    for (char *word = strtok_r(string, " \t", &left); word; word = strtok_r(NULL, " \t", &left))
        argz_add(&all.text, &all.size, word);
    if (rest->size)
        argz_append(&all.text, &all.size, rest->text, rest->size);
    free(rest->text);
    *rest = all;
    return true;
}

/* False if the option is not one of those that can be followed. */
static bool consume_option(struct words *rest, const char *word, bool *preloaded)
{
    if (strcmp(word, "-") == 0 || strcmp(word, "-i") == 0 ||
        strcmp(word, "--ignore-environment") == 0) {
        *preloaded = false;
        return true;
    }
    char *unset = option_value(rest, word, "-u", "--unset");
    char *string = option_value(rest, word, "-S", "--split-string");
    if (unset && strcmp(unset, "LD_PRELOAD") == 0)
        *preloaded = false;
    bool understood = unset || (string && split_in_front(rest, string)) || strcmp(word, "--") == 0;
    free(unset);
    free(string);
    return understood;
}

enum env_outcome env_line_consume(struct words *command, char **search_path)
{
    bool preloaded = true;
    bool understood = true;
    free(shift(command));
    while (understood && command->size && (*command->text == '-' || strchr(command->text, '='))) {
        char *word = shift(command);
        if (*word == '-') {
            understood = consume_option(command, word, &preloaded);
        } else if (strncmp(word, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0) {
            preloaded = strstr(word, "libsnag") != NULL;
        } else if (strncmp(word, "PATH=", strlen("PATH=")) == 0) {
            free(*search_path);
            *search_path = must(strdup(word + strlen("PATH=")));
        }
        free(word);
    }
    if (!understood)
        return ENV_NOT_UNDERSTOOD;
    if (!command->size)
        return ENV_STARTS_NOTHING;
    return preloaded ? ENV_STARTS_PROGRAM : ENV_DROPS_LIBRARY;
}
