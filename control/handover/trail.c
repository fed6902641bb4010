#include "control/handover/trail.h"

/* So many writes may come at once, after a start or a quiet time. Half are kept for rows that wait. */
#define BURST 8
#define AWAITED_SPACING_MAX_NS (500 * MILLISECOND)

/* A little shorter than the time between cuts, so that their rows never wait for it. */
static int64_t write_interval_ns(const struct trail *self)
{
    return self->keeper->settings.commit_interval_ns / 10 * 8;
}

static int64_t now_ns(const struct trail *self)
{
    return self->keeper->settings.steady_ns();
}

static void count_write(struct trail *self)
{
    int64_t interval_ns = write_interval_ns(self);
    self->written_ns = now_ns(self);
    self->paid_ns = LESSER(GREATER(self->paid_ns, self->written_ns) + interval_ns,
                           self->written_ns + BURST * interval_ns);
}

static int64_t spare_write_ns(const struct trail *self)
{
    return self->paid_ns - (BURST / 2 - 1) * write_interval_ns(self);
}

bool trail_can_spare_write(const struct trail *self)
{
    return now_ns(self) >= spare_write_ns(self);
}

struct round_pace trail_pace(const struct trail *self)
{
    int64_t interval_ns = write_interval_ns(self);
    int64_t commit_ns = self->paid_ns - (BURST - 1) * interval_ns;
    return (struct round_pace){
        .commit_ns = commit_ns,
        .awaited_ns = LESSER(commit_ns, self->written_ns + LESSER(interval_ns / 2, AWAITED_SPACING_MAX_NS)),
        .idle_ns = self->next.checkpoint.length > 0 ? GREATER(spare_write_ns(self), 1) : 0};
}

/* A head that differs may be this writer's own, after a lost answer. Only a write finds that out. */
static bool check_held(struct store_guard *guard, struct error *error)
{
    struct keeper *keeper = ((struct trail *)guard)->keeper;
    const char *own = keeper->tenure.version;
    char *found = NULL;
    if (!store_get_version(keeper->tenure.store, HEAD_PATH, NULL, &found, error))
        return false;
    bool is_same = found == NULL || own == NULL ? found == own : strcmp(found, own) == 0;
    free(found);
    return is_same ||
           (keeper->tenure.head.image.checkpoint.length > 0 ? keeper_write_head(keeper, error)
                                                            : keeper_ask_for_takeover(keeper, error));
}

void trail_init(struct trail *self, struct keeper *keeper)
{
    *self = (struct trail){.guard = {check_held}, .keeper = keeper};
}

void trail_free(struct trail *self)
{
    image_free(&self->next);
    VECTOR_FREE(self->next_progress.release_positions);
    VECTOR_FREE(self->progress.release_positions);
}

bool trail_follow(struct trail *self, struct delivery_record *record, struct error *error)
{
    struct keeper *keeper = self->keeper;
    if (keeper->checkpoint.commit == 0 || keeper->checkpoint.commit == self->followed)
        return true;
    struct image image = {0};
    if (!keeper_make_image(keeper, record, &(struct spooled_files){0}, &(struct local_files){0}, &image,
                           error)) {
        image_free(&image);
        return false;
    }
    image_free(&self->next);
    self->next = image;
    self->next_resolved = record->resolved;
    kept_progress_set(&self->next_progress, &keeper->checkpoint);
    self->followed = keeper->checkpoint.commit;
    return true;
}

/* The last range of a source is of no table, so a replay skips nothing for it. A source that has not begun,
 * or has a gap, gives no row before its next tick. */
static void add_reach(struct checkpoint *saved, const struct checkpoint *sent)
{
    for (uint32_t id = 0; id < LESSER(saved->sources.count, sent->sources.count); id++) {
        struct source_checkpoint *source = &saved->sources.items[id];
        const struct log_reach *reach = &sent->sources.items[id].reach;
        uint64_t end = source_span(id).end;
        if (!source->begun || source->gap != NULL)
            continue;
        frontier_forward(saved->spans, span_of(end - 1, end), reach->through);
        source->witness = witness_newer(source->witness, reach->witness);
    }
}

static void update_checkpoint(struct image *image, const struct checkpoint *sent)
{
    struct checkpoint saved;
    checkpoint_init(&saved);
    INVARIANT(checkpoint_decode(&saved, buffer_slice(&image->checkpoint), &(struct error){0}));
    if (saved.commit < sent->commit) {
        add_reach(&saved, sent);
        checkpoint_encode(&saved, &image->checkpoint);
    }
    checkpoint_free(&saved);
}

/* A topic's name is saved before a broker hears of it, so that a later writer picks the same. */
static bool update_record(struct image *image, const struct delivery_record *newest, struct error *error)
{
    struct delivery_record saved = {0};
    bool is_sound = delivery_record_decode(&saved, buffer_slice(&image->record), error) ||
                    error_set(error, ERROR_FATAL, "the feed's record in etcd %s", error->text);
    if (is_sound) {
        struct delivery_record updated = saved;
        updated.topics = newest->topics;
        updated.place = newest->place;
        buffer_free(&image->record);
        image->record = delivery_record_encode(&updated);
    }
    delivery_record_free(&saved);
    return is_sound;
}

bool trail_save(struct trail *self, const struct delivery_record *record, struct error *error)
{
    struct keeper *keeper = self->keeper;
    bool has_next = self->next.checkpoint.length > 0;
    const struct image *base = has_next ? &self->next : &keeper->tenure.head.image;
    if (base->checkpoint.length == 0 || keeper->checkpoint.commit == 0)
        return true;
    uint64_t turn = keeper->tenure.head.turn;
    struct image image = image_copy(base);
    update_checkpoint(&image, &keeper->checkpoint);
    bool is_saved =
        update_record(&image, record, error) && keeper_store_image(keeper, &image, record->delivered, error);
    image_free(&image);
    if (keeper->tenure.head.turn != turn)
        count_write(self);
    if (is_saved && has_next) {
        image_free(&self->next);
        self->resolved = self->next_resolved;
        kept_progress_assign(&self->progress, &self->next_progress);
    }
    return is_saved;
}

void trail_tell(const struct trail *self)
{
    if (self->progress.commit != 0)
        keeper_tell(self->keeper, &self->progress);
}
