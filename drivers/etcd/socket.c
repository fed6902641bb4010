#include "drivers/etcd/socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <unistd.h>

#include "drivers/net/port/tcp.h"
#include "drivers/system/clock.h"
#include "frontier/base/timestamp.h"

#define CONNECT_PATIENCE_MAX_NS (5 * SECOND)
#define WAIT_STEP_MS 5
#define HTTP2_PROTOCOL "\2h2"

static bool is_ready(const struct etcd_socket *self, short events, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = self->descriptor, .events = events}, 1, timeout_ms) > 0;
}

bool etcd_socket_wait(struct etcd_socket *self, short events, int64_t deadline_ns)
{
    if (!self->waiter.keeps_waiting(self->waiter.context))
        return error_set(self->error, ERROR_TRANSIENT, "the wait for it was interrupted");
    if (clock_steady_ns() >= deadline_ns)
        return error_set(self->error, ERROR_TRANSIENT, "it does not answer in time");
    is_ready(self, events, WAIT_STEP_MS);
    return true;
}

static int64_t connect_deadline(const struct etcd_socket *self)
{
    return clock_steady_ns() + LESSER(self->waiter.patience_ns, CONNECT_PATIENCE_MAX_NS);
}

static bool connect_to(struct etcd_socket *self, const struct addrinfo *peer)
{
    etcd_socket_close(self);
    self->descriptor = socket(peer->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (self->descriptor < 0 ||
        (connect(self->descriptor, peer->ai_addr, peer->ai_addrlen) != 0 && errno != EINPROGRESS))
        return error_set(self->error, ERROR_TRANSIENT, "%s", strerror(errno));
    setsockopt(self->descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    for (int64_t deadline_ns = connect_deadline(self); !is_ready(self, POLLOUT, 0);)
        if (!etcd_socket_wait(self, POLLOUT, deadline_ns))
            return false;
    int result = tcp_connect_result(self->descriptor);
    return result == 0 || error_set(self->error, ERROR_TRANSIENT, "%s", strerror(-result));
}

static bool connect_to_member(struct etcd_socket *self, const struct etcd_member *member)
{
    struct addrinfo *peers = NULL;
    int failure =
        getaddrinfo(member->host, member->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &peers);
    if (failure != 0)
        return error_set(self->error, ERROR_TRANSIENT, "%s", gai_strerror(failure));
    bool connected = false;
    for (const struct addrinfo *peer = peers; peer != NULL && !connected; peer = peer->ai_next)
        connected = connect_to(self, peer);
    freeaddrinfo(peers);
    if (connected)
        self->error->kind = ERROR_NONE;
    return connected;
}

/* It also empties the thread's queue of errors. */
static const char *tls_reason(void)
{
    unsigned long code = ERR_peek_error();
    ERR_clear_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason != NULL ? reason : "the connection was closed";
}

static bool refuse_file(struct etcd_socket *self, const char *parameter, const char *path,
                        const char *content)
{
    return error_set(self->error, ERROR_FATAL, "cannot use %s=%s: %s; name a PEM file that holds %s",
                     parameter, path, tls_reason(), content);
}

static bool load_files(struct etcd_socket *self, SSL_CTX *context, const struct etcd_address *address)
{
    /* With no passphrase to try, OpenSSL would ask the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (address->cacert == NULL)
        SSL_CTX_set_default_verify_paths(context);
    else if (SSL_CTX_load_verify_file(context, address->cacert) != 1)
        return refuse_file(self, "cacert", address->cacert, "the authority that signed etcd's certificate");
    if (address->cert == NULL)
        return true;
    if (SSL_CTX_use_certificate_chain_file(context, address->cert) != 1)
        return refuse_file(self, "cert", address->cert, "the client's certificate");
    return (SSL_CTX_use_PrivateKey_file(context, address->key, SSL_FILETYPE_PEM) == 1 &&
            SSL_CTX_check_private_key(context) == 1) ||
           refuse_file(self, "key", address->key, "the key of that certificate, unencrypted");
}

static bool prepare_tls(struct etcd_socket *self, const struct etcd_address *address, const char *host)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    INVARIANT(context != NULL && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    bool loaded = load_files(self, context, address);
    self->tls = SSL_new(context);
    SSL_CTX_free(context);
    INVARIANT(self->tls != NULL && SSL_set_fd(self->tls, self->descriptor) == 1 &&
              SSL_set_alpn_protos(self->tls, (const uint8_t *)HTTP2_PROTOCOL, strlen(HTTP2_PROTOCOL)) == 0);
    return loaded &&
           (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(self->tls), host) == 1 ||
            (SSL_set1_host(self->tls, host) == 1 && SSL_set_tlsext_host_name(self->tls, host) == 1) ||
            error_set(self->error, ERROR_FATAL, "TLS cannot take its name: %s", tls_reason()));
}

static ssize_t tls_outcome(struct etcd_socket *self, int result)
{
    int state = result > 0 ? SSL_ERROR_NONE : SSL_get_error(self->tls, result);
    if (state == SSL_ERROR_NONE || state == SSL_ERROR_WANT_READ || state == SSL_ERROR_WANT_WRITE)
        return GREATER(result, 0);
    long verdict = SSL_get_verify_result(self->tls);
    const char *reason = tls_reason();
    if (verdict != X509_V_OK)
        error_set(
            self->error, ERROR_FATAL,
            "its certificate is not trusted: %s; give its authority as cacert=FILE, and a host that the "
            "certificate names",
            X509_verify_cert_error_string(verdict));
    else
        error_set(self->error, ERROR_TRANSIENT, "%s", reason);
    return -1;
}

static bool shake_hands(struct etcd_socket *self)
{
    int64_t deadline_ns = connect_deadline(self);
    for (;;) {
        ERR_clear_error();
        ssize_t outcome = tls_outcome(self, SSL_connect(self->tls));
        if (outcome < 0 && self->error->kind == ERROR_TRANSIENT)
            return error_set(self->error, ERROR_TRANSIENT,
                             "the TLS handshake failed: %s; see that it serves TLS, and whether it wants "
                             "cert=FILE and key=FILE",
                             self->error->text);
        if (outcome != 0)
            return outcome > 0;
        if (!etcd_socket_wait(self, SSL_want_write(self->tls) ? POLLOUT : POLLIN, deadline_ns))
            return false;
    }
}

bool etcd_socket_open(struct etcd_socket *self, const struct etcd_address *address,
                      const struct etcd_member *member, struct etcd_waiter waiter, struct error *error)
{
    *self = (struct etcd_socket){.descriptor = -1, .waiter = waiter, .error = error};
    return connect_to_member(self, member) &&
           (!address->tls || (prepare_tls(self, address, member->host) && shake_hands(self)));
}

void etcd_socket_close(struct etcd_socket *self)
{
    SSL_free(self->tls);
    self->tls = NULL;
    if (self->descriptor >= 0)
        close(self->descriptor);
    self->descriptor = -1;
}

static ssize_t plain_outcome(struct etcd_socket *self, ssize_t result)
{
    if (result > 0 || (result < 0 && (errno == EAGAIN || errno == EINTR)))
        return GREATER(result, 0);
    error_set(self->error, ERROR_TRANSIENT, "%s",
              result == 0 ? "the connection was closed" : strerror(errno));
    return -1;
}

ssize_t etcd_socket_read(struct etcd_socket *self, uint8_t *data, size_t capacity)
{
    if (self->tls == NULL)
        return plain_outcome(self, recv(self->descriptor, data, capacity, 0));
    ERR_clear_error();
    return tls_outcome(self, SSL_read(self->tls, data, (int)capacity));
}

ssize_t etcd_socket_write(struct etcd_socket *self, const uint8_t *data, size_t length)
{
    if (self->tls == NULL)
        return plain_outcome(self, send(self->descriptor, data, length, MSG_NOSIGNAL));
    ERR_clear_error();
    return tls_outcome(self, SSL_write(self->tls, data, (int)length));
}
