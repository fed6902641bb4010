/* A sealed value is a version, a random salt, the hidden bytes and a tag. Its key follows from the salt and
 * the name, and is used once, so the nonce can be fixed. */
#include "drivers/net/cipher/seal.h"

#include <zstd.h>

#define SEAL_VERSION 1
#define SALT_SIZE 16
#define HEADER_SIZE (1 + SALT_SIZE)
#define COMPRESSION_LEVEL 1

static const uint8_t nonce[CIPHER_NONCE_SIZE];

static struct cipher_key *key_of(const struct seal *self, const char *name, const uint8_t header[HEADER_SIZE])
{
    struct buffer label = {0};
    buffer_append(&label, header, HEADER_SIZE);
    buffer_append_text(&label, name);
    uint8_t key[CIPHER_KEY_SIZE];
    cipher_derive(slice_of(self->secret, sizeof self->secret), buffer_slice(&label), key, sizeof key);
    struct cipher_key *cipher = cipher_key_openssl(key);
    explicit_bzero(key, sizeof key);
    buffer_free(&label);
    return cipher;
}

struct buffer seal_close(const struct seal *self, const char *name, struct slice plain)
{
    struct buffer sealed = {0};
    size_t room = ZSTD_compressBound(plain.length);
    uint8_t *header = buffer_reserve(&sealed, HEADER_SIZE + room + CIPHER_TAG_SIZE);
    header[0] = SEAL_VERSION;
    cipher_random(header + 1, SALT_SIZE);
    size_t hidden = ZSTD_compress(header + HEADER_SIZE, room, plain.data, plain.length, COMPRESSION_LEVEL);
    INVARIANT(!ZSTD_isError(hidden));
    struct cipher_key *key = key_of(self, name, header);
    key->seal(key, nonce, header, HEADER_SIZE, hidden);
    key->destroy(key);
    sealed.length = HEADER_SIZE + hidden + CIPHER_TAG_SIZE;
    return sealed;
}

bool seal_open(const struct seal *self, const char *name, struct slice sealed, struct buffer *plain)
{
    if (sealed.length < HEADER_SIZE + CIPHER_TAG_SIZE || sealed.data[0] != SEAL_VERSION)
        return false;
    struct buffer copy = {0};
    buffer_assign(&copy, sealed);
    size_t hidden = sealed.length - HEADER_SIZE - CIPHER_TAG_SIZE;
    struct cipher_key *key = key_of(self, name, copy.data);
    bool is_open = key->open(key, nonce, copy.data, HEADER_SIZE, hidden);
    key->destroy(key);
    if (is_open) {
        size_t length = ZSTD_getFrameContentSize(copy.data + HEADER_SIZE, hidden);
        plain->length = 0;
        plain->length =
            ZSTD_decompress(buffer_reserve(plain, length), length, copy.data + HEADER_SIZE, hidden);
        INVARIANT(plain->length == length);
    }
    buffer_free(&copy);
    return is_open;
}

void seal_derive(const struct seal *self, const char *use, uint8_t *output, size_t length)
{
    cipher_derive(slice_of(self->secret, sizeof self->secret), slice_of(use, strlen(use)), output, length);
}
