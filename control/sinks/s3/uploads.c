#include "control/sinks/s3/uploads.h"

#include <pthread.h>

#include "drivers/system/log.h"

#define PART_SIZE_MIN (8 * MIB)
/* Below this, the two more requests of an upload in parts cost more than the overlap gains. */
#define OVERLAPPED_SIZE_MIN MIB

struct batch {
    struct destination_host *delivery;
    const struct spooled_files *files;
    bool follows_a_stop;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t advanced;
    size_t taken;
    size_t confirmed;
    bool has_failed;
};

/* A lane keeps its file until that is confirmed, so only the oldest UPLOAD_LANES can have uploads open. */
struct lane {
    struct batch *batch;
    struct s3_client *client;
    pthread_t thread;
    struct buffer bytes;
    struct error error;

    size_t index;
    const struct spooled_file *file;
    size_t part_size;
    bool goes_in_parts;
    struct s3_upload upload;
    bool may_be_stored;
    bool may_have_uploads; /* that were abandoned */
};

static bool take_file(struct lane *self)
{
    struct batch *batch = self->batch;
    pthread_mutex_lock(&batch->lock);
    bool has_one = batch->taken < batch->files->count && !batch->has_failed;
    self->index = batch->taken++;
    bool has_turn = self->index == batch->confirmed;
    pthread_mutex_unlock(&batch->lock);
    if (!has_one)
        return false;
    self->file = &batch->files->items[self->index];
    bool is_large = self->file->bytes >= OVERLAPPED_SIZE_MIN;
    self->part_size = GREATER(PART_SIZE_MIN, self->file->bytes / S3_PARTS_MAX + 1);
    self->goes_in_parts = has_turn ? self->file->bytes > self->part_size : is_large;
    self->upload.path = self->file->path;
    self->may_be_stored = batch->follows_a_stop && self->index == 0;
    self->may_have_uploads = batch->follows_a_stop && self->index < UPLOAD_LANES && is_large;
    return true;
}

static bool refuse_stopped(struct lane *self)
{
    return error_set(&self->error, ERROR_TRANSIENT, "the delivery has stopped");
}

static bool await_turn(struct lane *self)
{
    struct batch *batch = self->batch;
    pthread_mutex_lock(&batch->lock);
    while (batch->confirmed < self->index && !batch->has_failed)
        pthread_cond_wait(&batch->advanced, &batch->lock);
    bool has_turn = batch->confirmed == self->index;
    pthread_mutex_unlock(&batch->lock);
    return (has_turn && !*batch->delivery->must_stop) || refuse_stopped(self);
}

static void end_turn(struct batch *batch, bool is_confirmed)
{
    pthread_mutex_lock(&batch->lock);
    batch->confirmed += is_confirmed;
    batch->has_failed |= !is_confirmed;
    pthread_cond_broadcast(&batch->advanced);
    pthread_mutex_unlock(&batch->lock);
}

static bool read_part(struct lane *self, uint64_t offset)
{
    const struct destination_host *delivery = self->batch->delivery;
    self->bytes.length = 0;
    return *delivery->must_stop ? refuse_stopped(self)
                                : spool_folder_read(delivery->spool, self->file, offset, self->part_size,
                                                    &self->bytes, &self->error);
}

enum finding {
    FOUND_NOTHING,
    FOUND_SAME,
    FOUND_OTHER
};

static bool read_back(struct lane *self, enum finding *finding)
{
    struct hasher *stored = hasher_start(0);
    struct hasher *spooled = hasher_start(0);
    bool exists = false;
    bool is_read = s3_hash(self->client, self->file->path, stored, &exists, &self->error);
    for (uint64_t offset = 0; is_read && exists && offset < self->file->bytes; offset += self->part_size)
        if ((is_read = read_part(self, offset)))
            hasher_add(spooled, buffer_slice(&self->bytes));
    bool is_same = hasher_finish(stored) == hasher_finish(spooled);
    *finding = !exists ? FOUND_NOTHING : is_same ? FOUND_SAME : FOUND_OTHER;
    return is_read;
}

/* They cost money, but harm nothing else, so a lack of permission does not stop the feed. */
static bool abort_uploads(struct lane *self)
{
    if (!self->may_have_uploads)
        return true;
    if (!s3_abort_uploads(self->client, self->file->path, &self->error)) {
        if (self->error.kind == ERROR_TRANSIENT)
            return false;
        log_warning("%sunfinished uploads may be left: %s", self->batch->delivery->label, self->error.text);
    }
    self->may_have_uploads = false;
    return true;
}

static bool upload_parts(struct lane *self)
{
    struct s3_upload *upload = &self->upload;
    if (upload->id == NULL) {
        if (!abort_uploads(self))
            return false;
        self->may_have_uploads = true;
        if (!s3_upload_begin(self->client, upload, &self->error))
            return false;
    }
    for (uint64_t offset; (offset = upload->etags.count * self->part_size) < self->file->bytes;) {
        if (!read_part(self, offset) ||
            !s3_upload_add(self->client, upload, buffer_slice(&self->bytes), &self->error))
            return false;
        self->batch->delivery->note_progress(self->batch->delivery);
    }
    return true;
}

static bool publish(struct lane *self)
{
    bool is_verified = false;
    self->may_be_stored = true;
    if (self->goes_in_parts
            ? !s3_upload_complete(self->client, &self->upload, &is_verified, &self->error)
            : !s3_put(self->client, self->file->path, buffer_slice(&self->bytes), &is_verified, &self->error))
        return false;
    self->may_have_uploads = false;
    /* If nothing is found, a reader has taken it already. */
    enum finding finding = FOUND_SAME;
    return (is_verified || read_back(self, &finding)) &&
           (finding != FOUND_OTHER ||
            error_set(&self->error, ERROR_TRANSIENT,
                      "the bucket holds other bytes for %s than were sent; check the server if this goes on",
                      self->file->path));
}

/* One attempt, which goes on from where the last one failed. */
static bool try_file(struct lane *self)
{
    enum finding finding = FOUND_NOTHING;
    /* A part's RESOLVED is only recorded. Its leader writes the feed's, once every part has got there. */
    if (self->batch->delivery->record.node != 0 && is_resolved_file(self->file))
        return await_turn(self);
    if (self->may_be_stored && !read_back(self, &finding))
        return false;
    if (finding == FOUND_SAME)
        return abort_uploads(self);
    self->may_be_stored = false;
    return (self->goes_in_parts ? upload_parts(self) : abort_uploads(self) && read_part(self, 0)) &&
           await_turn(self) && publish(self);
}

static bool send_file(struct lane *self)
{
    struct destination_host *delivery = self->batch->delivery;
    bool is_sent = false;
    for (unsigned failures = 0; !is_sent;)
        if (!(is_sent = try_file(self) && delivery->confirm(delivery, self->file, 1, &self->error)) &&
            !delivery->retry(delivery, &failures, &self->error))
            break;
    end_turn(self->batch, is_sent);
    /* If this fails, the next start does it. */
    if (!is_sent && self->upload.id != NULL)
        s3_abort_uploads(self->client, self->file->path, &self->error);
    s3_upload_forget(&self->upload);
    return is_sent;
}

static void *run_lane(void *argument)
{
    struct lane *self = argument;
    while (take_file(self) && send_file(self))
        continue;
    buffer_free(&self->bytes);
    return NULL;
}

bool upload_files(struct destination_host *delivery, struct s3_client *const clients[UPLOAD_LANES],
                  const struct spooled_files *files, bool follows_a_stop)
{
    struct batch batch = {.delivery = delivery,
                          .files = files,
                          .follows_a_stop = follows_a_stop,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .advanced = PTHREAD_COND_INITIALIZER};
    struct lane lanes[UPLOAD_LANES];
    for (size_t index = 0; index < UPLOAD_LANES; index++)
        lanes[index] = (struct lane){.batch = &batch, .client = clients[index]};
    size_t started = 1;
    for (size_t index = 1; index < files->count && started < UPLOAD_LANES; index++)
        if (files->items[index].bytes >= OVERLAPPED_SIZE_MIN &&
            pthread_create(&lanes[started].thread, NULL, run_lane, &lanes[started]) == 0)
            started++;
    run_lane(&lanes[0]);
    while (--started > 0)
        pthread_join(lanes[started].thread, NULL);
    return !batch.has_failed;
}
