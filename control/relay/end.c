#include "control/relay/end.h"

#include "control/relay/sockets.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

/* A sender should feel a receiver that has stopped about as soon as it would without the relay. */
#define UNSENT_BYTES (256 << 10)
#define SEALED_BYTES (64 << 10) /* that are encrypted at once */

void end_open(struct end *end, int fd, void (*on_ready)(struct watch *watch, uint32_t events))
{
    *end = (struct end){{fd, on_ready}, .bridge = end->bridge};
    socket_set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    socket_set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES);
    loop_watch(&end->watch, EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET);
}

static void note_error(struct end *end, int error)
{
    if (!error)
        return;
    end->error = end->error ?: error;
    end->may_read = end->has_hung_up = true;
}

void end_note(struct end *end, uint32_t events)
{
    end->may_read |= (events & (EPOLLIN | EPOLLPRI)) != 0;
    end->has_hung_up |= (events & EPOLLRDHUP) != 0;
    end->has_urgent |= (events & EPOLLPRI) != 0;
    if (events & EPOLLERR)
        note_error(end, socket_option(end->watch.fd, SOL_SOCKET, SO_ERROR));
}

void end_close(struct end *end)
{
    end_stop_cipher(end);
    if (end->is_shared && end->watch.fd >= 0)
        loop_forget(&end->watch);
    loop_close(&end->watch);
    end->is_read_out = end->has_hung_up = end->fin_sent = true;
}

void end_reset(struct end *end)
{
    if (end->watch.fd >= 0)
        socket_abort(end->watch.fd);
    if (end->watch.fd >= 0 && end->is_shared) /* a close sends nothing while another has it */
        socket_disconnect(end->watch.fd);
    end_close(end);
}

int end_finish_dial(struct end *end)
{
    end->is_dialling = false;
    int error = socket_option(end->watch.fd, SOL_SOCKET, SO_ERROR);
    /* These two can only follow a handshake, so there may be bytes to read before them. */
    if (error != ECONNRESET && error != EPIPE)
        return error;
    note_error(end, error);
    return 0;
}

static size_t receive(struct end *end, void *buffer, size_t size)
{
    ssize_t result = recv(end->watch.fd, buffer, size, MSG_DONTWAIT);
    if (result > 0) {
        /* Whatever else comes brings an edge of its own, so no call is spent on EAGAIN. */
        end->may_read = (size_t)result == size || end->has_hung_up || end->has_urgent;
        return (size_t)result;
    }
    if (result < 0 && errno == EAGAIN) {
        end->may_read = false;
        return 0;
    }
    note_error(end, result < 0 ? errno : 0);
    end->is_read_out = end->has_hung_up = true;
    return 0;
}

static size_t receive_records(void *context, void *buffer, size_t size)
{
    struct end *end = context;
    return end->may_read && !end->is_read_out ? receive(end, buffer, size) : 0;
}

struct cipher *end_start_cipher(struct end *end, SSL_CTX *context)
{
    return end->cipher = cipher_open(context, receive_records, end);
}

void end_stop_cipher(struct end *end)
{
    cipher_close(end->cipher);
    end->cipher = NULL;
}

bool end_shake_hands(struct end *end)
{
    bool is_complete = cipher_shake_hands(end->cipher);
    end_flush(end);
    return is_complete;
}

/* A fatal alert, or a record that is not valid, is passed on as a reset. */
size_t end_read(struct end *end, void *buffer, size_t size)
{
    struct cipher *cipher = end->cipher;
    if (!cipher)
        return receive(end, buffer, size);
    size = cipher_read(cipher, buffer, size);
    end_flush(end);
    if (cipher->has_failed)
        note_error(end, ECONNRESET);
    if (cipher->has_failed || cipher->is_closed)
        end->is_read_out = end->has_hung_up = true;
    return size;
}

/* An error is reported once, and reads as end of file after that. It is EPIPE only if a FIN came
 * before the reset. */
bool end_had_fin(const struct end *end)
{
    return end->is_read_out &&
           (!end->error || end->error == EPIPE || (end->cipher && end->cipher->is_closed));
}

static size_t transmit(struct end *end, const struct iovec *parts, int count, uint64_t now_ns)
{
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count};
    int flags = MSG_NOSIGNAL | MSG_DONTWAIT;
    ssize_t sent = count == 1 ? send(end->watch.fd, parts->iov_base, parts->iov_len, flags)
                              : sendmsg(end->watch.fd, &message, flags);
    if (sent < 0) {
        note_error(end, errno == EAGAIN ? 0 : errno);
        return 0;
    }
    end->sent_ns = now_ns;
    return (size_t)sent;
}

bool end_flush(struct end *end)
{
    struct buffer *unsent = end->cipher ? &end->cipher->unsent : NULL;
    if (!unsent || !unsent->size)
        return true;
    size_t sent = transmit(end, &(struct iovec){unsent->data, unsent->size}, 1, loop_now_ns());
    if (sent == unsent->size || end->error)
        buffer_clear(unsent);
    else
        buffer_keep_last(unsent, unsent->size - sent);
    return !unsent->size;
}

size_t end_write(struct end *end, const struct iovec *parts, int count, uint64_t now_ns)
{
    if (!end->cipher)
        return transmit(end, parts, count, now_ns);
    if (!end_flush(end))
        return 0;
    size_t taken = 0;
    for (const struct iovec *part = parts; part < parts + count; part++)
        for (struct text rest = {part->iov_base, part->iov_len}; rest.size;) {
            if (end->cipher->unsent.size >= SEALED_BYTES && (!end_flush(end) || end->error))
                return taken;
            struct text piece = text_first(rest, SEALED_BYTES);
            cipher_write(end->cipher, piece.data, piece.size);
            rest = text_after(rest, piece.size);
            taken += piece.size;
        }
    end_flush(end);
    note_error(end, end->cipher->has_failed ? EPIPE : 0);
    return taken;
}

void end_send_fin(struct end *end, bool notifies)
{
    if (end->cipher && notifies && !end->fin_sent)
        cipher_notify(end->cipher);
    if (!end_flush(end))
        return;
    if (!end->fin_sent)
        shutdown(end->watch.fd, SHUT_WR);
    end->fin_sent = true;
}

bool end_is_at_urgent(struct end *end)
{
    return end->has_urgent && !end->cipher && sockatmark(end->watch.fd) == 1;
}

bool end_pass_urgent(struct end *from, struct end *to)
{
    char byte;
    if (recv(from->watch.fd, &byte, 1, MSG_OOB | MSG_PEEK) == 1 && !to->fin_sent &&
        send(to->watch.fd, &byte, 1, MSG_OOB | MSG_NOSIGNAL) < 0) {
        if (errno == EAGAIN)
            return false;
        note_error(to, errno);
    }
    recv(from->watch.fd, &byte, 1, MSG_OOB);
    from->has_urgent = false;
    return true;
}

static int count_of(const struct end *end, unsigned long request)
{
    int count = 0;
    ioctl(end->watch.fd, request, &count);
    return count;
}

/* On one machine the peer has whatever has left, and its acknowledgement could take 40 ms. */
bool end_is_flushed(const struct end *end, bool is_on_this_machine)
{
    return !(end->cipher && end->cipher->unsent.size) &&
           !count_of(end, is_on_this_machine ? SIOCOUTQNSD : SIOCOUTQ);
}

uint64_t end_stalled_since_ns(struct end *end, uint64_t now_ns)
{
    int queued_bytes = count_of(end, SIOCOUTQ);
    if (!end->moved_ns || queued_bytes != end->queued_bytes)
        end->moved_ns = now_ns;
    end->queued_bytes = queued_bytes;
    return greatest(end->moved_ns, end->sent_ns);
}
