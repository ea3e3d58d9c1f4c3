/* How a host reaches the relay that opens TLS and HTTP/2 for it.
 *
 * The *desk* is a SOCK_SEQPACKET socket with an abstract name, which a host can still reach after
 * setuid or chroot. So can anyone, so a request bears a secret that only hosts are told. Each
 * connection carries one request with one descriptor, and the answer is one byte, with a descriptor
 * unless the relay declines. */
#ifndef SNAG_CORE_SHARED_DESK_H
#define SNAG_CORE_SHARED_DESK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define DESK_SECRET_BYTES 16
#define DESK_FILES 16

struct file_identity {
    uint64_t device;
    uint64_t inode;
};

/* All zero if there is none. */
struct desk {
    uint64_t number; /* in its name */
    uint8_t secret[DESK_SECRET_BYTES];
    uint32_t user;                          /* who must be listening there */
    struct file_identity files[DESK_FILES]; /* that --tls-ca names */
};

enum errand {
    /* The descriptor is a connection that has carried nothing yet. The answer is the socket to put
     * in its place, and the relay takes over once the host has sent one more byte. */
    ERRAND_HAND_OVER,
    /* It is a file that the host is about to trust. The answer is a copy that trusts snag too. */
    ERRAND_TRUST,
    ERRAND_TRUST_FOR_OPENSSL,
    ERRAND_TRUST_FOR_JAVA,
};

struct desk_request {
    uint8_t secret[DESK_SECRET_BYTES];
    uint32_t errand;
    /* Of a connection: where the host has it, and its place on the board. */
    int32_t fd;
    uint32_t slot_index;
    uint64_t id;
};

/* Returns its size. */
socklen_t desk_address(const struct desk *desk, struct sockaddr_un *address);

/* A message of one part, with room for one descriptor. It must not move. */
struct parcel {
    struct msghdr message;
    struct iovec part;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

/* The first is for sendmsg, with a descriptor unless `fd` is negative. The second is for recvmsg,
 * after which the third gives the descriptor, or -1. */
struct msghdr *parcel_pack(struct parcel *parcel, const void *data, size_t size, int fd);
struct msghdr *parcel_expect(struct parcel *parcel, void *data, size_t size);
int parcel_descriptor(const struct parcel *parcel);

#endif
