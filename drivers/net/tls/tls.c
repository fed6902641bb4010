#include "drivers/net/tls/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <unistd.h>

#define SUITE_NAME "TLS_AES_128_GCM_SHA256"
#define SUITE_NUMBER ((const unsigned char *)"\x13\x01")
#define EXPORTER_LABEL "EXPORTER-tidemark-session"

struct tls_channel {
    struct channel channel;
    SSL *ssl;
    struct tls_key key;
    tls_key_finder *find_key;
    void *finder_context;
};

static SSL_CTX *shared_context;

static SSL_SESSION *session_for(SSL *ssl, const struct tls_key *key)
{
    SSL_SESSION *session = SSL_SESSION_new();
    INVARIANT(session != NULL && SSL_SESSION_set1_master_key(session, key->secret, sizeof key->secret) == 1 &&
              SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, SUITE_NUMBER)) == 1 &&
              SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1);
    return session;
}

static int offer_key(SSL *ssl, const EVP_MD *digest, const unsigned char **identity, size_t *length,
                     SSL_SESSION **session)
{
    (void)digest; /* there is one suite */
    const struct tls_channel *self = SSL_get_app_data(ssl);
    *identity = self->key.identity;
    *length = sizeof self->key.identity;
    *session = session_for(ssl, &self->key);
    return 1;
}

/* With no key the handshake fails, since the server has no certificate to fall back on. */
static int look_up_key(SSL *ssl, const unsigned char *identity, size_t length, SSL_SESSION **session)
{
    struct tls_channel *self = SSL_get_app_data(ssl);
    *session = NULL;
    if (length != sizeof self->key.identity)
        return 1;
    memcpy(self->key.identity, identity, length);
    if (self->find_key(self->finder_context, &self->key))
        *session = session_for(ssl, &self->key);
    return 1;
}

static void create_shared_context(void)
{
    SSL_CTX *context = shared_context = SSL_CTX_new(TLS_method());
    INVARIANT(context != NULL && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
              SSL_CTX_set_ciphersuites(context, SUITE_NAME) == 1 && SSL_CTX_set_num_tickets(context, 0) == 1);
    SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, look_up_key);
}

static SSL *ssl_of(struct channel *channel)
{
    ERR_clear_error();
    return ((struct tls_channel *)channel)->ssl;
}

static ssize_t outcome(const SSL *ssl, int result)
{
    if (result > 0)
        return result;
    int reason = SSL_get_error(ssl, result);
    ERR_clear_error(); /* libpq shares this thread's queue of errors */
    return reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_WANT_WRITE ? 0 : -1;
}

static ssize_t tls_read(struct channel *channel, void *data, size_t capacity)
{
    SSL *ssl = ssl_of(channel);
    return outcome(ssl, SSL_read(ssl, data, (int)LESSER(capacity, INT_MAX)));
}

static ssize_t tls_write(struct channel *channel, const void *data, size_t length)
{
    SSL *ssl = ssl_of(channel);
    return outcome(ssl, SSL_write(ssl, data, (int)LESSER(length, INT_MAX)));
}

static void tls_export_secret(struct channel *channel, uint32_t session, uint8_t secret[SESSION_SECRET_SIZE])
{
    uint8_t context[sizeof session];
    store_le32(context, session);
    INVARIANT(SSL_export_keying_material(ssl_of(channel), secret, SESSION_SECRET_SIZE, EXPORTER_LABEL,
                                         strlen(EXPORTER_LABEL), context, sizeof context, 1) == 1);
}

static void tls_destroy(struct channel *channel)
{
    SSL_free(ssl_of(channel));
    close(channel->descriptor);
    explicit_bzero(channel, sizeof(struct tls_channel));
    free(channel);
}

static struct tls_channel *create(int descriptor)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_shared_context);
    struct tls_channel *self = NEW(struct tls_channel);
    self->channel = (struct channel){tls_read, tls_write, tls_destroy, descriptor, tls_export_secret};
    self->ssl = SSL_new(shared_context);
    INVARIANT(self->ssl != NULL && SSL_set_fd(self->ssl, descriptor) == 1 &&
              SSL_set_app_data(self->ssl, self) == 1);
    return self;
}

struct channel *tls_client(int descriptor, const struct tls_key *key)
{
    struct tls_channel *self = create(descriptor);
    self->key = *key;
    /* No authority is trusted, so a server that answers with a certificate is refused. */
    SSL_set_verify(self->ssl, SSL_VERIFY_PEER, NULL);
    SSL_set_connect_state(self->ssl);
    return &self->channel;
}

struct channel *tls_server(int descriptor, tls_key_finder *find_key, void *context)
{
    struct tls_channel *self = create(descriptor);
    self->find_key = find_key;
    self->finder_context = context;
    SSL_set_accept_state(self->ssl);
    return &self->channel;
}

enum tls_progress tls_handshake(struct channel *channel)
{
    SSL *ssl = ssl_of(channel);
    int result = SSL_do_handshake(ssl);
    if (result == 1)
        return SSL_session_reused(ssl) == 1 ? TLS_ESTABLISHED : TLS_REFUSED;
    int reason = SSL_get_error(ssl, result);
    bool ended = ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
    ERR_clear_error();
    return reason == SSL_ERROR_WANT_READ       ? TLS_WANTS_INPUT
           : reason == SSL_ERROR_WANT_WRITE    ? TLS_WANTS_OUTPUT
           : reason == SSL_ERROR_SSL && !ended ? TLS_REFUSED
                                               : TLS_CUT_OFF;
}
