#include "core/shared/desk.h"

#include "core/base/text.h"

socklen_t desk_address(const struct desk *desk, struct sockaddr_un *address)
{
    struct digits digits;
    struct text start = TEXT("\0snag-desk-");
    struct text number = text_number(&digits, desk->number, 16);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    char *end =
        mempcpy(mempcpy(address->sun_path, start.data, start.size), number.data, number.size);
    return (socklen_t)(end - (char *)address);
}

struct msghdr *parcel_expect(struct parcel *parcel, void *data, size_t size)
{
    *parcel = (struct parcel){.message = {.msg_iov = &parcel->part,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = CMSG_LEN(sizeof(int))},
                              .part = {data, size}};
    return &parcel->message;
}

struct msghdr *parcel_pack(struct parcel *parcel, const void *data, size_t size, int fd)
{
    struct msghdr *message = parcel_expect(parcel, (void *)data, size);
    struct cmsghdr header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(parcel->control, &header, sizeof header);
    memcpy(parcel->control + CMSG_LEN(0), &fd, sizeof fd);
    message->msg_controllen = fd < 0 ? 0 : sizeof parcel->control;
    return message;
}

int parcel_descriptor(const struct parcel *parcel)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(&parcel->message);
    int fd = -1;
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
}
