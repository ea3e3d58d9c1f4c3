#include "core/protocols/commands/sql.h"

#include "core/base/choice.h"

static bool is_of_word(char character)
{
    int letter = ascii_lower(character);
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_' ||
           (character & 0x80);
}

static void keep(struct sql *sql, struct buffer *text, size_t capacity, char next)
{
    sql->is_cut |= text->size >= capacity;
    if (!sql->is_cut)
        buffer_add(text, (struct text){&next, 1});
}

/* Its first byte has been kept already. */
static void begin_comment(struct sql *sql, struct buffer *text, bool is_line)
{
    text->size -= !sql->is_cut && text->size;
    text->size -= !sql->is_cut && text->size && text->data[text->size - 1] == ' ';
    sql->state = is_line ? SQL_LINE : SQL_COMMENT;
    sql->depth = 1;
    sql->owes_space = true;
    sql->previous = '\0';
}

static void add_to_comment(struct sql *sql, char previous, char next)
{
    int change = (previous == '/' && next == '*') - (previous == '*' && next == '/');
    if (sql->state == SQL_LINE ? next == '\n' || next == '\r' : !(sql->depth += (uint32_t)change))
        sql->state = SQL_CODE;
    if (change)
        sql->previous = '\0';
}

static void add_to_quoted(struct sql *sql, char previous, char next)
{
    if (sql->state == SQL_DOLLARS) {
        if (next == '$' && sql->since_dollar == sql->tag)
            sql->state = SQL_CODE;
        sql->since_dollar = next == '$' ? 0 : choice_mix(sql->since_dollar, (uint8_t)next);
    } else if (sql->state == SQL_TAG) {
        sql->state = next == '$' ? SQL_DOLLARS : SQL_TAG;
        sql->tag = next == '$' ? sql->tag : choice_mix(sql->tag, (uint8_t)next);
        sql->since_dollar = ~sql->tag;
    } else if (sql->has_escapes && previous == '\\') {
        sql->previous = '\0';
    } else if (next == sql->quote) {
        sql->state = SQL_CODE;
    }
}

static void add_to_code(struct sql *sql, char previous, char next)
{
    if (next == '\'' || next == '"') {
        sql->has_escapes =
            next == '\'' && (previous == '\'' ? sql->has_escapes : ascii_lower(previous) == 'e');
        sql->state = SQL_QUOTED;
        sql->quote = next;
    } else if (next == '$' && !is_of_word(previous)) {
        sql->state = SQL_TAG;
        sql->tag = 0;
    }
}

bool sql_add(struct sql *sql, struct buffer *text, size_t capacity, char next)
{
    char previous = sql->previous;
    sql->previous = next;
    bool is_parameter = !sql->tag && next >= '0' && next <= '9';
    if (sql->state == SQL_TAG && next != '$' && (is_parameter || !is_of_word(next)))
        sql->state = SQL_CODE;
    if (sql->state == SQL_LINE || sql->state == SQL_COMMENT) {
        add_to_comment(sql, previous, next);
    } else if (sql->state != SQL_CODE) {
        keep(sql, text, capacity, next);
        add_to_quoted(sql, previous, next);
    } else if (next == ' ' || (next >= '\t' && next <= '\r')) {
        sql->owes_space = true;
    } else if ((previous == '-' && next == '-') || (previous == '/' && next == '*')) {
        begin_comment(sql, text, next == '-');
    } else if (next == ';') {
        return true;
    } else {
        if (sql->owes_space && text->size)
            keep(sql, text, capacity, ' ');
        sql->owes_space = false;
        keep(sql, text, capacity, next);
        add_to_code(sql, previous, next);
    }
    return false;
}
