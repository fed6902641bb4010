#include "drivers/net/dpdk/nic_port.h"

#include <net/if.h>
#include <rte_ethdev.h>
#include <rte_version.h>
#include <stdio.h>

#include "drivers/host/interface.h"
#include "drivers/host/nic_driver.h"
#include "drivers/net/dpdk/eal.h"
#include "drivers/net/dpdk/nic_flow.h"
#include "drivers/net/dpdk/nic_watch.h"
#include "drivers/system/log.h"
#include "frontier/base/units.h"

#define RECEIVE_DESCRIPTORS 1024
#define TRANSMIT_DESCRIPTORS 512
#define HANDOVER_RING_SIZE 1024
#define POOL_CACHE 128
#define SPARE_FRAMES (HANDOVER_RING_SIZE + 2 * POOL_CACHE + 4 * PORT_BURST)
#define FRAMES_PER_CORE (RECEIVE_DESCRIPTORS + TRANSMIT_DESCRIPTORS + SPARE_FRAMES)
#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + 2 * RTE_VLAN_HLEN)

struct nic_port {
    struct nic_settings settings;
    uint16_t device;
    const struct nic_driver *driver;
    bool is_shared; /* with the kernel, which keeps all but the cores' UDP ports */
    bool is_configured;
    uint16_t receive_queues;
    uint16_t receive_descriptors;
    uint16_t transmit_descriptors;
    struct nic_watch watch;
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
    if (port->device >= RTE_MAX_ETHPORTS || rte_eth_dev_info_get(port->device, facts) != 0) {
        error_set(error, ERROR_FATAL, "DPDK cannot use device %s; %s", settings->device,
                  is_virtual ? "check its arguments, and run with the rights that its driver needs"
                             : "run `tidemark doctor`, which looks for its driver and firmware");
        return false;
    }
    port->driver = nic_driver_named(facts->driver_name);
    unsigned queues = LESSER(facts->max_rx_queues, facts->max_tx_queues);
    /* af_packet spreads frames over all the queues that it was made with, whether or not they are read. */
    bool needs_all = strcmp(facts->driver_name, "net_af_packet") == 0;
    if (queues < settings->cores || (needs_all && queues != settings->cores))
        return error_set(error, ERROR_FATAL,
                         "device %s has %u queue%s for %u core%s; change `cores`, or the device's queues%s",
                         settings->device, queues, plural(queues), settings->cores, plural(settings->cores),
                         needs_all ? " with qpairs=N" : "");
    port->receive_queues =
        (uint16_t)(port->driver->needs_power_of_two ? rte_align32prevpow2(settings->cores) : settings->cores);
    return true;
}

/* gve shows its newer queue format, DQO, only by offering LRO. It starts on one, and then moves no frame. */
static bool check_queue_format(const struct nic_port *port, const struct rte_eth_dev_info *facts,
                               struct error *error)
{
    bool is_dqo = strcmp(facts->driver_name, "net_gve") == 0 &&
                  (facts->rx_offload_capa & RTE_ETH_RX_OFFLOAD_TCP_LRO) != 0;
    return !is_dqo || RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0) ||
           error_set(error, ERROR_FATAL,
                     "device %s has DQO queues, which this DPDK cannot drive; set device = socket",
                     port->settings.device);
}

static bool check_mtu(const struct nic_port *port, const struct rte_eth_dev_info *facts, struct error *error)
{
    unsigned most = LESSER(facts->max_mtu, port->driver->mtu_max != 0 ? port->driver->mtu_max : MTU_MAX);
    return port->settings.mtu <= most ||
           error_set(error, ERROR_FATAL, "device %s takes an MTU of at most %u; lower `mtu`",
                     port->settings.device, most);
}

/* Left to itself, such a driver takes every frame from the kernel once it starts, those of SSH too. */
static bool settle_with_kernel(struct nic_port *port, const struct rte_eth_dev_info *facts,
                               struct error *error)
{
    if (!port->driver->shares_with_kernel)
        return true;
    const struct nic_settings *settings = &port->settings;
    char interface[IF_NAMESIZE];
    if (if_indextoname(facts->if_index, interface) != NULL &&
        !interface_check_sharing("", interface, settings->local.address, settings->mtu, error))
        return false;
    port->is_shared = kernel_has_address("", settings->local.address);
    return !port->is_shared || nic_flow_isolate(port->device, error);
}

static bool configure(struct nic_port *port, const struct rte_eth_dev_info *facts, struct error *error)
{
    uint16_t cores = (uint16_t)port->settings.cores;
    uint64_t hashed = port->receive_queues > 1
                          ? facts->flow_type_rss_offloads & (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_UDP)
                          : 0;
    uint64_t filter = port->settings.vlan != 0 && !port->is_shared ? RTE_ETH_RX_OFFLOAD_VLAN_FILTER : 0;
    uint64_t checksums = port->driver->has_unusual_checksums
                             ? 0
                             : RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
    struct rte_eth_conf wanted = {
        .rxmode = {.mq_mode = hashed != 0 ? RTE_ETH_MQ_RX_RSS : RTE_ETH_MQ_RX_NONE,
                   .mtu = port->settings.mtu,
                   .offloads = facts->rx_offload_capa & (RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | filter)},
        .txmode.offloads = facts->tx_offload_capa & checksums,
        .rx_adv_conf.rss_conf.rss_hf = hashed,
    };
    /* af_packet and tap claim not to take jumbo frames, and carry whatever their interface's MTU allows. */
    if (eal_device_is_virtual(port->settings.device) &&
        port->settings.mtu + RTE_ETHER_HDR_LEN > facts->max_rx_pktlen)
        wanted.rxmode.mtu = 0;
    int result = rte_eth_dev_configure(port->device, port->receive_queues, cores, &wanted);
    port->is_configured = result == 0;
    if (result == 0 && port->driver->needs_mtu_set && !port->is_shared)
        result = rte_eth_dev_set_mtu(port->device, (uint16_t)port->settings.mtu);
    if (result == 0)
        result = rte_eth_dev_adjust_nb_rx_tx_desc(port->device, &port->receive_descriptors,
                                                  &port->transmit_descriptors);
    for (uint16_t core = 0; core < cores; core++)
        port->queues[core].mbufs.checksum_flags =
            ((wanted.txmode.offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM) != 0 ? RTE_MBUF_F_TX_IP_CKSUM : 0) |
            ((wanted.txmode.offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0 ? RTE_MBUF_F_TX_UDP_CKSUM : 0);
    return result == 0 || fail(port, "configure", result, error);
}

static bool create_pool(struct nic_port *port, struct error *error)
{
    /* gve has rings of its own size, whatever it is asked for. */
    unsigned frames =
        port->settings.cores * (port->receive_descriptors + port->transmit_descriptors + SPARE_FRAMES);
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
    queue->vlan = port->settings.vlan;
    queue->receives = core < port->receive_queues;
    queue->mbufs.pool = port->pool;
    queue->mbufs.local = port->settings.local;
    queue->mbufs.local.port += core;
    nic_queue_init(queue, port->settings.mtu - IP_UDP_HEADERS_SIZE);
    queue->handed = rte_ring_create(name, HANDOVER_RING_SIZE, node, RING_F_MP_RTS_ENQ | RING_F_SC_DEQ);
    if (queue->handed == NULL)
        return -rte_errno;
    int result = queue->receives ? rte_eth_rx_queue_setup(port->device, core, port->receive_descriptors, node,
                                                          NULL, port->pool)
                                 : 0;
    return result == 0 ? rte_eth_tx_queue_setup(port->device, core, port->transmit_descriptors, node, NULL)
                       : result;
}

/* virtio and virtual functions drop the frames of any VLAN that they were not told of. */
static bool admit_vlan(const struct nic_port *port, struct error *error)
{
    if (port->settings.vlan == 0 ||
        (rte_eth_dev_get_vlan_offload(port->device) & RTE_ETH_VLAN_FILTER_OFFLOAD) == 0)
        return true;
    int result = rte_eth_dev_vlan_filter(port->device, port->settings.vlan, 1);
    return result == 0 || result == -ENOTSUP ||
           error_set(error, ERROR_FATAL,
                     "device %s may not join VLAN %u: %s; if its host adds the tag, leave `vlan` out",
                     port->settings.device, port->settings.vlan, rte_strerror(-result));
}

static bool start(struct nic_port *port, struct error *error)
{
    struct rte_ether_addr mac = {0};
    int result = rte_eth_macaddr_get(port->device, &mac);
    memcpy(port->settings.local.mac, mac.addr_bytes, sizeof mac.addr_bytes);
    for (uint16_t core = 0; result == 0 && core < port->settings.cores; core++)
        result = set_up_queue(port, core);
    if (result == 0) {
        nic_watch_start(&port->watch, port->queues, port->driver->needs_timers);
        result = rte_eth_dev_start(port->device);
    }
    if (result != 0)
        return fail(port, "start", result, error);
    rte_eth_stats_reset(port->device);
    return true;
}

struct nic_port *nic_port_create(struct nic_settings settings, struct error *error)
{
    struct nic_port *port = NEW(struct nic_port);
    size_t queues_size = settings.cores * sizeof(struct nic_queue);
    *port =
        (struct nic_port){.settings = settings,
                          .receive_descriptors = RECEIVE_DESCRIPTORS,
                          .transmit_descriptors = TRANSMIT_DESCRIPTORS,
                          .queues = memset(memory_aligned(RTE_CACHE_LINE_SIZE, queues_size), 0, queues_size)};
    struct rte_eth_dev_info facts = {0};
    if (!find_device(port, &facts, error) || !check_queue_format(port, &facts, error) ||
        !check_mtu(port, &facts, error) || !settle_with_kernel(port, &facts, error) ||
        !configure(port, &facts, error) || !create_pool(port, error) || !start(port, error) ||
        !admit_vlan(port, error) || !nic_flow_steer(port->queues, port->is_shared, error)) {
        nic_port_destroy(port);
        return NULL;
    }
    port->queues[0].owes_announcement = true;
    return port;
}

void nic_port_destroy(struct nic_port *port)
{
    if (port == NULL)
        return;
    nic_watch_stop(&port->watch);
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

bool nic_port_watch(struct nic_port *port, struct error *error)
{
    return nic_watch_poll(&port->watch, error);
}
