/* What the HTTP port serves: metrics, health and the live page. Clients are served on another thread. All
 * that the control core does for them is to take a snapshot when that thread asks, and it never waits. */
#pragma once

#include "control/api/switchboard.h"
#include "control/cores/cores.h"
#include "control/status/table_list.h"

struct web_settings {
    struct endpoint local;
    const struct cores *cores;
    struct doorbell *control_bell;
    json_t *(*take_overview)(void *context); /* a new reference */
    struct table_lists (*take_tables)(void *context);
    void *context;
    struct switchboard *cluster; /* through which the page sees other nodes; NULL outside a cluster */
};

/* Until the first poll it answers that the process is starting. */
struct web *web_open(struct web_settings settings, struct error *error);
void web_close(struct web *self);
/* In each turn of the control core. */
void web_poll(struct web *self, bool is_stopping, int64_t now_ns);
