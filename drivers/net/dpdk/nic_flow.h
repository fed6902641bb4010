/* Flow rules, which send each core's UDP port to its queue. */
#pragma once

#include "drivers/net/dpdk/nic_queue.h"
#include "frontier/base/error.h"

/* Before the device is configured. It then takes from the kernel only what a rule names. */
bool nic_flow_isolate(uint16_t device, struct error *error);
/* After the device has started. Only an isolated one cannot do without rules. */
bool nic_flow_steer(const struct nic_queue *queues, bool is_isolated, struct error *error);
