#include "core/protocols/http1/chunker.h"

static void emit(struct chunker *chunker, enum part part, struct text text)
{
    outlet_emit(chunker->outlet, chunker->direction, chunker->unit, part, text);
}

/* Sends what is pending and `rest` as one chunk. */
static void send_chunk(struct chunker *chunker, struct text rest)
{
    struct digits digits;
    size_t size = chunker->pending.size + rest.size;
    if (!size)
        return;
    emit(chunker, PART_FRAMING, text_number(&digits, size, 16));
    emit(chunker, PART_FRAMING, TEXT("\r\n"));
    emit(chunker, PART_BODY, buffer_text(&chunker->pending));
    emit(chunker, PART_BODY, rest);
    emit(chunker, PART_FRAMING, TEXT("\r\n"));
    chunker->pending.size = 0;
}

void chunker_write(struct chunker *chunker, struct text text)
{
    while (chunker->pending.size + text.size >= chunker->chunk_bytes) {
        struct text rest = text_first(text, chunker->chunk_bytes - chunker->pending.size);
        send_chunk(chunker, rest);
        text = text_after(text, rest.size);
    }
    if (!buffer_add(&chunker->pending, text))
        send_chunk(chunker, text);
}

void chunker_flush(struct chunker *chunker)
{
    send_chunk(chunker, TEXT(""));
}

void chunker_finish(struct chunker *chunker)
{
    chunker_flush(chunker);
    emit(chunker, PART_FRAMING, TEXT("0\r\n"));
}
