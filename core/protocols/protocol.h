/* The interface under a flow. A protocol finds one kind of unit in a connection's bytes.
 *
 * A *layer* is one protocol at work on both streams of one connection. Bytes go in as their sender
 * wrote them, split anywhere, and come out through the sink as their receiver is to get them. The
 * layer matches the rules of its kind of unit, draws them, and applies the effects that are its
 * own. Byte effects are not its job: it labels what it emits with the unit and the part of the
 * message, and the schedule does the rest. It knows nothing of how bytes travel.
 *
 * It holds bytes back only while a rule could still change or delay them. With no such rule, or for
 * want of memory, or on bytes that are not of its protocol, what comes out is what went in.
 *
 * The owner serialises all calls, sets scope->now_ns before each, and does not call from the
 * sink. */
#ifndef SNAG_CORE_PROTOCOLS_PROTOCOL_H
#define SNAG_CORE_PROTOCOLS_PROTOCOL_H

#include "core/rules/unit.h"

#define PROTOCOLS (UNIT_KINDS - 1)

enum part {
    PART_OTHER,    /* the bytes belong to no unit on which a rule has fired */
    PART_HEAD,     /* a piece of a head */
    PART_HEAD_END, /* the piece that ends a head */
    PART_BODY,     /* the bytes that a unit's sizes count, if it has a head */
    PART_FRAMING,  /* what lies between and after those */
};

struct sink {
    /* `size` is never 0, and `data` is valid during the call. `unit` is NULL for PART_OTHER and
     * for nothing else. Feeding one direction may emit on the other: an invented answer. */
    void (*emit)(void *context, enum direction direction, struct unit *unit, enum part part,
                 const void *data, size_t size);
    /* The stream ends after what was emitted: called at most once per direction, from `finish` or
     * earlier. `unit` is that of the stream's last message, or NULL. Later input in that direction
     * is swallowed. */
    void (*end)(void *context, enum direction direction, struct unit *unit);
};

/* The first member of each protocol's own state. */
struct layer {
    struct unit *standing; /* acts on all that leaves the flow's layers just now, or NULL */
};

/* What a layer has taken of one stream, and has not emitted. */
struct held {
    struct text as_sent;   /* the start of a message, unchanged */
    uint64_t edited_bytes; /* at least this much more, of a message that is being edited */
    bool is_at_work;       /* a message is being edited or searched, so more may be held */
    /* The bytes may yet prove to be of another protocol. Their sender may be waiting for a reply,
     * so the owner calls `flush` if that lasts. */
    bool is_unsure;
};

struct protocol {
    /* It follows the framing, so it must see every byte that `opaque` does not spare it. */
    bool frames;
    bool has_heads; /* a unit's sizes and rates count PART_BODY alone */

    /* `midstream` says that bytes have passed unseen. NULL for want of memory. `scope` and `sink`
     * outlive the layer. */
    struct layer *(*open)(struct scope *scope, const struct sink *sink, void *context,
                          bool midstream);
    void (*close)(struct layer *layer);

    /* Takes all of the bytes. */
    void (*feed)(struct layer *layer, enum direction direction, const void *data, size_t size);
    /* The sender's FIN. Emits what was held. The end itself may wait for invented answers. */
    void (*finish)(struct layer *layer, enum direction direction);

    /* How many of the next bytes would come out unchanged with no byte effect on them, and need not
     * be seen, or NEVER for all that follow. The owner may move up to that many itself, and then
     * calls `skip`. */
    uint64_t (*opaque)(const struct layer *layer, enum direction direction);
    void (*skip)(struct layer *layer, enum direction direction, uint64_t size);

    /* The rest may be NULL in a protocol that holds and changes nothing. */

    /* Adds to `held`. */
    void (*holds)(const struct layer *layer, enum direction direction, struct held *held);
    /* Emits what is held, unedited, and reports the faults that this skips. Framing stays valid. */
    void (*flush)(struct layer *layer);
    /* The rules or their windows changed, and firings may have ended. Emits what those held. */
    void (*rules_changed)(struct layer *layer);
    /* Whether closing the layer now, and passing all later bytes as they are, breaks nothing. */
    bool (*is_removable)(const struct layer *layer);
    /* Whether it has given up on the connection for good, so that it is only in the way. */
    bool (*has_given_up)(const struct layer *layer);
};

extern const struct protocol contains_protocol;
extern const struct protocol commands_protocol;
extern const struct protocol http1_protocol;

/* By the kind of unit that each finds, less one. */
static const struct protocol *const protocols[] = {&contains_protocol, &commands_protocol,
                                                   &http1_protocol};
static_assert(sizeof protocols / sizeof *protocols == PROTOCOLS, "each kind of unit needs one");

static inline enum unit_kind protocol_unit(int index)
{
    return (enum unit_kind)(index + 1);
}

static inline bool unit_has_head(const struct unit *unit)
{
    return unit->kind != UNIT_CONNECTION && protocols[unit->kind - 1]->has_heads;
}

#endif
