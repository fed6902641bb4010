/* Preloaded into `serve`, it makes an af_packet device answer as a NIC that no emulator has, and logs what
 * it is asked. The files in $PRETEND_NIC are the NIC's state: driver, lro, drops, no_rules and event. */
#include <dlfcn.h>
#include <rte_ethdev.h>
#include <rte_flow.h>
#include <rte_timer.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static rte_eth_dev_cb_fn listeners[RTE_ETH_EVENT_MAX];
static void *listener_argument;

static bool read_state(const char *name, char text[64])
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("PRETEND_NIC"), name);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    bool has_text = fgets(text, 64, file) != NULL;
    fclose(file);
    return has_text;
}

int rte_eth_dev_info_get(uint16_t port_id, struct rte_eth_dev_info *dev_info)
{
    static char driver[64];
    int result = REAL(rte_eth_dev_info_get)(port_id, dev_info);
    if (read_state("driver", driver))
        dev_info->driver_name = driver;
    char text[64];
    if (read_state("lro", text))
        dev_info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_TCP_LRO;
    return result;
}

int rte_eth_dev_set_mtu(uint16_t port_id, uint16_t mtu)
{
    fprintf(stderr, "NIC %u: MTU %u\n", port_id, mtu);
    return 0;
}

int rte_eth_dev_start(uint16_t port_id)
{
    fprintf(stderr, "NIC %u: start\n", port_id);
    return REAL(rte_eth_dev_start)(port_id);
}

int rte_timer_manage(void)
{
    fputs("timers ran\n", stderr);
    return REAL(rte_timer_manage)();
}

int rte_flow_isolate(uint16_t port_id, int set, struct rte_flow_error *error)
{
    (void)error;
    fprintf(stderr, "NIC %u: isolate %d\n", port_id, set);
    return 0;
}

struct rte_flow *rte_flow_create(uint16_t port_id, const struct rte_flow_attr *attr,
                                 const struct rte_flow_item pattern[], const struct rte_flow_action actions[],
                                 struct rte_flow_error *error)
{
    (void)attr;
    static char text[64];
    if (read_state("no_rules", text)) {
        error->message = text;
        return NULL;
    }
    uint32_t address = 0;
    uint16_t udp_port = 0;
    for (const struct rte_flow_item *item = pattern; item->type != RTE_FLOW_ITEM_TYPE_END; item++)
        if (item->type == RTE_FLOW_ITEM_TYPE_IPV4 && item->spec != NULL)
            address = rte_be_to_cpu_32(((const struct rte_flow_item_ipv4 *)item->spec)->hdr.dst_addr);
        else if (item->type == RTE_FLOW_ITEM_TYPE_UDP)
            udp_port = rte_be_to_cpu_16(((const struct rte_flow_item_udp *)item->spec)->hdr.dst_port);
    fprintf(stderr, "NIC %u: %08x:%u to queue %u\n", port_id, address, udp_port,
            ((const struct rte_flow_action_queue *)actions->conf)->index);
    return (struct rte_flow *)text;
}

int rte_eth_dev_callback_register(uint16_t port_id, enum rte_eth_event_type event, rte_eth_dev_cb_fn cb_fn,
                                  void *cb_arg)
{
    listeners[event] = cb_fn;
    listener_argument = cb_arg;
    return REAL(rte_eth_dev_callback_register)(port_id, event, cb_fn, cb_arg);
}

int rte_eth_stats_get(uint16_t port_id, struct rte_eth_stats *stats)
{
    char text[64];
    if (read_state("event", text)) {
        enum rte_eth_event_type event =
            strcmp(text, "reset") == 0 ? RTE_ETH_EVENT_INTR_RESET : RTE_ETH_EVENT_INTR_RMV;
        if (listeners[event] != NULL)
            listeners[event](port_id, event, listener_argument, NULL);
    }
    *stats = (struct rte_eth_stats){0};
    if (read_state("drops", text))
        stats->imissed = stats->rx_nombuf = strtoull(text, NULL, 10) / 2;
    return 0;
}
