#include "control/relay/review.h"

#include "control/daemon/reach.h"
#include "control/relay/sockets.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Most connections have ended by then, and keep-alives cannot have begun. */
#define OPTIONS_NS (NS_PER_S / 2)
#define FIRST_PAUSE_NS (2 * NS_PER_MS)
#define LONGEST_PAUSE_NS (2 * NS_PER_S)
/* A close sends its FIN a moment before the kernel shows the socket as closed. */
#define DOUBT_NS (2 * NS_PER_MS)

/* A duplicate of the socket if its first process has it where it got it, or a negative errno. */
static int take_socket(const struct bridge *bridge)
{
    return reach_socket_at(bridge->owner->pidfd.fd, bridge->facade->fd, bridge->facade->cookie);
}

/* A simultaneous open does not start the timer of keep-alives, and setting their time does. */
void review_options(struct bridge *bridge)
{
    int copy = bridge->facade ? take_socket(bridge) : -1;
    bridge->review.has_copied_options = true;
    if (copy < 0)
        return;
    if (socket_option(copy, SOL_SOCKET, SO_KEEPALIVE) > 0)
        socket_set_option(copy, IPPROTO_TCP, TCP_KEEPIDLE,
                          socket_option(copy, IPPROTO_TCP, TCP_KEEPIDLE));
    socket_copy_outer_options(copy, bridge_far(bridge)->watch.fd);
    close(copy);
}

/* A close and a shutdown send the same FIN, and only the kernel can tell them apart. The proxy can
 * ask nobody, and takes two FINs for a close. */
bool review_finds_closed(struct bridge *bridge)
{
    if (!bridge->review.closed_ns && bridge_near(bridge)->has_hung_up &&
        (bridge->facade ? !facade_is_held(bridge->facade) : bridge_far(bridge)->has_hung_up))
        bridge->review.closed_ns = bridge_now_ns(bridge);
    return bridge->review.closed_ns != 0;
}

static bool holds_input(struct bridge *bridge)
{
    enum direction in = !bridge->out;
    if (!bridge->flow || flow_sender(bridge->flow, in) == SENDER_IGNORED)
        return false;
    int unread_bytes = 0;
    if (!bridge_far(bridge)->cipher) /* its records may hold nothing for the program */
        ioctl(bridge_far(bridge)->watch.fd, FIONREAD, &unread_bytes);
    return unread_bytes || flow_held_bytes(bridge->flow, in);
}

void review_note_fin(struct bridge *bridge)
{
    __auto_type review = &bridge->review;
    struct end *near = bridge_near(bridge);
    if (review->fin != FIN_UNSEEN || !near->is_read_out || !bridge->facade)
        return;
    review->fin = FIN_JUDGED;
    if (end_is_gone(near) || !holds_input(bridge))
        return;
    int copy = take_socket(bridge);
    if (copy >= 0) {
        close(copy);
        return;
    }
    review->fin = FIN_IN_DOUBT;
    review->doubt_ends_ns = bridge_now_ns(bridge) + DOUBT_NS;
}

uint64_t review_fin(struct bridge *bridge)
{
    __auto_type review = &bridge->review;
    if (review->fin != FIN_IN_DOUBT)
        return NEVER;
    if (review_finds_closed(bridge))
        bridge_near(bridge)->error = ECONNRESET;
    else if (bridge_now_ns(bridge) < review->doubt_ends_ns)
        return review->doubt_ends_ns;
    review->fin = FIN_JUDGED;
    return NEVER;
}

static uint64_t look_for_close(struct bridge *bridge)
{
    __auto_type review = &bridge->review;
    uint64_t now_ns = bridge_now_ns(bridge);
    if (review->pause_ns && now_ns < review->next_ns)
        return review->next_ns;
    if (review_finds_closed(bridge) || !bridge->facade)
        return NEVER;
    review->pause_ns = least(2 * review->pause_ns ?: FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
    return review->next_ns = now_ns + review->pause_ns;
}

uint64_t review_advance(struct bridge *bridge)
{
    __auto_type review = &bridge->review;
    if (bridge_near(bridge)->has_hung_up)
        return review->closed_ns ? NEVER : look_for_close(bridge);
    if (!bridge->facade || review->has_copied_options)
        return NEVER;
    review->next_ns = review->next_ns ?: bridge_now_ns(bridge) + OPTIONS_NS;
    if (bridge_now_ns(bridge) < review->next_ns)
        return review->next_ns;
    review_options(bridge);
    return NEVER;
}
