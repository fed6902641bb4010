/* AES-128-GCM and key derivation, from libraries. One thread owns a key. */
#pragma once

#include "frontier/base/bytes.h"

#define CIPHER_KEY_SIZE 16
#define CIPHER_NONCE_SIZE 12
#define CIPHER_TAG_SIZE 16

/* A message is `clear` bytes that are only authenticated, `hidden` bytes that are also encrypted, and then
 * the tag. Both calls work in place. */
struct cipher_key {
    void (*seal)(struct cipher_key *self, const uint8_t *nonce, uint8_t *message, size_t clear,
                 size_t hidden);
    /* After false, the hidden bytes are rubbish. */
    bool (*open)(struct cipher_key *self, const uint8_t *nonce, uint8_t *message, size_t clear,
                 size_t hidden);
    void (*destroy)(struct cipher_key *self);
};

struct cipher_key *cipher_key_openssl(const uint8_t key[CIPHER_KEY_SIZE]);
/* NULL if the build lacks intel-ipsec-mb, or the CPU lacks what it needs. */
struct cipher_key *cipher_key_ipsec_mb(const uint8_t key[CIPHER_KEY_SIZE]);
struct cipher_key *cipher_key_fastest(const uint8_t key[CIPHER_KEY_SIZE]);

/* HKDF-Expand with SHA-256, for a secret that is already uniformly random. */
void cipher_derive(struct slice secret, struct slice label, uint8_t *output, size_t length);
void cipher_random(uint8_t *output, size_t length);
