#include "dataplane/aggregator/feed_writer.h"

#define SEALED_FILES_BEFORE_CUT 64

struct feed_writer *feed_writer_create(const struct command *open, uint32_t core, struct flusher *flusher,
                                       struct mailbox *control)
{
    struct feed_writer *self = NEW(struct feed_writer);
    self->id = open->feed;
    self->core = core;
    self->control = control;
    self->output = open->output;
    sink_init(&self->sink, flusher, text_format("%s-%u-", open->text, core), open->output.file_size,
              open->output.async_flush);
    self->sink.compression = open->output.compression;
    return self;
}

void feed_writer_set_output(struct feed_writer *self, struct output_settings output)
{
    self->sink.async_flush = self->output.async_flush = output.async_flush;
}

void feed_writer_close(struct feed_writer *self)
{
    for (size_t slot = 0; slot < self->outlet_slots; slot++) {
        if (self->outlets[slot] != NULL)
            outlet_free(self->outlets[slot]);
        free(self->outlets[slot]);
    }
    free(self->outlets);
    sink_discard_batch(&self->sink, &self->batch);
    VECTOR_EACH (waiting, self->waiting) {
        sink_discard_batch(&self->sink, &waiting->batch);
        report_free(waiting->report);
    }
    VECTOR_FREE(self->waiting);
    self->closing = true;
}

bool feed_writer_finish_closing(struct feed_writer *self)
{
    if (self->sink.account.files > 0)
        return false;
    mailbox_post(self->control, &feed_writer_new_report(self, REPORT_FEED_CLOSED)->letter);
    sink_free(&self->sink);
    free(self);
    return true;
}

static struct outlet **find_slot(const struct feed_writer *self, const char *topic, uint64_t schema)
{
    for (size_t slot = bytes_hash(topic, strlen(topic), schema);; slot++) {
        struct outlet **outlet = &self->outlets[slot & (self->outlet_slots - 1)];
        if (*outlet == NULL || ((*outlet)->schema == schema && strcmp((*outlet)->topic, topic) == 0))
            return outlet;
    }
}

static void grow_outlets(struct feed_writer *self)
{
    struct outlet **old = self->outlets;
    size_t old_slots = self->outlet_slots;
    self->outlet_slots = GREATER(2 * old_slots, 16);
    self->outlets = memory_zeroed(self->outlet_slots, sizeof(struct outlet *));
    for (size_t slot = 0; slot < old_slots; slot++)
        if (old[slot] != NULL)
            *find_slot(self, old[slot]->topic, old[slot]->schema) = old[slot];
    free(old);
}

struct outlet *feed_writer_outlet(struct feed_writer *self, const char *topic, uint64_t schema)
{
    if (2 * self->outlet_count >= self->outlet_slots)
        grow_outlets(self);
    struct outlet **outlet = find_slot(self, topic, schema);
    if (*outlet == NULL) {
        *outlet = NEW(struct outlet);
        outlet_init(*outlet, &self->sink, &self->batch, topic, schema);
        self->outlet_count++;
    }
    return *outlet;
}

struct report *feed_writer_new_report(const struct feed_writer *self, enum report_kind kind)
{
    struct report *report = NEW(struct report);
    *report = (struct report){.kind = kind, .feed = self->id, .core = self->core};
    return report;
}

void feed_writer_queue(struct feed_writer *self, struct report *report, struct batch *batch)
{
    sink_seal_batch(&self->sink, batch);
    *VECTOR_PUSH(self->waiting) = (struct waiting_report){.report = report, .batch = *batch};
    *batch = (struct batch){0};
}

bool feed_writer_should_cut(const struct feed_writer *self)
{
    return self->cut_wanted || self->cut_asked_for ||
           self->batch.count >=
               (self->sink.open.count == 0 ? 1 : SEALED_FILES_BEFORE_CUT + self->sink.open.count);
}

static bool is_durable(struct waiting_report *waiting)
{
    while (waiting->durable < waiting->batch.count &&
           staged_file_is_durable(waiting->batch.items[waiting->durable].file))
        waiting->durable++;
    return waiting->durable == waiting->batch.count;
}

unsigned feed_writer_post(struct feed_writer *self)
{
    unsigned posted = 0;
    for (; self->waiting.count > 0 && is_durable(self->waiting.items); posted++) {
        struct waiting_report first = self->waiting.items[0];
        VECTOR_REMOVE(self->waiting, 0);
        VECTOR_EACH (batched, first.batch) {
            *VECTOR_PUSH(first.report->files) =
                (struct reported_file){text_copy(strrchr(batched->file->path, '/') + 1),
                                       batched->topic,
                                       batched->schema,
                                       batched->rows,
                                       batched->file->stored,
                                       batched->file->checksum};
            staged_file_forget(batched->file);
        }
        VECTOR_FREE(first.batch);
        mailbox_post(self->control, &first.report->letter);
    }
    if (self->sink.account.error.kind != ERROR_NONE && !self->failure_reported) {
        struct report *failure = feed_writer_new_report(self, REPORT_FEED_FAILED);
        failure->text = text_copy(self->sink.account.error.text);
        self->failure_reported = true;
        mailbox_post(self->control, &failure->letter);
        posted++;
    }
    return posted;
}
