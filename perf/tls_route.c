/* The kernel's TCP with OpenSSL's TLS 1.3 and AES-128-GCM, as a careful tool would use them: epoll, and reads
 * ahead into a large buffer. Each TLS record is decrypted straight into a packet without a tag, for the same
 * aggregator. Its acks go nowhere, since TCP has its own. */
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "dataplane/wire/protection.h"
#include "drivers/net/port/tcp.h"
#include "perf/route.h"

#define RECORD_MAX (16 * KIB)
#define RECORDS_PER_TURN 8
#define READ_AHEAD (64 * KIB)
#define SOCKET_BUFFER_SIZE (4 * MIB)

struct connection {
    SSL *relay;
    SSL *core;
    struct packet next; /* the header for its next record */
};

struct tls_route {
    struct port_queue queue;
    struct route route;
    struct veth *veth;
    struct connection connections[ROUTE_RELAYS_MAX];
    unsigned connection_count;
    struct epoll_event ready[ROUTE_RELAYS_MAX];
    int ready_count;
    uint8_t packets[RECORDS_PER_TURN][DATA_HEADER_SIZE + RECORD_MAX + BYTES_PADDING];
    uint8_t ack[MTU_MIN];
};

static struct tls_route self;

static unsigned port_receive(struct port_queue *queue, struct datagram *datagrams)
{
    if (self.ready_count <= 0)
        self.ready_count = epoll_wait(queue->descriptor, self.ready, ROUTE_RELAYS_MAX, 0);
    unsigned count = 0;
    while (count < RECORDS_PER_TURN && self.ready_count > 0) {
        struct connection *connection = self.ready[self.ready_count - 1].data.ptr;
        uint8_t *packet = self.packets[count];
        int length = SSL_read(connection->core, packet + DATA_HEADER_SIZE, RECORD_MAX);
        /* What is still in the socket, epoll will tell again. */
        self.ready_count -= length <= 0 || !SSL_has_pending(connection->core);
        if (length <= 0)
            continue;
        connection->next.number++;
        datagrams[count++] = (struct datagram){
            .data = packet, .length = packet_write(&connection->next, packet) + (size_t)length};
        connection->next.offset += (size_t)length;
    }
    return count;
}

static uint8_t *port_prepare(struct port_queue *queue)
{
    (void)queue;
    return self.ack;
}

static void port_send(struct port_queue *queue, const struct endpoint *to, size_t length)
{
    (void)queue, (void)to, (void)length;
}

static bool port_flush(struct port_queue *queue)
{
    (void)queue;
    return true;
}

static void route_send(struct route *route, unsigned relay, struct slice bytes)
{
    (void)route;
    INVARIANT(SSL_write(self.connections[relay].relay, bytes.data, (int)bytes.length) == (int)bytes.length);
}

static unsigned route_settle(struct route *route)
{
    (void)route;
    for (unsigned index = 0; index < self.connection_count; index++)
        for (int unsent = 1; unsent > 0;) {
            INVARIANT(ioctl(SSL_get_fd(self.connections[index].relay), SIOCOUTQNSD, &unsent) == 0);
            if (unsent > 0 || index + 1 == self.connection_count)
                veth_settle(self.veth);
        }
    return 0;
}

static unsigned find_key(SSL *ssl, const char *identity, unsigned char *key, unsigned room)
{
    (void)ssl, (void)identity, (void)room;
    memset(key, 1, SESSION_SECRET_SIZE);
    return SESSION_SECRET_SIZE;
}

static unsigned offer_key(SSL *ssl, const char *hint, char *identity, unsigned identity_room,
                          unsigned char *key, unsigned room)
{
    snprintf(identity, identity_room, "relay");
    return find_key(ssl, hint, key, room);
}

static SSL_CTX *create_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    INVARIANT(context != NULL && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
              SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") == 1 &&
              SSL_CTX_set_num_tickets(context, 0) == 1);
    SSL_CTX_set_psk_client_callback(context, offer_key);
    SSL_CTX_set_psk_server_callback(context, find_key);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD);
    return context;
}

static void set_option(int descriptor, int level, int name, int value)
{
    INVARIANT(setsockopt(descriptor, level, name, &value, sizeof value) == 0);
}

static SSL *wrap(SSL_CTX *context, int descriptor)
{
    SSL *ssl = SSL_new(context);
    INVARIANT(ssl != NULL && fcntl(descriptor, F_SETFL, O_NONBLOCK) == 0 && SSL_set_fd(ssl, descriptor) == 1);
    set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(descriptor, SOL_SOCKET, SO_SNDBUFFORCE, SOCKET_BUFFER_SIZE);
    return ssl;
}

static bool is_established(SSL *ssl, int result)
{
    INVARIANT(result == 1 || SSL_get_error(ssl, result) == SSL_ERROR_WANT_READ);
    return result == 1;
}

static void connect_relay(SSL_CTX *context, int listener, const struct sockaddr_in *core)
{
    struct connection *connection = &self.connections[self.connection_count++];
    int descriptor = veth_relay_socket(self.veth, SOCK_STREAM);
    INVARIANT(connect(descriptor, (const struct sockaddr *)core, sizeof *core) == 0);
    *connection = (struct connection){wrap(context, descriptor),
                                      wrap(context, accept4(listener, NULL, NULL, SOCK_CLOEXEC)),
                                      {.kind = PACKET_DATA, .session = self.connection_count}};
    do {
        is_established(connection->relay, SSL_connect(connection->relay));
        veth_settle(self.veth);
    } while (!is_established(connection->core, SSL_accept(connection->core)));
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    INVARIANT(epoll_ctl(self.queue.descriptor, EPOLL_CTL_ADD, SSL_get_fd(connection->core), &event) == 0);
}

struct route *tls_route_open(struct veth *veth, unsigned relays)
{
    self.queue = (struct port_queue){.receive = port_receive,
                                     .prepare = port_prepare,
                                     .send = port_send,
                                     .flush = port_flush,
                                     .payload_max = sizeof self.ack,
                                     .descriptor = epoll_create1(EPOLL_CLOEXEC)};
    self.route = (struct route){&self.queue, route_send, route_settle};
    self.veth = veth;
    struct sockaddr_in core = socket_address_of(&CORE_ENDPOINT);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    INVARIANT(listener >= 0);
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(listener, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER_SIZE);
    INVARIANT(bind(listener, (struct sockaddr *)&core, sizeof core) == 0 && listen(listener, 1) == 0);
    SSL_CTX *context = create_context();
    while (self.connection_count < relays)
        connect_relay(context, listener, &core);
    return &self.route;
}
