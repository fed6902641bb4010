#include "drivers/net/dpdk/nic_port.h"

#include <rte_ethdev.h>
#include <rte_flow.h>
#include <stdio.h>

#include "drivers/net/dpdk/eal.h"
#include "drivers/net/dpdk/nic_queue.h"
#include "drivers/system/log.h"
#include "frontier/base/units.h"

#define RECEIVE_DESCRIPTORS 1024
#define TRANSMIT_DESCRIPTORS 512
#define HANDOVER_RING_SIZE 1024
#define POOL_CACHE 128
#define FRAMES_PER_CORE \
    (RECEIVE_DESCRIPTORS + TRANSMIT_DESCRIPTORS + HANDOVER_RING_SIZE + 2 * POOL_CACHE + 4 * PORT_BURST)
#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + 2 * RTE_VLAN_HLEN)

struct nic_port {
    struct nic_settings settings;
    uint16_t device;
    bool is_configured;
    bool link_is_up;
    struct rte_mempool *pool;
    struct nic_queue *queues;
};

/* Devices count their buffers in whole KiB, and the padding must stay free behind the longest frame. */
static uint16_t room_for(unsigned mtu)
{
    return (uint16_t)(RTE_PKTMBUF_HEADROOM +
                      RTE_ALIGN_CEIL(GREATER(mtu, RTE_ETHER_MTU) + FRAME_OVERHEAD, KIB) + BYTES_PADDING);
}

size_t nic_port_memory(unsigned cores, unsigned mtu)
{
    return EAL_BASE_MEMORY + (size_t)cores * FRAMES_PER_CORE * (room_for(mtu) + 512) * 5 / 4;
}

static bool fail(const struct nic_port *port, const char *step, int result, struct error *error)
{
    return error_set(error, ERROR_FATAL, "cannot %s device %s: %s; check its arguments, `cores` and `mtu`",
                     step, port->settings.device, rte_strerror(abs(result)));
}

static bool find_device(struct nic_port *port, struct rte_eth_dev_info *facts, struct error *error)
{
    const struct nic_settings *settings = &port->settings;
    bool is_virtual = eal_device_is_virtual(settings->device);
    port->device = rte_eth_find_next(0);
    if (port->device >= RTE_MAX_ETHPORTS || rte_eth_dev_info_get(port->device, facts) != 0)
        return error_set(error, ERROR_FATAL, "DPDK cannot use device %s; %s", settings->device,
                         is_virtual ? "check its arguments, and run with the rights that its driver needs"
                                    : "see `tidemark doctor`, and install its librte-net driver");
    unsigned queues = LESSER(facts->max_rx_queues, facts->max_tx_queues);
    /* af_packet spreads frames over all the queues that it was made with, whether or not they are read. */
    bool needs_all = strcmp(facts->driver_name, "net_af_packet") == 0;
    if (queues < settings->cores || (needs_all && queues != settings->cores))
        return error_set(error, ERROR_FATAL,
                         "device %s has %u queue%s for %u core%s; change `cores`, or the device's queues%s",
                         settings->device, queues, plural(queues), settings->cores, plural(settings->cores),
                         needs_all ? " with qpairs=N" : "");
    return true;
}

static bool configure(struct nic_port *port, const struct rte_eth_dev_info *facts, struct error *error)
{
    uint16_t cores = (uint16_t)port->settings.cores;
    uint64_t hashed = facts->flow_type_rss_offloads & (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_UDP);
    struct rte_eth_conf wanted = {
        .rxmode = {.mq_mode = cores > 1 && hashed != 0 ? RTE_ETH_MQ_RX_RSS : RTE_ETH_MQ_RX_NONE,
                   .mtu = port->settings.mtu,
                   .offloads = facts->rx_offload_capa & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM},
        .txmode.offloads =
            facts->tx_offload_capa & (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM),
        .rx_adv_conf.rss_conf.rss_hf = cores > 1 ? hashed : 0,
    };
    /* af_packet and tap claim not to take jumbo frames, and carry whatever their interface's MTU allows. */
    if (eal_device_is_virtual(port->settings.device) &&
        port->settings.mtu + RTE_ETHER_HDR_LEN > facts->max_rx_pktlen)
        wanted.rxmode.mtu = 0;
    int result = rte_eth_dev_configure(port->device, cores, cores, &wanted);
    port->is_configured = result == 0;
    for (uint16_t core = 0; core < cores; core++)
        port->queues[core].mbufs.checksum_flags =
            ((wanted.txmode.offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM) != 0 ? RTE_MBUF_F_TX_IP_CKSUM : 0) |
            ((wanted.txmode.offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0 ? RTE_MBUF_F_TX_UDP_CKSUM : 0);
    return result == 0 || fail(port, "configure", result, error);
}

static bool create_pool(struct nic_port *port, struct error *error)
{
    unsigned frames = port->settings.cores * FRAMES_PER_CORE;
    uint16_t room = room_for(port->settings.mtu);
    int node = rte_eth_dev_socket_id(port->device);
    port->pool = rte_pktmbuf_pool_create("frames", frames, POOL_CACHE, 0, room, node);
    if (port->pool == NULL && node != SOCKET_ID_ANY &&
        (port->pool = rte_pktmbuf_pool_create("frames", frames, POOL_CACHE, 0, room, SOCKET_ID_ANY)) != NULL)
        log_warning("NUMA node %d, the device's, has no memory for packets; reserve hugepages there", node);
    return port->pool != NULL || fail(port, "make packet buffers for", rte_errno, error);
}

static int set_up_queue(struct nic_port *port, uint16_t core)
{
    int node = port->pool->socket_id;
    char name[RTE_RING_NAMESIZE];
    snprintf(name, sizeof name, "handed%u", core);
    struct nic_queue *queue = &port->queues[core];
    queue->siblings = port->queues;
    queue->count = (uint16_t)port->settings.cores;
    queue->index = core;
    queue->device = port->device;
    queue->mbufs.pool = port->pool;
    queue->mbufs.local = port->settings.local;
    queue->mbufs.local.port += core;
    nic_queue_init(queue, port->settings.mtu - IP_UDP_HEADERS_SIZE);
    queue->handed = rte_ring_create(name, HANDOVER_RING_SIZE, node, RING_F_MP_RTS_ENQ | RING_F_SC_DEQ);
    if (queue->handed == NULL)
        return -rte_errno;
    uint16_t receive = RECEIVE_DESCRIPTORS;
    uint16_t transmit = TRANSMIT_DESCRIPTORS;
    int result = rte_eth_dev_adjust_nb_rx_tx_desc(port->device, &receive, &transmit);
    if (result == 0)
        result = rte_eth_rx_queue_setup(port->device, core, receive, node, NULL, port->pool);
    return result == 0 ? rte_eth_tx_queue_setup(port->device, core, transmit, node, NULL) : result;
}

static bool start(struct nic_port *port, struct error *error)
{
    struct rte_ether_addr mac = {0};
    int result = rte_eth_macaddr_get(port->device, &mac);
    memcpy(port->settings.local.mac, mac.addr_bytes, sizeof mac.addr_bytes);
    for (uint16_t core = 0; result == 0 && core < port->settings.cores; core++)
        result = set_up_queue(port, core);
    if (result == 0)
        result = rte_eth_dev_start(port->device);
    return result == 0 || fail(port, "start", result, error);
}

static bool add_rule(const struct nic_port *port, uint16_t core)
{
    const struct rte_flow_item_udp udp = {.hdr.dst_port =
                                              rte_cpu_to_be_16(port->queues[core].mbufs.local.port)};
    const struct rte_flow_item_udp mask = {.hdr.dst_port = UINT16_MAX};
    const struct rte_flow_item pattern[] = {{.type = RTE_FLOW_ITEM_TYPE_ETH},
                                            {.type = RTE_FLOW_ITEM_TYPE_IPV4},
                                            {.type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp, .mask = &mask},
                                            {.type = RTE_FLOW_ITEM_TYPE_END}};
    const struct rte_flow_action_queue queue = {.index = core};
    const struct rte_flow_action actions[] = {{.type = RTE_FLOW_ACTION_TYPE_QUEUE, .conf = &queue},
                                              {.type = RTE_FLOW_ACTION_TYPE_END}};
    struct rte_flow_error ignored;
    return rte_flow_create(port->device, &(struct rte_flow_attr){.ingress = 1}, pattern, actions, &ignored) !=
           NULL;
}

/* Some devices validate a rule that they cannot create, so creating is the test. */
static void steer(const struct nic_port *port)
{
    uint16_t rules = 0;
    while (port->settings.cores > 1 && rules < port->settings.cores && add_rule(port, rules))
        rules++;
    if (port->settings.cores > 1)
        log_info("%s",
                 rules == port->settings.cores
                     ? "flow rules steer each packet to its core"
                     : "the device takes no flow rule for some or all cores, so cores hand packets over");
}

struct nic_port *nic_port_create(struct nic_settings settings, struct error *error)
{
    struct nic_port *port = NEW(struct nic_port);
    size_t queues_size = settings.cores * sizeof(struct nic_queue);
    *port =
        (struct nic_port){.settings = settings,
                          .link_is_up = true,
                          .queues = memset(memory_aligned(RTE_CACHE_LINE_SIZE, queues_size), 0, queues_size)};
    struct rte_eth_dev_info facts = {0};
    if (!find_device(port, &facts, error) || !configure(port, &facts, error) || !create_pool(port, error) ||
        !start(port, error)) {
        nic_port_destroy(port);
        return NULL;
    }
    steer(port);
    port->queues[0].owes_announcement = true;
    return port;
}

void nic_port_destroy(struct nic_port *port)
{
    if (port == NULL)
        return;
    if (port->is_configured) {
        rte_eth_dev_stop(port->device);
        rte_eth_dev_close(port->device);
    }
    for (unsigned core = 0; core < port->settings.cores; core++)
        rte_ring_free(port->queues[core].handed);
    rte_mempool_free(port->pool);
    free(port->queues);
    free(port);
}

struct port_queue *nic_port_queue(struct nic_port *port, unsigned core)
{
    return &port->queues[core].mbufs.queue;
}

uint64_t nic_port_near_cores(const struct nic_port *port)
{
    uint64_t near = 0;
    for (unsigned core = 0; core < port->settings.cores; core++)
        if ((int)rte_lcore_to_socket_id(core + 1) == rte_eth_dev_socket_id(port->device))
            near |= UINT64_C(1) << core;
    return near;
}

void nic_port_watch_link(struct nic_port *port)
{
    struct rte_eth_link link = {0};
    if (rte_eth_link_get_nowait(port->device, &link) != 0 ||
        (link.link_status == RTE_ETH_LINK_UP) == port->link_is_up)
        return;
    port->link_is_up = !port->link_is_up;
    for (unsigned core = 0; core < port->settings.cores; core++)
        __atomic_store_n(&port->queues[core].link_is_down, !port->link_is_up, __ATOMIC_RELAXED);
    __atomic_store_n(&port->queues[0].owes_announcement, port->link_is_up, __ATOMIC_RELAXED);
    if (port->link_is_up)
        log_info("the port's link is up");
    else
        log_warning("the port's link is down; no rows arrive until it is back");
}
