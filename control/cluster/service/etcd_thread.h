/* The real etcd, as a port. A thread keeps one connection, with a watch on it, and runs the errands. */
#pragma once

#include "control/cluster/member/etcd_port.h"
#include "drivers/etcd/address.h"

/* Borrows the address, and rings the bell for news. A member that is silent for `patience_ns` is left for the
 * next. */
struct etcd_port *etcd_thread_start(const struct etcd_address *address, int64_t patience_ns,
                                    struct doorbell *bell, struct error *error);
/* It takes NULL. */
void etcd_thread_stop(struct etcd_port *port);
