#include "dataplane/relay/outbox.h"

#include <inttypes.h>

#include "drivers/system/log.h"

void outbox_init(struct outbox *self, struct link *link, const struct message *start, size_t datagram_max)
{
    *self =
        (struct outbox){.link = link, .session = start->session, .cores = (unsigned)start->start.cores.count};
    self->senders = memory_zeroed(self->cores, sizeof *self->senders);
    for (unsigned core = 0; core < self->cores; core++)
        sender_init(&self->senders[core], start->start.cores.items[core], start->session, (uint16_t)core,
                    start->start.window, datagram_max);
    self->datagram_size = datagram_max;
    if (link->channel->export_secret == NULL)
        return;
    uint8_t secret[SESSION_SECRET_SIZE];
    link->channel->export_secret(link->channel, start->session, secret);
    for (unsigned core = 0; core < self->cores; core++)
        sender_protect(&self->senders[core], secret, GENERATION_BITS);
    explicit_bzero(secret, sizeof secret);
}

static void forget_steps(struct outbox *self)
{
    VECTOR_EACH (step, self->steps)
        buffer_free(&step->head);
    self->steps.count = self->next_step = 0;
}

void outbox_free(struct outbox *self)
{
    if (self->acks[OPENING_MALFORMED] + self->acks[OPENING_UNAUTHENTIC] + self->acks[OPENING_REPLAYED] > 0)
        log_info("session %" PRIu32 " dropped acks: %" PRIu64 " malformed, %" PRIu64 " unauthentic, %" PRIu64
                 " replayed",
                 self->session, self->acks[OPENING_MALFORMED], self->acks[OPENING_UNAUTHENTIC],
                 self->acks[OPENING_REPLAYED]);
    forget_steps(self);
    VECTOR_FREE(self->steps);
    for (unsigned core = 0; core < self->cores; core++)
        sender_free(&self->senders[core]);
    free(self->senders);
    *self = (struct outbox){0};
}

void outbox_queue(struct outbox *self, unsigned core, struct slice head, struct slice first,
                  struct slice second)
{
    struct outbox_step *step = VECTOR_PUSH(self->steps);
    step->core = core;
    buffer_assign(&step->head, head);
    step->parts[0] = buffer_slice(&step->head);
    step->parts[1] = first;
    step->parts[2] = second;
}

void outbox_put_copy(struct outbox *self, unsigned core, enum record_kind kind, uint32_t slot,
                     struct slice body)
{
    struct buffer record = {0};
    record_write_header(buffer_reserve(&record, RECORD_HEADER_SIZE + body.length),
                        RECORD_HEADER_SIZE + body.length, kind, slot);
    record.length = RECORD_HEADER_SIZE;
    buffer_append(&record, body.data, body.length);
    outbox_put(self, core, buffer_slice(&record), slice_of(NULL, 0), slice_of(NULL, 0));
    buffer_free(&record);
}

void outbox_put_mark(struct outbox *self, struct stream_mark mark)
{
    struct buffer body = {0};
    struct codec codec = codec_writer(&body);
    stream_mark_code(&codec, &mark);
    for (unsigned core = 0; core < self->cores; core++)
        outbox_put_copy(self, core, RECORD_MARK, 0, buffer_slice(&body));
    buffer_free(&body);
}

void outbox_put_barrier(struct outbox *self, struct stream_mark mark, struct barrier barrier)
{
    barrier.number = mark.barrier = ++self->barriers;
    outbox_put_mark(self, mark);
    *VECTOR_PUSH(self->steps) = (struct outbox_step){.is_barrier = true, .barrier = barrier};
}

void outbox_pass_barrier(struct outbox *self)
{
    self->at_barrier = false;
}

static bool write_step(struct sender *sender, struct outbox_step *step)
{
    for (struct slice *part = step->parts; part < step->parts + COUNT_OF(step->parts); part++) {
        if (part->length > 0)
            *part = slice_after(*part, sender_write(sender, *part));
        if (part->length > 0)
            return false;
    }
    return true;
}

unsigned outbox_drain(struct outbox *self)
{
    unsigned finished = 0;
    for (; self->next_step < self->steps.count && !self->at_barrier; self->next_step++, finished++) {
        struct outbox_step *step = &self->steps.items[self->next_step];
        if (step->is_barrier) {
            link_send(self->link,
                      &(struct message){MESSAGE_BARRIER, self->session, .barrier = step->barrier});
            self->at_barrier = true;
        } else if (!write_step(&self->senders[step->core], step)) {
            break;
        }
    }
    if (self->next_step == self->steps.count)
        forget_steps(self);
    return finished;
}

void outbox_take_ack(struct outbox *self, const struct datagram *datagram, int64_t now_ns)
{
    struct packet ack;
    if (!packet_parse_header(&ack, slice_of(datagram->data, datagram->length)) || ack.kind != PACKET_ACK) {
        self->acks[OPENING_MALFORMED]++;
        return;
    }
    if (ack.session != self->session || ack.core >= self->cores)
        return;
    struct sender *sender = &self->senders[ack.core];
    enum opening opening = protection_open(sender->ack_protection, datagram->data, datagram->length, &ack);
    self->acks[opening]++;
    if (opening == OPENING_DONE)
        sender_on_ack(sender, &ack, now_ns);
}

uint64_t outbox_take_retransmits(struct outbox *self)
{
    uint64_t total = 0;
    for (struct sender *sender = self->senders; sender < self->senders + self->cores; sender++) {
        total += sender->retransmits;
        sender->retransmits = 0;
    }
    return total;
}

bool outbox_check_paths(struct outbox *self, struct error *error)
{
    for (const struct sender *sender = self->senders; sender < self->senders + self->cores; sender++) {
        if (sender->data_protection == NULL) /* it crosses no network */
            continue;
        if (!path_check(&sender->path, &sender->peer, error)) {
            log_warning("%s", error->text);
            return false;
        }
        if (sender->path.datagram_size < self->datagram_size) {
            log_warning("the path to the appliance drops packets that need an MTU of %zu; trying %zu",
                        self->datagram_size + IP_UDP_HEADERS_SIZE,
                        sender->path.datagram_size + IP_UDP_HEADERS_SIZE);
            self->datagram_size = sender->path.datagram_size;
        }
    }
    return true;
}
