#include "dataplane/aggregator/stream.h"

#include "dataplane/wire/record.h"

#define OPEN_FILES_IN_CACHE 64
#define CACHE_LINE 64
#define PREFETCHED_BYTES (5 * CACHE_LINE)

struct stream *stream_create(const struct command *open, struct feed_writer *writer, struct workbench *bench)
{
    struct stream *self = NEW(struct stream);
    receiver_init(&self->receiver, open->session, (uint16_t)writer->core, open->window);
    self->writer = writer;
    self->bench = bench;
    self->source_name = text_copy(open->text);
    self->progress.session = open->session;
    return self;
}

/* Gives back the memory of an oversized record, and the turn to hold one. */
static void forget_partial(struct stream *self)
{
    self->partial.length = 0;
    if (self->bench->assembling != self)
        return;
    self->bench->assembling = NULL;
    buffer_free(&self->partial);
    buffer_free(&self->bench->unescaped);
    buffer_free(&self->bench->reshaped);
    row_encoder_trim(&self->bench->encoder);
}

void stream_destroy(struct stream *self)
{
    VECTOR_EACH (slot, self->slots)
        stream_unbind(self, slot);
    VECTOR_FREE(self->slots);
    forget_partial(self);
    buffer_free(&self->partial);
    receiver_free(&self->receiver);
    log_mark_free(&self->progress.log);
    free(self->source_name);
    free(self);
}

void stream_report(struct stream *self, struct report *cut)
{
    if (self->progress.to_offset > self->progress.from_offset || self->progress.closed) {
        struct stream_progress *copy = VECTOR_PUSH(cut->streams);
        *copy = self->progress;
        copy->log = (struct log_mark){0};
        log_mark_assign(&copy->log, &self->progress.log);
    }
    self->progress.from_offset = self->progress.to_offset;
}

static void fail(struct stream *self)
{
    struct report *report = feed_writer_new_report(self->writer, REPORT_STREAM_FAILED);
    report->session = self->progress.session;
    report->text = text_copy("its relay sent a record that is malformed or out of order");
    mailbox_post(self->writer->control, &report->letter);
    self->failed = true;
}

static inline void apply(struct stream *self, const uint8_t *record, size_t length)
{
    if (LIKELY(stream_apply(self, record, length)))
        self->progress.to_offset += length;
    else
        fail(self);
}

/* Makes room for the partial record, whose header is known. False if that has to wait, or cannot be. */
static bool admit_partial(struct stream *self)
{
    size_t length = record_length(self->partial.data);
    /* An update has two rows, and a scanned line may have an escape for each byte. */
    if (length < RECORD_HEADER_SIZE || length > 2 * self->writer->output.max_row_bytes + CONTROL_RECORD_MAX) {
        fail(self);
        return false;
    }
    if (length > self->receiver.ring.size) {
        if (self->bench->assembling != NULL && self->bench->assembling != self)
            return false;
        self->bench->assembling = self;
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
        apply(self, self->partial.data, length);
        forget_partial(self);
    }
    return taken;
}

/* With many tables each row would wait for its plan and its file's buffer in turn. Here the waits overlap. */
static void prefetch_tables(const struct stream *self, struct slice records)
{
    for (size_t length;
         records.length >= RECORD_HEADER_SIZE &&
         (length = record_length(records.data)) >= RECORD_HEADER_SIZE && length <= records.length;
         records = slice_after(records, length)) {
        uint32_t number = record_slot(records.data);
        const struct slot *slot = number < self->slots.count ? &self->slots.items[number] : NULL;
        const struct block *block = slot != NULL && slot->outlet != NULL ? slot->outlet->block : NULL;
        for (size_t offset = 0; block != NULL && offset < PREFETCHED_BYTES; offset += CACHE_LINE) {
            __builtin_prefetch((const char *)slot->plan + offset);
            __builtin_prefetch(block->data + block->used + offset, 1);
        }
    }
}

size_t stream_consume(struct stream *self, struct slice bytes)
{
    struct feed_writer *writer = self->writer;
    if (self->failed || !sink_has_room(&writer->sink))
        return 0;
    struct slice rest = bytes;
    size_t sealed = writer->batch.count;
    if (self->partial.length > 0)
        rest = slice_after(rest, continue_partial(self, rest));
    if (writer->sink.open.count > OPEN_FILES_IN_CACHE)
        prefetch_tables(self, rest);
    /* It stops after a file is sealed, so that the core can cut there, or wait for the flush. */
    while (rest.length > 0 && self->partial.length == 0 && !self->failed && writer->batch.count == sealed) {
        size_t length = rest.length >= RECORD_HEADER_SIZE ? record_length(rest.data) : 0;
        if (LIKELY(length >= RECORD_HEADER_SIZE && length <= rest.length))
            apply(self, rest.data, length);
        else
            length = continue_partial(self, rest);
        rest = slice_after(rest, length);
    }
    return bytes.length - rest.length;
}
