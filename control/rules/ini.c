/* Rules files in INI.
 *
 * inih cuts long lines and section names, joins an indented line to the one above, passes over
 * empty sections, and ends a value at " ;" even inside quotes. Its build decides all that, and
 * distributions differ. So it gets each line without its indentation and cut to its buffer, which
 * is enough to find comments and keys, and the value comes from the whole line. Sections never
 * reach it. */
#include "control/rules/document.h"
#include "control/rules/error.h"
#include "control/util/memory.h"

#include <ini.h>
#include <stdlib.h>
#include <string.h>

struct ini_reader {
    struct rules_error *error;
    const char *file;
    enum rules_files files;
    char *rest;
    char *line;
    bool awaits_key; /* inih has the line, and has not yet found a key in it */
    bool failed;
    struct collection collection;
    bool in_section;
    struct draft draft;
};

/* The size of the blanks at the start of `text`, no-break spaces included. */
static size_t margin(const char *text)
{
    size_t size = strspn(text, BLANKS);
    while (!strncmp(text + size, NO_BREAK_SPACE, 2))
        size += 2 + strspn(text + size + 2, BLANKS);
    return size;
}

/* Drops both margins, in place. They become plain spaces, which is what comment_in looks for. */
static char *strip(char *text)
{
    for (char *at = text; *at;) {
        size_t size = margin(at);
        if (at == text || !at[size])
            memset(at, ' ', size);
        at += size ? size : 1;
    }
    return trim(text);
}

static bool only_comment(const char *text)
{
    text += margin(text);
    return !*text || *text == ';' || *text == '#';
}

static bool end_section(struct ini_reader *reader)
{
    if (!reader->in_section)
        return true;
    reader->in_section = false;
    unsigned line = reader->error->line;
    reader->error->line = reader->draft.rule.line;
    if (!collection_add(&reader->collection, draft_finish(&reader->draft, true)))
        return false;
    reader->error->line = line;
    return true;
}

static bool begin_section(struct ini_reader *reader)
{
    if (!end_section(reader))
        return false;
    reader->draft = draft_begin(reader->files, reader->file, reader->error);
    reader->in_section = true;
    char *end = strchr(reader->line, ']');
    if (!end)
        return REFUSE(reader->error, "the section's name has no closing ]");
    if (!only_comment(end + 1))
        return REFUSE(reader->error, "text follows the section's name; start a new line after ]");
    *end = '\0';
    return draft_name(&reader->draft, trim(reader->line + 1));
}

static char *next_line(struct ini_reader *reader)
{
    char *line = reader->rest;
    char *end = line + strcspn(line, "\r\n");
    reader->rest = end + (!strncmp(end, "\r\n", 2) ? 2 : *end != '\0');
    *end = '\0';
    reader->error->line++;
    return strip(line);
}

static char *feed_line(char *buffer, int capacity, void *context)
{
    struct ini_reader *reader = context;
    if (reader->awaits_key) {
        error_at_key(reader->error, NULL);
        reader->error->step = 0;
        error_write(reader->error,
                    "'%.60s' is not 'key = value', a [section] or a comment; a value takes one "
                    "line, with \\n for a line break, and a step is 'step = WORDS'",
                    reader->line);
        reader->failed = true;
    }
    if (reader->failed || !*reader->rest)
        return NULL;

    reader->line = next_line(reader);
    bool section = *reader->line == '[';
    reader->failed = section && !begin_section(reader);
    reader->awaits_key = !section && !only_comment(reader->line);
    /* Some builds ask for more until they have seen the line's end. */
    snprintf(buffer, (size_t)capacity, "%.*s\n", section ? 0 : capacity - 3, reader->line);
    return buffer;
}

static bool follows_blank(const char *value, const char *at)
{
    return strchr(BLANKS, at[-1]) || (at - value >= 2 && !strncmp(at - 2, NO_BREAK_SPACE, 2));
}

/* Where a comment starts in an unquoted value, or NULL. In free text, "#fff" is none. */
static char *comment_in(char *value, bool free_text)
{
    for (char *at = strpbrk(value, ";#"); at; at = strpbrk(at + 1, ";#"))
        if (follows_blank(value, at) && (*at == ';' || !free_text || !at[1] || margin(at + 1)))
            return at;
    return NULL;
}

/* The value without its quotes or comment, for free(). A separator or a blank precedes `value`. */
static char *bare_value(const char *name, char *value, bool free_text, struct rules_error *error)
{
    if (*value == '"' || *value == '\'') {
        struct writer text;
        const char *rest = unquote(value, writer_open(&text));
        writer_close(&text);
        if (rest && only_comment(rest))
            return text.text;
        free(text.text);
        return REFUSE_NULL(error, "%s: %s; put one pair of quotes around the whole value", name,
                           rest ? "text follows the closing quote" : "the quote is never closed");
    }
    if (starts_with_curly_quote(value))
        return REFUSE_NULL(error, "%s starts with a curly quote; use straight quotes around it",
                           name);
    char *comment = comment_in(value, free_text);
    if (comment && free_text)
        return REFUSE_NULL(error,
                           "%s: '%.30s' could be a comment or part of the value; put the value in "
                           "quotes",
                           name, comment);
    if (comment)
        *comment = '\0';
    return must(strdup(strip(value)));
}

static bool read_setting(struct ini_reader *reader, const char *name, char *value)
{
    struct rules_error *error = reader->error;
    const struct rules_key *setting = setting_find(name);
    error_at_key(error, name);
    if (!setting && (rules_key_find(name) || same_name(name, "step")))
        return REFUSE(error, "%s belongs to a rule; put a line such as [my-rule] above it", name);
    if (!setting) {
        setting_unknown(name, error);
        return false;
    }
    bool escapes = value_has_escapes(setting);
    char *text = bare_value(name, value, escapes && !same_name(name, "seed"), error);
    struct bytes literal = {0};
    if (text && !unescape(text, &literal))
        error_write(error, "%s: \\x needs two hex digits; write a plain backslash as \\\\", name);
    json_t *json = literal.data ? value_from_text(setting, literal, error) : NULL;
    free(literal.data);
    free(text);
    return collection_set(&reader->collection, setting, json);
}

static bool read_step(struct draft *draft, const char *words)
{
    /* Quotes around the whole line would make one word of it. */
    struct writer inside;
    FILE *out = writer_open(&inside);
    const char *rest = *words == '"' || *words == '\'' ? unquote(words, out) : NULL;
    writer_close(&inside);
    bool enclosed = rest && only_comment(rest);
    bool read =
        draft_open_step(draft) && draft_add_words(draft, enclosed ? inside.text : words, !enclosed);
    free(inside.text);
    if (read)
        draft_close_step(draft);
    return read;
}

static bool read_key(struct ini_reader *reader, const char *name, char *value)
{
    if (!is_utf8(value, strlen(value))) {
        error_at_key(reader->error, name);
        return REFUSE(reader->error,
                      "%s is not UTF-8; save the file as UTF-8, or write bytes as "
                      "\\xHH",
                      name);
    }
    if (!reader->in_section)
        return read_setting(reader, name, value);
    if (same_name(name, "step"))
        return read_step(&reader->draft, value);
    const struct rules_key *key = draft_key(&reader->draft, name);
    char *text = key ? bare_value(key->name, value, value_has_escapes(key), reader->error) : NULL;
    bool read = text && draft_set_text(&reader->draft, key, text);
    free(text);
    return read;
}

static int on_key(void *context, const char *section, const char *name, const char *cut_value)
{
    (void)section;
    struct ini_reader *reader = context;
    char *value = strpbrk(reader->line, "=:");
    if (!cut_value || !value)
        return 0;
    reader->awaits_key = false;
    char *key = must(strdup(name));
    reader->failed = !read_key(reader, strip(key), strip(value + 1));
    free(key);
    return !reader->failed;
}

json_t *document_from_ini(char *text, const char *file, enum rules_files files,
                          struct rules_error *error)
{
    struct ini_reader reader = {.error = error, .file = file, .files = files};
    reader.rest = text;
    reader.collection = collection_begin(error);
    int status = ini_parse_stream(feed_line, &reader, on_key, &reader);
    if (!reader.failed && status)
        error_write(error, "is not INI");
    bool read = !reader.failed && !status && end_section(&reader);
    draft_finish(&reader.draft, false);
    return collection_finish(&reader.collection, read);
}
