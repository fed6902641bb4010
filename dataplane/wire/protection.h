/* Encrypts and authenticates the packets of one direction of one stream, and refuses replays.
 * The header stays readable. Its packet number gives the nonce and the generation, and each generation has
 * a key of its own, derived from the session's secret. */
#pragma once

#include "dataplane/wire/packet.h"
#include "drivers/net/cipher/cipher.h"
#include "drivers/system/channel.h"

#define GENERATION_BITS 22 /* RFC 9001 lets one AES-GCM key seal 2^23 packets */
#define REPLAY_WINDOW 2048 /* a packet that this many have overtaken counts as a replay */

enum opening {
    OPENING_DONE,
    OPENING_MALFORMED,
    OPENING_UNAUTHENTIC,
    OPENING_REPLAYED,
    OPENINGS,
};

/* `direction` is the kind of packet that travels that way. */
struct protection *protection_create(const uint8_t secret[SESSION_SECRET_SIZE], uint16_t core,
                                     enum packet_kind direction, unsigned generation_bits);
void protection_destroy(struct protection *self);

/* Both work in place, and take NULL for a stream that never leaves the process.
 * Sealing adds CIPHER_TAG_SIZE bytes, and returns the new length. */
size_t protection_seal(struct protection *self, uint8_t *datagram, size_t length);
enum opening protection_open(struct protection *self, uint8_t *datagram, size_t length,
                             struct packet *packet);
