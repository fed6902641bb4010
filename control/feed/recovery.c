/* How a feed judges a failure, goes back to its checkpoint, and stores a loss. */
#include "control/commit/adoption.h"
#include "control/feed/feed.h"
#include "drivers/system/log.h"

#define REMOVALS_MAX 5

bool feed_load(struct feed *self, struct state_store *store, struct error *error)
{
    if (!ledger_open(&self->ledger, store, error))
        return false;
    /* A sink that is known to be behind is not asked whether it is a backup. */
    struct checkpoint *checkpoint = &self->ledger.checkpoint;
    checkpoint->behind_wall = GREATER(checkpoint->behind_wall, self->loss.behind_wall);
    return adopt_feed(&self->ledger, self->context.options, &self->source_names, error);
}

void feed_note_failure(struct feed *self, const char *text)
{
    if (self->error.kind == ERROR_NONE)
        error_set(&self->error, ERROR_FATAL, "%s", text);
    self->restarting = false;
}

/* The log still has the rows of a file that is gone, so the feed starts again from its checkpoint. */
static void note_removal(struct feed *self, const char *text)
{
    self->completed = false;
    if (++self->removals >= REMOVALS_MAX && self->error.kind == ERROR_NONE)
        error_set(&self->error, ERROR_FATAL,
                  "%s, as were others before it; keep clean-up jobs out of %s, and start the feed again",
                  text, self->ledger.store->location);
    self->restarting = !self->stop_asked && self->error.kind == ERROR_NONE;
    if (self->error.kind == ERROR_NONE)
        log_warning("%s%s; the feed goes back to its checkpoint", self->context.label, text);
}

void feed_note_store_error(struct feed *self, const struct error *error)
{
    (error->kind == ERROR_TRANSIENT ? note_removal : feed_note_failure)(self, error->text);
    if (error->kind != ERROR_SINK_BEHIND || self->loss.reason != NULL)
        return;
    const struct checkpoint *checkpoint = &self->ledger.checkpoint;
    int64_t newest_wall = frontier_greatest_in(checkpoint->spans, span_of(0, UINT64_MAX)).wall;
    self->loss = (struct loss){.reason = text_copy(error->text),
                               .behind_wall = GREATER(newest_wall, checkpoint->resolved)};
}

/* Forgets all that is not committed. */
static bool reload(struct feed *self)
{
    struct ledger old = self->ledger;
    if (!feed_load(self, old.store, &self->error)) {
        /* The feed has stopped, and is still shown: its tasks need their sources. */
        ledger_close(&self->ledger);
        self->ledger = old;
        return false;
    }
    /* The commit that began a rescan may be the one that was lost, and recovery may have used its number. */
    VECTOR_EACH (task, self->tasks) {
        task->rescan_owed |= task->rescan_commit > old.durable_commit;
        if (!table_rescan_has_begun(&task->table_rescan, &old))
            task->table_rescan.commit = 0;
    }
    ledger_carry_on(&self->ledger, &old);
    ledger_close(&old);
    VECTOR_EACH (task, self->tasks)
        task_rewind(task);
    return true;
}

/* A rescan that is under way covers the loss, also in sources that have begun theirs. */
static void store_loss(struct feed *self)
{
    bool is_rescanning = false;
    VECTOR_EACH (task, self->tasks)
        is_rescanning |= task->rescan_owed;
    VECTOR_EACH (task, self->tasks)
        task->rescan_owed |= is_rescanning && task->rescan_commit != 0;
    struct checkpoint *checkpoint = &self->ledger.checkpoint;
    checkpoint_note_loss(checkpoint, self->loss.reason);
    checkpoint->behind_wall = GREATER(checkpoint->behind_wall, self->loss.behind_wall);
    if (ledger_commit_now(&self->ledger, &self->error) && !self->restarting)
        feed_note_failure(self, self->loss.reason);
    free(self->loss.reason);
    self->loss = (struct loss){0};
}

void feed_note_sink_behind(struct feed *self, int64_t newest_wall, const char *text)
{
    self->loss.behind_wall = GREATER(self->loss.behind_wall, newest_wall);
    feed_note_gap(self, text);
}

void feed_note_gap(struct feed *self, const char *text)
{
    if (self->loss.reason == NULL)
        self->loss.reason = text_copy(text);
    if (self->phase == FEED_OPENED || self->phase == FEED_STOPPED) {
        /* One that has yet to start finds the gap then, unless it rescans. */
        self->restarting = self->phase == FEED_OPENED;
        if (reload(self))
            store_loss(self);
        self->restarting = false;
    } else if (self->phase == FEED_RUNNING) {
        self->restarting = true;
    }
}

/* As checkpoint_note_loss leaves it. */
bool feed_has_stored_loss(const struct feed *self, int64_t newest_wall)
{
    VECTOR_EACH (task, self->tasks) {
        const struct source_checkpoint *source = task_checkpoint(task);
        if (source->begun && (source->gap == NULL || !source->scanning || source->hole_start != 0))
            return false;
    }
    return self->loss.reason == NULL && self->ledger.checkpoint.behind_wall >= newest_wall;
}

bool feed_is_about_to_rescan(const struct feed *self)
{
    VECTOR_EACH (task, self->tasks)
        if (!task->rescan_owed && !task_heals_gaps(task) && task_checkpoint(task)->begun)
            return false;
    return self->phase <= FEED_RUNNING && self->error.kind == ERROR_NONE;
}

/* A core that fails cannot know that its folder, or the whole sink, was taken away. */
static void check_store(struct feed *self)
{
    struct state_store *store = self->ledger.store;
    struct error error;
    bool is_whole = store->keep_whole(store, &error);
    if (!is_whole && self->core_has_failed)
        self->error.kind = ERROR_NONE;
    if (!is_whole && (error.kind != ERROR_TRANSIENT || self->core_has_failed))
        feed_note_store_error(self, &error);
    self->core_has_failed = false;
}

/* A folder that is only a cache may be filled again, so the feed just stops, and is opened anew. */
static void go_back_to_checkpoint(struct feed *self)
{
    bool may_reopen =
        self->context.options->is_kept_in_sink && self->loss.reason == NULL && self->error.kind == ERROR_NONE;
    if (reload(self)) {
        if (self->loss.reason != NULL)
            store_loss(self);
        /* A rescan would go on without a catalog that the sink still has. */
        VECTOR_EACH (entry, self->ledger.catalogs)
            self->restarting &= !may_reopen || entry->loss == NULL;
    } else if (may_reopen) {
        self->error.kind = ERROR_NONE;
        self->restarting = false;
    }
}

void feed_recover(struct feed *self)
{
    check_store(self);
    if (self->restarting || self->loss.reason != NULL)
        go_back_to_checkpoint(self);
    self->restarting &= self->error.kind == ERROR_NONE;
}
