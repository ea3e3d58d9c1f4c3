#include "shim/attach/errand.h"

#include "shim/runtime/kernel.h"
#include "shim/runtime/sandbox.h"

#include <string.h>

#define PATIENCE_S 2
/* A relay that has been stopped is not waited for again at once. */
#define SULK_NS (5 * NS_PER_S)

struct desk errand_first_desk;
static _Atomic uint64_t sulks_until_ns;

static bool reach(int channel, const struct desk *desk)
{
    struct timeval patience = {PATIENCE_S, 0};
    struct sockaddr_un address;
    socklen_t size = desk_address(desk, &address);
    struct ucred relay;
    REAL(setsockopt)(channel, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    REAL(setsockopt)(channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    /* In a user namespace, the daemon's user has another number. */
    return TEMP_FAILURE_RETRY(REAL(connect)(channel, (struct sockaddr *)&address, size)) == 0 &&
           REAL(getsockopt)(channel, SOL_SOCKET, SO_PEERCRED, &relay, &(socklen_t){sizeof relay}) ==
               0 &&
           (relay.uid == desk->user || relay.uid == geteuid());
}

struct errand_call errand_begin(const struct desk *desk, struct desk_request request, int fd)
{
    struct errand_call call = {-1, -1};
    uint64_t began_ns = now_ns();
    if (!sandbox_allows(NEED_SOCKET | NEED_CONNECT | NEED_PROCESS | NEED_ERRAND) ||
        began_ns < atomic_load(&sulks_until_ns))
        return call;
    call.channel = REAL(socket)(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct parcel parcel;
    memcpy(request.secret, desk->secret, sizeof request.secret);
    if (call.channel < 0 || !reach(call.channel, desk) ||
        REAL(sendmsg)(call.channel, parcel_pack(&parcel, &request, sizeof request, fd),
                      MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        return call;
    char word;
    ssize_t size;
    do
        size = from_libc(
            REAL(recvmsg)(call.channel, parcel_expect(&parcel, &word, 1), MSG_CMSG_CLOEXEC));
    while (size == -EINTR && now_ns() < began_ns + PATIENCE_S * NS_PER_S);
    if (size > 0)
        call.answer = parcel_descriptor(&parcel);
    else if (size == -EAGAIN || size == -EINTR)
        atomic_store(&sulks_until_ns, now_ns() + SULK_NS);
    return call;
}

bool errand_end(struct errand_call call, bool confirms)
{
    confirms = confirms && REAL(send)(call.channel, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
    if (call.channel >= 0)
        REAL(close)(call.channel);
    return confirms;
}
