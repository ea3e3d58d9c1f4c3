/* Applies a unit's edits to one message, and keeps its framing valid.
 *
 * An edited body streams when its new size is known beforehand or need not be given. Otherwise it
 * is held with its head until it is complete, so that it keeps a Content-Length. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_EDITOR_H
#define SNAG_CORE_PROTOCOLS_HTTP1_EDITOR_H

#include "core/protocols/http1/reader.h"
#include "core/protocols/outlet.h"

/* One message, and where it goes. */
struct shipment {
    const struct runtime *runtime;
    struct outlet *outlet;
    enum direction direction;
    struct unit *unit; /* or NULL; outlives the editor */
    struct message message;
    bool takes_chunks;   /* the receiver knows HTTP/1.1 */
    bool asks_for_plain; /* a request whose response must not be compressed */
};

struct editor;

/* Emits the head as edited, or holds it. Returns the editor for the rest of the message, or NULL if
 * that is to pass as it is. `head` stays valid until outlet_flush. */
struct editor *editor_begin(const struct shipment *shipment, struct text head);

/* Takes the next piece after the head. */
void editor_write(struct editor *editor, struct piece piece);

/* These free the editor. `editor_end` is for a complete message. `editor_abort` is for one that
 * broke off, and passes on what it holds, so that the receiver sees it break off too. */
void editor_end(struct editor *editor);
void editor_abort(struct editor *editor, const char *reason);
void editor_free(struct editor *editor);

/* Stops the edits whose firing has ended or, for a `reason`, all that can be stopped. */
void editor_let_go(struct editor *editor, const char *reason);

/* Whether the head is still held. */
bool editor_holds_head(const struct editor *editor);

/* The size of the head and body that are held until the message is complete. */
uint64_t editor_held_bytes(const struct editor *editor);

/* Whether the rest of the message passes as it is. */
bool editor_is_idle(const struct editor *editor);

/* The part under which a piece goes out unedited. */
enum part part_of(enum piece_kind kind);

#endif
