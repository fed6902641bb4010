/* One request to another node, in the control socket's protocol, over a TLS connection of its own. It never
 * blocks. */
#pragma once

#include <jansson.h>

#include "drivers/net/tls/tls.h"
#include "drivers/system/doorbell.h"

enum peer_outcome {
    PEER_PENDING,
    PEER_ANSWERED,  /* with `answer` */
    PEER_UNREACHED, /* it has not got the request */
    PEER_SILENT,    /* it may have */
};

struct peer_call {
    enum peer_outcome outcome;
    json_t *answer;
    const char *fault; /* unless it is pending or answered */

    struct channel *channel;
    bool is_connected;
    bool is_secure;
    short events;
    struct buffer output;
    size_t sent;
    struct buffer input;
    int64_t reach_by_ns;
    int64_t answer_by_ns;
};

/* `peer` is IPV4:PORT. Borrows the request. */
struct peer_call peer_call_start(const char *peer, const struct tls_key *key, const json_t *request,
                                 int64_t now_ns, int64_t patience_ns);
void peer_call_free(struct peer_call *self);
enum peer_outcome peer_call_poll(struct peer_call *self, int64_t now_ns);
void peer_call_prepare_sleep(const struct peer_call *self, struct wait_set *set);
/* Of an answered call. A borrowed result, or NULL with the other node's error. */
json_t *peer_call_result(const struct peer_call *self, struct error *error);
