/* The control socket's listener and its clients. No client can make it wait, or make it hold more than one
 * request and one answer. */
#pragma once

#include "control/api/switchboard.h"
#include "drivers/system/channel.h"
#include "drivers/system/doorbell.h"

/* Borrows the switchboard. A verb finds who has asked in the request's field "client". */
struct control_server *control_server_open(const char *path, struct switchboard *switchboard,
                                           struct error *error);
void control_server_close(struct control_server *self);

/* Takes over a connection that has come by another way. */
void control_server_admit(struct control_server *self, struct channel *channel, int64_t now_ns);

unsigned control_server_poll(struct control_server *self, int64_t now_ns);
void control_server_prepare_sleep(const struct control_server *self, struct wait_set *set);
/* Whether this client is still connected. Asking also keeps it from being turned out for a newer one. */
bool control_server_keep_client(struct control_server *self, uint64_t client);
