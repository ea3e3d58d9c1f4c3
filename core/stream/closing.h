/* How a connection is ended, whichever engine ends it. */
#ifndef SNAG_CORE_STREAM_CLOSING_H
#define SNAG_CORE_STREAM_CLOSING_H

#include "core/base/basics.h"

/* A reset waits this long for the bytes before it, wherever it is made. */
#define RESET_PATIENCE_NS (5 * NS_PER_S)
#define NOTICE_RESET_OVERTOOK                                                                      \
    "the peer read nothing for 5 s: the reset overtook the bytes before it"
#define NOTICE_UNIX_RESET "a Unix socket has no reset: the peer sees end of file and EPIPE"

/* Node takes data and a reset that arrive together for a clean end of file. */
#define RESET_GAP_NS (5 * NS_PER_MS)
#define RESET_POLL_NS (NS_PER_MS / 2)

/* How long a closed socket waits for the FIN of a peer whose input it discards. */
#define FAREWELL_NS (5 * NS_PER_S)
/* How long it keeps hung bytes for a peer that has closed too. */
#define ORPHAN_NS (60 * NS_PER_S)

#define NOTICE_ORPHANED "both ends closed a minute ago: the bytes still held are dropped"

#define NOTICE_STUB_CLOSED                                                                         \
    "connect=accept: no rule can answer what the client has sent, so the connection is closed"

/* On a dead link, a socket drops every packet that has fewer hops left than this. That needs no
 * privilege, where a socket filter does. It begins once what the socket has sent is acknowledged,
 * since the kernel sends no keep-alive until then, but no later than this. */
#define DEAF_HOPS 255
#define DEAF_PATIENCE_NS (250 * NS_PER_MS)

/* When the program ends, the bytes that are let go after --drain have this long. */
#define DRAIN_GRACE_NS NS_PER_S
#define NOTICE_HANG_ENDED "the process is ending: the bytes that a hang held are sent"
#define REASON_DRAIN_OVER "the process is ending, and --drain has run out: held bytes go at once"
#define REASON_NOT_READ "the process ended while the peer was not reading: bytes are lost"

#endif
