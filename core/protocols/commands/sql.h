/* Cuts SQL into statements as globs see them: with no comments, and one space for each run of white
 * space outside quotes. It takes one byte at a time, and keeps only a statement's start. */
#ifndef SNAG_CORE_PROTOCOLS_COMMANDS_SQL_H
#define SNAG_CORE_PROTOCOLS_COMMANDS_SQL_H

#include "core/base/text.h"

/* Zeroed before each statement, as its text is emptied. */
struct sql {
    enum { SQL_CODE, SQL_LINE, SQL_COMMENT, SQL_QUOTED, SQL_TAG, SQL_DOLLARS } state;
    char previous;
    char quote;
    bool has_escapes; /* a backslash quotes the next byte */
    bool owes_space;
    bool is_cut;    /* the text has no room for more */
    uint32_t depth; /* of comments */
    uint64_t tag;   /* hashes: of the tag between two dollar signs, and of what may end it */
    uint64_t since_dollar;
};

/* Returns whether the byte is the semicolon that ends the statement. */
bool sql_add(struct sql *sql, struct buffer *text, size_t capacity, char next);

#endif
