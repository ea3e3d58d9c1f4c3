#include "control/rules/pattern.h"

#include "control/rules/spelling.h"

#include <ctype.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#define REGEX_DEPTH_MAX 16
#define REGEX_WEIGHT_MAX 1024 /* items, once repetitions are written out */
#define REGEX_ANCHORS_MAX 32

/* Patterns are printed as they are, so they must hold nothing that needs an escape. */
static const char *spelling_problem(const char *pattern)
{
    if (!is_printable(pattern, strlen(pattern)))
        return "holds a control character, or is not UTF-8";
    for (const char *at = strchr(pattern, '\\'); at; at = strchr(at + 2, '\\')) {
        if (!at[1])
            return "ends with a backslash; write \\\\ to match one";
        if (at[1] == '"' || at[1] == '\'')
            return "a quote needs no backslash here";
    }
    return NULL;
}

static const char *path_problem(const char *glob)
{
    if (strstr(glob, "://") && *glob != '/' && *glob != '*')
        return "is a URL; give its parts as host and path";
    if (*glob == '^')
        return "is a glob; for a regular expression, use path_regex";
    if (!strchr("/*?[\\", *glob))
        return "a path starts with / or *; write a comma in one as \\,";
    if (strchr(glob, ' '))
        return "a path holds no space; write it as %20, and put commas between paths";
    const char *query = strchr(glob, '?');
    if (query && strchr(query, '='))
        return "paths are matched without their query; give that in the key query";
    return NULL;
}

const char *glob_problem(enum key_id key, const char *glob)
{
    const char *problem = spelling_problem(glob);
    if (problem)
        return problem;
    if (key == KEY_PATH || key == KEY_EXCLUDE_PATH)
        return path_problem(glob);
    if (key == KEY_HOST && strpbrk(glob, "/ "))
        return "expected a host such as api.example.com or localhost:8080, with no scheme or path";
    return NULL;
}

char *glob_quote(const char *text)
{
    struct writer glob;
    FILE *out = writer_open(&glob);
    for (; *text; text++) {
        if (strchr("*?[\\,", *text))
            fputc('\\', out);
        fputc(*text, out);
    }
    return writer_close(&glob);
}

/* What regcomp will make of a part of an expression. */
struct pattern_part {
    uint64_t weight;
    uint64_t anchors;
    bool may_be_empty;
};

struct pattern_scan {
    const char *at;
    const char *problem;
    int depth;
};

static void skip_bracket(struct pattern_scan *scan)
{
    const char *at = scan->at + (*scan->at == '^');
    for (at += *at == ']'; *at && *at != ']'; at++) {
        const char *end = *at == '[' && at[1] && strchr(":.=", at[1])
                              ? strstr(at + 2, (char[]){at[1], ']', '\0'})
                              : NULL;
        if (end)
            at = end + 1;
        else if (*at == '\\' && at[1] && strchr("dws", at[1]) && at[-1] != '\\')
            scan->problem = "a backslash is plain inside [ ]; write 0-9, [:alnum:]_ or [:space:]";
    }
    scan->at = at + (*at == ']');
}

static struct pattern_part scan_escape(struct pattern_scan *scan)
{
    char letter = *scan->at++;
    if (letter >= '1' && letter <= '9')
        scan->problem = "back-references are refused, since matching them can take very long";
    else if (isalnum((unsigned char)letter) && !strchr("wWsSbB", letter))
        scan->problem = "POSIX has no such escape; for \\d, write [0-9]";
    bool anchor = strchr("bB<>`", letter);
    /* Each word boundary doubles regcomp's work on those next to it. */
    return (struct pattern_part){1, anchor ? REGEX_ANCHORS_MAX / 4 : 0, anchor};
}

static void scan_repetition(struct pattern_scan *scan, struct pattern_part *part)
{
    char sign = *scan->at;
    if (!sign || !strchr("*+?{", sign))
        return;
    scan->at++;
    uint64_t low = sign == '+';
    uint64_t copies = low + 1;
    if (sign == '{') {
        char *end;
        low = strtoull(scan->at, &end, 10);
        copies = greatest(low, *end == ',' ? strtoull(end + 1, &end, 10) : 0);
        copies = least(copies, REGEX_WEIGHT_MAX) + 1;
        scan->at = end + (*end == '}');
    }
    if (*scan->at && strchr("*+?{", *scan->at))
        scan->problem = "one repetition follows another; POSIX has no lazy or possessive forms";
    else if (part->may_be_empty && sign != '?')
        scan->problem = "repeats something that may be empty; make the part inside required";
    *part = (struct pattern_part){part->weight * copies, part->anchors * copies,
                                  part->may_be_empty || !low};
}

static struct pattern_part scan_group(struct pattern_scan *scan);

static struct pattern_part
scan_item(struct pattern_scan *scan) /* NOLINT(misc-no-recursion): bounded depth */
{
    char character = *scan->at++;
    if (character == '\\' && *scan->at)
        return scan_escape(scan);
    if (character == '[')
        skip_bracket(scan);
    if (character != '(') {
        bool anchor = character == '^' || character == '$';
        return (struct pattern_part){1, anchor, anchor};
    }
    if (*scan->at == '?')
        scan->problem = "POSIX has no (? groups; write a plain ( )";
    if (++scan->depth > REGEX_DEPTH_MAX)
        scan->problem = "has groups nested more than 16 deep";
    struct pattern_part group = scan_group(scan);
    scan->depth--;
    scan->at += *scan->at == ')';
    return group;
}

static struct pattern_part
scan_group(struct pattern_scan *scan) /* NOLINT(misc-no-recursion): bounded depth */
{
    struct pattern_part group = {1, 0, false};
    bool branch_may_be_empty = true;
    while (!scan->problem && *scan->at && (*scan->at != ')' || !scan->depth)) {
        if (*scan->at == '|') {
            group.may_be_empty |= branch_may_be_empty;
            branch_may_be_empty = true;
            scan->at++;
            continue;
        }
        struct pattern_part item = scan_item(scan);
        scan_repetition(scan, &item);
        branch_may_be_empty &= item.may_be_empty;
        group.weight += item.weight;
        group.anchors += item.anchors;
        if (group.weight > REGEX_WEIGHT_MAX || group.anchors > REGEX_ANCHORS_MAX)
            scan->problem = "is too complex; use smaller repetition counts and fewer anchors";
    }
    group.may_be_empty |= branch_may_be_empty;
    return group;
}

const char *regex_problem(const char *regex)
{
    struct pattern_scan scan = {regex, spelling_problem(regex), 0};
    scan_group(&scan);
    if (scan.problem)
        return scan.problem;

    static _Thread_local char problem[128];
    regex_t compiled;
    int status = regcomp(&compiled, regex, REG_EXTENDED | REG_NOSUB);
    if (status) {
        regerror(status, &compiled, problem, sizeof problem);
        return problem;
    }
    regfree(&compiled);
    return NULL;
}
