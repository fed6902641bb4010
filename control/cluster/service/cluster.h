/* Makes an appliance a node: joins its member to etcd, to its relays and to its control socket. */
#pragma once

#include "control/appliance/appliance.h"
#include "control/cluster/service/settings.h"
#include "control/relays/listener.h"

/* Borrows the settings. It reaches for nothing yet. */
struct cluster *cluster_create(const struct cluster_settings *settings);
/* For the appliance's settings. */
const struct job_cluster *cluster_for_jobs(const struct cluster *self);
/* Before the appliance's first turn, and once the listener has its keys. Borrows both. */
bool cluster_join(struct cluster *self, struct appliance *appliance, struct relay_listener *listener,
                  struct error *error);
/* Before the appliance is closed, and after that. Both take NULL. */
void cluster_close(struct cluster *self);
void cluster_destroy(struct cluster *self);

/* One turn, after the appliance's. Returns the work done. If the node must not go on, it sets the error and
 * stops the appliance. */
unsigned cluster_poll(struct cluster *self, int64_t now_ns, struct error *error);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t cluster_prepare_sleep(const struct cluster *self, int64_t now_ns, struct wait_set *set);
/* The appliance has stopped, and its feeds are handed over. */
bool cluster_has_left(const struct cluster *self);
