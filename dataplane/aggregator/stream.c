#include "dataplane/aggregator/stream.h"

struct stream *stream_create(const struct command *open, struct feed_writer *writer,
                             struct stream_commons *commons)
{
    struct stream *self = NEW(struct stream);
    receiver_init(&self->receiver, open->session, (uint16_t)writer->core, open->window);
    decoder_init(&self->decoder, open, writer, &commons->workspace);
    self->commons = commons;
    return self;
}

/* Gives back the memory of an oversized record, and the turn to hold one. */
static void forget_partial(struct stream *self)
{
    self->partial.length = 0;
    if (self->commons->assembling != self)
        return;
    self->commons->assembling = NULL;
    buffer_free(&self->partial);
    workspace_trim(&self->commons->workspace);
}

void stream_destroy(struct stream *self)
{
    decoder_free(&self->decoder);
    forget_partial(self);
    buffer_free(&self->partial);
    receiver_free(&self->receiver);
    free(self);
}

static void fail(struct stream *self)
{
    struct report *report = feed_writer_new_report(self->decoder.writer, REPORT_STREAM_FAILED);
    report->session = self->decoder.progress.session;
    report->text = text_copy("its relay sent a record that is malformed or out of order");
    mailbox_post(self->decoder.writer->control, &report->letter);
    self->failed = true;
}

/* Makes room for the partial record, whose header is known. False if that has to wait, or cannot be. */
static bool admit_partial(struct stream *self)
{
    size_t length = record_length(self->partial.data);
    /* An update has two rows, and a scanned line may have an escape for each byte. */
    if (length < RECORD_HEADER_SIZE ||
        length > 2 * self->decoder.writer->output.max_row_bytes + CONTROL_RECORD_MAX) {
        fail(self);
        return false;
    }
    if (length > self->receiver.ring.size) {
        if (self->commons->assembling != NULL && self->commons->assembling != self)
            return false;
        self->commons->assembling = self;
    }
    buffer_reserve(&self->partial, length - self->partial.length);
    return true;
}

static size_t gather(struct stream *self, struct slice bytes, size_t up_to)
{
    size_t taken = LESSER(bytes.length, up_to - LESSER(up_to, self->partial.length));
    buffer_append(&self->partial, bytes.data, taken);
    return taken;
}

static size_t continue_partial(struct stream *self, struct slice bytes)
{
    size_t taken = gather(self, bytes, RECORD_HEADER_SIZE);
    if (self->partial.length < RECORD_HEADER_SIZE || !admit_partial(self))
        return taken;
    size_t length = record_length(self->partial.data);
    taken += gather(self, slice_after(bytes, taken), length);
    if (self->partial.length == length) {
        struct slice record = buffer_slice(&self->partial);
        if (!decoder_apply(&self->decoder, &record))
            fail(self);
        forget_partial(self);
    }
    return taken;
}

size_t stream_consume(struct stream *self, struct slice bytes)
{
    struct feed_writer *writer = self->decoder.writer;
    if (self->failed || !staging_has_room(&writer->staging))
        return 0;
    struct slice rest = bytes;
    size_t sealed = writer->sealed.count;
    while (rest.length > 0 && !self->failed && writer->sealed.count == sealed) {
        if (self->partial.length > 0 || record_whole_length(rest.data, rest.data + rest.length) == 0) {
            rest = slice_after(rest, continue_partial(self, rest));
            if (self->partial.length > 0)
                break;
        } else if (!decoder_apply(&self->decoder, &rest)) {
            fail(self);
        }
    }
    return bytes.length - rest.length;
}
