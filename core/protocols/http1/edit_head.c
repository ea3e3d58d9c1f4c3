#include "core/protocols/http1/edit_head.h"

#include "core/effects/http/effects.h"
#include "core/protocols/http1/draw.h"
#include "core/protocols/http1/head.h"

#include <string.h>

uint16_t edited_status(const struct shipment *shipment)
{
    uint16_t status = shipment->message.status;
    FOR_LIVE_FIRINGS (firing, shipment->unit)
        if (effects_on(firing, shipment->direction) & BIT(EFFECT_SET_STATUS))
            status = firing->step->set_status;
    return status;
}

void head_reframe(struct buffer *head, const struct shipment *shipment, enum framing framing,
                  uint64_t size)
{
    const struct message *message = &shipment->message;
    if (head->failed || (framing == message->framing && size == message->size))
        return;
    head_remove(head, TEXT("Content-Length"));
    head_remove(head, TEXT("Transfer-Encoding"));
    head_remove(head, TEXT("Trailer"));

    struct digits digits;
    if (framing == FRAMING_LENGTH)
        head_add(head, TEXT("Content-Length"), text_number(&digits, size, 10));
    if (framing == FRAMING_CHUNKED)
        head_add(head, TEXT("Transfer-Encoding"), TEXT("chunked"));

    /* Only HTTP/1.1 has chunks. Only a response gets here with the older version. */
    bool changes_version = framing == FRAMING_CHUNKED && message->is_http_1_0;
    if (changes_version)
        buffer_splice(head, strlen("HTTP/1."), 1, TEXT("1"));
    /* The old head may have implied that the connection closes, and the new one would not. */
    if (message->framing == FRAMING_CLOSE || (changes_version && !message->keeps_alive))
        head_set(head, TEXT("Connection"), TEXT("close"));
}

static void apply(struct buffer *head, struct unit *unit, struct firing *firing, uint64_t effects)
{
    static const struct head_editor *const editors[EFFECTS] = {HANDLERS(head_editor)};
    FOR_EFFECTS (effect, effects & HEAD_EFFECTS)
        if (!head->failed && editors[effect]->edit(head, firing) && !head->failed)
            firing_applied(unit, firing);
}

void head_edit(struct buffer *head, const struct shipment *shipment)
{
    if (shipment->asks_for_plain)
        head_set(head, TEXT("Accept-Encoding"), TEXT("identity"));
    FOR_LIVE_FIRINGS (firing, shipment->unit) {
        uint64_t effects = effects_on(firing, shipment->direction);
        apply(head, shipment->unit, firing, effects & FIRST_EFFECTS);
        apply(head, shipment->unit, firing, effects & ~FIRST_EFFECTS);
    }
}
