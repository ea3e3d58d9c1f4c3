/* Reads the fields of a head or of trailers, split anywhere, for what they say of framing.
 *
 * It accepts what real peers do: bare LFs, folded lines, spaces before a colon, and any bytes in a
 * value. It fails where two peers could disagree on the end of the message. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_FIELDS_H
#define SNAG_CORE_PROTOCOLS_HTTP1_FIELDS_H

#include "core/protocols/http1/start_line.h"

/* Only this much of a line is looked at, whether it came whole or not. */
#define FIELD_WINDOW_BYTES 128

enum fields_kind { FIELDS_OF_REQUEST, FIELDS_OF_RESPONSE, FIELDS_OF_TRAILER };

struct fields_found {
    uint64_t length;
    bool names_length; /* there is a Content-Length */
    bool has_length;   /* and it has a value */
    bool has_coding;   /* a transfer coding other than identity */
    bool is_chunked;   /* and that is the last one */
    bool has_upgrade;
    bool says_close; /* these three, in Connection */
    bool says_keep_alive;
    bool says_upgrade;
};

struct field_scanner {
    struct fields_found found;
    uint8_t kind;       /* enum fields_kind */
    uint8_t last_name;  /* which a folded line continues */
    uint8_t carry_size; /* one more than the window, if the line is longer */
    char carry[FIELD_WINDOW_BYTES + 1];
};

void fields_begin(struct field_scanner *scanner, enum fields_kind kind);

/* Moves `input` past the fields, and the empty line that ends them. */
enum scan fields_scan(struct field_scanner *scanner, struct text *input);

#endif
