#include "control/relay/http2/strand.h"

#include "control/util/file.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <stdlib.h>

/* The most that a sender may be ahead of its receiver, on one stream. The connection's window is
 * given back at once, so that a stream that is held never holds another. */
#define STREAM_WINDOW_BYTES (1 << 20)
#define HEAD_LIMIT_BYTES (4 << 20)
#define OUTPUT_BYTES (64 << 10)

static enum direction side_of(const struct gateway *gateway, const nghttp2_session *session)
{
    return session == gateway->sessions[UP] ? UP : DOWN;
}

static void fail(struct gateway *gateway, enum direction side, const char *problem)
{
    char *reason =
        text_printf("the %s's HTTP/2 is not valid (%.80s), so the relay ends the connection",
                    side == UP ? "client" : "server", problem);
    if (!gateway->has_failed)
        scope_report(&gateway->plan->scope, EVENT_NOTICE, NULL, reason);
    gateway->has_failed = true;
    free(reason);
}

static int on_head_begun(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    (void)frame;
    struct gateway *gateway = context;
    field_list_clear(&gateway->arriving[side_of(gateway, session)]);
    return 0;
}

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                    void *context)
{
    (void)frame;
    struct gateway *gateway = context;
    struct field_list *fields = &gateway->arriving[side_of(gateway, session)];
    field_list_add(fields, (struct text){(const char *)name, name_size},
                   (struct text){(const char *)value, value_size}, flags);
    if (fields->bytes <= HEAD_LIMIT_BYTES)
        return 0;
    scope_report(&gateway->plan->scope, EVENT_NOTICE, NULL,
                 "an HTTP/2 head is longer than 4 MiB: its stream is reset");
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *context)
{
    (void)flags;
    struct strand *strand = nghttp2_session_get_stream_user_data(session, id);
    nghttp2_session_consume_connection(session, size);
    if (strand)
        arrival_of_data(strand, side_of(context, session), (struct text){(const char *)data, size});
    return 0;
}

/* The others concern one hop alone. */
static void pass_settings(nghttp2_session *other, const nghttp2_settings *settings)
{
    nghttp2_settings_entry *entries = allocate(settings->niv, sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < settings->niv; i++) {
        const nghttp2_settings_entry *entry = &settings->iv[i];
        if (entry->settings_id == NGHTTP2_SETTINGS_ENABLE_PUSH ||
            entry->settings_id == NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS ||
            entry->settings_id == NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE ||
            entry->settings_id == NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL)
            entries[count++] = *entry;
    }
    if (count)
        nghttp2_submit_settings(other, NGHTTP2_FLAG_NONE, entries, count);
    free(entries);
}

/* The streams that the sender has not taken are refused one by one. */
static void pass_goaway(nghttp2_session *other, const nghttp2_goaway *goaway)
{
    if (goaway->last_stream_id == INT32_MAX && nghttp2_session_check_server_session(other) &&
        !goaway->error_code)
        nghttp2_submit_shutdown_notice(other);
    else
        nghttp2_submit_goaway(other, NGHTTP2_FLAG_NONE,
                              nghttp2_session_get_last_proc_stream_id(other), goaway->error_code,
                              goaway->opaque_data, goaway->opaque_data_len);
}

/* No client has asked for what is pushed, so no rule matches it. */
static void pass_promise(struct gateway *gateway, const struct strand *parent, int32_t promised)
{
    const struct field_list *fields = &gateway->arriving[DOWN];
    struct strand *strand = strand_open(gateway);
    strand->plan.hidden = UINT8_MAX;
    strand->plan.reads = 0;
    strand->legs[UP].has_ended = true;
    strand->legs[UP].progress = LEG_SENT;
    strand->ids[DOWN] = promised;
    nghttp2_session_set_stream_user_data(gateway->sessions[DOWN], promised, strand);
    strand->ids[UP] =
        parent ? nghttp2_submit_push_promise(gateway->sessions[UP], NGHTTP2_FLAG_NONE,
                                             parent->ids[UP], fields->items, fields->count, strand)
               : -1;
    if (strand->ids[UP] < 0)
        arrival_of_close(strand, UP, NGHTTP2_CANCEL);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct gateway *gateway = context;
    enum direction side = side_of(gateway, session);
    nghttp2_session *other = gateway->sessions[!side];
    struct strand *strand = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    uint8_t type = frame->hd.type;
    if (type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        strand = strand_open(gateway);
        strand->ids[UP] = frame->hd.stream_id;
        nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, strand);
    }
    bool ends = (type == NGHTTP2_HEADERS || type == NGHTTP2_DATA) &&
                (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
    gateway->has_heard_server |= side == DOWN;
    gateway->has_error_from[side] |= type == NGHTTP2_GOAWAY && frame->goaway.error_code;
    if (type == NGHTTP2_HEADERS && strand)
        arrival_of_fields(strand, side, &gateway->arriving[side], ends);
    else if (type == NGHTTP2_SETTINGS)
        pass_settings(other, &frame->settings);
    else if (type == NGHTTP2_PING && gateway->plan->scope.ends.is_stub)
        nghttp2_submit_ping(session, NGHTTP2_FLAG_ACK, frame->ping.opaque_data);
    else if (type == NGHTTP2_PING)
        nghttp2_submit_ping(other, frame->hd.flags, frame->ping.opaque_data);
    else if (type == NGHTTP2_GOAWAY)
        pass_goaway(other, &frame->goaway);
    else if (type == NGHTTP2_PUSH_PROMISE)
        pass_promise(gateway, strand, frame->push_promise.promised_stream_id);
    if (ends && strand)
        arrival_of_end(strand, side);
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct strand *strand = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!strand || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    enum direction direction = !side_of(context, session);
    struct leg *leg = &strand->legs[direction];
    strand_stir(strand);
    if (leg->progress)
        leg->progress = frame->hd.flags & NGHTTP2_FLAG_END_STREAM ? LEG_SENT : LEG_BEGUN;
    if (direction == DOWN)
        strand->moved_ns = strand->plan.scope.now_ns;
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
    struct strand *strand = nghttp2_session_get_stream_user_data(session, id);
    if (strand)
        arrival_of_close(strand, side_of(context, session), code);
    return 0;
}

/* A GOAWAY with an error that is not passed on is the library's own, for a peer's mistake. */
static int before_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct gateway *gateway = context;
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code &&
        !gateway->has_error_from[!side_of(gateway, session)])
        fail(gateway, side_of(gateway, session), nghttp2_http2_strerror(frame->goaway.error_code));
    return 0;
}

static nghttp2_session *open_session(struct gateway *gateway, enum direction side)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *option = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_option_new(&option);
    nghttp2_session_callbacks_set_on_begin_headers_callback(must(callbacks), on_head_begun);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_before_frame_send_callback(callbacks, before_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    /* What is fit for a peer is that peer's to say. */
    nghttp2_option_set_no_http_messaging(must(option), true);
    nghttp2_option_set_no_auto_ping_ack(option, true);
    nghttp2_option_set_no_auto_window_update(option, true);
    nghttp2_option_set_no_closed_streams(option, true);
    nghttp2_option_set_max_send_header_block_length(option, 2 * HEAD_LIMIT_BYTES);
    nghttp2_option_set_max_outbound_ack(option, UINT16_MAX);
#ifdef HAVE_RESET_RATE_LIMIT
    nghttp2_option_set_stream_reset_rate_limit(option, UINT32_MAX, UINT32_MAX);
#endif
#ifdef HAVE_MAX_CONTINUATIONS
    nghttp2_option_set_max_continuations(option, UINT16_MAX);
#endif
    nghttp2_session *session = NULL;
    (side == UP ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(&session, callbacks,
                                                                             gateway, option);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(option);
    nghttp2_submit_settings(
        must(session), NGHTTP2_FLAG_NONE,
        &(nghttp2_settings_entry){NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES}, 1);
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, 1 << 30);
    return session;
}

struct gateway *gateway_open(struct plan *plan, struct alarm *wake)
{
    struct gateway *gateway = allocate(1, sizeof *gateway);
    *gateway = (struct gateway){plan, wake, snapshot_hold(plan->scope.snapshot),
                                .output = {HEAP_BUFFER, HEAP_BUFFER},
                                .has_heard_server = plan->scope.ends.is_stub};
    TAILQ_INIT(&gateway->stirred);
    for (enum direction side = DOWN; side < DIRECTIONS; side++)
        gateway->sessions[side] = open_session(gateway, side);
    return gateway;
}

void gateway_close(struct gateway *gateway)
{
    if (!gateway)
        return;
    for (enum direction side = DOWN; side < DIRECTIONS; side++) {
        nghttp2_session_del(gateway->sessions[side]);
        field_list_clear(&gateway->arriving[side]);
        buffer_clear(&gateway->output[side]);
    }
    for (struct strand *strand = LIST_FIRST(&gateway->strands), *next; strand; strand = next) {
        next = LIST_NEXT(strand, all);
        strand_free(strand);
    }
    snapshot_release(gateway->snapshot);
    free(gateway);
}

static void advance_strands(struct gateway *gateway)
{
    const struct plan *plan = gateway->plan;
    struct strand *strand;
    if (gateway->snapshot != plan->scope.snapshot || gateway->obstacle != plan->obstacle) {
        snapshot_release(gateway->snapshot);
        gateway->snapshot = snapshot_hold(plan->scope.snapshot);
        gateway->obstacle = plan->obstacle;
        LIST_FOREACH(strand, &gateway->strands, all)
        strand_stir(strand);
    }
    while ((strand = TAILQ_FIRST(&gateway->stirred))) {
        TAILQ_REMOVE(&gateway->stirred, strand, stirred);
        strand->is_stirred = false;
        strand_advance(strand);
    }
}

void gateway_feed(struct gateway *gateway, enum direction direction, struct text bytes)
{
    advance_strands(gateway);
    ssize_t result = gateway->has_failed
                         ? 0
                         : nghttp2_session_mem_recv(gateway->sessions[direction],
                                                    (const uint8_t *)bytes.data, bytes.size);
    if (result < 0)
        fail(gateway, direction, nghttp2_strerror((int)result));
}

void gateway_finish(struct gateway *gateway, enum direction direction)
{
    gateway->has_ended[direction] = true;
}

/* To a client, the server's SETTINGS say that it is there. */
static bool may_send(const struct gateway *gateway, enum direction direction)
{
    return direction == DOWN ? gateway->has_heard_server : !gateway->has_ended[DOWN];
}

struct text gateway_output(struct gateway *gateway, enum direction direction)
{
    struct buffer *output = &gateway->output[direction];
    advance_strands(gateway);
    while (!gateway->taken_bytes[direction] && output->size < OUTPUT_BYTES &&
           may_send(gateway, direction)) {
        const uint8_t *data = NULL;
        ssize_t size = nghttp2_session_mem_send(gateway->sessions[!direction], &data);
        if (size < 0)
            fail(gateway, !direction, nghttp2_strerror((int)size));
        if (size > 0)
            buffer_add(output, (struct text){(const char *)data, (size_t)size});
        else if (size < 0 || TAILQ_EMPTY(&gateway->stirred))
            break;
        else
            advance_strands(gateway);
    }
    return text_after(buffer_text(output), gateway->taken_bytes[direction]);
}

void gateway_take(struct gateway *gateway, enum direction direction, size_t size)
{
    gateway->taken_bytes[direction] += size;
    if (gateway->taken_bytes[direction] < gateway->output[direction].size)
        return;
    buffer_clear(&gateway->output[direction]);
    gateway->taken_bytes[direction] = 0;
}

bool gateway_is_waiting(const struct gateway *gateway, enum direction direction)
{
    if (!may_send(gateway, direction) || (direction == DOWN && gateway->has_ended[UP]))
        return false;
    if (gateway->output[direction].size ||
        nghttp2_session_want_write(gateway->sessions[!direction]))
        return true;
    const struct strand *strand;
    LIST_FOREACH(strand, &gateway->strands, all)
    if (!gateway->has_failed && strand_is_waiting(strand, direction))
        return true;
    return false;
}

bool gateway_is_over(const struct gateway *gateway)
{
    return gateway->has_failed || (gateway->is_leaving && LIST_EMPTY(&gateway->strands));
}

bool gateway_has_dead_stream(const struct gateway *gateway)
{
    return gateway->dead_strands;
}

void gateway_show_firings(const struct gateway *gateway, struct connection_slot *slot)
{
    const struct strand *strand;
    LIST_FOREACH(strand, &gateway->strands, all)
    if (strand->plan.scope.units)
        scope_show_more_firings(&strand->plan.scope, slot);
}
