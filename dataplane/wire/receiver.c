#include "dataplane/wire/receiver.h"

#include "frontier/base/timestamp.h"

/* Beyond this a packet that would open another gap is treated as lost. */
#define GAPS_MAX 1024
#define PACKETS_PER_ACK 32
#define ACK_DELAY_NS (100 * MICROSECOND) /* every release's sender allows for this much */

void receiver_init(struct receiver *self, uint32_t session, uint16_t core, size_t window)
{
    *self = (struct receiver){
        .session = session, .core = core, .ring = ring_create(window), .credit_limit = window};
}

void receiver_protect(struct receiver *self, const uint8_t secret[SESSION_SECRET_SIZE],
                      unsigned generation_bits)
{
    self->data_protection = protection_create(secret, self->core, PACKET_DATA, generation_bits);
    self->ack_protection = protection_create(secret, self->core, PACKET_ACK, generation_bits);
}

void receiver_free(struct receiver *self)
{
    protection_destroy(self->data_protection);
    protection_destroy(self->ack_protection);
    free(self->ring.data);
    VECTOR_FREE(self->received);
}

static uint64_t ordered_end(const struct receiver *self)
{
    return self->received.count > 0 && self->received.items[0].start == 0 ? self->received.items[0].end : 0;
}

enum arrival receiver_admit(struct receiver *self, const struct packet *packet, const struct endpoint *from)
{
    struct span bytes = span_of(packet->offset, packet->offset + packet->bytes.length);
    uint64_t ordered = ordered_end(self);
    if (bytes.end > self->credit_limit || (self->received.count >= GAPS_MAX && bytes.start > ordered))
        return ARRIVAL_BEYOND_CREDIT;
    if (packet->number > self->largest_number) {
        self->largest_number = packet->number;
        self->peer = *from;
    }
    self->unacked++;
    if (LIKELY(self->received.count == 1 && ordered > 0 && bytes.start == ordered && bytes.end > ordered)) {
        self->received.items[0].end = bytes.end;
    } else {
        self->ack_is_urgent = true;
        if (bytes.start == bytes.end || span_set_covers(&self->received, bytes))
            return ARRIVAL_DUPLICATE;
        span_set_add(&self->received, bytes);
    }
    return bytes.start == ordered && ordered == self->consumed ? ARRIVAL_NEXT : ARRIVAL_LATER;
}

void receiver_keep(struct receiver *self, const struct packet *packet)
{
    uint64_t start = GREATER(packet->offset, self->consumed);
    if (start < packet->offset + packet->bytes.length)
        ring_write(&self->ring, start, slice_after(packet->bytes, start - packet->offset));
}

struct slice receiver_peek(const struct receiver *self)
{
    return slice_of(ring_at(&self->ring, self->consumed),
                    LESSER(ordered_end(self) - self->consumed, ring_run(&self->ring, self->consumed)));
}

void receiver_consume(struct receiver *self, size_t length)
{
    self->consumed += length;
}

static bool has_new_credit(const struct receiver *self)
{
    return self->consumed + self->ring.size - self->credit_limit >= self->ring.size / 8;
}

bool receiver_has_news(const struct receiver *self)
{
    return self->unacked > 0 || has_new_credit(self);
}

bool receiver_put_off_ack(struct receiver *self, int64_t now_ns)
{
    if (self->unacked == 0 || self->unacked >= PACKETS_PER_ACK || self->ack_is_urgent || has_new_credit(self))
        return false;
    if (self->ack_due_ns == 0)
        self->ack_due_ns = now_ns + ACK_DELAY_NS;
    return now_ns < self->ack_due_ns;
}

bool receiver_send_ack(struct receiver *self, struct port_queue *queue)
{
    uint8_t *datagram = receiver_has_news(self) ? queue->prepare(queue) : NULL;
    if (datagram == NULL)
        return false;
    struct packet ack; /* not zeroed: most of it is room for spans */
    ack.kind = PACKET_ACK;
    ack.core = self->core;
    ack.session = self->session;
    ack.number = ++self->acks_sent;
    ack.largest = self->largest_number;
    ack.credit_limit = self->credit_limit = self->consumed + self->ring.size;
    ack.span_count = LESSER(self->received.count, ACK_SPANS_MAX);
    /* The first span frees the sender's memory. Of the others, the newest are those it does not know. */
    for (size_t index = 0; index < ack.span_count; index++)
        ack.spans[index] =
            self->received.items[index == 0 ? 0 : self->received.count - ack.span_count + index];
    queue->send(queue, &self->peer,
                protection_seal(self->ack_protection, datagram, packet_write(&ack, datagram)));
    self->unacked = 0;
    self->ack_is_urgent = false;
    self->ack_due_ns = 0;
    return true;
}
