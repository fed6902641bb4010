#include "control/handover/keeper.h"

#include "control/commit/names.h"
#include "control/spool/loss.h"
#include "drivers/system/log.h"

#define BEAT_MIN_NS (250 * MILLISECOND)
#define BEAT_MAX_NS (2500 * MILLISECOND)
#define CUT_OFF_BEATS 12
#define CUT_OFF_MIN_NS (10 * SECOND)
#define SURVEY_BEATS 24
/* A lifecycle rule acts on an object after a day at the soonest. */
#define RENEWAL_INTERVAL_NS (12 * (3600 * SECOND))

static bool goes_on(void *keeper, bool has_moved, struct error *error)
{
    struct keeper *self = keeper;
    if (has_moved)
        self->user.note_progress(self->user.context);
    return tenure_beat(&self->tenure, error) &&
           (!*self->user.must_stop || error_set(error, ERROR_TRANSIENT, "the delivery has stopped"));
}

/* If the tenure is lost, the next write of the head says so. */
static void beat(void *tenure)
{
    tenure_beat(tenure, &(struct error){0});
}

static struct store *open_store(const struct keeper_settings *settings, const atomic_bool *must_stop,
                                struct error *error)
{
    const struct head_place *apart = &settings->apart;
    return apart->etcd != NULL ? store_open_etcd(apart->etcd, apart->seal, apart->folder, must_stop)
                               : settings->open_store(settings->uri, must_stop, error);
}

struct keeper *keeper_open(struct keeper_settings settings, struct error *error)
{
    struct store *store = open_store(&settings, NULL, error);
    if (store == NULL)
        return NULL;
    struct keeper *self = NEW(struct keeper);
    settings.uri = text_copy(settings.uri);
    settings.label = text_copy(settings.label);
    settings.spool.root = text_copy(settings.spool.root);
    if (settings.apart.etcd != NULL) {
        settings.apart.folder = text_copy(settings.apart.folder);
        settings.apart.fence_name = text_copy(settings.apart.fence_name);
    }
    struct head_writer writer = {.id = settings.random_id(),
                                 .name = text_copy(settings.name),
                                 .beat_ns = CLAMPED(settings.commit_interval_ns, BEAT_MIN_NS, BEAT_MAX_NS)};
    settings.name = writer.name;
    self->settings = settings;
    tenure_init(&self->tenure, store, writer, settings.steady_ns);
    self->tenure.has_no_beats = keeper_is_apart(self);
    self->stuck_ns = NEVER;
    self->cache = cache_examine(settings.spool, store_uri(store));
    self->objects = (struct objects){.spool = settings.spool,
                                     .writer = writer.id,
                                     .small_size = settings.small_size,
                                     .in_lanes = settings.in_lanes,
                                     .goes_on = goes_on,
                                     .context = self};
    checkpoint_init(&self->checkpoint);
    self->next_renewal_ns = settings.steady_ns() + RENEWAL_INTERVAL_NS;
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

static void commit_state_free(struct commit_state *state)
{
    buffer_free(&state->checkpoint);
    kept_files_free(&state->catalogs);
}

void keeper_close(struct keeper *self)
{
    if (self == NULL)
        return;
    tenure_free(&self->tenure);
    cache_note_free(&self->cache.note);
    objects_free(&self->objects);
    commit_state_free(&self->news);
    commit_state_free(&self->state);
    checkpoint_free(&self->checkpoint);
    VECTOR_FREE(self->progress.release_positions);
    pthread_mutex_destroy(&self->lock);
    free(self->files_uri);
    free((char *)self->settings.uri);
    free((char *)self->settings.apart.folder);
    free((char *)self->settings.apart.fence_name);
    free((char *)self->settings.label);
    free((char *)self->settings.spool.root);
    free(self);
}

bool keeper_connect(struct keeper *self, struct keeper_user user, struct error *error)
{
    struct store *store = open_store(&self->settings, user.must_stop, error);
    if (store == NULL)
        return false;
    store_set_pulse(store, (struct pulse){beat, &self->tenure});
    store_close(self->tenure.store);
    self->tenure.store = self->objects.store = store;
    self->user = user;
    return true;
}

void keeper_attach(struct keeper *self, struct state_store *store)
{
    self->feed_store = store;
}

static bool has_name(const struct kept_files *files, size_t place, const char *name)
{
    const char *own = place < files->count ? files->items[place].name : NULL;
    return own == NULL || name == NULL ? own == name : strcmp(own, name) == 0;
}

void keeper_note_commit(struct keeper *self)
{
    struct slice checkpoint;
    const struct kept_files *catalogs = self->feed_store->show_state(self->feed_store, &checkpoint);
    buffer_assign(&self->news.checkpoint, checkpoint);
    for (size_t source = 0; source < catalogs->count; source++) {
        const struct kept_file *catalog = &catalogs->items[source];
        if (has_name(&self->news.catalogs, source, catalog->name))
            continue;
        struct kept_file copy = {.name = catalog->name != NULL ? text_copy(catalog->name) : NULL};
        buffer_assign(&copy.contents, buffer_slice(&catalog->contents));
        kept_files_set(&self->news.catalogs, source, copy);
    }
}

void keeper_begin_round(struct keeper *self)
{
    if (self->news.checkpoint.length == 0)
        return;
    buffer_free(&self->state.checkpoint);
    self->state.checkpoint = self->news.checkpoint;
    self->news.checkpoint = (struct buffer){0};
    self->checkpoint.commit = 0; /* until it is decoded */
    for (size_t source = 0; source < self->news.catalogs.count; source++) {
        struct kept_file *catalog = &self->news.catalogs.items[source];
        if (catalog->name != NULL && catalog->contents.length == 0)
            continue;
        kept_files_set(
            &self->state.catalogs, source,
            (struct kept_file){catalog->name != NULL ? text_copy(catalog->name) : NULL, catalog->contents});
        catalog->contents = (struct buffer){0};
    }
}

/* An image has the commit's files by their paths, and is good for any folder. */
static void decode_checkpoint(struct keeper *self)
{
    struct checkpoint *checkpoint = &self->checkpoint;
    checkpoint_free(checkpoint);
    checkpoint_init(checkpoint);
    INVARIANT(checkpoint_decode(checkpoint, buffer_slice(&self->state.checkpoint), &(struct error){0}));
    committed_files_free(&checkpoint->files);
    checkpoint->identity = 0;
    checkpoint_encode(checkpoint, &self->state.checkpoint);
}

static bool is_of_round(const struct keeper *self, const char *path)
{
    return self->checkpoint.commit != 0 && file_name_is_known(&self->checkpoint, path);
}

void keeper_limit(struct keeper *self, struct spooled_files *files)
{
    if (self->checkpoint.commit == 0 && self->state.checkpoint.length > 0)
        decode_checkpoint(self);
    while (files->count > 0 && !is_of_round(self, files->items[files->count - 1].path))
        spooled_file_free(&files->items[--files->count]);
}

static struct local_files list_files(const struct keeper *self, const char *delivered,
                                     const struct spooled_files *files, const struct local_files *more)
{
    struct local_files all = {0};
    VECTOR_EACH (catalog, self->state.catalogs)
        if (catalog->name != NULL)
            *VECTOR_PUSH(all) = (struct local_file){.path = text_format(STATE_FOLDER "/%s", catalog->name),
                                                    .bytes = catalog->contents.length,
                                                    .contents = buffer_slice(&catalog->contents)};
    VECTOR_EACH (file, *files)
        if (strcmp(file->path, delivered) > 0)
            *VECTOR_PUSH(all) = (struct local_file){.path = text_copy(file->path), .bytes = file->bytes};
    VECTOR_EACH (file, *more) {
        *VECTOR_PUSH(all) = *file;
        all.items[all.count - 1].path = text_copy(file->path);
    }
    return all;
}

/* Others may delete objects, or move them to a class of storage from which they cannot be read. */
static bool look_after_objects(struct keeper *self, struct error *error)
{
    int64_t now_ns = self->settings.steady_ns();
    if (now_ns >= self->next_renewal_ns) {
        objects_forget(&self->objects);
        self->next_renewal_ns = now_ns + RENEWAL_INTERVAL_NS;
    }
    if (now_ns < self->next_survey_ns)
        return true;
    if (!objects_survey(&self->objects, error))
        return false;
    self->next_survey_ns = now_ns + SURVEY_BEATS * self->tenure.head.writer.beat_ns;
    return true;
}

bool keeper_store_note(struct keeper *self, struct error *error)
{
    struct cache_note *note = &self->cache.note;
    if (note->sink == NULL)
        note->sink = text_copy(store_uri(self->tenure.store));
    if (note->folder == 0)
        note->folder = self->settings.random_id() | 1;
    self->tenure.head.writer.folder = note->folder;
    return cache_note_store(note, self->settings.spool, error);
}

bool keeper_refuse_older(const struct keeper *self, const char *delivered, struct error *error)
{
    error_set(
        error, ERROR_FATAL,
        "%s has gone back to an earlier state of the feed, as if restored from a backup, so rows may be "
        "lost",
        store_uri(self->tenure.store));
    return spool_loss_store(self->settings.spool, delivered, error);
}

bool keeper_ask_for_takeover(struct keeper *self, struct error *error)
{
    self->needs_takeover = true;
    return error_set(error, ERROR_FATAL, "the feed's state in etcd was removed or replaced");
}

static bool write_head(struct keeper *self, struct image *image, enum writer_state state,
                       const char *delivered, struct error *error)
{
    enum tenure_outcome outcome = tenure_write(&self->tenure, image, state, error);
    if (outcome == TENURE_WRITTEN || outcome == TENURE_FAILED)
        return outcome == TENURE_WRITTEN;
    if (keeper_is_apart(self))
        return keeper_ask_for_takeover(self, error);
    objects_forget(&self->objects);
    self->next_survey_ns = 0;
    self->can_mend_folder = false;
    /* The next round makes a new head only after it has checked the sink's files. */
    return outcome == TENURE_WENT_BACK
               ? keeper_refuse_older(self, delivered, error)
               : error_set(error, ERROR_TRANSIENT,
                           "%s/" HEAD_PATH
                           " was deleted, and is written again; keep readers and clean-up jobs "
                           "out of " STATE_FOLDER ", or the feed cannot be taken over safely",
                           store_uri(self->tenure.store));
}

bool keeper_write_head(struct keeper *self, struct error *error)
{
    return write_head(self, NULL, WRITER_RUNNING, "", error);
}

bool keeper_store_image(struct keeper *self, struct image *image, const char *delivered, struct error *error)
{
    struct cache_note *note = &self->cache.note;
    struct head *head = &self->tenure.head;
    if (tenure_is_sure(&self->tenure) && image_digest(image) == image_digest(&head->image))
        return true;
    head->feed_id = self->checkpoint.feed_id;
    image->number = GREATER(note->number, head->image.number) + 1;
    image->token = note->next_token = self->settings.random_id() | 1;
    if (!cache_note_store(note, self->settings.spool, error) ||
        !write_head(self, image, WRITER_RUNNING, delivered, error))
        return false;
    note->number = head->image.number;
    note->token = head->image.token;
    self->can_mend_folder = true;
    objects_prune(&self->objects, &head->image);
    return true;
}

bool keeper_make_image(struct keeper *self, struct delivery_record *record, const struct spooled_files *files,
                       const struct local_files *more, struct image *image, struct error *error)
{
    *image = (struct image){.record = delivery_record_encode(record)};
    buffer_assign(&image->checkpoint, buffer_slice(&self->state.checkpoint));
    struct local_files all = list_files(self, record->delivered, files, more);
    bool is_made = look_after_objects(self, error) && objects_fill(&self->objects, &all, image, error);
    local_files_free(&all);
    return is_made;
}

bool keeper_save(struct keeper *self, struct delivery_record *record, const struct spooled_files *files,
                 const struct local_files *more, struct error *error)
{
    if (self->checkpoint.commit == 0)
        return true;
    struct image image;
    bool is_saved = keeper_make_image(self, record, files, more, &image, error) &&
                    keeper_store_image(self, &image, record->delivered, error);
    image_free(&image);
    return is_saved;
}

void kept_progress_set(struct kept_progress *self, const struct checkpoint *checkpoint)
{
    self->commit = GREATER(self->commit, checkpoint->commit);
    VECTOR_FREE(self->release_positions);
    VECTOR_EACH (source, checkpoint->sources)
        *VECTOR_PUSH(self->release_positions) = checkpoint_release_position(source);
}

void kept_progress_assign(struct kept_progress *self, const struct kept_progress *other)
{
    self->commit = other->commit;
    VECTOR_FREE(self->release_positions);
    VECTOR_COPY(self->release_positions, other->release_positions);
}

void keeper_end_round(struct keeper *self)
{
    pthread_mutex_lock(&self->lock);
    kept_progress_set(&self->progress, &self->checkpoint);
    pthread_mutex_unlock(&self->lock);
}

void keeper_tell(struct keeper *self, const struct kept_progress *progress)
{
    pthread_mutex_lock(&self->lock);
    kept_progress_assign(&self->progress, progress);
    pthread_mutex_unlock(&self->lock);
}

bool keeper_leave(struct keeper *self, struct error *error)
{
    if (self->checkpoint.commit == 0)
        return true;
    /* Whatever else has become of the head, the next start finds that out. */
    return (tenure_write(&self->tenure, NULL, WRITER_GONE, error) == TENURE_WRITTEN ||
            !self->tenure.is_lost) &&
           cache_note_store(&self->cache.note, self->settings.spool, error);
}

bool keeper_read_progress(struct keeper *self, struct kept_progress *progress)
{
    pthread_mutex_lock(&self->lock);
    bool is_newer = self->progress.commit > progress->commit;
    if (is_newer)
        kept_progress_assign(progress, &self->progress);
    pthread_mutex_unlock(&self->lock);
    return is_newer;
}

bool keeper_is_cut_off(const struct keeper *self, int64_t now_ns)
{
    const struct tenure *tenure = &self->tenure;
    int64_t since_ns = keeper_is_apart(self) ? self->stuck_ns : tenure->written_ns;
    return tenure->has_held && since_ns != NEVER &&
           now_ns - since_ns >= GREATER(CUT_OFF_BEATS * tenure->head.writer.beat_ns, CUT_OFF_MIN_NS);
}
