/* TLS 1.3 as a channel, from OpenSSL. Both ends prove that they hold a pre-shared key, and an ephemeral key
 * exchange keeps past sessions secret should that key leak. There are no certificates and no tickets. */
#pragma once

#include "drivers/system/channel.h"
#include "frontier/base/bytes.h"

#define TLS_IDENTITY_SIZE 8
#define TLS_SECRET_SIZE 32

struct tls_key {
    uint8_t identity[TLS_IDENTITY_SIZE]; /* travels in the clear */
    uint8_t secret[TLS_SECRET_SIZE];
};

/* Fills in the secret for the identity that a client offers, or returns false. */
typedef bool tls_key_finder(void *context, struct tls_key *key);

/* Both take over a connected, non-blocking socket. The process must ignore SIGPIPE. */
struct channel *tls_client(int descriptor, const struct tls_key *key);
struct channel *tls_server(int descriptor, tls_key_finder *find_key, void *context);

enum tls_progress {
    TLS_ESTABLISHED,
    TLS_WANTS_INPUT,
    TLS_WANTS_OUTPUT,
    TLS_REFUSED, /* by either end, for the key or for not being TLS 1.3 */
    TLS_CUT_OFF,
};

/* Call it until the channel is established, before any other use. */
enum tls_progress tls_handshake(struct channel *channel);
