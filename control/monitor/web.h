/* What the HTTP port serves: metrics, health and the live page. Clients are served on another thread. All
 * that the control core does for them is to take an overview when that thread asks, and it never waits. */
#pragma once

#include "control/appliance/appliance.h"

/* Until the first poll it answers that the process is starting. */
struct web *web_open(struct appliance *appliance, struct error *error);
void web_close(struct web *self);
/* In each turn of the control core. */
void web_poll(struct web *self, int64_t now_ns);
