#include "control/feed/feed.h"

#include "drivers/system/log.h"

#define DRAIN_PATIENCE_NS (500 * MILLISECOND)
#define CLOSE_PATIENCE_NS (3 * SECOND)
#define DROP_PATIENCE_NS (60 * SECOND)

struct feed *feed_open(struct state_store *store, const struct feed_options *options,
                       const struct text_list *source_names, struct cores *cores, struct error *error)
{
    struct feed *self = NEW(struct feed);
    self->context = (struct task_context){
        .ledger = &self->ledger, .options = options, .cores = cores, .label = text_copy("")};
    self->source_names = text_list_copy(source_names);
    if (!feed_load(self, store, error)) {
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
        feed_note_failure(self, "the last commit was refused; start the feed again");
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
        feed_note_failure(self, report->text);
        begin_closing(self, now_ns);
    } else if (report->kind == REPORT_STREAM_FAILED) {
        struct source_task *task = task_of_session(self, report->session);
        if (task != NULL)
            task_fail(task, ERROR_TRANSIENT, report->text, now_ns);
    } else if (!(report->kind == REPORT_CUT ? apply_cut : apply_chunk)(self, report)) {
        refuse_report(self, report, now_ns);
    }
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
    feed_raise_quiet_sources(self);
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
        feed_note_store_error(self, &error);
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

static unsigned keep_running(struct feed *self, int64_t now_ns)
{
    struct state_store *store = self->ledger.store;
    struct error error;
    if (!self->ledger.committing && cadence_takes_upkeep(&self->cadence, self->tasks.count, now_ns) &&
        !store->keep_whole(store, &error)) {
        feed_note_store_error(self, &error);
        begin_closing(self, now_ns);
        return 1;
    }
    /* Not during a commit, so that files are never sealed faster than they can be published. */
    if (!self->ledger.committing && cadence_takes_cut(&self->cadence, self->context.cores->count, now_ns))
        command_cores(self, (struct command){.kind = COMMAND_CUT});
    self->completed = feed_has_reached_end(self);
    if (!self->completed && self->error.kind == ERROR_NONE)
        return 0;
    begin_draining(self);
    return 1;
}

static unsigned finish_closing(struct feed *self, int64_t now_ns)
{
    bool relays_closed = all_tasks_are(self, TASK_CLOSED);
    if (self->cores_open > 0 || self->ledger.committing || (!relays_closed && now_ns < self->deadline_ns))
        return 0;
    if (!relays_closed && self->completed && self->ledger.checkpoint.is_export)
        feed_note_failure(self, "the export is whole, but a source was not released; run `tidemark drop`");
    self->phase = FEED_STOPPED;
    feed_recover(self);
    if (self->restarting)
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
            feed_note_failure(self, task->error.text);
        if (task->error.kind == ERROR_SINK_BEHIND) {
            task->error.kind = ERROR_NONE;
            feed_note_sink_behind(self, 1, task->error.text);
        }
    }
    feed_judge_gaps(self);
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
