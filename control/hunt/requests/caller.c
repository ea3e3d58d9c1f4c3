#include "control/hunt/requests/caller.h"

#include "control/util/clock.h"
#include "control/util/file.h"
#include "control/util/memory.h"
#include "core/protocols/http1/head.h"
#include "core/protocols/http1/reader.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <unistd.h>

#define REPLY_MAX_BYTES (8U << 20)

struct caller caller_open(struct run *run)
{
    return (struct caller){run, origin_settle(run->trial->subject->base, run->server_port),
                           .fd = -1};
}

static void hang_up(struct caller *caller)
{
    SSL_free(caller->tls);
    if (caller->fd >= 0)
        close(caller->fd);
    caller->tls = NULL;
    caller->fd = -1;
}

void caller_close(struct caller *caller)
{
    hang_up(caller);
    SSL_CTX_free(caller->context);
}

static bool await(struct caller *caller, bool to_write)
{
    return run_wait_for_fd(caller->run, caller->fd, to_write,
                           caller->run->trial->subject->case_time_ns) ||
           (errno = ETIMEDOUT, false);
}

/* After a call on the socket or its TLS that gave `result`, whether to make it again. */
static bool may_repeat(struct caller *caller, int result, bool to_write)
{
    if (!caller->tls)
        return result < 0 && errno == EAGAIN && await(caller, to_write);
    int error = SSL_get_error(caller->tls, result);
    errno = 0;
    return (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) &&
           await(caller, error == SSL_ERROR_WANT_WRITE);
}

static const char *shake_hands(struct caller *caller, const char *host)
{
    if (!caller->context) {
        caller->context = must(SSL_CTX_new(TLS_client_method()));
        SSL_CTX_set_default_verify_paths(caller->context);
        SSL_CTX_set_verify(caller->context, SSL_VERIFY_PEER, NULL);
    }
    caller->tls = must(SSL_new(caller->context));
    SSL_set_fd(caller->tls, caller->fd);
    SSL_set1_host(caller->tls, host);
    if (host[strspn(host, "0123456789.")] && !strchr(host, ':'))
        SSL_set_tlsext_host_name(caller->tls, host);
    int result;
    while (ERR_clear_error(),
           (result = SSL_connect(caller->tls)) != 1 && may_repeat(caller, result, false))
        continue;
    long verdict = SSL_get_verify_result(caller->tls);
    return result == 1 ? NULL
           : verdict   ? X509_verify_cert_error_string(verdict)
                       : "the TLS handshake failed";
}

static int dial_address(struct caller *caller, const struct addrinfo *address)
{
    caller->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error =
        caller->fd < 0 || connect(caller->fd, address->ai_addr, address->ai_addrlen) ? errno : 0;
    if (error == EINPROGRESS) {
        error = ETIMEDOUT;
        if (await(caller, true))
            getsockopt(caller->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
    if (error)
        hang_up(caller);
    else
        setsockopt(caller->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return error;
}

/* NULL, or why it failed. With no name, getaddrinfo gives both addresses of loopback. */
static const char *dial(struct caller *caller)
{
    const char *bracketed = caller->origin.host;
    char *host = must(
        strndup(bracketed + (*bracketed == '['), strcspn(bracketed + (*bracketed == '['), "]")));
    char port[12];
    snprintf(port, sizeof port, "%d", caller->origin.port);
    struct addrinfo *addresses = NULL;
    int failure = getaddrinfo(strcmp(host, "localhost") ? host : NULL, port,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    int error = 0;
    for (int pass = 0; pass < 2; pass++) /* IPv4 first */
        for (const struct addrinfo *each = addresses; each && caller->fd < 0; each = each->ai_next)
            if ((each->ai_family != AF_INET) == pass) {
                int own = dial_address(caller, each);
                error = error ?: own;
            }
    const char *why = failure                 ? gai_strerror(failure)
                      : caller->fd < 0        ? strerror(error)
                      : caller->origin.is_tls ? shake_hands(caller, host)
                                              : NULL;
    if (addresses)
        freeaddrinfo(addresses);
    free(host);
    return why;
}

static bool write_all(struct caller *caller, struct text bytes)
{
    while (bytes.size) {
        int size = (int)bytes.size;
        int result = caller->tls ? SSL_write(caller->tls, bytes.data, size)
                                 : (int)send(caller->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
        if (result > 0)
            bytes = text_after(bytes, (size_t)result);
        else if (!may_repeat(caller, result, true))
            return false;
    }
    return true;
}

/* A server may answer before it has read all, so a write that fails is left to the read to tell. */
static void write_parcel(struct caller *caller, const struct sending *parcel)
{
    size_t start = 0;
    for (const size_t *cut = parcel->cuts; cut < parcel->cuts + CUTS_MAX && *cut; start = *cut++) {
        if (!write_all(caller, text_after(text_first(parcel->bytes, *cut), start)))
            return;
        run_wait_for_fd(caller->run, -1, false, parcel->pause_ns);
    }
    write_all(caller, text_after(parcel->bytes, start));
}

/* Empty at the end, and then errno is ETIMEDOUT if that is why. A server that writes its head and
 * its body apart would wait 40 ms for a delayed ACK. */
static struct text read_some(struct caller *caller)
{
    static char buffer[1 << 16];
    int result;
    do {
        setsockopt(caller->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
        ERR_clear_error();
        errno = 0;
        result = caller->tls ? SSL_read(caller->tls, buffer, sizeof buffer)
                             : (int)recv(caller->fd, buffer, sizeof buffer, 0);
    } while (result <= 0 && may_repeat(caller, result, false));
    return (struct text){buffer, result > 0 ? (size_t)result : 0};
}

/* Returns whether the reply is over. */
static bool take_piece(struct reply *reply, const struct reader *reader, struct piece piece)
{
    if (piece.kind == PIECE_INVALID) {
        reply->why = "the answer is not valid HTTP/1.x";
        return true;
    }
    if (piece.kind == PIECE_HEAD || piece.kind == PIECE_HEAD_END)
        buffer_add(&reply->head, piece.text);
    if (piece.kind == PIECE_BODY)
        buffer_add(&reply->body, piece.text);
    if (piece.kind == PIECE_HEAD_END && status_is_interim(reader->message.status)) {
        buffer_clear(&reply->head);
        return false;
    }
    if (piece.kind == PIECE_HEAD_END)
        reply->status = reader->message.status;
    bool is_stream = piece.kind == PIECE_HEAD_END &&
                     text_mentions(head_value(buffer_text(&reply->head), TEXT("content-type")),
                                   TEXT("event-stream"));
    if (!piece.ends_message && !is_stream && reply->body.size <= REPLY_MAX_BYTES)
        return false;
    reply->ending = piece.ends_message ? ENDING_WHOLE : ENDING_ENDLESS;
    return true;
}

/* Returns whether the connection can take another request. */
static bool read_reply(struct caller *caller, bool is_head, struct reply *reply)
{
    uint64_t end_ns =
        clock_now_ns() + LONGEST_CASE_TIMES * caller->run->trial->subject->case_time_ns;
    struct reader reader;
    reader_open(&reader, DOWN);
    for (struct text bytes; (bytes = read_some(caller)).size;) {
        while (bytes.size) {
            struct piece piece = reader_next(&reader, bytes, is_head ? METHOD_HEAD : METHOD_OTHER);
            bytes = text_after(bytes, piece.text.size);
            if (take_piece(reply, &reader, piece))
                return reply->ending == ENDING_WHOLE && reader.message.keeps_alive && !bytes.size;
        }
        if (clock_now_ns() > end_ns) {
            reply->ending = reply->status ? ENDING_ENDLESS : ENDING_SILENT;
            return false;
        }
    }
    if (errno == ETIMEDOUT)
        reply->ending = ENDING_SILENT;
    else if (reply->status && reader.message.framing == FRAMING_CLOSE)
        reply->ending = ENDING_WHOLE;
    reply->why = reply->head.size ? "the connection ended in the middle of the answer"
                                  : "the connection ended with no answer";
    return false;
}

struct reply caller_send(struct caller *caller, const struct sending *parcel)
{
    struct reply reply = {ENDING_UNREACHED, 0,    HEAP_BUFFER,
                          HEAP_BUFFER,      NULL, caller->run->trial->subject->secrets};
    bool is_reused = caller->fd >= 0;
    if (!is_reused && (reply.why = dial(caller))) {
        hang_up(caller);
        return reply;
    }
    reply.ending = ENDING_BROKEN;
    write_parcel(caller, parcel);
    if (parcel->is_abandoned) {
        run_wait_for_fd(caller->run, -1, false, parcel->pause_ns);
        setsockopt(caller->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    }
    if (parcel->is_abandoned || !read_reply(caller, parcel->is_head, &reply) || parcel->is_last)
        hang_up(caller);
    /* A server may close a connection that is idle just as a request sets out. */
    if (is_reused && reply.ending == ENDING_BROKEN && !reply.head.size && !parcel->is_abandoned)
        return caller_send(caller, parcel);
    return reply;
}

void reply_free(struct reply *reply)
{
    buffer_clear(&reply->head);
    buffer_clear(&reply->body);
}
