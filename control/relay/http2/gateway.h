/* HTTP/2 on one bridge: a server's session towards the client, joined to a client's session towards
 * the server. Between them each stream has a flow of its own.
 *
 * It lies between the bridge's flow and the server's end, so that rules on the whole connection
 * shape what the client gets, byte for byte. It does no I/O. Its owner sets the plan's time, and
 * keeps the plan up to date. */
#ifndef SNAG_CONTROL_RELAY_HTTP2_GATEWAY_H
#define SNAG_CONTROL_RELAY_HTTP2_GATEWAY_H

#include "control/relay/loop.h"
#include "core/rules/plan.h"

struct gateway;

/* `wake` is rung when a stream's time has come. */
struct gateway *gateway_open(struct plan *plan, struct alarm *wake);

/* Takes NULL. */
void gateway_close(struct gateway *gateway);

/* Takes all of the bytes. Flow control bounds what it holds. */
void gateway_feed(struct gateway *gateway, enum direction direction, struct text bytes);

/* The sender has ended its stream, or has gone. */
void gateway_finish(struct gateway *gateway, enum direction direction);

/* Does what is due, and gives the next bytes for the receiver. They stay until they are taken. */
struct text gateway_output(struct gateway *gateway, enum direction direction);
void gateway_take(struct gateway *gateway, enum direction direction, size_t size);

/* Whether the receiver has more to get, even if the sender sends nothing more. */
bool gateway_is_waiting(const struct gateway *gateway, enum direction direction);

/* Whether the connection is to end after that: by `cut=goaway`, or an error of the protocol. */
bool gateway_is_over(const struct gateway *gateway);

/* Whether `cut=blackhole` acts on one of its streams, and so on the connection. */
bool gateway_has_dead_stream(const struct gateway *gateway);

void gateway_show_firings(const struct gateway *gateway, struct connection_slot *slot);

#endif
