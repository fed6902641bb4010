#include "control/sinks/delivery.h"

#include <pthread.h>
#include <time.h>

#include "control/sinks/sinks.h"
#include "control/spool/audit.h"
#include "control/spool/backlog.h"
#include "drivers/source/source.h"
#include "drivers/system/log.h"
#include "frontier/base/timestamp.h"

#define BACK_OFF_MIN_NS (100 * MILLISECOND)
#define BACK_OFF_MAX_NS (5 * SECOND)
#define WARNING_INTERVAL_NS (60 * SECOND)
#define FIRST_CONTACT_PATIENCE_NS (3 * SECOND)
#define FAILING_PATIENCE_NS (5 * SECOND)
#define SILENT_PATIENCE_NS (30 * SECOND)
#define RESOLVED_FILE_MAX 128

struct back_off {
    int64_t until_ns;
    bool was_finishing;
};

struct delivery {
    struct destination_host host; /* its must_stop is set under the lock */
    char *root;
    char *label;
    char *uri;
    struct destination *destination; /* NULL if it runs a takeover */
    struct takeover *takeover;
    struct keeper *keeper; /* may be NULL */
    struct doorbell *bell;
    const struct delivery_runner *runner;
    void *started;
    atomic_bool is_ready;
    atomic_bool has_connected;
    atomic_bool has_ended;

    /* The steps' own. */
    bool is_connected;
    unsigned failures; /* in a row */
    struct back_off back_off;
    int64_t give_up_ns;
    int64_t round_high_water;
    const struct spooled_files *round_files;

    pthread_mutex_t storing;
    struct buffer stored; /* the record's file, under that lock; empty until it has one */

    pthread_mutex_t lock; /* guards all that follows */
    pthread_cond_t changed;
    struct backlog backlog;
    bool may_have_files;
    bool no_more_files;
    struct text_list expected_topics;
    struct completeness complete; /* after the backlog */
    int64_t high_water;           /* likewise; 0 until a commit has told of one */
    struct completeness reached;  /* in the sink; empty once it has been taken */
    bool has_reached_more;
    bool has_new_tables; /* in the status */
    struct delivery_status status;
    int64_t moved_ns;
    int64_t next_warning_ns; /* 0 unless it has warned, and not yet said that all is well again */
};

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

static void note_movement(void *delivery)
{
    struct delivery *self = delivery;
    lock(self);
    self->moved_ns = self->runner->steady_ns();
    unlock(self);
}

static void note_trouble(struct destination_host *host, const struct error *trouble)
{
    struct delivery *self = (struct delivery *)host;
    int64_t now_ns = self->runner->steady_ns();
    lock(self);
    bool should_warn = now_ns >= self->next_warning_ns && self->is_ready && !self->host.must_stop;
    if (should_warn)
        self->next_warning_ns = now_ns + WARNING_INTERVAL_NS;
    if (!self->host.must_stop) {
        self->status.retries++;
        self->status.error = *trouble;
        self->status.awaits_writer = false;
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
    self->moved_ns = self->runner->steady_ns();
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
    self->host.must_stop = true;
    unlock_and_tell(self);
}

/* Shows the sink that its writer lives, and stops the delivery if there is another. */
static void beat(struct delivery *self)
{
    struct error error;
    if (self->keeper != NULL && !tenure_beat(&self->keeper->tenure, &error))
        fail(self, &error);
}

static void note_progress(struct destination_host *host)
{
    note_movement(host);
    beat((struct delivery *)host);
}

/* Counts the failure, and says for how long to back off. An error that is not transient stops it. */
static struct back_off note_failure(struct delivery *self, unsigned *failures, const struct error *error)
{
    if (error->kind != ERROR_TRANSIENT) {
        fail(self, error);
        return (struct back_off){0};
    }
    note_trouble(&self->host, error);
    int64_t longest_ns = LESSER(BACK_OFF_MIN_NS << LESSER(*failures, 16), BACK_OFF_MAX_NS);
    ++*failures;
    int64_t wait_ns = longest_ns - (int64_t)(self->runner->random_id() % (uint64_t)(longest_ns / 2));
    lock(self);
    struct back_off back_off = {self->runner->steady_ns() + wait_ns, self->no_more_files};
    unlock(self);
    return back_off;
}

/* Under the lock, as are the next two. It is cut short once someone has begun to wait for the delivery. */
static int64_t back_off_end(const struct delivery *self, struct back_off back_off)
{
    return self->host.must_stop || self->no_more_files != back_off.was_finishing ? 0 : back_off.until_ns;
}

static int64_t due_ns(const struct delivery *self)
{
    if (!self->is_connected)
        return back_off_end(self, self->back_off);
    if (self->may_have_files || self->no_more_files || self->host.must_stop)
        return 0;
    return self->keeper != NULL ? tenure_beat_due(&self->keeper->tenure) : NEVER;
}

/* Until then, or until something changes. Returns false if that time has come already. */
static bool sleep_until(struct delivery *self, int64_t until_ns)
{
    if (until_ns <= self->runner->steady_ns())
        return false;
    pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC,
                           &(struct timespec){until_ns / SECOND, until_ns % SECOND});
    return true;
}

static bool retry(struct destination_host *host, unsigned *failures, const struct error *error)
{
    struct delivery *self = (struct delivery *)host;
    struct back_off back_off = note_failure(self, failures, error);
    lock(self);
    while (sleep_until(self, back_off_end(self, back_off)))
        continue;
    if (self->no_more_files != back_off.was_finishing)
        *failures = 0;
    unlock(self);
    beat(self);
    return !self->host.must_stop;
}

static bool read_resolved(const struct delivery *self, const struct spooled_file *file, int64_t *wall,
                          struct error *error)
{
    struct buffer contents = {0};
    char text[TIMESTAMP_TEXT_SIZE];
    struct timestamp time = {0};
    bool valid =
        spool_folder_read(self->host.spool, file, 0, RESOLVED_FILE_MAX, &contents, error) &&
        ((sscanf(buffer_text(&contents), "{\"resolved\":\"%40[0-9.]", text) == 1 &&
          timestamp_parse(text, &time)) ||
         error_set(error, ERROR_FATAL, "%s/%s is damaged; restore it, or remove it and rescan the feed",
                   self->root, file->path));
    *wall = time.wall;
    buffer_free(&contents);
    return valid;
}

static bool store_record(struct destination_host *host, struct error *error)
{
    struct delivery *self = (struct delivery *)host;
    pthread_mutex_lock(&self->storing);
    buffer_free(&self->stored);
    self->stored = delivery_record_encode(&self->host.record);
    bool is_stored = delivery_record_write(buffer_slice(&self->stored), self->host.spool, error);
    pthread_mutex_unlock(&self->storing);
    return is_stored;
}

/* Not in a step, which may be waiting for a sink that has been down for days. */
void delivery_keep_record(struct delivery *self)
{
    struct error error;
    if (pthread_mutex_trylock(&self->storing) != 0)
        return;
    if (self->stored.length > 0 && !delivery_record_exists(self->host.spool) &&
        !delivery_record_write(buffer_slice(&self->stored), self->host.spool, &error))
        fail(self, &error);
    pthread_mutex_unlock(&self->storing);
}

static bool confirm(struct destination_host *host, const struct spooled_file *files, size_t count,
                    struct error *error)
{
    struct delivery *self = (struct delivery *)host;
    struct delivery_record *record = &self->host.record;
    const struct spooled_file *last = &files[count - 1];
    if (is_resolved_file(last) && !read_resolved(self, last, &record->resolved, error))
        return false;
    spool_folder_prune(self->host.spool, record->delivered, last->path);
    delivery_record_advance(record, last->path, count);
    if (!store_record(&self->host, error))
        return false;
    lock(self);
    if (self->destination->tend == NULL)
        self->status.resolved = record->resolved;
    self->status.delivered_files += count;
    for (const struct spooled_file *file = files; file <= last; file++)
        self->status.delivered_bytes += file->bytes;
    unlock(self);
    note_success(self);
    for (const struct spooled_file *file = files; file <= last; file++)
        if (!spool_folder_unlink(self->host.spool, file->path, error))
            return false;
    lock(self);
    backlog_advance(&self->backlog, last->path);
    unlock(self);
    beat(self);
    return true;
}

/* A file that goes in the middle of a round first shows as one that cannot be read. */
static void look_for_loss(struct delivery *self, const struct spooled_files *files)
{
    struct error error;
    VECTOR_EACH (file, *files)
        if (strcmp(file->path, self->host.record.delivered) > 0 &&
            !spool_audit_file(self->host.spool, file, &error)) {
            lock(self);
            self->status.error = error;
            self->host.must_stop = true;
            unlock_and_tell(self);
            return;
        }
}

static void become_ready(struct delivery *self)
{
    self->is_ready = true;
    doorbell_ring(self->bell);
}

static bool check_apart(struct delivery *self, struct error *error)
{
    const struct sink_kind *kind = sink_kind_of(self->uri);
    return !self->host.is_new || self->has_connected || kind->check_apart == NULL ||
           kind->check_apart(self->uri, &self->host.must_stop, error);
}

static bool connect_to_sink(struct delivery *self, const struct spooled_files *files, struct error *error)
{
    if (!self->destination->connect(self->destination, files, error) || !check_apart(self, error) ||
        !store_record(&self->host, error))
        return false;
    self->has_connected = true;
    become_ready(self);
    return true;
}

/* Returns whether this is the last round. */
static bool begin_round(struct delivery *self)
{
    lock(self);
    self->may_have_files = false;
    bool is_last = self->no_more_files;
    completeness_free(&self->host.complete);
    self->host.complete = completeness_copy(&self->complete);
    self->round_high_water = self->high_water;
    if (self->keeper != NULL)
        keeper_begin_round(self->keeper);
    unlock(self);
    if (is_last != self->back_off.was_finishing)
        self->failures = 0;
    return is_last;
}

static void note_current(struct destination_host *host)
{
    struct delivery *self = (struct delivery *)host;
    if (self->round_high_water == 0 || host->must_stop)
        return;
    lock(self);
    self->status.high_water = GREATER(self->status.high_water, self->round_high_water);
    completeness_free(&self->reached);
    self->reached = completeness_copy(&host->complete);
    self->has_reached_more = true;
    unlock(self);
}

static bool save_round(struct delivery *self, const struct local_files *more, struct error *error)
{
    return keeper_save(self->keeper, &self->host.record, self->round_files, more, error);
}

static void tell_kept(struct delivery *self)
{
    keeper_end_round(self->keeper);
    doorbell_ring(self->bell);
}

/* Its rows count as in the sink from here on, as they may have to wait long for a snapshot. */
static bool save_for_destination(struct destination_host *host, const struct local_files *own,
                                 struct error *error)
{
    struct delivery *self = (struct delivery *)host;
    bool is_saved = save_round(self, own, error);
    if (is_saved)
        tell_kept(self);
    return is_saved;
}

static bool send_round(struct delivery *self, const struct spooled_files *files, bool is_last,
                       struct error *error)
{
    struct destination *destination = self->destination;
    bool saves = self->keeper != NULL && destination->tend == NULL;
    self->round_files = files;
    if ((saves && !save_round(self, &(struct local_files){0}, error)) ||
        (files->count > 0 && !destination->send(destination, files, error)) ||
        (destination->tend != NULL && !destination->tend(destination, is_last, error)))
        return false;
    if (saves)
        tell_kept(self);
    /* The last image has none of the files, so a later writer will not send them again. */
    return self->keeper == NULL || !is_last ||
           ((!saves || save_round(self, &(struct local_files){0}, error)) &&
            keeper_leave(self->keeper, error));
}

static bool send_spool(struct delivery *self, bool is_last, struct error *error)
{
    struct spooled_files files = {0};
    bool succeeded = spool_audit(self->host.spool, self->host.feed_id, &self->host.record, &files, error);
    if (self->keeper != NULL)
        keeper_limit(self->keeper, &files);
    lock(self);
    backlog_describe(&self->backlog, &files, !is_last && self->keeper == NULL);
    unlock(self);
    struct destination *destination = self->destination;
    bool has_work = !is_last || files.count > 0 || destination->tend != NULL ||
                    (self->keeper != NULL && self->keeper->checkpoint.commit != 0);
    if (succeeded && !self->host.must_stop && has_work) {
        succeeded = (self->is_connected || connect_to_sink(self, &files, error)) &&
                    send_round(self, &files, is_last, error);
        self->is_connected = true;
        if (!succeeded)
            look_for_loss(self, &files);
    }
    if (succeeded && destination->tend == NULL)
        note_current(&self->host);
    spooled_files_free(&files);
    return succeeded;
}

/* A sink that a new feed cannot reach is more likely mistyped than down. */
static void back_off_or_give_up(struct delivery *self, struct error *error)
{
    if (!self->is_ready && !self->host.must_stop && self->runner->steady_ns() >= self->give_up_ns)
        error->kind = ERROR_FATAL;
    self->back_off = note_failure(self, &self->failures, error);
}

/* Returns whether all is delivered. */
static bool run_round(struct delivery *self)
{
    struct error error;
    beat(self);
    bool is_last = begin_round(self);
    if (send_spool(self, is_last, &error)) {
        self->failures = 0;
        if (self->is_connected && !self->host.must_stop)
            note_success(self);
        return is_last;
    }
    self->destination->disconnect(self->destination);
    self->is_connected = false;
    if (!self->host.is_new && error.kind == ERROR_TRANSIENT)
        become_ready(self);
    back_off_or_give_up(self, &error);
    return false;
}

static void note_wait(struct delivery *self, const struct error *cause)
{
    lock(self);
    bool is_news = self->status.error.kind == ERROR_NONE || strcmp(self->status.error.text, cause->text) != 0;
    self->status.error = *cause;
    self->status.awaits_writer = true;
    unlock(self);
    if (is_news)
        log_info("%s%s", self->label, cause->text);
    self->failures = 0;
    self->back_off = (struct back_off){.until_ns = self->runner->steady_ns() + self->takeover->pause_ns};
}

/* Returns whether the feed can be opened. */
static bool run_takeover(struct delivery *self)
{
    struct error error;
    enum takeover_outcome outcome = takeover_step(self->takeover, &error);
    self->is_ready = self->takeover->has_met_feed;
    if (outcome == TAKEOVER_KEPT || outcome == TAKEOVER_SPOOLED) {
        note_success(self);
        return true;
    }
    if (outcome == TAKEOVER_WAITS)
        note_wait(self, &error);
    else
        back_off_or_give_up(self, &error);
    doorbell_ring(self->bell);
    return false;
}

void delivery_step(struct delivery *self)
{
    INVARIANT(!self->has_ended);
    bool is_done = !self->host.must_stop && (self->takeover != NULL ? run_takeover : run_round)(self);
    if (!is_done && !self->host.must_stop)
        return;
    if (self->destination != NULL)
        self->destination->disconnect(self->destination);
    self->has_ended = true;
    doorbell_ring(self->bell);
}

int64_t delivery_due(struct delivery *self)
{
    lock(self);
    int64_t due = self->has_ended ? NEVER : due_ns(self);
    unlock(self);
    return due;
}

void delivery_wait(struct delivery *self)
{
    lock(self);
    while (sleep_until(self, due_ns(self)))
        continue;
    unlock(self);
}

static struct text_list take_expected_topics(struct destination_host *host)
{
    struct delivery *self = (struct delivery *)host;
    lock(self);
    struct text_list topics = self->expected_topics;
    self->expected_topics = (struct text_list){0};
    unlock(self);
    return topics;
}

static void report_tables(struct destination_host *host, struct table_report report)
{
    struct delivery *self = (struct delivery *)host;
    lock(self);
    table_statuses_free(&self->status.tables);
    self->status.tables = report.tables;
    self->status.resolved = report.resolved;
    self->status.owed_files = report.owed_files;
    self->status.pace_ns = report.pace_ns;
    self->has_new_tables = true;
    unlock(self);
}

static struct destination *open_destination(struct delivery *self, const struct delivery_settings *settings,
                                            struct error *error)
{
    const struct sink_kind *kind = settings->kind;
    struct remote_uri uri = {0};
    struct destination_settings own = {.sink = settings->uri,
                                       .uri = kind->check_uri != NULL ? &uri : NULL,
                                       .options = settings->options,
                                       .compression = settings->compression,
                                       .format = settings->format,
                                       .spool_size = settings->spool_size,
                                       .sources = settings->sources};
    bool is_sound = own.uri == NULL || sink_parse_uri(kind, settings->uri, &uri, error);
    struct destination *destination = is_sound ? kind->open(&self->host, &own, error) : NULL;
    remote_uri_free(&uri);
    return destination;
}

/* A feed's id begins with a hash of the sink that it was made for. So a spool that has lost its record can be
 * told from a folder that is a sink itself, whose files must never be sent and deleted. */
static bool has_lost_record(const struct delivery *self, const char *uri)
{
    if (delivery_record_exists(self->host.spool))
        return false;
    char *label = sink_label(uri);
    bool is_for_this_sink = spool_feed_id(self->host.spool) >> 32 == feed_id_prefix(label) >> 32;
    free(label);
    return is_for_this_sink;
}

static bool adopt_record(struct delivery *self, const struct delivery_settings *settings, struct error *error)
{
    bool is_lost = has_lost_record(self, settings->uri);
    if (is_lost && !settings->is_rescanning)
        return error_set(
            error, ERROR_FATAL,
            "%s has lost .tidemark/delivery, which says what was delivered; restore it, or add "
            "--rescan, or use `tidemark feed rescan`, to go on from a fresh scan of every source",
            self->root);
    return delivery_record_adopt(&self->host.record, self->host.spool, self->destination->identity, is_lost,
                                 &self->host.is_new, error);
}

static struct delivery *create(struct delivery_settings settings)
{
    struct delivery *self = NEW(struct delivery);
    self->root = text_copy(settings.spool.root);
    self->label = text_copy(settings.label);
    self->uri = text_copy(settings.uri);
    self->host = (struct destination_host){.spool = {settings.spool.disk, self->root},
                                           .label = self->label,
                                           .store_record = store_record,
                                           .confirm = confirm,
                                           .save = save_for_destination,
                                           .note_progress = note_progress,
                                           .note_trouble = note_trouble,
                                           .retry = retry,
                                           .take_expected_topics = take_expected_topics,
                                           .note_current = note_current,
                                           .report_tables = report_tables};
    self->bell = settings.bell;
    self->runner = settings.runner;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->storing, NULL);
    pthread_cond_init(&self->changed, NULL);
    return self;
}

struct delivery *delivery_open(struct delivery_settings settings, struct error *error)
{
    struct delivery *self = create(settings);
    self->keeper = settings.keeper;
    self->host.guard = self->keeper != NULL ? &self->keeper->tenure.guard : NULL;
    self->destination = open_destination(self, &settings, error);
    if (self->destination == NULL || !adopt_record(self, &settings, error)) {
        delivery_close(self);
        return NULL;
    }
    backlog_advance(&self->backlog, self->host.record.delivered);
    self->host.record.envelope = settings.envelope;
    self->host.record.is_of_cache = self->keeper != NULL;
    self->status.defers = self->destination->tend != NULL;
    self->status.resolved = self->status.defers ? 0 : self->host.record.resolved;
    self->is_ready = !self->host.is_new && !settings.is_rescanning;
    if (!self->host.is_new)
        self->stored = delivery_record_encode(&self->host.record);
    return self;
}

void delivery_close(struct delivery *self)
{
    if (self == NULL)
        return;
    delivery_stop(self);
    if (self->started != NULL)
        self->runner->join(self->started);
    if (self->destination != NULL)
        self->destination->destroy(self->destination);
    delivery_record_free(&self->host.record);
    text_list_free(&self->expected_topics);
    completeness_free(&self->complete);
    completeness_free(&self->reached);
    completeness_free(&self->host.complete);
    table_statuses_free(&self->status.tables);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    pthread_mutex_destroy(&self->storing);
    buffer_free(&self->stored);
    backlog_free(&self->backlog);
    free(self->root);
    free(self->label);
    free(self->uri);
    free(self);
}

static void start_steps(struct delivery *self, struct keeper *keeper)
{
    struct error error;
    self->give_up_ns = self->runner->steady_ns() + FIRST_CONTACT_PATIENCE_NS;
    if ((keeper == NULL ||
         keeper_connect(keeper, (struct keeper_user){&self->host.must_stop, note_movement, self}, &error)) &&
        (self->started = self->runner->start(self, &error)) != NULL)
        return;
    fail(self, &error);
    self->has_ended = true;
}

void delivery_start(struct delivery *self, uint64_t feed_id)
{
    self->host.feed_id = feed_id;
    delivery_keep_record(self);
    delivery_recount(self);
    start_steps(self, self->keeper);
}

struct keeper *delivery_open_keeper(struct delivery_settings settings, const char *writer_name,
                                    int64_t commit_interval_ns, struct error *error)
{
    return keeper_open((struct keeper_settings){.open_store = settings.kind->open_store,
                                                .uri = settings.uri,
                                                .spool = settings.spool,
                                                .label = settings.label,
                                                .name = writer_name,
                                                .commit_interval_ns = commit_interval_ns,
                                                .small_size = settings.runner->small_size,
                                                .steady_ns = settings.runner->steady_ns,
                                                .random_id = settings.runner->random_id,
                                                .in_lanes = settings.runner->in_lanes},
                       error);
}

struct delivery *delivery_start_takeover(struct delivery_settings settings, struct takeover *takeover)
{
    struct delivery *self = create(settings);
    self->takeover = takeover;
    start_steps(self, takeover->keeper);
    return self;
}

void delivery_expect_topics(struct delivery *self, struct text_list topics)
{
    lock(self);
    text_list_free(&self->expected_topics);
    self->expected_topics = topics;
    unlock(self);
}

void delivery_add_commit(struct delivery *self, const struct commit_summary *summary)
{
    lock(self);
    if (self->backlog.size.files == 0 && !self->status.defers && summary->earlier_high_water != NEVER)
        self->status.high_water = summary->earlier_high_water;
    backlog_add_commit(&self->backlog, summary);
    if (self->keeper != NULL)
        keeper_note_commit(self->keeper);
    completeness_free(&self->complete);
    self->complete = completeness_copy(&summary->complete);
    self->high_water = summary->high_water != NEVER ? summary->high_water : 0;
    self->may_have_files = true;
    unlock_and_tell(self);
}

/* If it cannot be listed, the next audit says so. */
void delivery_recount(struct delivery *self)
{
    struct error ignored;
    struct spooled_files files = {0};
    spool_folder_list(self->host.spool, &files, &ignored);
    lock(self);
    backlog_add_listing(&self->backlog, &files);
    if (self->keeper != NULL)
        keeper_note_commit(self->keeper);
    self->may_have_files = true;
    unlock_and_tell(self);
    spooled_files_free(&files);
}

void delivery_finish(struct delivery *self)
{
    lock(self);
    if (!self->no_more_files)
        self->moved_ns = self->runner->steady_ns();
    self->no_more_files = true;
    unlock_and_tell(self);
}

void delivery_stop(struct delivery *self)
{
    lock(self);
    self->host.must_stop = true;
    unlock_and_tell(self);
}

bool delivery_has_connected(const struct delivery *self)
{
    return self->has_connected;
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

uint64_t delivery_read_status(struct delivery *self, struct delivery_status *status)
{
    struct table_statuses tables = status->tables;
    lock(self);
    *status = self->status;
    if (self->has_new_tables)
        table_statuses_free(&tables);
    else
        status->tables = tables;
    self->status.tables = (struct table_statuses){0};
    self->has_new_tables = false;
    struct spool_size spooled = self->backlog.size;
    unlock(self);
    status->spooled_files = spooled.files;
    status->spooled_bytes = spooled.bytes;
    for (size_t index = 0; index < SINK_METRICS_MAX; index++)
        status->metrics[index] = self->host.metrics[index];
    return spooled.weight;
}

void delivery_read_completeness(struct delivery *self, struct completeness *complete)
{
    lock(self);
    if (self->has_reached_more) {
        completeness_free(complete);
        *complete = self->reached;
        self->reached = (struct completeness){0};
        self->has_reached_more = false;
    }
    unlock(self);
}
