/* The appliance's own UDP socket port, with GRO. */
#include "drivers/net/port/tcp.h"
#include "drivers/net/port/udp_queue.h"
#include "perf/route.h"

#define PACKETS_IN_VETH 128 /* its ring holds 256 */

struct socket_route {
    struct route route;
    struct veth *veth;
    int relays[ROUTE_RELAYS_MAX];
    unsigned relay_count;
    uint64_t packets;
};

static void route_send(struct route *route, unsigned relay, struct slice bytes)
{
    struct socket_route *self = (struct socket_route *)route;
    INVARIANT(send(self->relays[relay], bytes.data, bytes.length, 0) == (ssize_t)bytes.length);
    if (++self->packets % PACKETS_IN_VETH == 0)
        veth_settle(self->veth);
}

static unsigned route_settle(struct route *route)
{
    struct socket_route *self = (struct socket_route *)route;
    veth_settle(self->veth);
    self->packets = 0;
    unsigned acks = 0;
    uint8_t ack[MTU_MIN];
    for (unsigned relay = 0; relay < self->relay_count; relay++)
        while (recv(self->relays[relay], ack, sizeof ack, MSG_DONTWAIT) > 0)
            acks++;
    return acks;
}

struct route *socket_route_open(struct veth *veth, unsigned mtu, unsigned relays)
{
    static struct socket_route self;
    struct error error = {0};
    struct udp_settings settings = {
        .local = CORE_ENDPOINT, .payload_max = mtu - IP_UDP_HEADERS_SIZE, .receives_bulk = true};
    self = (struct socket_route){.route = {udp_queue_open(settings, &error), route_send, route_settle},
                                 .veth = veth,
                                 .relay_count = relays};
    INVARIANT(self.route.queue != NULL);
    struct sockaddr_in core = socket_address_of(&settings.local);
    for (unsigned relay = 0; relay < relays; relay++) {
        self.relays[relay] = veth_relay_socket(veth, SOCK_DGRAM);
        INVARIANT(connect(self.relays[relay], (struct sockaddr *)&core, sizeof core) == 0);
    }
    return &self.route;
}
