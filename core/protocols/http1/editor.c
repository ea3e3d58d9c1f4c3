#include "core/protocols/http1/editor.h"

#include "core/protocols/http1/chunker.h"
#include "core/protocols/http1/draw.h"
#include "core/protocols/http1/edit_head.h"
#include "core/protocols/http1/head.h"
#include "core/protocols/http1/pipeline.h"

/* Edits such as `replace` can make a held body grow. */
#define EDITED_MAX_BYTES (4 * (size_t)BODY_MAX_BYTES)

enum editor_state {
    EDITOR_HOLDING,   /* the head and body wait for the new size */
    EDITOR_STREAMING, /* the head has gone */
    EDITOR_DROPPING,  /* the edited message is complete, and the real one is not */
    EDITOR_IDLE,      /* it gave up before it had changed the framing */
};

struct editor {
    struct delivery delivery;
    enum editor_state state;
    enum framing framing; /* of the output */
    struct pipeline pipeline;
    struct chunker chunker;
    bool exact_chunks; /* a short chunk waits for more */
    bool in_trailer;
    struct buffer head; /* these three, while holding */
    struct buffer body;
    struct buffer edited;
};

enum part part_of(enum piece_kind kind)
{
    return kind == PIECE_BODY ? PART_BODY : PART_FRAMING;
}

static void emit(const struct delivery *delivery, enum part part, struct text text)
{
    outlet_emit(delivery->outlet, delivery->direction, delivery->unit, part, text);
}

static void skip(const struct delivery *delivery, uint32_t effects, const char *reason)
{
    unit_skipped(delivery->unit, delivery->direction, effects, reason);
}

/* Emits the edited head. For want of memory, emits it as it was and returns false. */
static bool send_head(const struct delivery *delivery, struct text original, enum framing framing,
                      uint64_t size, bool drops_coding)
{
    struct buffer head = {.runtime = delivery->runtime};
    buffer_add(&head, original);
    head_reframe(&head, delivery, framing, size);
    if (drops_coding)
        head_remove(&head, TEXT("Content-Encoding"));
    head_edit(&head, delivery);

    bool edited = !head.failed;
    if (!edited)
        skip(delivery, EDIT_EFFECTS, REASON_NO_MEMORY);
    emit(delivery, PART_HEAD_END, edited ? buffer_text(&head) : original);
    buffer_clear(&head);
    return edited;
}

static void send_head_as_framed(const struct delivery *delivery, struct text head)
{
    send_head(delivery, head, delivery->message.framing, delivery->message.size, false);
}

static bool is_encoded(struct text head)
{
    struct field field = {0};
    while (head_next_named(head, TEXT("Content-Encoding"), &field))
        if (field.value.size && !text_is(field.value, TEXT("identity")))
            return true;
    return false;
}

static bool has_other_transfer_coding(struct text head)
{
    struct field field = {0};
    while (head_next_named(head, TEXT("Transfer-Encoding"), &field))
        if (!text_is(field.value, TEXT("chunked")))
            return true;
    return false;
}

static bool is_endless(struct text type)
{
    return text_mentions(type, TEXT("event-stream")) || text_mentions(type, TEXT("ndjson")) ||
           text_mentions(type, TEXT("x-mixed-replace")) ||
           text_mentions(type, TEXT("stream+json")) || text_mentions(type, TEXT("json-seq"));
}

static void deliver(void *context, struct text text)
{
    struct editor *editor = context;
    if (editor->state == EDITOR_HOLDING) {
        editor->edited.failed |= editor->edited.size + text.size > EDITED_MAX_BYTES;
        buffer_add(&editor->edited, text);
    } else if (editor->framing == FRAMING_CHUNKED) {
        chunker_write(&editor->chunker, text);
    } else {
        emit(&editor->delivery, PART_BODY, text);
    }
}

static void build_pipeline(struct editor *editor, struct text head)
{
    const struct delivery *delivery = &editor->delivery;
    struct text type = head_value(head, TEXT("Content-Type"));
    editor->pipeline = (struct pipeline){
        .unit = delivery->unit,
        .deliver = deliver,
        .context = editor,
        .size = delivery->message.size,
        .labelled_json = text_mentions(type, TEXT("json")),
        .encoded = is_encoded(head),
        .endless = delivery->message.size == NEVER && is_endless(type),
        .can_stream = delivery->takes_chunks && delivery->direction == DOWN,
    };
    pipeline_build(&editor->pipeline, delivery->direction);
}

/* The firing whose `rechunk` is to be used: the last, since edits apply in turn. */
static struct firing *find_rechunk(const struct delivery *delivery)
{
    struct firing *found = NULL;
    FOR_LIVE_FIRINGS (firing, delivery->unit)
        if (effects_on(firing, delivery->direction) & BIT(EFFECT_RECHUNK))
            found = firing;
    if (found && !delivery->takes_chunks) {
        skip(delivery, BIT(EFFECT_RECHUNK), "HTTP/1.0 has no chunks");
        return NULL;
    }
    return found;
}

/* Ends a message whose edited body is complete, unless real trailers are to do that. */
static void close_output(struct editor *editor, bool real_trailers_follow)
{
    const struct delivery *delivery = &editor->delivery;
    if (editor->framing == FRAMING_CHUNKED) {
        chunker_finish(&editor->chunker);
        if (!real_trailers_follow)
            emit(delivery, PART_FRAMING, TEXT("\r\n"));
    } else if (editor->framing == FRAMING_CLOSE) {
        outlet_end(delivery->outlet, delivery->direction, delivery->unit);
    }
    editor->in_trailer = real_trailers_follow && editor->framing == FRAMING_CHUNKED;
    editor->state = EDITOR_DROPPING;
}

static void stream(struct editor *editor, struct text text)
{
    pipeline_write(&editor->pipeline, text);
    pipeline_report(&editor->pipeline);
    if (editor->pipeline.finished)
        close_output(editor, false);
    else if (!editor->exact_chunks)
        chunker_flush(&editor->chunker);
}

static void finish_stream(struct editor *editor, bool real_trailers_follow)
{
    pipeline_finish(&editor->pipeline);
    pipeline_report(&editor->pipeline);
    close_output(editor, real_trailers_follow);
}

static void begin_stream(struct editor *editor, struct text head, enum framing framing,
                         struct firing *rechunk)
{
    const struct delivery *delivery = &editor->delivery;
    uint64_t size = framing == FRAMING_LENGTH ? editor->pipeline.size : NEVER;
    if (!send_head(delivery, head, framing, size, !editor->pipeline.encoded && is_encoded(head)))
        return;
    editor->state = EDITOR_STREAMING;
    editor->framing = framing;
    if (rechunk) {
        firing_applied(delivery->unit, rechunk);
        editor->chunker.chunk_bytes = least(rechunk->step->rechunk_bytes, BODY_MAX_BYTES);
        editor->exact_chunks = !editor->pipeline.endless;
    }
    stream(editor, TEXT(""));
}

static void begin_body(struct editor *editor, struct text head)
{
    const struct delivery *delivery = &editor->delivery;
    const struct message *message = &delivery->message;
    build_pipeline(editor, head);
    struct firing *rechunk = find_rechunk(delivery);

    if (rechunk) {
        begin_stream(editor, head, FRAMING_CHUNKED, rechunk);
    } else if (!editor->pipeline.first && message->framing != FRAMING_NONE) {
        send_head_as_framed(delivery, head);
    } else if (editor->pipeline.size != NEVER) {
        begin_stream(editor, head, FRAMING_LENGTH, NULL);
    } else if (message->size == NEVER) {
        begin_stream(editor, head, message->framing, NULL);
    } else if (message->size > BODY_MAX_BYTES && editor->pipeline.can_stream) {
        begin_stream(editor, head, FRAMING_CHUNKED, NULL);
    } else if (buffer_add(&editor->head, head)) {
        editor->state = EDITOR_HOLDING;
    } else {
        skip(delivery, EDIT_EFFECTS, REASON_NO_MEMORY);
        emit(delivery, PART_HEAD_END, head);
    }
}

enum body_plan { BODY_AS_IT_IS, BODY_EDITED, BODY_DROPPED };

static void report_no_body(const struct delivery *delivery)
{
    FOR_LIVE_FIRINGS (firing, delivery->unit) {
        /* Under stream=both, a request with no body is no failure: the response is to come. */
        bool has_other_chance =
            delivery->direction == UP ? firing->step->directions & BIT(DOWN) : firing->applied;
        if ((effects_on(firing, delivery->direction) & BODY_EFFECTS) && !has_other_chance)
            firing_skipped(delivery->unit, firing, "the message has no body");
    }
}

static enum body_plan plan_body(const struct delivery *delivery, struct text head, uint32_t effects)
{
    const struct message *message = &delivery->message;
    bool has_body = message->framing != FRAMING_NONE;
    bool needs_body = has_body || (effects & BIT(EFFECT_BODY));
    if (delivery->direction == DOWN)
        needs_body = status_has_body(edited_status(delivery)) && message->method != METHOD_HEAD &&
                     !message->upgrades;
    else if (message->method == METHOD_CONNECT)
        needs_body = false;

    if (!needs_body) {
        report_no_body(delivery);
        return has_body ? BODY_DROPPED : BODY_AS_IT_IS;
    }
    if (has_body && !(effects & BODY_EFFECTS))
        return BODY_AS_IT_IS;
    if (has_body && has_other_transfer_coding(head)) {
        skip(delivery, BODY_EFFECTS, "the body has a transfer coding other than chunked");
        return BODY_AS_IT_IS;
    }
    return BODY_EDITED;
}

struct editor *editor_begin(const struct delivery *delivery, struct text head)
{
    uint32_t effects = unit_effects_on(delivery->unit, delivery->direction) & EDIT_EFFECTS;
    if (!effects && !delivery->asks_for_plain) {
        outlet_pass(delivery->outlet, delivery->direction, delivery->unit, PART_HEAD_END, head);
        return NULL;
    }
    enum body_plan plan =
        effects & ~HEADER_EFFECTS ? plan_body(delivery, head, effects) : BODY_AS_IT_IS;
    if (plan == BODY_AS_IT_IS) {
        send_head_as_framed(delivery, head);
        return NULL;
    }

    const struct runtime *runtime = delivery->runtime;
    struct editor *editor = runtime->take(sizeof *editor);
    if (!editor) {
        skip(delivery, EDIT_EFFECTS, REASON_NO_MEMORY);
        emit(delivery, PART_HEAD_END, head);
        return NULL;
    }
    *editor = (struct editor){
        .delivery = *delivery,
        .state = EDITOR_IDLE,
        .chunker = {delivery->outlet,
                    delivery->direction,
                    delivery->unit,
                    CHUNK_DEFAULT_BYTES,
                    {.runtime = runtime}},
        .head.runtime = runtime,
        .body.runtime = runtime,
        .edited.runtime = runtime,
    };
    if (plan == BODY_EDITED)
        begin_body(editor, head);
    else if (send_head(delivery, head, FRAMING_NONE, 0, false))
        editor->state = EDITOR_DROPPING;
    if (editor->state != EDITOR_IDLE)
        return editor;
    editor_free(editor);
    return NULL;
}

/* Lets a held message go on with its real body. */
static void stop_holding(struct editor *editor, const char *reason)
{
    const struct delivery *delivery = &editor->delivery;
    if (reason)
        skip(delivery, BODY_EFFECTS, reason);
    send_head_as_framed(delivery, buffer_text(&editor->head));
    emit(delivery, PART_BODY, buffer_text(&editor->body));
    buffer_clear(&editor->body);
    editor->state = EDITOR_IDLE;
}

static void finish_holding(struct editor *editor)
{
    const struct delivery *delivery = &editor->delivery;
    pipeline_write(&editor->pipeline, TEXT(""));
    pipeline_write(&editor->pipeline, buffer_text(&editor->body));
    pipeline_finish(&editor->pipeline);
    if (editor->edited.failed) {
        stop_holding(editor, "the edited body is too long to hold");
        return;
    }

    struct text head = buffer_text(&editor->head);
    bool sent = send_head(delivery, head, FRAMING_LENGTH, editor->edited.size,
                          !editor->pipeline.encoded && is_encoded(head));
    if (sent)
        pipeline_report(&editor->pipeline);
    emit(delivery, PART_BODY, buffer_text(sent ? &editor->edited : &editor->body));
}

void editor_write(struct editor *editor, struct piece piece)
{
    if (editor->state == EDITOR_HOLDING) {
        if (editor->body.size + piece.text.size > BODY_MAX_BYTES)
            stop_holding(editor, REASON_LONG_BODY);
        else if (!buffer_add(&editor->body, piece.text))
            stop_holding(editor, REASON_NO_MEMORY);
    } else if (editor->state == EDITOR_STREAMING && piece.kind == PIECE_BODY) {
        stream(editor, piece.text);
    } else if (editor->state == EDITOR_STREAMING && piece.kind == PIECE_TRAILER) {
        finish_stream(editor, true);
    }
    if (editor->state == EDITOR_IDLE || editor->in_trailer)
        emit(&editor->delivery, part_of(piece.kind), piece.text);
}

void editor_end(struct editor *editor)
{
    if (editor->state == EDITOR_HOLDING)
        finish_holding(editor);
    else if (editor->state == EDITOR_STREAMING)
        finish_stream(editor, false);
    editor_free(editor);
}

void editor_let_go(struct editor *editor, const char *reason)
{
    if (editor->state == EDITOR_HOLDING) {
        pipeline_clear(&editor->pipeline);
        build_pipeline(editor, buffer_text(&editor->head));
        if (reason || !editor->pipeline.first)
            stop_holding(editor, reason);
    } else if (editor->state == EDITOR_STREAMING && editor->framing != FRAMING_LENGTH) {
        pipeline_let_go(&editor->pipeline, reason);
        const struct delivery *delivery = &editor->delivery;
        if (reason || !(unit_effects_on(delivery->unit, delivery->direction) & BIT(EFFECT_RECHUNK)))
            editor->exact_chunks = false;
        stream(editor, TEXT(""));
    }
}

void editor_abort(struct editor *editor, const char *reason)
{
    editor_let_go(editor, reason);
    editor_free(editor);
}

void editor_free(struct editor *editor)
{
    pipeline_clear(&editor->pipeline);
    buffer_clear(&editor->chunker.pending);
    buffer_clear(&editor->head);
    buffer_clear(&editor->body);
    buffer_clear(&editor->edited);
    editor->delivery.runtime->give(editor, sizeof *editor);
}

bool editor_holds_head(const struct editor *editor)
{
    return editor->state == EDITOR_HOLDING;
}

uint64_t editor_held_bytes(const struct editor *editor)
{
    return editor_holds_head(editor) ? editor->head.size + editor->body.size : 0;
}

bool editor_is_idle(const struct editor *editor)
{
    return editor->state == EDITOR_IDLE;
}
