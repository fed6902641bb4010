#include "drivers/net/port/udp_queue.h"

#include <errno.h>
#include <netinet/udp.h>
#include <unistd.h>

#include "drivers/net/port/tcp.h"

#define RUN_BYTES_MAX 65000
#define RUN_PACKETS_MAX 64
#define RUNS_MAX 32
#define OUTGOING_SIZE (128 * KIB)
#define SLOTS 8
#define BULK_SLOT_SIZE (64 * KIB)
#define ACK_SLOT_SIZE (2 * KIB)
#define SOCKET_BUFFER_SIZE (4 * MIB)

/* Packets for one peer, end to end. All but the last are of one size. */
struct run {
    struct sockaddr_in to;
    uint8_t *data;
    size_t length;
    size_t packet_size;
};

struct slot {
    struct sockaddr_in from;
    struct iovec space;
    _Alignas(struct cmsghdr) uint8_t control[2 * CMSG_SPACE(sizeof(uint32_t))];
};

struct udp_queue {
    struct port_queue queue;
    uint32_t stand_in;
    bool segments; /* the kernel and the device do GSO */

    uint8_t *outgoing;
    size_t outgoing_length;
    struct run runs[RUNS_MAX];
    unsigned run_count;
    unsigned runs_sent;

    uint8_t *incoming;
    size_t slot_size;
    struct slot slots[SLOTS];
    struct mmsghdr messages[SLOTS];
    unsigned message_count;
    unsigned next_message;
    size_t next_offset; /* in that message */
};

static void fill_slots(struct udp_queue *self)
{
    for (unsigned index = 0; index < SLOTS; index++) {
        struct slot *slot = &self->slots[index];
        slot->space = (struct iovec){self->incoming + index * self->slot_size, self->slot_size};
        self->messages[index].msg_hdr = (struct msghdr){.msg_name = &slot->from,
                                                        .msg_namelen = sizeof slot->from,
                                                        .msg_iov = &slot->space,
                                                        .msg_iovlen = 1,
                                                        .msg_control = slot->control,
                                                        .msg_controllen = sizeof slot->control};
    }
    int count = recvmmsg(self->queue.descriptor, self->messages, SLOTS, 0, NULL);
    self->message_count = (unsigned)GREATER(count, 0);
    self->next_message = 0;
}

/* Returns the size of the packets that the kernel has joined. */
static size_t read_control(struct udp_queue *self, struct mmsghdr *message)
{
    size_t packet_size = message->msg_len;
    for (struct cmsghdr *item = CMSG_FIRSTHDR(&message->msg_hdr); item != NULL;
         item = CMSG_NXTHDR(&message->msg_hdr, item)) {
        uint32_t value = 0;
        memcpy(&value, CMSG_DATA(item), sizeof value);
        if (item->cmsg_level == SOL_UDP && item->cmsg_type == UDP_GRO && value > 0)
            packet_size = value;
        if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SO_RXQ_OVFL)
            self->queue.overflows = value;
    }
    return packet_size;
}

static unsigned queue_receive(struct port_queue *queue, struct datagram *datagrams)
{
    struct udp_queue *self = (struct udp_queue *)queue;
    if (self->next_message == self->message_count)
        fill_slots(self);
    unsigned count = 0;
    while (count < PORT_BURST && self->next_message < self->message_count) {
        struct mmsghdr *message = &self->messages[self->next_message];
        const struct slot *slot = &self->slots[self->next_message];
        size_t packet_size = read_control(self, message);
        size_t length = LESSER(packet_size, message->msg_len - self->next_offset);
        datagrams[count++] = (struct datagram){endpoint_of(&slot->from),
                                               (uint8_t *)slot->space.iov_base + self->next_offset, length};
        self->next_offset += length;
        if (self->next_offset == message->msg_len) {
            self->next_message++;
            self->next_offset = 0;
        }
    }
    return count;
}

/* Returns 0 or an errno. */
static int send_front(const struct udp_queue *self, struct run *run, size_t length)
{
    _Alignas(struct cmsghdr) uint8_t control[CMSG_SPACE(sizeof(uint16_t))] = {0};
    struct iovec bytes = {run->data, length};
    struct msghdr message = {
        .msg_name = &run->to, .msg_namelen = sizeof run->to, .msg_iov = &bytes, .msg_iovlen = 1};
    if (length > run->packet_size) {
        uint16_t size = (uint16_t)run->packet_size;
        struct cmsghdr *item = message.msg_control = control;
        message.msg_controllen = sizeof control;
        *item = (struct cmsghdr){
            .cmsg_level = SOL_UDP, .cmsg_type = UDP_SEGMENT, .cmsg_len = CMSG_LEN(sizeof size)};
        memcpy(CMSG_DATA(item), &size, sizeof size);
    }
    return sendmsg(self->queue.descriptor, &message, 0) >= 0 ? 0 : errno;
}

/* What the kernel refuses (no route, a firewall, too large) is lost, and the sender deals with it as such. */
static bool queue_flush(struct port_queue *queue)
{
    struct udp_queue *self = (struct udp_queue *)queue;
    while (self->runs_sent < self->run_count) {
        struct run *run = &self->runs[self->runs_sent];
        size_t length = self->segments ? run->length : LESSER(run->length, run->packet_size);
        int failure = send_front(self, run, length);
        if (failure == EAGAIN)
            return false;
        if (failure == EIO && length > run->packet_size) {
            self->segments = false;
            continue;
        }
        run->data += length;
        run->length -= length;
        self->runs_sent += run->length == 0;
    }
    self->runs_sent = self->run_count = 0;
    self->outgoing_length = 0;
    return true;
}

static uint8_t *queue_prepare(struct port_queue *queue)
{
    struct udp_queue *self = (struct udp_queue *)queue;
    bool is_full = self->run_count == RUNS_MAX || self->outgoing_length + queue->payload_max > OUTGOING_SIZE;
    return is_full && !queue_flush(queue) ? NULL : self->outgoing + self->outgoing_length;
}

static bool continues(const struct run *run, const struct sockaddr_in *to, size_t length)
{
    return run->to.sin_addr.s_addr == to->sin_addr.s_addr && run->to.sin_port == to->sin_port &&
           length <= run->packet_size && run->length % run->packet_size == 0 &&
           run->length + length <= LESSER(RUN_BYTES_MAX, RUN_PACKETS_MAX * run->packet_size);
}

static void queue_send(struct port_queue *queue, const struct endpoint *to, size_t length)
{
    struct udp_queue *self = (struct udp_queue *)queue;
    struct sockaddr_in address = socket_address_of(to);
    if (to->address == 0)
        address.sin_addr.s_addr = htonl(self->stand_in);
    if (self->run_count == 0 || !continues(&self->runs[self->run_count - 1], &address, length))
        self->runs[self->run_count++] =
            (struct run){address, self->outgoing + self->outgoing_length, 0, length};
    self->runs[self->run_count - 1].length += length;
    self->outgoing_length += length;
}

static bool set_option(int descriptor, int level, int name, int value)
{
    return setsockopt(descriptor, level, name, &value, sizeof value) == 0;
}

static void tune(int descriptor, bool receives_bulk)
{
    /* Never fragment, and do not believe ICMP: the sender finds the path's MTU by itself. */
    set_option(descriptor, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
    set_option(descriptor, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER_SIZE);
    if (!receives_bulk)
        return;
    set_option(descriptor, SOL_UDP, UDP_GRO, 1);
    set_option(descriptor, SOL_SOCKET, SO_RXQ_OVFL, 1);
    if (!set_option(descriptor, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER_SIZE))
        set_option(descriptor, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER_SIZE);
}

struct port_queue *udp_queue_open(struct udp_settings settings, struct error *error)
{
    int descriptor = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = socket_address_of(&settings.local);
    if (descriptor < 0 || bind(descriptor, (struct sockaddr *)&address, sizeof address) != 0) {
        int failure = errno;
        char place[ENDPOINT_TEXT_SIZE];
        error_set(error, ERROR_FATAL, "cannot open UDP %s: %s; %s", endpoint_format(&settings.local, place),
                  strerror(failure),
                  descriptor < 0 ? "raise `ulimit -n`" : "choose an address of this host and a free port");
        if (descriptor >= 0)
            close(descriptor);
        return NULL;
    }
    tune(descriptor, settings.receives_bulk);
    struct udp_queue *self = NEW(struct udp_queue);
    self->queue = (struct port_queue){.receive = queue_receive,
                                      .prepare = queue_prepare,
                                      .send = queue_send,
                                      .flush = queue_flush,
                                      .payload_max = settings.payload_max,
                                      .descriptor = descriptor,
                                      .wakes_reader = true};
    self->stand_in = settings.stand_in;
    self->segments = set_option(descriptor, SOL_UDP, UDP_SEGMENT, 0);
    self->slot_size = settings.receives_bulk ? BULK_SLOT_SIZE : ACK_SLOT_SIZE;
    self->incoming = memory_zeroed(1, SLOTS * self->slot_size + BYTES_PADDING);
    self->outgoing = memory_resize(NULL, OUTGOING_SIZE);
    return &self->queue;
}

void udp_queue_close(struct port_queue *queue)
{
    struct udp_queue *self = (struct udp_queue *)queue;
    if (self == NULL)
        return;
    close(queue->descriptor);
    free(self->incoming);
    free(self->outgoing);
    free(self);
}

size_t udp_route_payload_max(const struct endpoint *peer, size_t most)
{
    int descriptor = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return most;
    struct sockaddr_in address = socket_address_of(peer);
    int mtu = 0;
    socklen_t size = sizeof mtu;
    bool is_known = connect(descriptor, (struct sockaddr *)&address, sizeof address) == 0 &&
                    getsockopt(descriptor, IPPROTO_IP, IP_MTU, &mtu, &size) == 0 && mtu >= MTU_MIN;
    close(descriptor);
    return is_known ? LESSER((size_t)mtu - IP_UDP_HEADERS_SIZE, most) : most;
}
