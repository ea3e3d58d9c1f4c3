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
    struct shipment shipment;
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

static void emit(const struct shipment *shipment, enum part part, struct text text)
{
    outlet_emit(shipment->outlet, shipment->direction, shipment->unit, part, text);
}

static void skip(const struct shipment *shipment, uint64_t effects, const char *reason)
{
    unit_skipped(shipment->unit, shipment->direction, effects, reason);
}

/* Emits the edited head. For want of memory, emits it as it was and returns false. */
static bool send_head(const struct shipment *shipment, struct text original, enum framing framing,
                      uint64_t size, bool drops_coding)
{
    struct buffer head = {.runtime = shipment->runtime};
    buffer_add(&head, original);
    head_reframe(&head, shipment, framing, size);
    if (drops_coding)
        head_remove(&head, TEXT("Content-Encoding"));
    head_edit(&head, shipment);

    bool edited = !head.failed;
    if (!edited)
        skip(shipment, EDIT_EFFECTS, REASON_NO_MEMORY);
    emit(shipment, PART_HEAD_END, edited ? buffer_text(&head) : original);
    buffer_clear(&head);
    return edited;
}

static void send_head_as_framed(const struct shipment *shipment, struct text head)
{
    send_head(shipment, head, shipment->message.framing, shipment->message.size, false);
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
        emit(&editor->shipment, PART_BODY, text);
    }
}

static void build_pipeline(struct editor *editor, struct text head)
{
    const struct shipment *shipment = &editor->shipment;
    struct text type = head_value(head, TEXT("Content-Type"));
    editor->pipeline = (struct pipeline){
        .unit = shipment->unit,
        .deliver = deliver,
        .context = editor,
        .size = shipment->message.size,
        .labelled_json = text_mentions(type, TEXT("json")),
        .encoded = is_encoded(head),
        .endless = shipment->message.size == NEVER && is_endless(type),
        .can_stream = shipment->takes_chunks && shipment->direction == DOWN,
    };
    pipeline_build(&editor->pipeline, shipment->direction);
}

/* The firing whose `rechunk` is to be used: the last, since edits apply in turn. */
static struct firing *find_rechunk(const struct shipment *shipment)
{
    struct firing *found = NULL;
    FOR_LIVE_FIRINGS (firing, shipment->unit)
        if (effects_on(firing, shipment->direction) & BIT(EFFECT_RECHUNK))
            found = firing;
    if (found && !shipment->takes_chunks) {
        skip(shipment, BIT(EFFECT_RECHUNK), "HTTP/1.0 has no chunks");
        return NULL;
    }
    return found;
}

/* Ends a message whose edited body is complete, unless real trailers are to do that. */
static void close_output(struct editor *editor, bool real_trailers_follow)
{
    const struct shipment *shipment = &editor->shipment;
    if (editor->framing == FRAMING_CHUNKED) {
        chunker_finish(&editor->chunker);
        if (!real_trailers_follow)
            emit(shipment, PART_FRAMING, TEXT("\r\n"));
    } else if (editor->framing == FRAMING_CLOSE) {
        outlet_end(shipment->outlet, shipment->direction, shipment->unit);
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
    const struct shipment *shipment = &editor->shipment;
    uint64_t size = framing == FRAMING_LENGTH ? editor->pipeline.size : NEVER;
    if (!send_head(shipment, head, framing, size, !editor->pipeline.encoded && is_encoded(head)))
        return;
    editor->state = EDITOR_STREAMING;
    editor->framing = framing;
    if (rechunk) {
        firing_applied(shipment->unit, rechunk);
        editor->chunker.chunk_bytes = least(rechunk->step->rechunk_bytes, BODY_MAX_BYTES);
        editor->exact_chunks = !editor->pipeline.endless;
    }
    stream(editor, TEXT(""));
}

static void begin_body(struct editor *editor, struct text head)
{
    const struct shipment *shipment = &editor->shipment;
    const struct message *message = &shipment->message;
    build_pipeline(editor, head);
    struct firing *rechunk = find_rechunk(shipment);

    if (rechunk) {
        begin_stream(editor, head, FRAMING_CHUNKED, rechunk);
    } else if (!editor->pipeline.first && message->framing != FRAMING_NONE) {
        send_head_as_framed(shipment, head);
    } else if (editor->pipeline.size != NEVER) {
        begin_stream(editor, head, FRAMING_LENGTH, NULL);
    } else if (message->size == NEVER) {
        begin_stream(editor, head, message->framing, NULL);
    } else if (message->size > BODY_MAX_BYTES && editor->pipeline.can_stream) {
        begin_stream(editor, head, FRAMING_CHUNKED, NULL);
    } else if (buffer_add(&editor->head, head)) {
        editor->state = EDITOR_HOLDING;
    } else {
        skip(shipment, EDIT_EFFECTS, REASON_NO_MEMORY);
        emit(shipment, PART_HEAD_END, head);
    }
}

enum body_plan { BODY_AS_IT_IS, BODY_EDITED, BODY_DROPPED };

static void report_no_body(const struct shipment *shipment)
{
    FOR_LIVE_FIRINGS (firing, shipment->unit) {
        /* Under stream=both, a request with no body is no failure: the response is to come. */
        bool has_other_chance =
            shipment->direction == UP ? firing->step->directions & BIT(DOWN) : firing->applied;
        if ((effects_on(firing, shipment->direction) & BODY_EFFECTS) && !has_other_chance)
            firing_skipped(shipment->unit, firing, "the message has no body");
    }
}

static bool is_emptied(const struct shipment *shipment)
{
    return shipment->direction == DOWN && edited_status(shipment) == 205;
}

static enum body_plan plan_body(const struct shipment *shipment, struct text head, uint64_t effects)
{
    const struct message *message = &shipment->message;
    bool has_body = message->framing != FRAMING_NONE;
    bool needs_body = has_body || (effects & BIT(EFFECT_BODY));
    if (shipment->direction == DOWN)
        needs_body = status_has_content(edited_status(shipment)) &&
                     message->method != METHOD_HEAD && !message->upgrades;
    else if (message->method == METHOD_CONNECT)
        needs_body = false;

    if (!needs_body) {
        report_no_body(shipment);
        return has_body || is_emptied(shipment) ? BODY_DROPPED : BODY_AS_IT_IS;
    }
    if (has_body && !(effects & BODY_EFFECTS))
        return BODY_AS_IT_IS;
    if (has_body && has_other_transfer_coding(head)) {
        skip(shipment, BODY_EFFECTS, "the body has a transfer coding other than chunked");
        return BODY_AS_IT_IS;
    }
    return BODY_EDITED;
}

OUT_OF_LINE struct editor *editor_begin(const struct shipment *shipment, struct text head)
{
    uint64_t effects = unit_effects_on(shipment->unit, shipment->direction) & EDIT_EFFECTS;
    if (!effects && !shipment->asks_for_plain) {
        outlet_pass(shipment->outlet, shipment->direction, shipment->unit, PART_HEAD_END, head);
        return NULL;
    }
    enum body_plan plan =
        effects & REFRAMING_EFFECTS ? plan_body(shipment, head, effects) : BODY_AS_IT_IS;
    if (plan == BODY_AS_IT_IS) {
        send_head_as_framed(shipment, head);
        return NULL;
    }

    const struct runtime *runtime = shipment->runtime;
    struct editor *editor = runtime->take(sizeof *editor);
    if (!editor) {
        skip(shipment, EDIT_EFFECTS, REASON_NO_MEMORY);
        emit(shipment, PART_HEAD_END, head);
        return NULL;
    }
    *editor = (struct editor){
        .shipment = *shipment,
        .state = EDITOR_IDLE,
        .chunker = {shipment->outlet,
                    shipment->direction,
                    shipment->unit,
                    CHUNK_DEFAULT_BYTES,
                    {.runtime = runtime}},
        .head.runtime = runtime,
        .body.runtime = runtime,
        .edited.runtime = runtime,
    };
    if (plan == BODY_EDITED)
        begin_body(editor, head);
    else if (send_head(shipment, head, is_emptied(shipment) ? FRAMING_LENGTH : FRAMING_NONE, 0,
                       false))
        editor->state = EDITOR_DROPPING;
    if (editor->state != EDITOR_IDLE)
        return editor;
    editor_free(editor);
    return NULL;
}

/* Lets a held message go on with its real body. */
static void stop_holding(struct editor *editor, const char *reason)
{
    const struct shipment *shipment = &editor->shipment;
    if (reason)
        skip(shipment, BODY_EFFECTS, reason);
    send_head_as_framed(shipment, buffer_text(&editor->head));
    emit(shipment, PART_BODY, buffer_text(&editor->body));
    buffer_clear(&editor->body);
    editor->state = EDITOR_IDLE;
}

static void finish_holding(struct editor *editor)
{
    const struct shipment *shipment = &editor->shipment;
    pipeline_write(&editor->pipeline, TEXT(""));
    pipeline_write(&editor->pipeline, buffer_text(&editor->body));
    pipeline_finish(&editor->pipeline);
    if (editor->edited.failed) {
        stop_holding(editor, "the edited body is too long to hold");
        return;
    }

    struct text head = buffer_text(&editor->head);
    bool sent = send_head(shipment, head, FRAMING_LENGTH, editor->edited.size,
                          !editor->pipeline.encoded && is_encoded(head));
    if (sent)
        pipeline_report(&editor->pipeline);
    emit(shipment, PART_BODY, buffer_text(sent ? &editor->edited : &editor->body));
}

OUT_OF_LINE void editor_write(struct editor *editor, struct piece piece)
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
        emit(&editor->shipment, part_of(piece.kind), piece.text);
}

OUT_OF_LINE void editor_end(struct editor *editor)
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
        const struct shipment *shipment = &editor->shipment;
        if (reason || !(unit_effects_on(shipment->unit, shipment->direction) & BIT(EFFECT_RECHUNK)))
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
    editor->shipment.runtime->give(editor, sizeof *editor);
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
