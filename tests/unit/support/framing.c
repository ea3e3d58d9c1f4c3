#include "tests/unit/support/framing.h"

#include "control/rules/spelling.h"

char *framing_describe(enum direction direction, struct text stream, size_t piece_bytes)
{
    struct writer text;
    FILE *out = writer_open(&text);
    struct reader reader;
    reader_open(&reader, direction);
    size_t body_bytes = 0;
    for (size_t at = 0; at < stream.size;) {
        struct text input = text_first(text_after(stream, at), piece_bytes - at % piece_bytes);
        struct piece piece = reader_next(&reader, input, METHOD_OTHER);
        if (piece.kind == PIECE_INVALID) {
            fputs("invalid", out);
            break;
        }
        at += piece.text.size;
        body_bytes += piece.kind == PIECE_BODY ? piece.text.size : 0;
        if (piece.ends_message) {
            fprintf(out, "%zu+%zu ", at, body_bytes);
            body_bytes = 0;
        }
    }
    return writer_close(&text);
}
