/* TCP to one member, with TLS if the address asks for it. Errors are clauses to follow the member's name. */
#pragma once

#include <openssl/types.h>
#include <sys/types.h>

#include "drivers/etcd/address.h"

/* Whoever waits for etcd. */
struct etcd_waiter {
    bool (*keeps_waiting)(void *context); /* asked every few milliseconds; false means give up */
    void *context;
    int64_t patience_ns; /* for a connection, and for a small answer */
};

struct etcd_socket {
    int descriptor;
    SSL *tls;
    struct etcd_waiter waiter;
    struct error *error;
};

/* Waits for the connection. The caller closes it either way. */
bool etcd_socket_open(struct etcd_socket *self, const struct etcd_address *address,
                      const struct etcd_member *member, struct etcd_waiter waiter, struct error *error);
void etcd_socket_close(struct etcd_socket *self);

/* Neither blocks. Each returns the bytes moved, which may be 0, or -1 with an error. */
ssize_t etcd_socket_read(struct etcd_socket *self, uint8_t *data, size_t capacity);
ssize_t etcd_socket_write(struct etcd_socket *self, const uint8_t *data, size_t length);

/* Sleeps briefly, or until one of `events`. Fails past the deadline, and if the waiter has given up. */
bool etcd_socket_wait(struct etcd_socket *self, short events, int64_t deadline_ns);
