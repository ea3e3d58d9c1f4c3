/* Carries the bytes of an open bridge, through its flow if it has one.
 *
 * Each side sees what it would see without a relay: the bytes, then a FIN or a reset as the other
 * side sent it. A side that does not read stops the other from being read. */
#ifndef SNAG_CONTROL_RELAY_CARRY_H
#define SNAG_CONTROL_RELAY_CARRY_H

#include "control/relay/bridge.h"

/* Takes the bridge over, and closes it in the end, which may be at once. One of its ends may still
 * be dialling: whoever dials calls this again afterwards. */
void carry_start(struct bridge *bridge);

/* For end_open. */
void carry_on_ready(struct watch *watch, uint32_t events);

#endif
