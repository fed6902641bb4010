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
    staging_init(&self->staging, flusher, text_format("%s-%u-", open->text, core), open->output.file_size,
                 open->output.async_flush);
    self->format = format_of(&open->output.format);
    self->staging.finish = self->format->finish;
    self->staging.compression = open->output.compression;
    return self;
}

void feed_writer_set_output(struct feed_writer *self, struct output_settings output)
{
    self->staging.async_flush = self->output.async_flush = output.async_flush;
}

void feed_writer_close(struct feed_writer *self)
{
    for (size_t place = 0; place < self->file_capacity; place++) {
        if (self->files[place] != NULL)
            file_writer_free(self->files[place]);
        free(self->files[place]);
    }
    free(self->files);
    staging_discard(&self->staging, &self->sealed);
    VECTOR_EACH (waiting, self->waiting) {
        staging_discard(&self->staging, &waiting->sealed);
        report_free(waiting->report);
    }
    VECTOR_FREE(self->waiting);
    self->closing = true;
}

bool feed_writer_finish_closing(struct feed_writer *self)
{
    if (self->staging.account.files > 0)
        return false;
    mailbox_post(self->control, &feed_writer_new_report(self, REPORT_FEED_CLOSED)->letter);
    staging_free(&self->staging);
    free(self);
    return true;
}

static struct file_writer **find_file(const struct feed_writer *self, const char *topic, uint64_t schema)
{
    for (size_t place = bytes_hash(topic, strlen(topic), schema);; place++) {
        struct file_writer **file = &self->files[place & (self->file_capacity - 1)];
        if (*file == NULL || ((*file)->schema == schema && strcmp((*file)->topic, topic) == 0))
            return file;
    }
}

static void grow_files(struct feed_writer *self)
{
    struct file_writer **old = self->files;
    size_t old_capacity = self->file_capacity;
    self->file_capacity = GREATER(2 * old_capacity, 16);
    self->files = memory_zeroed(self->file_capacity, sizeof(struct file_writer *));
    for (size_t place = 0; place < old_capacity; place++)
        if (old[place] != NULL)
            *find_file(self, old[place]->topic, old[place]->schema) = old[place];
    free(old);
}

struct file_writer *feed_writer_file(struct feed_writer *self, const char *topic, uint64_t schema)
{
    if (2 * self->file_count >= self->file_capacity)
        grow_files(self);
    struct file_writer **file = find_file(self, topic, schema);
    if (*file == NULL) {
        *file = NEW(struct file_writer);
        file_writer_init(*file, &self->staging, &self->sealed, topic, schema);
        self->file_count++;
    }
    return *file;
}

struct report *feed_writer_new_report(const struct feed_writer *self, enum report_kind kind)
{
    struct report *report = NEW(struct report);
    *report = (struct report){.kind = kind, .feed = self->id, .core = self->core};
    return report;
}

void feed_writer_queue(struct feed_writer *self, struct report *report, struct sealed_files *sealed)
{
    staging_seal(&self->staging, sealed);
    *VECTOR_PUSH(self->waiting) = (struct waiting_report){.report = report, .sealed = *sealed};
    *sealed = (struct sealed_files){0};
}

bool feed_writer_should_cut(const struct feed_writer *self)
{
    return self->cut_wanted || self->cut_asked_for ||
           self->sealed.count >=
               (self->staging.open.count == 0 ? 1 : SEALED_FILES_BEFORE_CUT + self->staging.open.count);
}

static bool is_durable(struct waiting_report *waiting)
{
    while (waiting->durable < waiting->sealed.count &&
           staged_file_is_durable(waiting->sealed.items[waiting->durable].file))
        waiting->durable++;
    return waiting->durable == waiting->sealed.count;
}

unsigned feed_writer_post(struct feed_writer *self)
{
    unsigned posted = 0;
    for (; self->waiting.count > 0 && is_durable(self->waiting.items); posted++) {
        struct waiting_report first = self->waiting.items[0];
        VECTOR_REMOVE(self->waiting, 0);
        VECTOR_EACH (each, first.sealed) {
            *VECTOR_PUSH(first.report->files) =
                (struct reported_file){text_copy(strrchr(each->file->path, '/') + 1),
                                       each->topic,
                                       each->schema,
                                       each->rows,
                                       each->file->stored,
                                       each->file->checksum};
            staged_file_forget(each->file);
        }
        VECTOR_FREE(first.sealed);
        mailbox_post(self->control, &first.report->letter);
    }
    if (self->staging.account.error.kind != ERROR_NONE && !self->failure_reported) {
        struct report *failure = feed_writer_new_report(self, REPORT_FEED_FAILED);
        failure->text = text_copy(self->staging.account.error.text);
        self->failure_reported = true;
        mailbox_post(self->control, &failure->letter);
        posted++;
    }
    return posted;
}
