/* The relay's end of a stream. It keeps bytes until they are acknowledged, and sends them within the
 * receiver's credit, the congestion window and the pace. Loss detection and probes follow RFC 9002. */
#pragma once

#include "dataplane/wire/congestion.h"
#include "dataplane/wire/path.h"
#include "dataplane/wire/protection.h"
#include "dataplane/wire/ring.h"
#include "drivers/net/port/port.h"

struct sent_packet {
    uint64_t offset;
    int64_t sent_ns;
    uint32_t length;
    bool settled; /* acknowledged, or given up for lost */
};

struct sender {
    struct endpoint peer;
    uint32_t session;
    uint16_t core;
    struct protection *data_protection; /* both NULL where packets never leave the process */
    struct protection *ack_protection;
    struct path path;

    struct ring ring;
    uint64_t acked; /* acked <= sent <= written <= acked + the ring's size */
    uint64_t sent;
    uint64_t written;
    uint64_t credit_limit;
    struct span_set lost;

    struct sent_packet *history; /* circular, by packet number */
    size_t history_size;
    uint64_t oldest_number;
    uint64_t next_number;
    uint64_t largest_acked;
    uint64_t newest_ack;
    uint64_t bytes_in_flight;
    int64_t last_sent_ns;
    unsigned probes_sent;
    struct congestion congestion;
    bool awaits_pace; /* bytes are due, and only the pace holds them back */
    uint64_t retransmits;
};

/* `window` is a power of two, and the receiver's too. `datagram_max` includes the packet's header. */
void sender_init(struct sender *self, struct endpoint peer, uint32_t session, uint16_t core, size_t window,
                 size_t datagram_max);
/* From now on packets are encrypted and paced, as they cross a network. */
void sender_protect(struct sender *self, const uint8_t secret[SESSION_SECRET_SIZE], unsigned generation_bits);
void sender_free(struct sender *self);

static inline size_t sender_room(const struct sender *self)
{
    return self->ring.size - (size_t)(self->written - self->acked);
}

/* Appends `length` bytes for the caller to fill, or returns NULL if they do not fit in one piece. */
static inline uint8_t *sender_claim(struct sender *self, size_t length)
{
    if (length > LESSER(sender_room(self), ring_run(&self->ring, self->written)))
        return NULL;
    self->written += length;
    return ring_at(&self->ring, self->written - length);
}

/* Appends what fits, and returns how much that was. */
size_t sender_write(struct sender *self, struct slice bytes);

/* Sends what is due, and returns the number of packets. Without `push`, a last short packet waits. */
unsigned sender_transmit(struct sender *self, struct port_queue *queue, int64_t now_ns, bool push);
void sender_on_ack(struct sender *self, const struct packet *ack, int64_t now_ns);
/* When sender_transmit has to run next if no ack comes, or NEVER. */
int64_t sender_deadline(const struct sender *self);
