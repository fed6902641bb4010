#include "dataplane/relay/outbox.h"

void outbox_init(struct outbox *self, struct link *link, const struct message *start, size_t datagram_max)
{
    *self =
        (struct outbox){.link = link, .session = start->session, .cores = (unsigned)start->start.cores.count};
    self->senders = memory_zeroed(self->cores, sizeof *self->senders);
    for (unsigned core = 0; core < self->cores; core++)
        sender_init(&self->senders[core], start->start.cores.items[core], start->session, (uint16_t)core,
                    start->start.window, datagram_max);
}

static void forget_steps(struct outbox *self)
{
    VECTOR_EACH (step, self->steps)
        buffer_free(&step->head);
    self->steps.count = self->next_step = 0;
}

void outbox_free(struct outbox *self)
{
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

void outbox_put_barrier(struct outbox *self, struct stream_mark mark, struct message message)
{
    message.kind = MESSAGE_BARRIER;
    message.session = self->session;
    message.barrier = mark.barrier = ++self->barriers;
    outbox_put_mark(self, mark);
    *VECTOR_PUSH(self->steps) = (struct outbox_step){.is_barrier = true, .barrier = message};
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
            link_send(self->link, &step->barrier);
            self->at_barrier = true;
        } else if (!write_step(&self->senders[step->core], step)) {
            break;
        }
    }
    if (self->next_step == self->steps.count)
        forget_steps(self);
    return finished;
}
