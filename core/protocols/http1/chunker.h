/* Chunked framing for an edited body, in chunks of the size that `rechunk` asks for. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_CHUNKER_H
#define SNAG_CORE_PROTOCOLS_HTTP1_CHUNKER_H

#include "core/protocols/outlet.h"

/* For a body whose edits do not choose the size. */
#define CHUNK_DEFAULT_BYTES (64U << 10)

struct chunker {
    struct outlet *outlet;
    enum direction direction;
    struct unit *unit;
    uint64_t chunk_bytes;
    struct buffer pending; /* less than a chunk */
};

void chunker_write(struct chunker *chunker, struct text text);

/* Sends what is pending as a short chunk. */
void chunker_flush(struct chunker *chunker);

/* Sends that and the last chunk. The caller adds the trailers and the empty line. */
void chunker_finish(struct chunker *chunker);

#endif
