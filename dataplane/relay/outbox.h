/* Writes a relay's records to its streams in one order, and holds that order across barriers.
 * What finds no room waits here, still in the source's memory: no event is pulled until the outbox is clear.
 */
#pragma once

#include "dataplane/wire/link.h"
#include "dataplane/wire/record.h"
#include "dataplane/wire/sender.h"

struct outbox_step {
    bool is_barrier;
    struct barrier barrier;
    unsigned core;
    struct buffer head;
    struct slice parts[3]; /* still to write: the head, and what is borrowed */
};

struct outbox {
    struct link *link;
    uint32_t session;
    struct sender *senders;
    unsigned cores;
    VECTOR(struct outbox_step) steps;
    size_t next_step;
    uint32_t barriers;
    bool at_barrier;         /* it was announced, and is not committed yet */
    uint64_t acks[OPENINGS]; /* by what came of opening them */
    size_t datagram_size;    /* the least that the log has told of */
};

void outbox_init(struct outbox *self, struct link *link, const struct message *start, size_t datagram_max);
void outbox_free(struct outbox *self);

static inline bool outbox_is_clear(const struct outbox *self)
{
    return self->steps.count == 0 && !self->at_barrier;
}

/* `head` starts with a record's header, and is copied. The other two must stay until the outbox is clear. */
void outbox_queue(struct outbox *self, unsigned core, struct slice head, struct slice first,
                  struct slice second);

static inline void outbox_put(struct outbox *self, unsigned core, struct slice head, struct slice first,
                              struct slice second)
{
    size_t length = head.length + first.length + second.length;
    uint8_t *record = outbox_is_clear(self) ? sender_claim(&self->senders[core], length) : NULL;
    if (UNLIKELY(record == NULL)) {
        outbox_queue(self, core, head, first, second);
        return;
    }
    memcpy(record, head.data, head.length);
    if (first.length > 0)
        memcpy(record + head.length, first.data, first.length);
    if (second.length > 0)
        memcpy(record + head.length + first.length, second.data, second.length);
}

/* A record whose body is copied. */
void outbox_put_copy(struct outbox *self, unsigned core, enum record_kind kind, uint32_t slot,
                     struct slice body);
/* To every core. */
void outbox_put_mark(struct outbox *self, struct stream_mark mark);
/* Marks every stream, tells the control core, and holds back what follows until outbox_pass_barrier. */
void outbox_put_barrier(struct outbox *self, struct stream_mark mark, struct barrier barrier);
void outbox_pass_barrier(struct outbox *self);

/* Moves waiting records into the streams. Returns the steps that it finished. */
unsigned outbox_drain(struct outbox *self);

/* Opens a datagram in place. If it is an authentic ack of this session, its stream learns from it. */
void outbox_take_ack(struct outbox *self, const struct datagram *datagram, int64_t now_ns);
/* The packets that were sent again since the last call. */
uint64_t outbox_take_retransmits(struct outbox *self);
/* False, with a transient error that is also logged, once the network has stopped carrying a stream. */
bool outbox_check_paths(struct outbox *self, struct error *error);
