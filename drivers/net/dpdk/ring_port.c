#include "drivers/net/dpdk/ring_port.h"

#include <rte_eth_ring.h>
#include <rte_ethdev.h>
#include <rte_ring.h>
#include <stdio.h>

#include "drivers/net/dpdk/eal.h"
#include "drivers/net/dpdk/mbuf_queue.h"
#include "drivers/net/port/frame.h"

#define DATA_PAYLOAD_MAX 8972 /* a 9000-byte jumbo frame */
#define ACK_PAYLOAD_MAX 1024
#define CORE_RING_SIZE 1024
#define RELAY_RING_SIZE_MAX 256
#define RELAY_RING_SIZE_MIN 16
#define RELAY_RINGS_BUDGET 4096
#define FIRST_UDP_PORT 7400
#define DESTINATION_PORT_OFFSET 36
#define QUEUES_PER_DEVICE RTE_PMD_RING_MAX_RX_RINGS

/* A core or a relay. Its UDP port is FIRST_UDP_PORT plus its index; cores come first. */
struct station {
    _Alignas(RTE_CACHE_LINE_SIZE) struct mbuf_queue mbufs;
    struct ring_port *port;
    struct doorbell *bell;
    struct rte_ring *inbound;
    struct rte_ring *outbound; /* a core's transmit ring */
    uint16_t device;
    uint16_t device_queue;
};

struct ring_port {
    struct station *stations;
    unsigned cores;
    unsigned relays;
    struct rte_mempool *data_pool;
    struct rte_mempool *ack_pool; /* apart, so that a flood of data cannot silence the acks */
    VECTOR(uint16_t) devices;
};

static unsigned data_frames(unsigned cores)
{
    return 1024 + 256 * cores;
}

/* The more relays there are, the smaller their windows, and the fewer acks can be on the way to each. */
static unsigned relay_ring_size(unsigned relays)
{
    unsigned size = RELAY_RING_SIZE_MAX;
    while (size > RELAY_RING_SIZE_MIN && size * relays > RELAY_RINGS_BUDGET)
        size /= 2;
    return size;
}

static unsigned ack_frames(unsigned cores, unsigned relays)
{
    unsigned ring_size = relay_ring_size(relays);
    return 2 * PORT_BURST * cores + (ring_size + LESSER(ring_size, PORT_BURST)) * relays;
}

size_t ring_port_memory(unsigned cores, unsigned relays)
{
    return EAL_BASE_MEMORY + 10 * KIB * data_frames(cores) + 2 * KIB * ack_frames(cores, relays);
}

/* Delivers frames until one finds its ring full. */
static unsigned switch_frames(struct ring_port *port, struct rte_mbuf **frames, unsigned count)
{
    struct station *last = NULL;
    unsigned sent = 0;
    for (; sent < count; sent++) {
        unsigned index =
            load_be16(rte_pktmbuf_mtod_offset(frames[sent], uint8_t *, DESTINATION_PORT_OFFSET)) -
            FIRST_UDP_PORT;
        INVARIANT(index < port->cores + port->relays);
        struct station *target = &port->stations[index];
        if (last != NULL && last != target)
            doorbell_ring(last->bell);
        last = target;
        if (rte_ring_enqueue(target->inbound, frames[sent]) != 0)
            break;
    }
    if (last != NULL)
        doorbell_ring(last->bell);
    return sent;
}

static unsigned core_pull(struct mbuf_queue *mbufs, struct rte_mbuf **frames, unsigned most)
{
    const struct station *self = (struct station *)mbufs;
    return rte_eth_rx_burst(self->device, self->device_queue, frames, (uint16_t)most);
}

/* No thread stands at the wire's far end, so the core carries its own acks across. An ack that finds a
 * relay's ring full is dropped, as a network would drop it: one busy relay must not hold up the others. */
static unsigned core_push(struct mbuf_queue *mbufs, struct rte_mbuf **frames, unsigned count)
{
    struct station *self = (struct station *)mbufs;
    unsigned sent = rte_eth_tx_burst(self->device, self->device_queue, frames, (uint16_t)count);
    struct rte_mbuf *on_wire[PORT_BURST];
    unsigned left = rte_ring_dequeue_burst(self->outbound, (void **)on_wire, PORT_BURST, NULL);
    for (unsigned index = 0; index < left; index++)
        if (switch_frames(self->port, &on_wire[index], 1) == 0)
            rte_pktmbuf_free(on_wire[index]);
    return sent;
}

static unsigned relay_pull(struct mbuf_queue *mbufs, struct rte_mbuf **frames, unsigned most)
{
    return rte_ring_dequeue_burst(((struct station *)mbufs)->inbound, (void **)frames, most, NULL);
}

static unsigned relay_push(struct mbuf_queue *mbufs, struct rte_mbuf **frames, unsigned count)
{
    return switch_frames(((struct station *)mbufs)->port, frames, count);
}

static struct rte_ring *create_ring(const char *role, unsigned index, unsigned size)
{
    char name[RTE_RING_NAMESIZE];
    snprintf(name, sizeof name, "%s%u", role, index);
    /* Relaxed tail sync: a producer that is preempted in mid-enqueue does not make the others spin. */
    return rte_ring_create(name, size, SOCKET_ID_ANY, RING_F_MP_RTS_ENQ | RING_F_SC_DEQ);
}

static bool create_station(struct ring_port *port, unsigned index, struct doorbell *bell)
{
    bool is_core = index < port->cores;
    struct station *station = &port->stations[index];
    uint8_t host = is_core ? 1 : 2;
    *station = (struct station){
        .mbufs.local = {RTE_IPV4(192U, 0, 2, host),
                        (uint16_t)(FIRST_UDP_PORT + index),
                        {2, 0, 0, 0, 0, host}},
        .mbufs.pool = is_core ? port->ack_pool : port->data_pool,
        .mbufs.pull = is_core ? core_pull : relay_pull,
        .mbufs.push = is_core ? core_push : relay_push,
        .port = port,
        .bell = bell,
        .inbound = create_ring("in", index, is_core ? CORE_RING_SIZE : relay_ring_size(port->relays)),
        .outbound = is_core ? create_ring("out", index, 2 * PORT_BURST) : NULL,
    };
    mbuf_queue_init(&station->mbufs, is_core ? ACK_PAYLOAD_MAX : DATA_PAYLOAD_MAX);
    station->mbufs.queue.wakes_reader = true;
    return station->inbound != NULL && (!is_core || station->outbound != NULL);
}

static bool start_device(struct ring_port *port, unsigned first_core, uint16_t queues)
{
    struct rte_ring *receive_rings[QUEUES_PER_DEVICE];
    struct rte_ring *transmit_rings[QUEUES_PER_DEVICE];
    struct station *stations = &port->stations[first_core];
    for (uint16_t queue = 0; queue < queues; queue++) {
        receive_rings[queue] = stations[queue].inbound;
        transmit_rings[queue] = stations[queue].outbound;
    }
    char name[RTE_RING_NAMESIZE];
    snprintf(name, sizeof name, "tidemark%u", first_core);
    int created = rte_eth_from_rings(name, receive_rings, queues, transmit_rings, queues, rte_socket_id());
    if (created < 0)
        return false;
    uint16_t device = (uint16_t)created;
    *VECTOR_PUSH(port->devices) = device;
    if (rte_eth_dev_configure(device, queues, queues, &(struct rte_eth_conf){0}) != 0)
        return false;
    for (uint16_t queue = 0; queue < queues; queue++) {
        stations[queue].device = device;
        stations[queue].device_queue = queue;
        if (rte_eth_rx_queue_setup(device, queue, CORE_RING_SIZE, SOCKET_ID_ANY, NULL, port->data_pool) !=
                0 ||
            rte_eth_tx_queue_setup(device, queue, CORE_RING_SIZE, SOCKET_ID_ANY, NULL) != 0)
            return false;
    }
    return rte_eth_dev_start(device) == 0;
}

/* A stack hands out the buffer that was freed last, which is still in the cache. */
static struct rte_mempool *create_pool(const char *name, unsigned frames, size_t payload_max)
{
    return rte_pktmbuf_pool_create_by_ops(name, frames, 0, 0, mbuf_room_for(payload_max), SOCKET_ID_ANY,
                                          "lf_stack");
}

struct ring_port *ring_port_create(unsigned cores, struct doorbell **core_bells, unsigned relays,
                                   struct doorbell **relay_bells, struct error *error)
{
    struct ring_port *port = NEW(struct ring_port);
    size_t stations_size = (cores + relays) * sizeof(struct station);
    *port = (struct ring_port){
        .stations = memset(memory_aligned(RTE_CACHE_LINE_SIZE, stations_size), 0, stations_size),
        .cores = cores,
        .relays = relays,
        .data_pool = create_pool("data", data_frames(cores), DATA_PAYLOAD_MAX),
        .ack_pool = create_pool("acks", ack_frames(cores, relays), ACK_PAYLOAD_MAX),
    };
    bool made = port->data_pool != NULL && port->ack_pool != NULL;
    for (unsigned index = 0; made && index < cores + relays; index++)
        made = create_station(port, index, index < cores ? core_bells[index] : relay_bells[index - cores]);
    for (unsigned first = 0; made && first < cores; first += QUEUES_PER_DEVICE)
        made = start_device(port, first, (uint16_t)LESSER(cores - first, QUEUES_PER_DEVICE));
    if (made)
        return port;
    error_set(error, ERROR_FATAL, "cannot make DPDK's ring port: %s; use fewer cores or sources",
              rte_strerror(rte_errno));
    ring_port_destroy(port);
    return NULL;
}

void ring_port_destroy(struct ring_port *port)
{
    if (port == NULL)
        return;
    VECTOR_EACH (device, port->devices) {
        rte_eth_dev_stop(*device);
        rte_eth_dev_close(*device);
    }
    for (unsigned index = 0; index < port->cores + port->relays; index++) {
        rte_ring_free(port->stations[index].inbound);
        rte_ring_free(port->stations[index].outbound);
    }
    /* The pools go when DPDK stops. Freeing them would zero, and so first fault in, all of their pages. */
    VECTOR_FREE(port->devices);
    free(port->stations);
    free(port);
}

struct port_queue *ring_port_core_queue(struct ring_port *port, unsigned core)
{
    return &port->stations[core].mbufs.queue;
}

struct port_queue *ring_port_relay_queue(struct ring_port *port, unsigned relay)
{
    return &port->stations[port->cores + relay].mbufs.queue;
}

struct endpoint ring_port_core_endpoint(const struct ring_port *port, unsigned core)
{
    return port->stations[core].mbufs.local;
}
