#include "control/relay/http2/strand.h"

static struct text first_ready(const struct strand *strand, enum direction direction)
{
    struct iovec part = {0};
    queue_gather(&flow_stream(&strand->flow, direction)->queue, &part, 1);
    return (struct text){part.iov_base, part.iov_len};
}

/* Whether nothing is left of the message but its end, and that is due. */
static bool is_at_end(const struct strand *strand, enum direction direction)
{
    const struct flow *flow = &strand->flow;
    const struct stream *stream = flow_stream(flow, direction);
    const struct leg *leg = &strand->legs[direction];
    if (flow_whole_cut(flow) || stream->queue.bytes)
        return false;
    if (stream->state == STREAM_ENDED)
        return leg->has_ended || flow_is_cut_off(flow, direction);
    /* The real message may never end. gRPC has its status in the trailers, which are waited for. */
    return leg->is_complete && leg->is_resized && !strand->is_grpc && stream->state == STREAM_OPEN;
}

static bool has_trailers(const struct strand *strand, enum direction direction)
{
    return strand->legs[direction].trailers.count && !flow_is_cut_off(&strand->flow, direction);
}

static struct piece next_piece(struct strand *strand, enum direction direction, struct text input)
{
    struct leg *leg = &strand->legs[direction];
    if (!leg->is_text || leg->is_complete)
        return (struct piece){PIECE_BODY, false, input};
    bool is_head =
        text_equals(field_list_value(&strand->legs[UP].head, TEXT(":method")), TEXT("HEAD"));
    struct piece piece = reader_next(&leg->reader, input, is_head ? METHOD_HEAD : METHOD_OTHER);
    strand->is_garbled |= piece.kind == PIECE_INVALID;
    leg->is_complete = piece.ends_message && !status_is_interim(leg->reader.message.status);
    return piece;
}

/* Under `rechunk`, a frame ends with its chunk. */
static size_t take_body(struct strand *strand, enum direction direction, uint8_t *buffer,
                        size_t capacity)
{
    size_t size = 0;
    bool goes_on = true;
    for (struct text input;
         goes_on && !strand->is_garbled &&
         (input = text_first(first_ready(strand, direction), capacity - size)).size;) {
        struct piece piece = next_piece(strand, direction, input);
        if (piece.kind == PIECE_BODY) {
            memcpy(buffer + size, piece.text.data, piece.text.size);
            size += piece.text.size;
        }
        goes_on = piece.kind == PIECE_BODY || !size;
        flow_consume(&strand->flow, direction, piece.text.size);
    }
    return size;
}

static ssize_t give_data(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t capacity,
                         uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)source;
    struct gateway *gateway = context;
    struct strand *strand = nghttp2_session_get_stream_user_data(session, id);
    enum direction direction = session == gateway->sessions[UP] ? DOWN : UP;
    if (!strand)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    uint64_t queued_bytes = flow_stream(&strand->flow, direction)->queue.bytes;
    size_t size = take_body(strand, direction, buffer, capacity);
    if (flow_stream(&strand->flow, direction)->queue.bytes != queued_bytes)
        strand_stir(strand);
    if (size && direction == DOWN)
        strand->moved_ns = gateway->plan->scope.now_ns;
    if (!is_at_end(strand, direction))
        return size ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
    const struct field_list *trailers = &strand->legs[direction].trailers;
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (has_trailers(strand, direction) &&
        nghttp2_submit_trailer(session, id, trailers->items, trailers->count) == 0)
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return (ssize_t)size;
}

void departure_submit(struct strand *strand, enum direction direction,
                      const struct field_list *fields, bool ends)
{
    static const nghttp2_data_provider provider = {.read_callback = give_data};
    nghttp2_session *session = strand->gateway->sessions[!direction];
    const nghttp2_data_provider *body = ends ? NULL : &provider;
    if (strand->has_closed[!direction])
        return;
    if (direction == DOWN && !ends && fields_are_interim(fields)) {
        nghttp2_submit_headers(session, NGHTTP2_FLAG_NONE, strand->ids[UP], NULL, fields->items,
                               fields->count, NULL);
        return;
    }
    strand->legs[direction].progress = LEG_SUBMITTED;
    if (direction == DOWN)
        nghttp2_submit_response(session, strand->ids[UP], fields->items, fields->count, body);
    else if ((strand->ids[DOWN] = nghttp2_submit_request(session, NULL, fields->items,
                                                         fields->count, body, strand)) < 0)
        arrival_of_close(strand, DOWN, NGHTTP2_REFUSED_STREAM);
}

static void submit_text(struct strand *strand, enum direction direction)
{
    struct leg *leg = &strand->legs[direction];
    struct field_list fields = field_list_read(buffer_text(&leg->text), direction, &leg->head);
    leg->is_resized = !text_equals(field_list_value(&fields, TEXT("content-length")),
                                   field_list_value(&leg->head, TEXT("content-length")));
    departure_submit(strand, direction, &fields,
                     is_at_end(strand, direction) && !has_trailers(strand, direction));
    field_list_clear(&fields);
    buffer_clear(&leg->text);
}

void departure_advance(struct strand *strand, enum direction direction)
{
    struct leg *leg = &strand->legs[direction];
    if (strand->has_closed[!direction] || leg->progress == LEG_SENT) {
        flow_consume(&strand->flow, direction,
                     flow_stream(&strand->flow, direction)->queue.ready_bytes);
        return;
    }
    for (struct text input; leg->is_text && leg->progress == LEG_UNSENT && !strand->is_garbled &&
                            !strand->has_closed[!direction] &&
                            (input = first_ready(strand, direction)).size;) {
        struct piece piece = next_piece(strand, direction, input);
        if (piece.kind == PIECE_HEAD || piece.kind == PIECE_HEAD_END)
            buffer_add(&leg->text, piece.text);
        flow_consume(&strand->flow, direction, piece.text.size);
        if (piece.kind == PIECE_HEAD_END)
            submit_text(strand, direction);
    }
    if (leg->progress && strand->ids[!direction] &&
        (first_ready(strand, direction).size || is_at_end(strand, direction)))
        nghttp2_session_resume_data(strand->gateway->sessions[!direction], strand->ids[!direction]);
}
