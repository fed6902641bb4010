#include "control/sinks/delivery_board.h"

#include <pthread.h>
#include <time.h>

#include "control/spool/backlog.h"
#include "drivers/system/log.h"

#define BACK_OFF_MIN_NS (100 * MILLISECOND)
#define BACK_OFF_MAX_NS (5 * SECOND)
#define WARNING_INTERVAL_NS (60 * SECOND)
#define FAILING_PATIENCE_NS (5 * SECOND)
#define SILENT_PATIENCE_NS (30 * SECOND)

struct delivery_board {
    char *label;
    const struct delivery_runner *runner;
    struct keeper *keeper; /* may be NULL */
    atomic_bool must_stop; /* set under the lock */
    atomic_bool is_ready;

    pthread_mutex_t lock; /* guards all that follows */
    pthread_cond_t changed;
    struct backlog backlog;
    struct round_pace pace;
    bool may_have_files;
    bool must_be_safe; /* one of their commits */
    bool no_more_files;
    struct text_list expected_topics;
    struct completeness complete; /* after the backlog */
    int64_t high_water;           /* likewise; 0 until a commit has told of one */
    struct completeness reached;  /* in the sink; empty once it has been taken */
    bool has_reached_more;
    bool has_new_tables; /* in the status */
    struct delivery_status status;
    int64_t moved_ns;
    int64_t failing_ns;      /* since then every try has failed; NEVER if none has */
    int64_t next_warning_ns; /* 0 unless it has warned, and not yet said that all is well again */
};

static void lock(struct delivery_board *self)
{
    pthread_mutex_lock(&self->lock);
}

static void unlock(struct delivery_board *self)
{
    pthread_mutex_unlock(&self->lock);
}

static void unlock_and_tell(struct delivery_board *self)
{
    pthread_cond_broadcast(&self->changed);
    unlock(self);
}

struct delivery_board *board_create(const struct delivery_settings *settings)
{
    struct delivery_board *self = NEW(struct delivery_board);
    self->label = text_copy(settings->label);
    self->runner = settings->runner;
    self->keeper = settings->keeper;
    self->failing_ns = NEVER;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    return self;
}

void board_destroy(struct delivery_board *self)
{
    text_list_free(&self->expected_topics);
    completeness_free(&self->complete);
    completeness_free(&self->reached);
    table_statuses_free(&self->status.tables);
    backlog_free(&self->backlog);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self->label);
    free(self);
}

const atomic_bool *board_must_stop(const struct delivery_board *self)
{
    return &self->must_stop;
}

void board_start_from(struct delivery_board *self, const struct delivery_record *record, bool defers)
{
    backlog_advance(&self->backlog, record->delivered);
    self->status.defers = defers;
    self->status.resolved = defers ? 0 : record->resolved;
}

void board_expect_topics(struct delivery_board *self, struct text_list topics)
{
    lock(self);
    text_list_free(&self->expected_topics);
    self->expected_topics = topics;
    unlock(self);
}

void board_add_commit(struct delivery_board *self, const struct commit_summary *summary)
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
    self->must_be_safe |= summary->must_be_safe;
    unlock_and_tell(self);
}

void board_add_listing(struct delivery_board *self, const struct spooled_files *files)
{
    lock(self);
    backlog_add_listing(&self->backlog, files);
    if (self->keeper != NULL)
        keeper_note_commit(self->keeper);
    self->may_have_files = true;
    unlock_and_tell(self);
}

/* Under the lock. */
static void renew_patience(struct delivery_board *self)
{
    self->moved_ns = self->runner->steady_ns();
    self->failing_ns = NEVER;
}

void board_finish(struct delivery_board *self)
{
    lock(self);
    if (!self->no_more_files)
        renew_patience(self);
    self->no_more_files = true;
    unlock_and_tell(self);
}

void board_stop(struct delivery_board *self)
{
    lock(self);
    self->must_stop = true;
    unlock_and_tell(self);
}

bool board_is_ready(const struct delivery_board *self)
{
    return self->is_ready;
}

bool board_is_stalled(struct delivery_board *self, int64_t now_ns)
{
    lock(self);
    int64_t patience_ns = self->status.error.kind != ERROR_NONE ? FAILING_PATIENCE_NS : SILENT_PATIENCE_NS;
    bool is_stalled = now_ns - self->moved_ns >= patience_ns;
    unlock(self);
    return is_stalled;
}

uint64_t board_read_status(struct delivery_board *self, struct delivery_status *status)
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
    return spooled.weight;
}

void board_read_completeness(struct delivery_board *self, struct completeness *complete)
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

struct round_aim board_begin_round(struct delivery_board *self)
{
    lock(self);
    struct round_aim aim = {self->no_more_files, self->must_be_safe, self->high_water,
                            completeness_copy(&self->complete)};
    self->may_have_files = self->must_be_safe = false;
    if (self->keeper != NULL)
        keeper_begin_round(self->keeper);
    unlock(self);
    return aim;
}

void board_describe(struct delivery_board *self, struct spooled_files *files, bool only_known)
{
    lock(self);
    backlog_describe(&self->backlog, files, only_known);
    unlock(self);
}

struct text_list board_take_topics(struct delivery_board *self)
{
    lock(self);
    struct text_list topics = self->expected_topics;
    self->expected_topics = (struct text_list){0};
    unlock(self);
    return topics;
}

void board_set_ready(struct delivery_board *self, bool is_ready)
{
    self->is_ready = is_ready;
}

void board_note_movement(struct delivery_board *self)
{
    lock(self);
    self->moved_ns = self->runner->steady_ns();
    unlock(self);
}

void board_note_success(struct delivery_board *self)
{
    lock(self);
    bool had_warned = self->next_warning_ns != 0;
    self->next_warning_ns = 0;
    renew_patience(self);
    if (self->status.error.kind == ERROR_TRANSIENT)
        self->status.error.kind = ERROR_NONE;
    unlock(self);
    if (had_warned)
        log_info("%sthe sink answers again", self->label);
}

void board_note_delivered(struct delivery_board *self, const struct spooled_file *files, size_t count)
{
    lock(self);
    self->status.delivered_files += count;
    for (size_t index = 0; index < count; index++)
        self->status.delivered_bytes += files[index].bytes;
    unlock(self);
    board_note_success(self);
}

void board_note_resolved(struct delivery_board *self, int64_t resolved)
{
    lock(self);
    if (!self->status.defers)
        self->status.resolved = resolved;
    unlock(self);
}

void board_note_removed(struct delivery_board *self, const char *path)
{
    lock(self);
    backlog_advance(&self->backlog, path);
    unlock(self);
}

void board_note_reached(struct delivery_board *self, int64_t high_water, const struct completeness *complete)
{
    lock(self);
    self->status.high_water = GREATER(self->status.high_water, high_water);
    completeness_free(&self->reached);
    self->reached = completeness_copy(complete);
    self->has_reached_more = true;
    unlock(self);
}

void board_report_tables(struct delivery_board *self, struct table_report report)
{
    lock(self);
    table_statuses_free(&self->status.tables);
    self->status.tables = report.tables;
    self->status.resolved = report.resolved;
    self->status.owed_files = report.owed_files;
    self->status.pace_ns = report.pace_ns;
    self->has_new_tables = true;
    unlock(self);
}

void board_note_trouble(struct delivery_board *self, const struct error *trouble)
{
    int64_t now_ns = self->runner->steady_ns();
    lock(self);
    bool should_warn = now_ns >= self->next_warning_ns && self->is_ready && !self->must_stop;
    if (should_warn)
        self->next_warning_ns = now_ns + WARNING_INTERVAL_NS;
    if (!self->must_stop) {
        self->status.retries++;
        self->status.error = *trouble;
        self->status.awaits_writer = false;
    }
    unlock(self);
    if (should_warn)
        log_warning("%sretrying: %s", self->label, trouble->text);
}

void board_note_wait(struct delivery_board *self, const struct error *cause)
{
    lock(self);
    bool is_news = self->status.error.kind == ERROR_NONE || strcmp(self->status.error.text, cause->text) != 0;
    self->status.error = *cause;
    self->status.awaits_writer = true;
    unlock(self);
    if (is_news)
        log_info("%s%s", self->label, cause->text);
}

void board_fail(struct delivery_board *self, const struct error *error)
{
    lock(self);
    if (self->status.error.kind != ERROR_FATAL)
        error_set(&self->status.error, ERROR_FATAL, "%s", error->text);
    self->must_stop = true;
    unlock_and_tell(self);
}

void board_note_loss(struct delivery_board *self, const struct error *loss)
{
    lock(self);
    self->status.error = *loss;
    self->must_stop = true;
    unlock_and_tell(self);
}

struct back_off board_note_failure(struct delivery_board *self, unsigned *failures, const struct error *error)
{
    if (error->kind != ERROR_TRANSIENT) {
        board_fail(self, error);
        return (struct back_off){0};
    }
    board_note_trouble(self, error);
    int64_t longest_ns = LESSER(BACK_OFF_MIN_NS << LESSER(*failures, 16), BACK_OFF_MAX_NS);
    ++*failures;
    int64_t wait_ns = longest_ns - (int64_t)(self->runner->random_id() % (uint64_t)(longest_ns / 2));
    int64_t now_ns = self->runner->steady_ns();
    lock(self);
    /* Each try may do the same work again before it fails, and that is no movement. */
    self->failing_ns = LESSER(self->failing_ns, now_ns);
    self->moved_ns = LESSER(self->moved_ns, self->failing_ns);
    struct back_off back_off = {now_ns + wait_ns, self->no_more_files};
    unlock(self);
    return back_off;
}

/* Under the lock. */
static int64_t due_ns(const struct delivery_board *self, const struct back_off *back_off)
{
    if (self->must_stop)
        return 0;
    if (back_off != NULL)
        return self->no_more_files != back_off->was_finishing ? 0 : back_off->until_ns;
    if (self->no_more_files)
        return 0;
    if (self->may_have_files)
        return GREATER(self->must_be_safe ? self->pace.awaited_ns : self->pace.commit_ns, 0);
    if (self->pace.idle_ns != 0)
        return self->pace.idle_ns;
    return self->keeper != NULL ? tenure_beat_due(&self->keeper->tenure) : NEVER;
}

void board_set_pace(struct delivery_board *self, struct round_pace pace)
{
    lock(self);
    self->pace = pace;
    unlock(self);
}

int64_t board_due(struct delivery_board *self, const struct back_off *back_off)
{
    lock(self);
    int64_t due = due_ns(self, back_off);
    unlock(self);
    return due;
}

bool board_wait(struct delivery_board *self, const struct back_off *back_off)
{
    lock(self);
    for (int64_t until_ns; (until_ns = due_ns(self, back_off)) > self->runner->steady_ns();)
        pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC,
                               &(struct timespec){until_ns / SECOND, until_ns % SECOND});
    bool is_finishing = self->no_more_files;
    unlock(self);
    return is_finishing;
}
