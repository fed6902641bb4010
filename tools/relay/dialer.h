/* Opens a control link to the appliance, claims a source on it, and waits until a feed takes it. */
#pragma once

#include "dataplane/wire/claim.h"
#include "drivers/net/tls/tls.h"

/* Who a relay is. Nothing changes it once threads run. */
struct relay_identity {
    struct tls_key key;
    uint64_t instance;
    int64_t started_ns;
};

/* For one address, and all sources. */
struct dialer {
    const struct relay_identity *identity;
    char *host;
    uint16_t port;
    int stopping; /* a descriptor that becomes readable, which ends every wait */
};

struct spare_link {
    struct channel *channel;
    struct endpoint data; /* the appliance's port */
    size_t datagram_max;
    uint8_t version;
};

/* Both block. On failure no channel is left, and the error is fatal if trying again cannot help. */
bool dialer_claim(const struct dialer *self, const char *source, struct spare_link *link,
                  struct error *error);
/* It also returns for a list of nodes, which is to be freed; see node_list_send. That is NULL once a feed has
 * the link. */
bool dialer_await_feed(const struct dialer *self, struct spare_link *link, char **nodes, struct error *error);

/* Sleeps, and returns false if the relay is stopping. */
bool dialer_pause(const struct dialer *self, int64_t duration_ns);
