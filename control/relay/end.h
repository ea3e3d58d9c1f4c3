/* One of the two sockets of a relayed connection. Nothing here blocks. */
#ifndef SNAG_CONTROL_RELAY_END_H
#define SNAG_CONTROL_RELAY_END_H

#include "control/relay/cipher.h"
#include "control/relay/loop.h"

#include <sys/uio.h>

struct end {
    struct watch watch;
    struct bridge *bridge;
    struct cipher *cipher; /* or NULL; with one, what is read and written is what is inside */
    bool is_shared;        /* a host may still have the socket, which may block */
    bool is_dialling;
    bool is_deaf; /* see dead_link.h */
    bool may_read;
    bool has_hung_up; /* its peer's FIN or reset has arrived, perhaps behind unread bytes */
    bool has_urgent;  /* so has a byte of urgent data */
    bool is_read_out;
    bool fin_sent;
    int error;        /* its connection has failed */
    int queued_bytes; /* in the kernel, when last looked at */
    uint64_t sent_ns;
    uint64_t moved_ns; /* when its peer was last seen to take bytes, or 0 until someone asks */
};

/* Takes over `fd`. The events are edge-triggered, and are to be given to end_note. */
void end_open(struct end *end, int fd, void (*on_ready)(struct watch *watch, uint32_t events));
void end_note(struct end *end, uint32_t events);

/* Both accept an end that is closed. */
void end_close(struct end *end);
void end_reset(struct end *end);

static inline bool end_is_gone(const struct end *end)
{
    return end->error || end->watch.fd < 0;
}

/* The error of a dial that has come to an end, or 0 if that was a handshake. */
int end_finish_dial(struct end *end);

/* The handshake is complete once end_shake_hands is true. Stopping takes an end with no cipher. */
struct cipher *end_start_cipher(struct end *end, SSL_CTX *context);
void end_stop_cipher(struct end *end);
bool end_shake_hands(struct end *end);

static inline bool end_may_read(const struct end *end)
{
    return !end->is_read_out && (end->may_read || (end->cipher && end->cipher->has_more));
}

/* Returns how much came. It may have been read out after that. */
size_t end_read(struct end *end, void *buffer, size_t size);

/* Whether its peer ended its stream with a FIN, whatever came after that. */
bool end_had_fin(const struct end *end);

/* Returns how much the kernel took. */
size_t end_write(struct end *end, const struct iovec *parts, int count, uint64_t now_ns);

/* Sends what a cipher still has for the kernel. Returns whether that is all gone. */
bool end_flush(struct end *end);

/* With a cipher, a close_notify goes first if it `notifies`, and this may have to be repeated. */
void end_send_fin(struct end *end, bool notifies);

/* Whether the next byte to read is urgent. end_pass_urgent is false if `to` has no room for it. */
bool end_is_at_urgent(struct end *end);
bool end_pass_urgent(struct end *from, struct end *to);

/* Whether the peer has all that was written. */
bool end_is_flushed(const struct end *end, bool is_on_this_machine);

/* Since when the peer has taken nothing, counted from the first time that this is asked. */
uint64_t end_stalled_since_ns(struct end *end, uint64_t now_ns);

#endif
