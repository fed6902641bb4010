/* The appliance's NIC port on DPDK's virtio driver. A vhost device plays the NIC, and so makes the copy that
 * DMA would. */
#include <rte_dev.h>
#include <rte_ethdev.h>
#include <unistd.h>

#include "drivers/net/dpdk/eal.h"
#include "drivers/net/dpdk/mbuf_queue.h"
#include "drivers/net/dpdk/nic_port.h"
#include "perf/route.h"

#define DESCRIPTORS 1024
#define RELAY_FRAMES 255
#define STAND_IN "net_ring0"

struct virtio_route {
    struct route route;
    struct mbuf_queue relays;
    uint16_t vhost;
};

static struct virtio_route self;

static unsigned pull(struct mbuf_queue *queue, struct rte_mbuf **frames, unsigned most)
{
    (void)queue;
    return rte_eth_rx_burst(self.vhost, 0, frames, (uint16_t)most);
}

static unsigned push(struct mbuf_queue *queue, struct rte_mbuf **frames, unsigned count)
{
    (void)queue;
    INVARIANT(rte_eth_tx_burst(self.vhost, 0, frames, (uint16_t)count) == count);
    return count;
}

static void route_send(struct route *route, unsigned relay, struct slice bytes)
{
    (void)route;
    struct port_queue *queue = &self.relays.queue;
    uint8_t *payload = queue->prepare(queue);
    INVARIANT(payload != NULL);
    memcpy(payload, bytes.data, bytes.length);
    self.relays.local.port = (uint16_t)(1 + relay);
    queue->send(queue, &CORE_ENDPOINT, bytes.length);
}

static unsigned route_settle(struct route *route)
{
    (void)route;
    self.relays.queue.flush(&self.relays.queue);
    unsigned acks = 0;
    struct rte_mbuf *frames[PORT_BURST];
    for (unsigned count; (count = pull(&self.relays, frames, PORT_BURST)) > 0; acks += count)
        rte_pktmbuf_free_bulk(frames, count);
    return acks;
}

static void add_device(const char *name, char *arguments)
{
    INVARIANT(rte_eal_hotplug_add("vdev", name, arguments) == 0);
    free(arguments);
}

static void start_vhost(const char *path, unsigned mtu)
{
    add_device("net_vhost0", text_format("iface=%s", path));
    self.relays = (struct mbuf_queue){
        .local.address = RELAYS_ADDRESS,
        .pool = rte_pktmbuf_pool_create("relays", RELAY_FRAMES, 0, 0, mbuf_room_for(mtu), SOCKET_ID_ANY),
        .pull = pull,
        .push = push};
    mbuf_queue_init(&self.relays, mtu - IP_UDP_HEADERS_SIZE);
    INVARIANT(self.relays.pool != NULL && rte_eth_dev_get_port_by_name("net_vhost0", &self.vhost) == 0 &&
              rte_eth_dev_configure(self.vhost, 1, 1, &(struct rte_eth_conf){0}) == 0 &&
              rte_eth_rx_queue_setup(self.vhost, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL, self.relays.pool) ==
                  0 &&
              rte_eth_tx_queue_setup(self.vhost, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL) == 0 &&
              rte_eth_dev_start(self.vhost) == 0);
}

static void wait_for_link(void)
{
    struct rte_eth_link link = {0};
    for (unsigned tries = 0; link.link_status != RTE_ETH_LINK_UP; tries++) {
        usleep(20000);
        INVARIANT(tries < 500 && rte_eth_link_get_nowait(self.vhost, &link) == 0);
    }
}

struct route *virtio_route_open(unsigned mtu)
{
    struct error error = {0};
    char *path = text_format("/tmp/tidemark-vhost-%d", getpid());
    /* The port takes the first device, but vhost must listen before virtio is made. So another holds its
     * place. */
    INVARIANT(eal_start(
        1, (struct eal_settings){.memory_bytes = 2 * nic_port_memory(1, mtu), .device = STAND_IN}, &error));
    start_vhost(path, mtu);
    INVARIANT(rte_eal_hotplug_remove("vdev", STAND_IN) == 0);
    add_device("net_virtio_user0",
               text_format("path=%s,queue_size=%d,mac=02:00:00:00:00:01", path, DESCRIPTORS));
    struct nic_port *port = nic_port_create(
        (struct nic_settings){.device = "net_virtio_user0", .local = CORE_ENDPOINT, .cores = 1, .mtu = mtu},
        &error);
    INVARIANT(port != NULL);
    wait_for_link();
    unlink(path);
    free(path);
    self.route = (struct route){nic_port_queue(port, 0), route_send, route_settle};
    return &self.route;
}
