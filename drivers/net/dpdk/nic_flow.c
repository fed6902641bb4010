#include "drivers/net/dpdk/nic_flow.h"

#include <rte_errno.h>
#include <rte_flow.h>

#include "drivers/system/log.h"

static bool cannot_share(const struct rte_flow_error *failure, struct error *error)
{
    return error_set(
        error, ERROR_FATAL,
        "the NIC takes no flow rule (%s), so it cannot be shared with the kernel; name a NIC that "
        "the kernel does not use, or set device = socket",
        failure->message != NULL ? failure->message : rte_strerror(rte_errno));
}

bool nic_flow_isolate(uint16_t device, struct error *error)
{
    struct rte_flow_error failure = {0};
    return rte_flow_isolate(device, 1, &failure) == 0 || cannot_share(&failure, error);
}

/* Some devices validate a rule that they cannot create, so creating is the test. */
static bool add_rule(const struct nic_queue *queue, bool names_vlan, bool names_address,
                     struct rte_flow_error *failure)
{
    const struct rte_flow_item_vlan vlan = {.hdr.vlan_tci = rte_cpu_to_be_16(queue->vlan)};
    const struct rte_flow_item_vlan vlan_mask = {.hdr.vlan_tci = RTE_BE16(RTE_ETHER_MAX_VLAN_ID)};
    const struct rte_flow_item_ipv4 ip = {.hdr.dst_addr = rte_cpu_to_be_32(queue->mbufs.local.address)};
    const struct rte_flow_item_ipv4 ip_mask = {.hdr.dst_addr = UINT32_MAX};
    const struct rte_flow_item_udp udp = {.hdr.dst_port = rte_cpu_to_be_16(queue->mbufs.local.port)};
    const struct rte_flow_item_udp udp_mask = {.hdr.dst_port = UINT16_MAX};
    struct rte_flow_item pattern[5] = {{.type = RTE_FLOW_ITEM_TYPE_ETH}};
    struct rte_flow_item *item = pattern + 1;
    if (names_vlan)
        *item++ = (struct rte_flow_item){RTE_FLOW_ITEM_TYPE_VLAN, .spec = &vlan, .mask = &vlan_mask};
    *item++ = (struct rte_flow_item){RTE_FLOW_ITEM_TYPE_IPV4, .spec = names_address ? &ip : NULL,
                                     .mask = names_address ? &ip_mask : NULL};
    *item++ = (struct rte_flow_item){RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp, .mask = &udp_mask};
    item->type = RTE_FLOW_ITEM_TYPE_END;
    const struct rte_flow_action_queue target = {.index = queue->index};
    const struct rte_flow_action actions[] = {{.type = RTE_FLOW_ACTION_TYPE_QUEUE, .conf = &target},
                                              {.type = RTE_FLOW_ACTION_TYPE_END}};
    return rte_flow_create(queue->device, &(struct rte_flow_attr){.ingress = 1}, pattern, actions, failure) !=
           NULL;
}

/* Intel's devices look past a VLAN tag by themselves, and refuse a rule that names one. */
static bool steer_to(const struct nic_queue *queue, bool is_isolated, struct rte_flow_error *failure)
{
    return queue->receives && ((queue->vlan != 0 && add_rule(queue, true, is_isolated, failure)) ||
                               add_rule(queue, false, is_isolated, failure));
}

bool nic_flow_steer(const struct nic_queue *queues, bool is_isolated, struct error *error)
{
    if (queues->count == 1 && !is_isolated)
        return true;
    struct rte_flow_error failure = {0};
    uint16_t rules = 0;
    while (rules < queues->count && steer_to(&queues[rules], is_isolated, &failure))
        rules++;
    if (rules < queues->count && is_isolated)
        return cannot_share(&failure, error);
    if (rules < queues->count)
        log_info("the device takes no flow rule for some or all cores, so cores hand packets over");
    else
        log_info("flow rules steer each packet to its core%s",
                 is_isolated ? ", and leave the rest to the kernel" : "");
    return true;
}
