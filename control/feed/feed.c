#include "control/feed/feed.h"

#include "control/commit/adoption.h"
#include "drivers/system/log.h"

#define DRAIN_PATIENCE_NS (500 * MILLISECOND)
#define CLOSE_PATIENCE_NS (3 * SECOND)
#define DROP_PATIENCE_NS (60 * SECOND)
#define REMOVALS_MAX 5

static bool load(struct feed *self, struct state_store *store, struct error *error)
{
    if (!ledger_open(&self->ledger, store, error))
        return false;
    /* A sink that is known to be behind is not asked whether it is a backup. */
    struct checkpoint *checkpoint = &self->ledger.checkpoint;
    checkpoint->behind_wall = GREATER(checkpoint->behind_wall, self->loss.behind_wall);
    return adopt_feed(&self->ledger, self->context.options, &self->source_names, error);
}

struct feed *feed_open(struct state_store *store, const struct feed_options *options,
                       const struct text_list *source_names, struct cores *cores, struct error *error)
{
    struct feed *self = NEW(struct feed);
    self->context = (struct task_context){
        .ledger = &self->ledger, .options = options, .cores = cores, .label = text_copy("")};
    self->source_names = text_list_copy(source_names);
    if (!load(self, store, error)) {
        feed_destroy(self);
        return NULL;
    }
    VECTOR_EACH (name, *source_names)
        task_init(VECTOR_PUSH(self->tasks), &self->context, ledger_source(&self->ledger, *name)->id);
    return self;
}

void feed_destroy(struct feed *self)
{
    if (self == NULL)
        return;
    VECTOR_EACH (task, self->tasks)
        task_free(task);
    VECTOR_FREE(self->tasks);
    VECTOR_FREE(self->samples);
    ledger_close(&self->ledger);
    text_list_free(&self->source_names);
    free(self->context.label);
    free(self->loss.reason);
    free(self);
}

void feed_set_name(struct feed *self, const char *name)
{
    free(self->context.label);
    self->context.label = text_format("feed %s: ", name);
}

static void command_cores(const struct feed *self, struct command command)
{
    command.feed = self->context.feed_number;
    cores_command(self->context.cores, command);
}

static struct output_settings output_of(const struct feed *self)
{
    const struct feed_options *options = self->context.options;
    return (struct output_settings){.file_size = options->file_size,
                                    .max_row_bytes = options->source.max_row_bytes,
                                    .async_flush = options->async_flush,
                                    .diff = options->source.diff,
                                    .format = self->ledger.checkpoint.format,
                                    .compression = format_of(&options->file_format)->compresses_itself
                                                       ? options->compression
                                                       : self->ledger.compression};
}

void feed_update_output(struct feed *self)
{
    if (self->phase == FEED_RUNNING)
        command_cores(self, (struct command){.kind = COMMAND_SET_OUTPUT, .output = output_of(self)});
}

void feed_start(struct feed *self, int64_t now_ns)
{
    INVARIANT(self->phase == FEED_OPENED || self->phase == FEED_STOPPED);
    self->phase = FEED_RUNNING;
    self->context.is_held = false;
    self->context.feed_number = ++self->context.cores->last_feed;
    self->cores_open = self->context.cores->count;
    self->final_commit_begun = false;
    cadence_start(&self->cadence, self->context.options, now_ns);
    bool must_commit = self->ledger.changed || self->context.options->is_kept_in_sink;
    self->start_commit = must_commit ? ledger_demand_commit(&self->ledger) : 0;
    self->ledger.must_be_safe = must_commit;
    char *prefix = ledger_staging_prefix(&self->ledger);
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

void feed_fail(struct feed *self, const struct error *error)
{
    if (self->error.kind == ERROR_NONE)
        self->error = *error;
    feed_stop(self);
}

void feed_leave(struct feed *self, const struct error *error)
{
    self->error = *error;
    self->completed = false;
    feed_stop(self);
}

void feed_note_kept(struct feed *self, uint64_t commit, const uint64_t *release_positions)
{
    self->context.kept_commit = commit;
    /* An earlier run's commit may lack some of the sources. */
    VECTOR_EACH (task, self->tasks)
        if (self->phase != FEED_OPENED && self->start_commit != 0 && commit >= self->start_commit)
            task_on_commit_kept(task, release_positions[task->id]);
}

bool feed_may_start_sessions(const struct feed *self)
{
    return self->phase == FEED_RUNNING && safe_commit(&self->context) >= self->start_commit;
}

void feed_hold(struct feed *self, bool is_held)
{
    if (self->phase == FEED_RUNNING)
        self->context.is_held = is_held || self->peers.are_resting;
}

void feed_observe_commits(struct feed *self, struct commit_observer *observer)
{
    self->ledger.observer = observer;
}

struct link *feed_take_link(struct feed *self, size_t index)
{
    INVARIANT(self->phase == FEED_STOPPED);
    struct link *link = self->tasks.items[index].link;
    self->tasks.items[index].link = NULL;
    return link;
}

/* A source is fenced at its next barrier, so that the last RESOLVED covers every whole transaction that was
 * read. One whose relay is waiting for its database is fenced where it is. */
static void fence_sources(struct feed *self, int64_t now_ns)
{
    if (self->deadline_ns == 0)
        self->deadline_ns = now_ns + DRAIN_PATIENCE_NS;
    VECTOR_EACH (task, self->tasks)
        if (self->completed || task_is_at_rest(task) || now_ns >= self->deadline_ns)
            task_fence(task);
}

static void begin_closing(struct feed *self, int64_t now_ns)
{
    if (self->phase >= FEED_CLOSING)
        return;
    bool drops = self->completed && self->error.kind == ERROR_NONE && self->ledger.checkpoint.is_export &&
                 safe_commit(&self->context) == self->ledger.durable_commit;
    self->phase = FEED_CLOSING;
    self->deadline_ns = now_ns + (drops ? DROP_PATIENCE_NS : CLOSE_PATIENCE_NS);
    command_cores(self, (struct command){.kind = COMMAND_CLOSE_FEED});
    VECTOR_EACH (task, self->tasks)
        task_close(task, drops);
}

bool feed_awaits_sink(const struct feed *self)
{
    return self->phase == FEED_DRAINING && self->final_commit_begun && !self->ledger.committing;
}

void feed_stop_awaiting(struct feed *self, int64_t now_ns)
{
    self->completed &= safe_commit(&self->context) == self->ledger.durable_commit;
    begin_closing(self, now_ns);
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
                  "%s, as were others before it; keep clean-up jobs out of %s, and start the feed again",
                  text, self->ledger.store->location);
    self->restarting = !self->stop_asked && self->error.kind == ERROR_NONE;
    if (self->error.kind == ERROR_NONE)
        log_warning("%s%s; the feed goes back to its checkpoint", self->context.label, text);
}

/* A gap is stored once the feed has closed. */
static void note_store_error(struct feed *self, const struct error *error)
{
    (error->kind == ERROR_TRANSIENT ? note_removal : note_failure)(self, error->text);
    if (error->kind != ERROR_SINK_BEHIND || self->loss.reason != NULL)
        return;
    const struct checkpoint *checkpoint = &self->ledger.checkpoint;
    int64_t newest_wall = frontier_greatest_in(checkpoint->spans, span_of(0, UINT64_MAX)).wall;
    self->loss = (struct loss){.reason = text_copy(error->text),
                               .behind_wall = GREATER(newest_wall, checkpoint->resolved)};
}

const struct source_task *feed_slowest_task(const struct feed *self)
{
    const struct source_task *slowest = self->tasks.items;
    int64_t least = NEVER;
    VECTOR_EACH (task, self->tasks) {
        int64_t wall = task_checkpoint(task)->begun ? task_high_water(task).wall : 0;
        if (wall < least && !task->exhausted && !task_rests_at_gap(task)) {
            least = wall;
            slowest = task;
        }
    }
    return slowest;
}

static struct source_task *task_of_session(const struct feed *self, uint32_t session)
{
    VECTOR_EACH (task, self->tasks)
        if (task->session.number == session && session != 0)
            return task;
    return NULL;
}

static bool apply_cut(struct feed *self, struct report *report)
{
    struct time_bounds bounds = {NEVER, 0};
    VECTOR_EACH (stream, report->streams) {
        const struct source_task *task = task_of_session(self, stream->session);
        if (task == NULL || !progress_continues(&task->progress, report->core, stream))
            return false;
        progress_widen_bounds(&task->progress, report->core, stream, &bounds);
    }
    VECTOR_EACH (stream, report->streams)
        task_apply_stream(task_of_session(self, stream->session), report->core, stream);
    if (report->was_asked_for && --self->cadence.cuts_awaited == 0)
        self->ledger.urgent = self->ledger.changed;
    ledger_accept_files(&self->ledger, report, bounds);
    return true;
}

static bool apply_chunk(struct feed *self, struct report *report)
{
    struct source_task *task = task_of_session(self, report->session);
    if (task == NULL || !progress_apply_chunk(&task->progress, report->chunk))
        return false;
    ledger_accept_files(&self->ledger, report, (struct time_bounds){report->chunk_wall, report->chunk_wall});
    return true;
}

static void refuse_report(struct feed *self, const struct report *report, int64_t now_ns)
{
    log_warning("a report from core %u does not continue the checkpoint; restarting the feed from it",
                report->core);
    self->refused_reports++;
    self->restarting = self->phase == FEED_RUNNING;
    if (!self->restarting)
        note_failure(self, "the last commit was refused; start the feed again");
    begin_closing(self, now_ns);
}

void feed_take_report(struct feed *self, struct report *report, int64_t now_ns)
{
    if (report->kind == REPORT_FEED_CLOSED) {
        self->cores_open--;
    } else if (self->phase >= FEED_CLOSING) {
        return;
    } else if (report->kind == REPORT_FEED_FAILED) {
        self->core_has_failed = self->error.kind == ERROR_NONE;
        note_failure(self, report->text);
        begin_closing(self, now_ns);
    } else if (report->kind == REPORT_STREAM_FAILED) {
        struct source_task *task = task_of_session(self, report->session);
        if (task != NULL)
            task_fail(task, ERROR_TRANSIENT, report->text, now_ns);
    } else if (!(report->kind == REPORT_CUT ? apply_cut : apply_chunk)(self, report)) {
        refuse_report(self, report, now_ns);
    }
}

static void raise_quiet_sources(struct feed *self)
{
    int64_t greatest = frontier_greatest_in(self->ledger.checkpoint.spans, span_of(0, UINT64_MAX)).wall;
    VECTOR_EACH (task, self->tasks)
        task_follow(task, GREATER(greatest, self->peers.greatest_wall));
}

static bool all_tasks_are(const struct feed *self, enum task_state state)
{
    VECTOR_EACH (task, self->tasks)
        if (task->state != state)
            return false;
    return true;
}

static bool is_fenced(const struct feed *self)
{
    VECTOR_EACH (task, self->tasks)
        if (!task_is_fenced(task))
            return false;
    return true;
}

static void begin_commit_if_due(struct feed *self, int64_t now_ns)
{
    struct ledger *ledger = &self->ledger;
    bool is_final = self->phase == FEED_DRAINING && !self->final_commit_begun && is_fenced(self);
    if (!is_final && (self->phase != FEED_RUNNING || !ledger->changed ||
                      (!ledger->urgent && now_ns < self->cadence.next_commit_ns)))
        return;
    self->final_commit_begun = is_final;
    raise_quiet_sources(self);
    int64_t interval_ns =
        cadence_begin_commit(&self->cadence, checkpoint_resolvable(&ledger->checkpoint), now_ns);
    ledger_begin_commit(ledger, is_final ? 0 : interval_ns);
    if (ledger->checkpoint.resolved != ledger->published_resolved)
        self->cadence.resolved_ns = now_ns;
    VECTOR_EACH (task, self->tasks)
        progress_on_commit_begun(&task->progress);
}

static unsigned drive_commits(struct feed *self, int64_t now_ns)
{
    struct ledger *ledger = &self->ledger;
    if (!ledger->committing)
        begin_commit_if_due(self, now_ns);
    struct error error;
    enum commit_status status = ledger->committing ? ledger_poll(ledger, &error) : COMMIT_RUNNING;
    if (status == COMMIT_FAILED)
        note_store_error(self, &error);
    if (status == COMMIT_DONE) {
        self->cadence.commit_duration_ns = now_ns - self->cadence.commit_began_ns;
        if (ledger->commit.files.count > 0)
            self->removals = 0;
        VECTOR_EACH (task, self->tasks)
            task_on_commit_done(task);
    }
    if (status == COMMIT_FAILED ||
        (status == COMMIT_DONE && self->final_commit_begun && !self->context.options->is_kept_in_sink))
        begin_closing(self, now_ns);
    return status != COMMIT_RUNNING;
}

/* "Now" is the greatest stamp of one marker sent through each source. Slower clocks are raised to it. */
static bool has_reached_now(struct feed *self)
{
    if (self->until_wall == 0) {
        int64_t greatest = 0;
        VECTOR_EACH (task, self->tasks) {
            if (task->probed_wall == 0 && !task_is_set_aside(task))
                return false;
            greatest = GREATER(greatest, task->probed_wall);
        }
        self->until_wall = LESSER(greatest, self->context.options->source.end_time);
        raise_quiet_sources(self);
    }
    /* No RESOLVED can fall inside a hole, whose end may be far ahead of these sources' clocks. */
    const struct checkpoint *checkpoint = &self->ledger.checkpoint;
    VECTOR_EACH (hole, checkpoint->holes)
        if (hole->start < self->until_wall && self->until_wall < hole->end)
            self->until_wall = LESSER(hole->end, self->context.options->source.end_time);
    VECTOR_EACH (task, self->tasks)
        task_raise(task, self->until_wall);
    return checkpoint_resolvable(checkpoint) >= self->until_wall || self->until_wall <= checkpoint->start;
}

static bool has_finished(const struct feed *self)
{
    VECTOR_EACH (task, self->tasks)
        if (task->state != TASK_FINISHED && !(task_is_set_aside(task) && task_rests_at_gap(task)))
            return false;
    return self->ledger.checkpoint.node == 0;
}

/* A gap stops the feed if no other source would go on, or once it alone keeps the feed from its end. */
static void judge_gaps(struct feed *self)
{
    bool until_now = self->context.options->until_now;
    const struct source_task *first = NULL;
    const struct source_task *holding = NULL; /* RESOLVED */
    bool is_part = self->ledger.checkpoint.node != 0;
    bool has_others = is_part && !self->peers.are_set_aside;
    bool have_others_ended = !is_part || self->peers.have_ended;
    VECTOR_EACH (task, self->tasks) {
        if (!task_is_set_aside(task)) {
            has_others = true;
            have_others_ended &= task->state == TASK_FINISHED || (until_now && task->probed_wall != 0);
        } else if (task_is_fenced(task) && !task_rests_at_gap(task) && holding == NULL) {
            holding = task;
        }
        if (task_is_set_aside(task) && first == NULL)
            first = task;
    }
    if (first != NULL && (!has_others || self->ledger.checkpoint.is_export))
        note_failure(self, first->error.text);
    else if (holding != NULL && have_others_ended && self->phase == FEED_RUNNING)
        note_failure(self, holding->error.text);
}

static unsigned keep_running(struct feed *self, int64_t now_ns)
{
    struct state_store *store = self->ledger.store;
    struct error error;
    if (!self->ledger.committing && cadence_takes_upkeep(&self->cadence, self->tasks.count, now_ns) &&
        !store->keep_whole(store, &error)) {
        note_store_error(self, &error);
        begin_closing(self, now_ns);
        return 1;
    }
    /* Not during a commit, so that files are never sealed faster than they can be published. */
    if (!self->ledger.committing && cadence_takes_cut(&self->cadence, self->context.cores->count, now_ns))
        command_cores(self, (struct command){.kind = COMMAND_CUT});
    self->completed = has_finished(self) || (self->context.options->until_now &&
                                             !self->ledger.checkpoint.is_export && has_reached_now(self));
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
        note_failure(self, self->loss.reason);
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
        note_store_error(self, &error);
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

static unsigned finish_closing(struct feed *self, int64_t now_ns)
{
    bool relays_closed = all_tasks_are(self, TASK_CLOSED);
    if (self->cores_open > 0 || self->ledger.committing || (!relays_closed && now_ns < self->deadline_ns))
        return 0;
    if (!relays_closed && self->completed && self->ledger.checkpoint.is_export)
        note_failure(self, "the export is whole, but a source was not released; run `tidemark drop`");
    self->phase = FEED_STOPPED;
    check_store(self);
    if (self->restarting || self->loss.reason != NULL)
        go_back_to_checkpoint(self);
    if (self->restarting && self->error.kind == ERROR_NONE)
        feed_start(self, now_ns);
    self->restarting = false;
    return 1;
}

/* It is no error, since a new key cannot reach all relays at once. */
static void compare_hash_keys(const struct feed *self, struct source_task *task)
{
    uint64_t mark = task->traffic.hash_key_mark;
    task->traffic.has_new_hash_key = false;
    VECTOR_EACH (other, self->tasks)
        if (mark != 0 && other->traffic.hash_key_mark != 0 && other->traffic.hash_key_mark != mark) {
            log_warning(
                "%sthe sources %s and %s have different hash keys, so equal values get different hashes; "
                "give their relays the same --hash-key-file",
                task->context->label, task_checkpoint(task)->name, task_checkpoint(other)->name);
            return;
        }
}

unsigned feed_poll(struct feed *self, int64_t now_ns)
{
    unsigned work = 0;
    bool may_start = feed_may_start_sessions(self);
    VECTOR_EACH (task, self->tasks) {
        work += task_poll(task, now_ns, may_start);
        if (task->traffic.has_new_hash_key)
            compare_hash_keys(self, task);
        if (task->error.kind == ERROR_FATAL)
            note_failure(self, task->error.text);
        if (task->error.kind == ERROR_SINK_BEHIND) {
            task->error.kind = ERROR_NONE;
            feed_note_sink_behind(self, 1, task->error.text);
        }
    }
    judge_gaps(self);
    if (self->loss.reason != NULL)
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
    int64_t deadline_ns =
        self->phase >= FEED_DRAINING && now_ns < self->deadline_ns ? self->deadline_ns : NEVER;
    if (self->ledger.committing)
        self->ledger.store->prepare_sleep(self->ledger.store, set);
    else if (self->phase == FEED_RUNNING)
        deadline_ns = cadence_deadline(&self->cadence, self->ledger.changed);
    VECTOR_EACH (task, self->tasks) {
        int64_t due_ns = task_prepare_sleep(task, now_ns, set);
        deadline_ns = LESSER(deadline_ns, due_ns);
    }
    return deadline_ns - now_ns;
}
