#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

#include "drivers/net/cipher/cipher.h"

struct openssl_key {
    struct cipher_key key;
    EVP_CIPHER_CTX *context;
};

static EVP_CIPHER_CTX *transform(struct cipher_key *key, const uint8_t *nonce, uint8_t *message, size_t clear,
                                 size_t hidden, bool encrypt)
{
    EVP_CIPHER_CTX *context = ((struct openssl_key *)key)->context;
    int length = 0;
    INVARIANT(EVP_CipherInit_ex(context, NULL, NULL, NULL, nonce, encrypt) == 1 &&
              EVP_CipherUpdate(context, NULL, &length, message, (int)clear) == 1 &&
              EVP_CipherUpdate(context, message + clear, &length, message + clear, (int)hidden) == 1);
    return context;
}

static void key_seal(struct cipher_key *key, const uint8_t *nonce, uint8_t *message, size_t clear,
                     size_t hidden)
{
    EVP_CIPHER_CTX *context = transform(key, nonce, message, clear, hidden, true);
    uint8_t *tag = message + clear + hidden;
    int length = 0;
    INVARIANT(EVP_CipherFinal_ex(context, tag, &length) == 1 &&
              EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, CIPHER_TAG_SIZE, tag) == 1);
}

static bool key_open(struct cipher_key *key, const uint8_t *nonce, uint8_t *message, size_t clear,
                     size_t hidden)
{
    EVP_CIPHER_CTX *context = transform(key, nonce, message, clear, hidden, false);
    uint8_t *tag = message + clear + hidden;
    int length = 0;
    return EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, CIPHER_TAG_SIZE, tag) == 1 &&
           EVP_CipherFinal_ex(context, tag, &length) == 1;
}

static void key_destroy(struct cipher_key *key)
{
    EVP_CIPHER_CTX_free(((struct openssl_key *)key)->context);
    free(key);
}

struct cipher_key *cipher_key_openssl(const uint8_t key[CIPHER_KEY_SIZE])
{
    struct openssl_key *self = NEW(struct openssl_key);
    *self = (struct openssl_key){{key_seal, key_open, key_destroy}, EVP_CIPHER_CTX_new()};
    INVARIANT(self->context != NULL &&
              EVP_CipherInit_ex(self->context, EVP_aes_128_gcm(), NULL, key, NULL, 1) == 1);
    return &self->key;
}

struct cipher_key *cipher_key_fastest(const uint8_t key[CIPHER_KEY_SIZE])
{
    struct cipher_key *fast = cipher_key_ipsec_mb(key);
    return fast != NULL ? fast : cipher_key_openssl(key);
}

void cipher_derive(struct slice secret, struct slice label, uint8_t *output, size_t length)
{
    int mode = EVP_KDF_HKDF_MODE_EXPAND_ONLY;
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_int(OSSL_KDF_PARAM_MODE, &mode),
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", 0),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, (void *)secret.data, secret.length),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_INFO, (void *)label.data, label.length),
        OSSL_PARAM_construct_end(),
    };
    EVP_KDF *function = EVP_KDF_fetch(NULL, "HKDF", NULL);
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(function);
    INVARIANT(context != NULL && EVP_KDF_derive(context, output, length, parameters) == 1);
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(function);
}

void cipher_random(uint8_t *output, size_t length)
{
    INVARIANT(RAND_priv_bytes(output, (int)length) == 1);
}
