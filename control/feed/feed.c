#include "control/feed/feed.h"

#include <errno.h>
#include <inttypes.h>

#include "control/commit/folder/fence.h"
#include "drivers/system/log.h"

/* Files that were sealed by size are published this often, unless someone waits for a commit. */
#define LAZY_COMMIT_INTERVAL_NS (200 * MILLISECOND)
#define DRAIN_PATIENCE_NS (500 * MILLISECOND)
#define CLOSE_PATIENCE_NS (3 * SECOND)
#define DROP_PATIENCE_NS (60 * SECOND)
#define UPKEEP_INTERVAL_NS SECOND
#define UPKEEP_INTERVAL_PER_SOURCE_NS (2 * MILLISECOND)
#define STANDSTILL_NS MILLISECOND
#define REMOVALS_MAX 5

static bool load(struct feed *self, struct store store, struct error *error)
{
    return ledger_open(&self->ledger, store, error) &&
           ledger_adopt(&self->ledger, self->context.options, &self->source_names, error);
}

struct feed *feed_open(struct store store, const struct feed_options *options,
                       const struct text_list *source_names, struct cores *cores, struct error *error)
{
    struct feed *self = NEW(struct feed);
    self->context = (struct shard_context){.ledger = &self->ledger, .options = options, .cores = cores};
    self->source_names = text_list_copy(source_names);
    if (!load(self, store, error)) {
        feed_destroy(self);
        return NULL;
    }
    self->shards = memory_zeroed(source_names->count, sizeof *self->shards);
    VECTOR_EACH (name, *source_names)
        shard_init(&self->shards[self->shard_count++], &self->context,
                   ledger_source(&self->ledger, *name)->id);
    return self;
}

void feed_destroy(struct feed *self)
{
    if (self == NULL)
        return;
    for (size_t index = 0; index < self->shard_count; index++)
        shard_free(&self->shards[index]);
    free(self->shards);
    ledger_close(&self->ledger);
    text_list_free(&self->source_names);
    free(self->loss);
    free(self);
}

static void command_cores(const struct feed *self, struct command command)
{
    command.feed = self->context.feed_number;
    cores_command(self->context.cores, command);
}

/* A little is kept in hand for the commit itself. */
static int64_t cut_interval_ns(const struct feed *self)
{
    return self->context.options->checkpoint_interval_ns / 10 * 9;
}

static struct output_settings output_of(const struct feed *self)
{
    const struct feed_options *options = self->context.options;
    return (struct output_settings){.file_size = options->file_size,
                                    .max_row_bytes = options->source.max_row_bytes,
                                    .async_flush = options->async_flush,
                                    .diff = options->source.diff,
                                    .form = self->ledger.checkpoint.form,
                                    .compression = self->ledger.compression};
}

void feed_update_output(struct feed *self)
{
    if (self->phase == FEED_RUNNING)
        command_cores(self, (struct command){.kind = COMMAND_SET_OUTPUT, .output = output_of(self)});
}

void feed_start(struct feed *self, int64_t now_ns)
{
    self->phase = FEED_RUNNING;
    self->context.is_held = false;
    self->context.feed_number = ++self->context.cores->last_feed;
    self->cores_open = self->context.cores->count;
    self->cuts_awaited = 0;
    self->final_commit_begun = false;
    self->next_cut_ns = now_ns + cut_interval_ns(self);
    self->resolved_ns = now_ns;
    /* A source names what it holds after the feed's id, so that is stored before any source is touched. */
    self->start_commit = self->ledger.changed ? ledger_demand_commit(&self->ledger) : 0;
    char *prefix =
        text_format("%s/" STAGING_FOLDER "/%016" PRIx64, self->ledger.store.root, self->ledger.run_id);
    command_cores(self,
                  (struct command){.kind = COMMAND_OPEN_FEED, .text = prefix, .output = output_of(self)});
    free(prefix);
}

static void begin_draining(struct feed *self)
{
    if (self->phase == FEED_OPENED)
        self->phase = FEED_STOPPED;
    if (self->phase != FEED_RUNNING)
        return;
    self->phase = FEED_DRAINING;
    self->context.is_held = true;
    self->deadline_ns = 0;
}

void feed_stop(struct feed *self)
{
    self->stop_asked = true;
    self->restarting = false;
    begin_draining(self);
}

/* A source is fenced at its next barrier, so that the last RESOLVED covers every whole transaction that was
 * read. One whose relay is waiting for its database is fenced where it is. */
static void fence_sources(struct feed *self, int64_t now_ns)
{
    if (self->deadline_ns == 0)
        self->deadline_ns = now_ns + DRAIN_PATIENCE_NS;
    EACH_SHARD (shard, self)
        if (self->completed || shard->state == SHARD_FINISHED || shard->awaited_commit != 0 ||
            shard->barrier_is_committed || now_ns >= self->deadline_ns)
            shard_fence(shard);
}

/* Nothing more is committed from here on. */
static void begin_closing(struct feed *self, int64_t now_ns)
{
    if (self->phase >= FEED_CLOSING)
        return;
    bool drop = self->completed && self->error.kind == ERROR_NONE && self->ledger.checkpoint.is_export;
    self->phase = FEED_CLOSING;
    self->deadline_ns = now_ns + (drop ? DROP_PATIENCE_NS : CLOSE_PATIENCE_NS);
    command_cores(self, (struct command){.kind = COMMAND_CLOSE_FEED});
    EACH_SHARD (shard, self)
        shard_close(shard, drop);
}

static void note_failure(struct feed *self, const char *text)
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
                  "%s, as were others before it; keep clean-up jobs out of " STATE_FOLDER
                  ", and start the feed again",
                  text);
    self->restarting = !self->stop_asked && self->error.kind == ERROR_NONE;
    if (self->error.kind == ERROR_NONE)
        log_warning("%s%s; the feed goes back to its checkpoint", self->shards[0].feed_label, text);
}

const struct shard *feed_slowest_shard(const struct feed *self)
{
    const struct shard *slowest = self->shards;
    int64_t least = NEVER;
    EACH_SHARD (shard, self) {
        int64_t wall = shard_source(shard)->begun ? shard_high_water(shard).wall : 0;
        if (wall < least && !shard->exhausted) {
            least = wall;
            slowest = shard;
        }
    }
    return slowest;
}

static struct shard *shard_of_session(const struct feed *self, uint32_t session)
{
    EACH_SHARD (shard, self)
        if (shard->session == session)
            return shard;
    return NULL;
}

static bool apply_cut(struct feed *self, const struct report *report)
{
    VECTOR_EACH (progress, report->streams) {
        const struct shard *shard = shard_of_session(self, progress->session);
        if (shard == NULL || !shard_continues(shard, report->core, progress))
            return false;
    }
    VECTOR_EACH (progress, report->streams)
        shard_apply_progress(shard_of_session(self, progress->session), report->core, progress);
    if (report->was_asked_for && --self->cuts_awaited == 0)
        self->ledger.urgent = self->ledger.changed;
    return true;
}

void feed_take_report(struct feed *self, struct report *report, int64_t now_ns)
{
    struct shard *shard = shard_of_session(self, report->session);
    if (report->kind == REPORT_FEED_CLOSED) {
        self->cores_open--;
    } else if (self->phase >= FEED_CLOSING) {
        return;
    } else if (report->kind == REPORT_FEED_FAILED) {
        self->core_has_failed = self->error.kind == ERROR_NONE;
        note_failure(self, report->text);
        begin_closing(self, now_ns);
    } else if (report->kind == REPORT_STREAM_FAILED) {
        if (shard != NULL)
            shard_fail(shard, ERROR_TRANSIENT, report->text, now_ns);
    } else if (report->kind == REPORT_CUT ? apply_cut(self, report)
                                          : shard != NULL && shard_apply_chunk(shard, report->chunk)) {
        ledger_accept_files(&self->ledger, report);
    } else {
        log_warning("a report from core %u does not continue the checkpoint; restarting the feed from it",
                    report->core);
        self->refused_reports++;
        self->restarting = self->phase == FEED_RUNNING;
        if (!self->restarting)
            note_failure(self, "the last commit was refused; start the feed again");
        begin_closing(self, now_ns);
    }
}

static void raise_exhausted_sources(struct feed *self)
{
    int64_t greatest = frontier_greatest_in(self->ledger.checkpoint.spans, span_of(0, UINT64_MAX)).wall;
    EACH_SHARD (shard, self)
        shard_follow(shard, greatest);
}

static bool all_shards_are(const struct feed *self, enum shard_state state)
{
    EACH_SHARD (shard, self)
        if (shard->state != state)
            return false;
    return true;
}

static bool is_fenced(const struct feed *self)
{
    EACH_SHARD (shard, self)
        if (shard->state != SHARD_WAITING && (shard->state != SHARD_FENCING || shard->awaited_commit == 0))
            return false;
    return true;
}

/* After a source's clock was set back, its stamps creep on by nanoseconds until the clock has caught up. */
static int64_t resolved_interval_ns(struct feed *self, int64_t now_ns)
{
    int64_t interval_ns = self->context.options->resolved_interval_ns;
    int64_t resolvable = checkpoint_resolvable(&self->ledger.checkpoint);
    int64_t progress_ns = resolvable - self->last_resolvable;
    self->last_resolvable = resolvable;
    bool stands_still = progress_ns > 0 && progress_ns < STANDSTILL_NS;
    return stands_still && now_ns - self->resolved_ns >= interval_ns ? 0 : interval_ns;
}

static unsigned drive_commits(struct feed *self, int64_t now_ns)
{
    struct ledger *ledger = &self->ledger;
    bool is_final = self->phase == FEED_DRAINING && is_fenced(self);
    bool is_due = self->phase == FEED_DRAINING ? is_final && !self->final_commit_begun
                                               : self->phase == FEED_RUNNING && ledger->changed &&
                                                     (ledger->urgent || now_ns >= self->next_commit_ns);
    if (!ledger->committing && is_due) {
        self->final_commit_begun = is_final;
        self->commit_began_ns = now_ns;
        self->next_commit_ns = now_ns + LESSER(cut_interval_ns(self), LAZY_COMMIT_INTERVAL_NS);
        raise_exhausted_sources(self);
        ledger_begin_commit(ledger, is_final ? 0 : resolved_interval_ns(self, now_ns));
        if (ledger->checkpoint.resolved != ledger->published_resolved)
            self->resolved_ns = now_ns;
        EACH_SHARD (shard, self)
            shard_on_commit_begun(shard);
    }
    struct error error;
    enum sequence_status status = ledger->committing ? ledger_poll(ledger, &error) : SEQUENCE_RUNNING;
    if (status == SEQUENCE_FAILED)
        (error.kind == ERROR_TRANSIENT ? note_removal : note_failure)(self, error.text);
    if (status == SEQUENCE_DONE) {
        if (ledger->committer.published == ledger->durable_commit)
            self->removals = 0;
        self->commit_duration_ns = now_ns - self->commit_began_ns;
        EACH_SHARD (shard, self)
            shard_on_commit_done(shard);
    }
    if (status == SEQUENCE_FAILED || (status == SEQUENCE_DONE && self->final_commit_begun))
        begin_closing(self, now_ns);
    return status != SEQUENCE_RUNNING;
}

/* "Now" is the greatest stamp of one marker sent through each source. Slower clocks are raised to it. */
static bool has_reached_now(struct feed *self)
{
    if (self->until_wall == 0) {
        int64_t greatest = 0;
        EACH_SHARD (shard, self) {
            if (shard->probed_wall == 0)
                return false;
            greatest = GREATER(greatest, shard->probed_wall);
        }
        self->until_wall = LESSER(greatest, self->context.options->source.end_time);
        raise_exhausted_sources(self);
    }
    /* No RESOLVED can fall inside a hole, whose end may be far ahead of these sources' clocks. */
    const struct checkpoint *checkpoint = &self->ledger.checkpoint;
    VECTOR_EACH (hole, checkpoint->holes)
        if (hole->start < self->until_wall && self->until_wall < hole->end)
            self->until_wall = LESSER(hole->end, self->context.options->source.end_time);
    EACH_SHARD (shard, self)
        shard_raise(shard, self->until_wall);
    return checkpoint_resolvable(checkpoint) >= self->until_wall || self->until_wall <= checkpoint->start;
}

/* Not during a commit, so that files are never sealed faster than they can be published. */
static bool may_cut(const struct feed *self)
{
    return self->cuts_awaited == 0 && !self->ledger.committing;
}

static unsigned keep_running(struct feed *self, int64_t now_ns)
{
    struct error error;
    if (now_ns >= self->next_upkeep_ns && !self->ledger.committing) {
        self->next_upkeep_ns =
            now_ns + UPKEEP_INTERVAL_NS + (int64_t)self->shard_count * UPKEEP_INTERVAL_PER_SOURCE_NS;
        if (!committer_keep_state(&self->ledger.committer, &error)) {
            note_failure(self, error.text);
            begin_closing(self, now_ns);
            return 1;
        }
    }
    if (now_ns >= self->next_cut_ns && may_cut(self)) {
        self->next_cut_ns = now_ns + cut_interval_ns(self);
        self->cuts_awaited = self->context.cores->count;
        command_cores(self, (struct command){.kind = COMMAND_CUT});
    }
    self->completed =
        all_shards_are(self, SHARD_FINISHED) ||
        (self->context.options->until_now && !self->ledger.checkpoint.is_export && has_reached_now(self));
    if (!self->completed && self->error.kind == ERROR_NONE)
        return 0;
    begin_draining(self);
    return 1;
}

/* Forgets all that is not committed. */
static bool reload(struct feed *self)
{
    struct ledger old = self->ledger;
    if (!load(self, old.store, &self->error)) {
        /* The feed has stopped, and is still shown: its shards need their sources. */
        ledger_close(&self->ledger);
        self->ledger = old;
        return false;
    }
    self->ledger.published = old.published;
    self->ledger.owns_fence = true;
    old.owns_fence = false;
    ledger_close(&old);
    EACH_SHARD (shard, self) {
        shard->state = SHARD_WAITING;
        shard->awaited_commit = 0;
        /* The commit that began its rescan may be the one that was lost. */
        shard->rescan_owed |= shard->rescan_commit > self->ledger.durable_commit;
        shard->durable_position = checkpoint_release_position(shard_source(shard));
        message_free(&shard->barrier);
    }
    return true;
}

/* A rescan that is under way covers the loss, also in sources that have begun theirs. */
static void store_loss(struct feed *self)
{
    bool is_rescanning = false;
    EACH_SHARD (shard, self)
        is_rescanning |= shard->rescan_owed;
    EACH_SHARD (shard, self)
        shard->rescan_owed |= is_rescanning && shard->rescan_commit != 0;
    struct checkpoint *checkpoint = &self->ledger.checkpoint;
    checkpoint_note_loss(checkpoint, self->loss);
    checkpoint->behind_wall = GREATER(checkpoint->behind_wall, self->behind_wall);
    if (ledger_commit_now(&self->ledger, &self->error) && !self->restarting)
        note_failure(self, self->loss);
    free(self->loss);
    self->loss = NULL;
    self->behind_wall = 0;
}

void feed_note_sink_behind(struct feed *self, int64_t newest_wall, const char *text)
{
    self->behind_wall = GREATER(self->behind_wall, newest_wall);
    feed_note_gap(self, text);
}

void feed_note_gap(struct feed *self, const char *text)
{
    if (self->loss == NULL)
        self->loss = text_copy(text);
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

/* A core that fails cannot know that its folder, or the whole sink, was taken away. */
static void check_sink(struct feed *self)
{
    const struct store *store = &self->ledger.store;
    struct error error;
    if (!fence_check(store, &self->error))
        return;
    if (self->core_has_failed &&
        store_do(store, DISK_EXAMINE, store_path(store, STAGING_FOLDER)) == -ENOENT) {
        self->error.kind = ERROR_NONE;
        char *text = text_format("%s/" STAGING_FOLDER " was removed", store->root);
        note_removal(self, text);
        free(text);
    }
    self->core_has_failed = false;
    if (!committer_keep_state(&self->ledger.committer, &error))
        note_failure(self, error.text);
}

static unsigned finish_closing(struct feed *self, int64_t now_ns)
{
    bool relays_closed = all_shards_are(self, SHARD_CLOSED);
    if (self->cores_open > 0 || self->ledger.committing || (!relays_closed && now_ns < self->deadline_ns))
        return 0;
    if (!relays_closed && self->completed && self->ledger.checkpoint.is_export)
        note_failure(self, "the export is whole, but a source was not released; run `tidemark drop`");
    self->phase = FEED_STOPPED;
    check_sink(self);
    if ((self->restarting || self->loss != NULL) && reload(self) && self->loss != NULL)
        store_loss(self);
    if (self->restarting && self->error.kind == ERROR_NONE)
        feed_start(self, now_ns);
    self->restarting = false;
    return 1;
}

unsigned feed_poll(struct feed *self, int64_t now_ns)
{
    unsigned work = 0;
    bool may_start = self->phase == FEED_RUNNING && self->ledger.durable_commit >= self->start_commit;
    EACH_SHARD (shard, self) {
        work += shard_poll(shard, now_ns, may_start);
        if (shard->error.kind == ERROR_FATAL)
            note_failure(self, shard->error.text);
        if (shard->sink_is_behind)
            feed_note_sink_behind(self, 1, shard->error.text);
        shard->sink_is_behind = false;
    }
    if (self->loss != NULL)
        begin_closing(self, now_ns);
    if (self->phase == FEED_RUNNING)
        work += keep_running(self, now_ns);
    if (self->phase == FEED_DRAINING)
        fence_sources(self, now_ns);
    work += drive_commits(self, now_ns);
    return work + (self->phase == FEED_CLOSING ? finish_closing(self, now_ns) : 0);
}

int64_t feed_prepare_sleep(const struct feed *self, int64_t now_ns, struct wait_set *set)
{
    int64_t deadline = self->phase >= FEED_DRAINING && now_ns < self->deadline_ns ? self->deadline_ns : NEVER;
    bool running = self->phase == FEED_RUNNING;
    if (running && may_cut(self))
        deadline = self->next_cut_ns;
    if (self->ledger.committing)
        wait_set_add(set, self->ledger.store.disk->descriptor, POLLIN);
    else if (running)
        deadline = LESSER(deadline, self->ledger.changed ? LESSER(self->next_commit_ns, self->next_upkeep_ns)
                                                         : self->next_upkeep_ns);
    EACH_SHARD (shard, self) {
        if (shard->link != NULL)
            link_prepare_sleep(shard->link, set);
        deadline = LESSER(deadline, shard_turn_deadline(shard));
        if (running && shard->state == SHARD_WAITING && shard->retry_at_ns > now_ns)
            deadline = LESSER(deadline, shard->retry_at_ns);
    }
    return deadline - now_ns;
}
