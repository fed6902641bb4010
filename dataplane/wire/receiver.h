/* The core's end of a stream. It puts bytes in order, and gives credit only for memory that it has. */
#pragma once

#include "dataplane/wire/protection.h"
#include "dataplane/wire/ring.h"
#include "drivers/net/port/port.h"

struct receiver {
    struct endpoint peer;
    uint32_t session;
    uint16_t core;
    struct protection *data_protection; /* both NULL where packets never leave the process */
    struct protection *ack_protection;

    struct ring ring;
    struct span_set received;
    uint64_t consumed;
    uint64_t credit_limit; /* as last told */
    uint64_t largest_number;
    uint64_t acks_sent;
    unsigned unacked;   /* packets since the last ack */
    bool ack_is_urgent; /* one of them tells of a loss, or is a probe */
    int64_t ack_due_ns; /* 0 until an ack has been put off */
};

enum arrival {
    ARRIVAL_NEXT,  /* its bytes are the next to be consumed, and none wait before them */
    ARRIVAL_LATER, /* it has new bytes, which must wait */
    ARRIVAL_DUPLICATE,
    ARRIVAL_BEYOND_CREDIT,
};

void receiver_init(struct receiver *self, uint32_t session, uint16_t core, size_t window);
/* From now on packets are encrypted. */
void receiver_protect(struct receiver *self, const uint8_t secret[SESSION_SECRET_SIZE],
                      unsigned generation_bits);
void receiver_free(struct receiver *self);

/* Notes a data packet. After ARRIVAL_NEXT or ARRIVAL_LATER the caller must call receiver_keep; after
 * ARRIVAL_NEXT it may first consume bytes straight from the packet, which saves copying them. */
enum arrival receiver_admit(struct receiver *self, const struct packet *packet, const struct endpoint *from);
void receiver_keep(struct receiver *self, const struct packet *packet);

/* The kept bytes that come next in the stream, or the first piece of them. */
struct slice receiver_peek(const struct receiver *self);
void receiver_consume(struct receiver *self, size_t length);

/* Whether an ack is owed, or there is enough new credit to tell. */
bool receiver_has_news(const struct receiver *self);
/* For a core that has more packets to read: whether the ack may wait, so that it covers those too. */
bool receiver_put_off_ack(struct receiver *self, int64_t now_ns);
/* Sends an ack if there is news. Returns whether it did. */
bool receiver_send_ack(struct receiver *self, struct port_queue *queue);
