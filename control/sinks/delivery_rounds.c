#include "control/sinks/delivery_rounds.h"

#include <pthread.h>

#include "control/sinks/delivery_ahead.h"
#include "control/sinks/sinks.h"
#include "control/spool/audit.h"
#include "drivers/source/source.h"
#include "frontier/base/timestamp.h"

#define RESOLVED_FILE_MAX 128

struct delivery_rounds {
    struct destination_host host;
    struct delivery_board *board;
    char *root;
    char *label;
    char *uri;
    struct destination *destination;
    struct keeper *keeper; /* may be NULL */
    struct doorbell *bell;
    atomic_bool has_connected;

    bool is_connected;
    int64_t round_high_water;
    const struct spooled_files *round_files;

    struct delivery_ahead *ahead; /* NULL unless the keeper's head is apart */

    pthread_mutex_t storing;
    struct buffer stored; /* the record's file, under that lock; empty until it has one */
};

static struct delivery_board *board_of(struct destination_host *host)
{
    return ((struct delivery_rounds *)host)->board;
}

/* Shows the sink that its writer lives, and stops the delivery if there is another. */
static void beat(void *rounds)
{
    struct delivery_rounds *self = rounds;
    struct error error;
    if (self->keeper != NULL && !tenure_beat(&self->keeper->tenure, &error))
        board_fail(self->board, &error);
}

static void note_progress(struct destination_host *host)
{
    struct delivery_rounds *self = (struct delivery_rounds *)host;
    board_note_movement(self->board);
    if (self->ahead != NULL)
        delivery_ahead_note_progress(self->ahead);
    beat(self);
}

static void note_trouble(struct destination_host *host, const struct error *trouble)
{
    board_note_trouble(board_of(host), trouble);
}

static struct text_list take_expected_topics(struct destination_host *host)
{
    return board_take_topics(board_of(host));
}

static void report_tables(struct destination_host *host, struct table_report report)
{
    board_report_tables(board_of(host), report);
}

static bool retry(struct destination_host *host, unsigned *failures, const struct error *error)
{
    struct delivery_rounds *self = (struct delivery_rounds *)host;
    struct back_off back_off = board_note_failure(self->board, failures, error);
    if (board_wait(self->board, &back_off) != back_off.was_finishing)
        *failures = 0;
    beat(self);
    return !*self->host.must_stop;
}

static bool read_resolved(const struct delivery_rounds *self, const struct spooled_file *file, int64_t *wall,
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
    struct delivery_rounds *self = (struct delivery_rounds *)host;
    pthread_mutex_lock(&self->storing);
    buffer_free(&self->stored);
    self->stored = delivery_record_encode(&self->host.record);
    bool is_stored = delivery_record_write(buffer_slice(&self->stored), self->host.spool, error);
    pthread_mutex_unlock(&self->storing);
    return is_stored;
}

/* Not in a step, which may be waiting for a sink that has been down for days. */
void delivery_rounds_keep_record(struct delivery_rounds *self)
{
    struct error error;
    if (pthread_mutex_trylock(&self->storing) != 0)
        return;
    if (self->stored.length > 0 && !delivery_record_exists(self->host.spool) &&
        !delivery_record_write(buffer_slice(&self->stored), self->host.spool, &error))
        board_fail(self->board, &error);
    pthread_mutex_unlock(&self->storing);
}

static bool confirm(struct destination_host *host, const struct spooled_file *files, size_t count,
                    struct error *error)
{
    struct delivery_rounds *self = (struct delivery_rounds *)host;
    struct delivery_record *record = &self->host.record;
    const struct spooled_file *last = &files[count - 1];
    if (is_resolved_file(last) && !read_resolved(self, last, &record->resolved, error))
        return false;
    spool_folder_prune(self->host.spool, record->delivered, last->path);
    delivery_record_advance(record, last->path, count);
    if (!store_record(&self->host, error))
        return false;
    if (self->ahead == NULL)
        board_note_resolved(self->board, record->resolved);
    board_note_delivered(self->board, files, count);
    for (const struct spooled_file *file = files; file <= last; file++)
        if (!spool_folder_unlink(self->host.spool, file->path, error))
            return false;
    board_note_removed(self->board, last->path);
    beat(self);
    return true;
}

/* A file that goes in the middle of a round first shows as one that cannot be read. */
static void look_for_loss(struct delivery_rounds *self, const struct spooled_files *files)
{
    struct error error;
    VECTOR_EACH (file, *files)
        if (strcmp(file->path, self->host.record.delivered) > 0 &&
            !spool_audit_file(self->host.spool, file, &error)) {
            board_note_loss(self->board, &error);
            return;
        }
}

static void become_ready(struct delivery_rounds *self)
{
    board_set_ready(self->board, true);
    doorbell_ring(self->bell);
}

static bool check_apart(struct delivery_rounds *self, struct error *error)
{
    const struct sink_kind *kind = sink_kind_of(self->uri);
    return !self->host.is_new || self->has_connected || kind->check_apart == NULL ||
           kind->check_apart(self->uri, self->host.must_stop, error);
}

static bool connect_to_sink(struct delivery_rounds *self, const struct spooled_files *files,
                            struct error *error)
{
    if (!self->destination->connect(self->destination, files, error) || !check_apart(self, error) ||
        !store_record(&self->host, error))
        return false;
    self->has_connected = true;
    become_ready(self);
    return true;
}

static void note_current(struct destination_host *host)
{
    struct delivery_rounds *self = (struct delivery_rounds *)host;
    if (self->round_high_water != 0 && !*host->must_stop)
        board_note_reached(self->board, self->round_high_water, &host->complete);
}

static bool save_round(struct delivery_rounds *self, const struct local_files *more, struct error *error)
{
    return keeper_save(self->keeper, &self->host.record, self->round_files, more, error);
}

static void tell_kept(struct delivery_rounds *self)
{
    keeper_end_round(self->keeper);
    doorbell_ring(self->bell);
}

/* Its rows count as in the sink from here on, as they may have to wait long for a snapshot. */
static bool save_for_destination(struct destination_host *host, const struct local_files *own,
                                 struct error *error)
{
    struct delivery_rounds *self = (struct delivery_rounds *)host;
    bool is_saved = save_round(self, own, error);
    if (is_saved)
        tell_kept(self);
    return is_saved;
}

static bool send_round(struct delivery_rounds *self, const struct spooled_files *files, bool is_last,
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

static bool send_spool(struct delivery_rounds *self, bool is_last, struct error *error)
{
    struct spooled_files files = {0};
    bool succeeded = spool_audit(self->host.spool, self->host.feed_id, &self->host.record, &files, error);
    if (self->keeper != NULL)
        keeper_limit(self->keeper, &files);
    board_describe(self->board, &files, !is_last && self->keeper == NULL);
    struct destination *destination = self->destination;
    bool has_work = !is_last || files.count > 0 || destination->tend != NULL ||
                    (self->keeper != NULL && self->keeper->checkpoint.commit != 0);
    if (succeeded && !*self->host.must_stop && has_work) {
        succeeded =
            (self->is_connected || connect_to_sink(self, &files, error)) &&
            (self->ahead != NULL ? delivery_ahead_send(self->ahead, destination, &files, is_last, error)
                                 : send_round(self, &files, is_last, error));
        self->is_connected = true;
        if (!succeeded)
            look_for_loss(self, &files);
    }
    if (succeeded && destination->tend == NULL)
        note_current(&self->host);
    spooled_files_free(&files);
    return succeeded;
}

bool delivery_rounds_run(struct delivery_rounds *self, bool *is_last, struct error *error)
{
    beat(self);
    struct round_aim aim = board_begin_round(self->board);
    completeness_free(&self->host.complete);
    self->host.complete = aim.complete;
    self->round_high_water = aim.high_water;
    *is_last = aim.is_last;
    if (self->ahead != NULL)
        delivery_ahead_begin_round(self->ahead, aim.must_be_safe);
    if (send_spool(self, aim.is_last, error)) {
        if (self->ahead != NULL)
            delivery_ahead_end_round(self->ahead);
        if (self->is_connected && !*self->host.must_stop)
            board_note_success(self->board);
        return true;
    }
    delivery_rounds_disconnect(self);
    if (!self->host.is_new && error->kind == ERROR_TRANSIENT)
        become_ready(self);
    return false;
}

void delivery_rounds_disconnect(struct delivery_rounds *self)
{
    self->destination->disconnect(self->destination);
    self->is_connected = false;
}

bool delivery_rounds_are_connected(const struct delivery_rounds *self)
{
    return self->is_connected;
}

bool delivery_rounds_have_connected(const struct delivery_rounds *self)
{
    return self->has_connected;
}

void delivery_rounds_read_metrics(const struct delivery_rounds *self, uint64_t metrics[SINK_METRICS_MAX])
{
    for (size_t index = 0; index < SINK_METRICS_MAX; index++)
        metrics[index] = self->host.metrics[index];
}

static struct destination *open_destination(struct delivery_rounds *self,
                                            const struct delivery_settings *settings, struct error *error)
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
static bool has_lost_record(const struct delivery_rounds *self, const char *uri)
{
    if (delivery_record_exists(self->host.spool))
        return false;
    char *label = sink_label(uri);
    bool is_for_this_sink = spool_feed_id(self->host.spool) >> 32 == feed_id_prefix(label) >> 32;
    free(label);
    return is_for_this_sink;
}

static bool adopt_record(struct delivery_rounds *self, const struct delivery_settings *settings,
                         struct error *error)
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

static struct delivery_rounds *create(const struct delivery_settings *settings, struct delivery_board *board)
{
    struct delivery_rounds *self = NEW(struct delivery_rounds);
    self->root = text_copy(settings->spool.root);
    self->label = text_copy(settings->label);
    self->uri = text_copy(settings->uri);
    self->host = (struct destination_host){.spool = {settings->spool.disk, self->root},
                                           .label = self->label,
                                           .must_stop = board_must_stop(board),
                                           .pulse = {beat, self},
                                           .store_record = store_record,
                                           .confirm = confirm,
                                           .save = save_for_destination,
                                           .note_progress = note_progress,
                                           .note_trouble = note_trouble,
                                           .retry = retry,
                                           .take_expected_topics = take_expected_topics,
                                           .note_current = note_current,
                                           .report_tables = report_tables};
    self->bell = settings->bell;
    self->board = board;
    pthread_mutex_init(&self->storing, NULL);
    return self;
}

struct delivery_rounds *delivery_rounds_open(const struct delivery_settings *settings,
                                             struct delivery_board *board, struct error *error)
{
    struct delivery_rounds *self = create(settings, board);
    self->keeper = settings->keeper;
    if (self->keeper != NULL && keeper_is_apart(self->keeper))
        self->ahead = delivery_ahead_open(settings, &self->host, board);
    else if (self->keeper != NULL)
        self->host.guard = &self->keeper->tenure.guard;
    self->destination = open_destination(self, settings, error);
    if (self->destination == NULL || !adopt_record(self, settings, error)) {
        delivery_rounds_close(self);
        return NULL;
    }
    self->host.record.envelope = settings->envelope;
    self->host.record.is_of_cache = self->keeper != NULL;
    board_start_from(board, &self->host.record, self->destination->tend != NULL);
    board_set_ready(board, !self->host.is_new && !settings->is_rescanning);
    if (!self->host.is_new)
        self->stored = delivery_record_encode(&self->host.record);
    return self;
}

void delivery_rounds_close(struct delivery_rounds *self)
{
    if (self == NULL)
        return;
    if (self->destination != NULL)
        self->destination->destroy(self->destination);
    delivery_ahead_close(self->ahead);
    delivery_record_free(&self->host.record);
    completeness_free(&self->host.complete);
    pthread_mutex_destroy(&self->storing);
    buffer_free(&self->stored);
    free(self->root);
    free(self->label);
    free(self->uri);
    free(self);
}

void delivery_rounds_start(struct delivery_rounds *self, uint64_t feed_id)
{
    self->host.feed_id = feed_id;
    delivery_rounds_keep_record(self);
}
