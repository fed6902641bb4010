/* Hides what a cluster keeps in etcd, under keys that follow from the nodes' secret. Any thread may use it.
 */
#pragma once

#include "drivers/net/cipher/cipher.h"

#define SEAL_SECRET_SIZE 32

struct seal {
    uint8_t secret[SEAL_SECRET_SIZE];
};

/* Compresses, then encrypts. The result opens only under the same name. */
struct buffer seal_close(const struct seal *self, const char *name, struct slice plain);
/* False for another secret, another name or other bytes. Free `plain` either way. */
bool seal_open(const struct seal *self, const char *name, struct slice sealed, struct buffer *plain);
/* Bytes for some other use, which show nothing of the secret. */
void seal_derive(const struct seal *self, const char *use, uint8_t *output, size_t length);
