#include "dataplane/wire/sender.h"

#define REORDERING_THRESHOLD 3
#define PROBES_BEFORE_COLLAPSE 3
#define COLLAPSE_TIMEOUT_MIN_NS (16 * MILLISECOND) /* a shorter silence may only be a busy core */

static size_t overhead(const struct sender *self)
{
    return DATA_HEADER_SIZE + (self->data_protection != NULL ? CIPHER_TAG_SIZE : 0);
}

static size_t payload_max(const struct sender *self)
{
    return LESSER(self->path.datagram_size - overhead(self), self->ring.size);
}

void sender_init(struct sender *self, struct endpoint peer, uint32_t session, uint16_t core, size_t window,
                 size_t datagram_max)
{
    *self = (struct sender){
        .peer = peer,
        .session = session,
        .core = core,
        .ring = ring_create(window),
        .credit_limit = window,
        .history_size = GREATER(window / KIB, 64),
        .oldest_number = 1,
        .next_number = 1,
    };
    self->history = memory_zeroed(self->history_size, sizeof *self->history);
    path_init(&self->path, datagram_max);
    congestion_init(&self->congestion, payload_max(self), window);
}

void sender_protect(struct sender *self, const uint8_t secret[SESSION_SECRET_SIZE], unsigned generation_bits)
{
    self->data_protection = protection_create(secret, self->core, PACKET_DATA, generation_bits);
    self->ack_protection = protection_create(secret, self->core, PACKET_ACK, generation_bits);
    congestion_pace(&self->congestion);
}

void sender_free(struct sender *self)
{
    protection_destroy(self->data_protection);
    protection_destroy(self->ack_protection);
    free(self->ring.data);
    free(self->history);
    VECTOR_FREE(self->lost);
}

size_t sender_write(struct sender *self, struct slice bytes)
{
    bytes.length = LESSER(bytes.length, sender_room(self));
    if (bytes.length > 0)
        ring_write(&self->ring, self->written, bytes);
    self->written += bytes.length;
    return bytes.length;
}

static struct sent_packet *history_of(const struct sender *self, uint64_t number)
{
    return &self->history[number & (self->history_size - 1)];
}

static bool history_full(const struct sender *self)
{
    return self->next_number - self->oldest_number == self->history_size;
}

static void settle(struct sender *self, struct sent_packet *packet)
{
    packet->settled = true;
    self->bytes_in_flight -= packet->length;
    while (self->oldest_number < self->next_number && history_of(self, self->oldest_number)->settled)
        self->oldest_number++;
}

static void declare_lost(struct sender *self, struct sent_packet *packet, int64_t now_ns)
{
    if (packet->length > 0)
        congestion_on_lost(&self->congestion, packet->sent_ns, now_ns);
    span_set_add(&self->lost, span_of(GREATER(packet->offset, self->acked), packet->offset + packet->length));
    settle(self, packet);
}

static void detect_losses(struct sender *self, int64_t now_ns)
{
    while (self->oldest_number < self->largest_acked) {
        struct sent_packet *oldest = history_of(self, self->oldest_number);
        if (self->oldest_number + REORDERING_THRESHOLD > self->largest_acked &&
            now_ns < oldest->sent_ns + congestion_loss_delay(&self->congestion))
            return;
        if (oldest->offset <= self->acked && self->acked < oldest->offset + oldest->length)
            path_on_head_lost(&self->path, oldest->length + overhead(self), oldest->sent_ns, now_ns);
        declare_lost(self, oldest, now_ns);
    }
}

void sender_on_ack(struct sender *self, const struct packet *ack, int64_t now_ns)
{
    if (ack->number <= self->newest_ack || ack->largest >= self->next_number ||
        (ack->span_count > 0 && ack->spans[ack->span_count - 1].end > self->sent))
        return;
    self->newest_ack = ack->number;
    self->credit_limit = GREATER(self->credit_limit, ack->credit_limit);
    if (ack->span_count > 0 && ack->spans[0].start == 0 && ack->spans[0].end > self->acked) {
        self->acked = ack->spans[0].end;
        path_on_progress(&self->path, now_ns);
    }
    self->congestion.packet_size = payload_max(self);
    span_set_remove_below(&self->lost, self->acked);
    if (ack->largest > self->largest_acked) {
        if (ack->largest >= self->oldest_number)
            congestion_sample_rtt(&self->congestion, now_ns - history_of(self, ack->largest)->sent_ns);
        self->largest_acked = ack->largest;
        self->probes_sent = 0;
        path_on_answer(&self->path);
    }
    const struct span_set received = {(struct span *)ack->spans, ack->span_count};
    for (uint64_t number = self->oldest_number; number <= self->largest_acked; number++) {
        struct sent_packet *packet = history_of(self, number);
        struct span bytes = span_of(packet->offset, packet->offset + packet->length);
        if (!packet->settled && (packet->length == 0 || span_set_covers(&received, bytes))) {
            congestion_on_acked(&self->congestion, packet->length, packet->sent_ns, now_ns);
            settle(self, packet);
        }
    }
    detect_losses(self, now_ns);
}

static bool send_packet(struct sender *self, struct port_queue *queue, uint64_t offset, size_t length,
                        int64_t now_ns)
{
    uint8_t *datagram = queue->prepare(queue);
    if (datagram == NULL)
        return false;
    struct packet packet; /* not zeroed: most of it is for acks */
    packet.kind = PACKET_DATA;
    packet.core = self->core;
    packet.session = self->session;
    packet.number = self->next_number++;
    packet.offset = offset;
    size_t header_size = packet_write(&packet, datagram);
    ring_read(&self->ring, offset, datagram + header_size, length);
    queue->send(queue, &self->peer, protection_seal(self->data_protection, datagram, header_size + length));
    path_on_sent(&self->path, now_ns);
    *history_of(self, packet.number) = (struct sent_packet){offset, now_ns, (uint32_t)length, false};
    self->bytes_in_flight += length;
    self->last_sent_ns = now_ns;
    return true;
}

/* Also while only credit is missing, since the ack that grants it may be lost. */
static int64_t probe_time(const struct sender *self)
{
    bool waiting = self->oldest_number < self->next_number ||
                   (self->sent == self->credit_limit && self->written > self->sent);
    return waiting ? self->last_sent_ns + congestion_probe_timeout(&self->congestion, self->probes_sent)
                   : NEVER;
}

static unsigned send_probe(struct sender *self, struct port_queue *queue, int64_t now_ns)
{
    if (history_full(self))
        declare_lost(self, history_of(self, self->oldest_number), now_ns);
    /* Every other probe is empty, and so passes a path that drops large packets. */
    size_t length = self->probes_sent % 2 == 0 ? LESSER(self->sent - self->acked, payload_max(self)) : 0;
    if (!send_packet(self, queue, self->acked, length, now_ns))
        return 0;
    if (++self->probes_sent >= PROBES_BEFORE_COLLAPSE &&
        congestion_probe_timeout(&self->congestion, self->probes_sent) >= COLLAPSE_TIMEOUT_MIN_NS)
        congestion_collapse(&self->congestion);
    return 1;
}

static bool has_bytes_due(const struct sender *self, bool push)
{
    uint64_t fresh = LESSER(self->written, self->credit_limit) - self->sent;
    return self->lost.count > 0 || fresh >= (push ? 1 : payload_max(self));
}

static bool may_send(const struct sender *self, bool push)
{
    return has_bytes_due(self, push) && self->bytes_in_flight < self->congestion.window &&
           !history_full(self);
}

static bool send_next(struct sender *self, struct port_queue *queue, int64_t now_ns)
{
    if (self->lost.count > 0) {
        struct span lost = self->lost.items[0];
        size_t length = LESSER(lost.end - lost.start, payload_max(self));
        if (!send_packet(self, queue, lost.start, length, now_ns))
            return false;
        span_set_remove_below(&self->lost, lost.start + length);
        self->retransmits++;
        return true;
    }
    size_t length = LESSER(LESSER(self->written, self->credit_limit) - self->sent, payload_max(self));
    if (!send_packet(self, queue, self->sent, length, now_ns))
        return false;
    self->sent += length;
    return true;
}

static unsigned send_burst(struct sender *self, struct port_queue *queue, int64_t now_ns, bool push)
{
    uint64_t before = self->bytes_in_flight;
    int64_t allowance = congestion_allowance(&self->congestion, before, now_ns);
    unsigned packets = 0;
    while (may_send(self, push)) {
        self->awaits_pace = (int64_t)(self->bytes_in_flight - before) >= allowance;
        if (self->awaits_pace || !send_next(self, queue, now_ns))
            break;
        packets++;
    }
    if (packets > 0)
        congestion_on_sent(&self->congestion, self->bytes_in_flight - before, self->bytes_in_flight, now_ns);
    return packets;
}

unsigned sender_transmit(struct sender *self, struct port_queue *queue, int64_t now_ns, bool push)
{
    detect_losses(self, now_ns);
    self->awaits_pace = false;
    unsigned packets = may_send(self, push) ? send_burst(self, queue, now_ns, push) : 0;
    return packets + (now_ns >= probe_time(self) ? send_probe(self, queue, now_ns) : 0);
}

int64_t sender_deadline(const struct sender *self)
{
    int64_t timer_ns =
        self->oldest_number < self->largest_acked
            ? history_of(self, self->oldest_number)->sent_ns + congestion_loss_delay(&self->congestion)
            : probe_time(self);
    return self->awaits_pace ? LESSER(timer_ns, congestion_release_time(&self->congestion)) : timer_ns;
}
