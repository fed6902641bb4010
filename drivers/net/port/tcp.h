/* The kernel's TCP, for control links. Sockets do not block, and break within about 20 s of the peer's host
 * falling silent. A failure is a negative errno. */
#pragma once

#include <netinet/in.h>

#include "drivers/net/port/port.h"

int tcp_listen(const struct endpoint *local);
int tcp_accept(int listener, struct endpoint *peer);
/* The socket becomes writable once tcp_connect_result is known. */
int tcp_connect(const struct endpoint *peer);
int tcp_connect_result(int descriptor);

/* Splits HOST:PORT. Returns the host, which the caller frees, or NULL. */
char *host_and_port_parse(const char *text, uint16_t *port);
/* Blocks. Returns NULL, or why the host has no IPv4 address. */
const char *host_resolve(const char *host, uint32_t *address);

struct sockaddr_in socket_address_of(const struct endpoint *endpoint);
struct endpoint endpoint_of(const struct sockaddr_in *address);
