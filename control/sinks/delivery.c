#include <stdio.h>
#include <time.h>

#include "control/sinks/destination.h"
#include "control/sinks/spool_audit.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/timestamp.h"

#define BACK_OFF_MIN_NS (100 * MILLISECOND)
#define BACK_OFF_MAX_NS (5 * SECOND)
#define WARNING_INTERVAL_NS (60 * SECOND)
#define FIRST_CONTACT_PATIENCE_NS (3 * SECOND)
#define FAILING_PATIENCE_NS (5 * SECOND)
#define SILENT_PATIENCE_NS (30 * SECOND)
#define RESOLVED_FILE_MAX 128

static void lock(struct delivery *self)
{
    pthread_mutex_lock(&self->lock);
}

static void unlock(struct delivery *self)
{
    pthread_mutex_unlock(&self->lock);
}

static void unlock_and_tell(struct delivery *self)
{
    pthread_cond_broadcast(&self->changed);
    unlock(self);
}

void delivery_note_progress(struct delivery *self)
{
    lock(self);
    self->moved_ns = clock_steady_ns();
    unlock(self);
}

void delivery_note_trouble(struct delivery *self, const struct error *trouble)
{
    int64_t now_ns = clock_steady_ns();
    lock(self);
    bool should_warn = now_ns >= self->next_warning_ns && self->is_ready && !self->must_stop;
    if (should_warn)
        self->next_warning_ns = now_ns + WARNING_INTERVAL_NS;
    if (!self->must_stop) {
        self->status.retries++;
        self->status.error = *trouble;
    }
    unlock(self);
    if (should_warn)
        log_warning("%sretrying: %s", self->label, trouble->text);
}

static void note_success(struct delivery *self)
{
    lock(self);
    bool had_warned = self->next_warning_ns != 0;
    self->next_warning_ns = 0;
    self->moved_ns = clock_steady_ns();
    if (self->status.error.kind == ERROR_TRANSIENT)
        self->status.error.kind = ERROR_NONE;
    unlock(self);
    if (had_warned)
        log_info("%sthe sink answers again", self->label);
}

static void fail(struct delivery *self, const struct error *error)
{
    lock(self);
    if (self->status.error.kind != ERROR_FATAL)
        error_set(&self->status.error, ERROR_FATAL, "%s", error->text);
    self->must_stop = true;
    unlock_and_tell(self);
}

bool delivery_retry(struct delivery *self, unsigned *failures, const struct error *error)
{
    if (error->kind != ERROR_TRANSIENT) {
        fail(self, error);
        return false;
    }
    delivery_note_trouble(self, error);
    int64_t longest_ns = LESSER(BACK_OFF_MIN_NS << LESSER(*failures, 16), BACK_OFF_MAX_NS);
    ++*failures;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t wait_ns = until.tv_nsec + longest_ns - (int64_t)(random_id() % (uint64_t)(longest_ns / 2));
    until = (struct timespec){until.tv_sec + wait_ns / SECOND, wait_ns % SECOND};
    lock(self);
    bool was_finishing = self->no_more_files;
    while (!self->must_stop && self->no_more_files == was_finishing &&
           pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    /* Someone has begun to wait for it. */
    if (self->no_more_files != was_finishing)
        *failures = 0;
    unlock(self);
    return !self->must_stop;
}

static bool read_resolved(const struct delivery *self, const struct spooled_file *file, int64_t *wall,
                          struct error *error)
{
    struct buffer contents = {0};
    char text[TIMESTAMP_TEXT_SIZE];
    struct timestamp time = {0};
    bool valid =
        spool_folder_read(self->spool, file, 0, RESOLVED_FILE_MAX, &contents, error) &&
        ((sscanf(buffer_text(&contents), "{\"resolved\":\"%40[0-9.]", text) == 1 &&
          timestamp_parse(text, &time)) ||
         error_set(error, ERROR_FATAL, "%s/%s is damaged; restore it, or remove it and rescan the feed",
                   self->spool, file->path));
    *wall = time.wall;
    buffer_free(&contents);
    return valid;
}

bool delivery_store_record(struct delivery *self, struct error *error)
{
    pthread_mutex_lock(&self->storing);
    buffer_free(&self->stored);
    self->stored = delivery_record_encode(&self->record);
    bool is_stored = delivery_record_write(buffer_slice(&self->stored), self->spool, error);
    pthread_mutex_unlock(&self->storing);
    return is_stored;
}

/* Not by the thread, which may be waiting for a sink that has been down for days. */
void delivery_keep_record(struct delivery *self)
{
    struct error error;
    if (pthread_mutex_trylock(&self->storing) != 0)
        return;
    if (self->stored.length > 0 && !delivery_record_exists(self->spool) &&
        !delivery_record_write(buffer_slice(&self->stored), self->spool, &error))
        fail(self, &error);
    pthread_mutex_unlock(&self->storing);
}

bool delivery_confirm(struct delivery *self, const struct spooled_file *files, size_t count,
                      struct error *error)
{
    struct delivery_record *record = &self->record;
    const struct spooled_file *last = &files[count - 1];
    if (is_resolved_file(last) && !read_resolved(self, last, &record->resolved, error))
        return false;
    spool_folder_prune(self->spool, record->delivered, last->path);
    delivery_record_advance(record, last->path, count);
    if (!delivery_store_record(self, error))
        return false;
    lock(self);
    self->status.resolved = record->resolved;
    self->status.delivered_files += count;
    for (const struct spooled_file *file = files; file <= last; file++)
        self->status.delivered_bytes += file->bytes;
    unlock(self);
    note_success(self);
    for (const struct spooled_file *file = files; file <= last; file++)
        if (!spool_folder_unlink(self->spool, file->path, error))
            return false;
    return true;
}

/* A file that goes in the middle of a round first shows as one that cannot be read. */
static void look_for_loss(struct delivery *self, const struct spooled_files *files)
{
    struct error error;
    VECTOR_EACH (file, *files)
        if (strcmp(file->path, self->record.delivered) > 0 && !spool_audit_file(self->spool, file, &error)) {
            lock(self);
            self->status.error = error;
            self->must_stop = true;
            unlock_and_tell(self);
            return;
        }
}

static void become_ready(struct delivery *self)
{
    self->is_ready = true;
    doorbell_ring(self->bell);
}

static bool connect_to_sink(struct delivery *self, const struct spooled_files *files, struct error *error)
{
    if (!self->destination->connect(self->destination, files, error) || !delivery_store_record(self, error))
        return false;
    become_ready(self);
    return true;
}

/* Returns whether this is the last round. */
static bool begin_round(struct delivery *self, bool should_wait)
{
    lock(self);
    while (should_wait && !self->may_have_files && !self->no_more_files && !self->must_stop)
        pthread_cond_wait(&self->changed, &self->lock);
    self->may_have_files = false;
    bool is_last = self->no_more_files;
    unlock(self);
    return is_last;
}

static void *deliver(void *argument)
{
    struct delivery *self = argument;
    struct destination *destination = self->destination;
    int64_t give_up_ns = clock_steady_ns() + FIRST_CONTACT_PATIENCE_NS;
    unsigned failures = 0;
    for (bool is_connected = false, is_done = false; !is_done && !self->must_stop;) {
        struct error error;
        struct spooled_files files = {0};
        bool is_last = begin_round(self, is_connected);
        bool succeeded = spool_audit(self->spool, self->feed_id, &self->record, &files, &error);
        if (succeeded && !self->must_stop && (!is_last || files.count > 0)) {
            succeeded = (is_connected || connect_to_sink(self, &files, &error)) &&
                        (files.count == 0 || destination->send(destination, &files, &error));
            is_connected = true;
            if (!succeeded)
                look_for_loss(self, &files);
        }
        spooled_files_free(&files);
        is_done = succeeded && is_last;
        if (succeeded) {
            failures = 0;
            if (is_connected && !self->must_stop)
                note_success(self);
            continue;
        }
        destination->disconnect(destination);
        is_connected = false;
        if (!self->is_new && error.kind == ERROR_TRANSIENT)
            become_ready(self);
        /* A sink that a new feed cannot reach is more likely mistyped than down. */
        if (!self->is_ready && !self->must_stop && clock_steady_ns() >= give_up_ns)
            error.kind = ERROR_FATAL;
        delivery_retry(self, &failures, &error);
    }
    destination->disconnect(destination);
    self->has_ended = true;
    doorbell_ring(self->bell);
    return NULL;
}

struct delivery *delivery_open(struct delivery_settings settings, struct error *error)
{
    struct delivery *self = NEW(struct delivery);
    self->spool = text_copy(settings.spool);
    self->label = text_copy(settings.label);
    self->bell = settings.bell;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->storing, NULL);
    pthread_cond_init(&self->changed, NULL);
    struct remote_uri uri;
    if (remote_uri_parse(&uri, settings.uri, error))
        self->destination = uri.kind == REMOTE_S3 ? bucket_open(self, &uri, error)
                                                  : topics_open(self, &uri, settings.compression, error);
    remote_uri_free(&uri);
    if (self->destination == NULL ||
        !delivery_record_adopt(&self->record, self->spool, self->destination->identity, &self->is_new,
                               error)) {
        delivery_close(self);
        return NULL;
    }
    self->record.envelope = settings.envelope;
    self->status.resolved = self->record.resolved;
    self->is_ready = !self->is_new && !settings.looks_first;
    if (!self->is_new)
        self->stored = delivery_record_encode(&self->record);
    return self;
}

void delivery_close(struct delivery *self)
{
    if (self == NULL)
        return;
    delivery_stop(self);
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    if (self->destination != NULL)
        self->destination->destroy(self->destination);
    delivery_record_free(&self->record);
    text_list_free(&self->expected_topics);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    pthread_mutex_destroy(&self->storing);
    buffer_free(&self->stored);
    free(self->spool);
    free(self->label);
    free(self);
}

void delivery_start(struct delivery *self, uint64_t feed_id)
{
    self->feed_id = feed_id;
    self->has_thread = pthread_create(&self->thread, NULL, deliver, self) == 0;
    if (self->has_thread)
        return;
    error_set(&self->status.error, ERROR_FATAL, "cannot start a thread; raise `ulimit -u`");
    self->has_ended = true;
}

void delivery_expect_topics(struct delivery *self, struct text_list topics)
{
    lock(self);
    text_list_free(&self->expected_topics);
    self->expected_topics = topics;
    unlock(self);
}

struct text_list delivery_take_expected_topics(struct delivery *self)
{
    lock(self);
    struct text_list topics = self->expected_topics;
    self->expected_topics = (struct text_list){0};
    unlock(self);
    return topics;
}

void delivery_wake(struct delivery *self)
{
    lock(self);
    self->may_have_files = true;
    unlock_and_tell(self);
}

void delivery_finish(struct delivery *self)
{
    lock(self);
    if (!self->no_more_files)
        self->moved_ns = clock_steady_ns();
    self->no_more_files = true;
    unlock_and_tell(self);
}

void delivery_stop(struct delivery *self)
{
    lock(self);
    self->must_stop = true;
    unlock_and_tell(self);
}

bool delivery_is_ready(const struct delivery *self)
{
    return self->is_ready;
}

bool delivery_has_ended(const struct delivery *self)
{
    return self->has_ended;
}

bool delivery_is_stalled(struct delivery *self, int64_t now_ns)
{
    lock(self);
    int64_t patience_ns = self->status.error.kind != ERROR_NONE ? FAILING_PATIENCE_NS : SILENT_PATIENCE_NS;
    bool is_stalled = now_ns - self->moved_ns >= patience_ns;
    unlock(self);
    return is_stalled;
}

void delivery_read_status(struct delivery *self, struct delivery_status *status)
{
    struct spool_size spooled = {.files = status->spooled_files, .bytes = status->spooled_bytes};
    lock(self);
    *status = self->status;
    unlock(self);
    status->spooled_files = spooled.files;
    status->spooled_bytes = spooled.bytes;
}
