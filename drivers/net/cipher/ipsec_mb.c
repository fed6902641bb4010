#include "drivers/net/cipher/cipher.h"

#ifdef HAVE_IPSEC_MB

#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>
#include <pthread.h>

struct ipsec_key {
    struct cipher_key key;
    _Alignas(64) struct gcm_key_data schedule;
};

/* The direct GCM calls use it only as a table of functions, so all threads share one. */
static IMB_MGR *manager;

static void choose_functions(void)
{
    if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("pclmul") ||
        !__builtin_cpu_supports("sse4.2"))
        return;
    manager = alloc_mb_mgr(0);
    if (manager != NULL)
        init_mb_mgr_auto(manager, NULL);
}

static void key_seal(struct cipher_key *key, const uint8_t *nonce, uint8_t *message, size_t clear,
                     size_t hidden)
{
    struct gcm_context_data context;
    uint8_t *text = message + clear;
    IMB_AES128_GCM_ENC(manager, &((struct ipsec_key *)key)->schedule, &context, text, text, hidden, nonce,
                       message, clear, text + hidden, CIPHER_TAG_SIZE);
}

static bool key_open(struct cipher_key *key, const uint8_t *nonce, uint8_t *message, size_t clear,
                     size_t hidden)
{
    struct gcm_context_data context;
    uint8_t tag[CIPHER_TAG_SIZE];
    uint8_t *text = message + clear;
    IMB_AES128_GCM_DEC(manager, &((struct ipsec_key *)key)->schedule, &context, text, text, hidden, nonce,
                       message, clear, tag, sizeof tag);
    return CRYPTO_memcmp(tag, text + hidden, sizeof tag) == 0;
}

static void key_destroy(struct cipher_key *key)
{
    explicit_bzero(key, sizeof(struct ipsec_key));
    free(key);
}

struct cipher_key *cipher_key_ipsec_mb(const uint8_t key[CIPHER_KEY_SIZE])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_functions);
    if (manager == NULL)
        return NULL;
    struct ipsec_key *self = memory_aligned(_Alignof(struct ipsec_key), sizeof *self);
    self->key = (struct cipher_key){key_seal, key_open, key_destroy};
    IMB_AES128_GCM_PRE(manager, key, &self->schedule);
    return &self->key;
}

#else

struct cipher_key *cipher_key_ipsec_mb(const uint8_t key[CIPHER_KEY_SIZE])
{
    (void)key;
    return NULL;
}

#endif
