#include "control/jobs/job.h"

#include "control/api/views.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/units.h"

#define LAG_CHECK_INTERVAL_NS SECOND
#define LAG_WARNING_INTERVAL_NS (60 * SECOND)
#define LEAD_MAX_NS (60 * SECOND)
#define LEAD_WARNING_INTERVAL_NS (600 * SECOND)
#define RELEASE_POLL_NS SECOND

const char *job_state_name(enum job_state state)
{
    static const char *const names[JOB_STATES] = {"running", "paused", "failed", "succeeded", "canceled"};
    return names[state];
}

struct job *job_create(const struct appliance_settings *settings, struct job_spec spec, const char *spool)
{
    struct job *self = NEW(struct job);
    self->settings = settings;
    self->spec = spec;
    self->claim.lock = -1;
    char *escaped = topic_of_table("public", spec.name);
    self->folder = job_spec_has_folder(&spec) ? text_copy(spec.sink)
                   : spool != NULL            ? text_copy(spool)
                                              : text_format("%s/spool/%s", settings->state_folder, escaped);
    free(escaped);
    if (job_spec_is_remote(&spec))
        job_recall_delivery(self);
    return self;
}

static void close_feed(struct job *self)
{
    delivery_close(self->delivery);
    self->delivery = NULL;
    feed_destroy(self->feed);
    self->feed = NULL;
    if (self->store != NULL) {
        self->store->close(self->store);
        self->disk->destroy(self->disk);
    }
    self->store = NULL;
    options_free(&self->options);
}

void job_destroy(struct job *self)
{
    close_feed(self);
    sink_release(&self->claim);
    VECTOR_EACH (holding, self->holdings) {
        link_destroy(holding->link);
        free(holding->source);
    }
    VECTOR_FREE(self->holdings);
    text_list_free(&self->rescans);
    json_decref(self->last_progress);
    job_spec_free(&self->spec);
    free(self->delivery_status);
    free(self->folder);
    free(self);
}

static void note_holdings(struct job *self)
{
    self->feed_id = self->feed->ledger.checkpoint.feed_id;
    VECTOR_EACH (task, self->feed->tasks) {
        struct holding *holding = job_holding(self, task_checkpoint(task)->name);
        if (holding == NULL)
            *(holding = VECTOR_PUSH(self->holdings)) =
                (struct holding){.source = text_copy(task_checkpoint(task)->name)};
        holding->id = task->id;
        holding->state = HOLDING_HELD;
        holding->is_used |= task_checkpoint(task)->begun;
    }
    if (self->settings->state_folder != NULL)
        feed_set_name(self->feed, self->spec.name);
}

/* A sink whose disk is not mounted looks like a new one, and starting over would double every row. */
static bool check_same_feed(const struct job *self, struct error *error)
{
    VECTOR_EACH (holding, self->holdings)
        if (holding->is_used && self->feed->ledger.checkpoint.feed_id != self->feed_id)
            return error_set(error, ERROR_FATAL,
                             "%s no longer holds this feed's state; mount or restore it and resume the feed, "
                             "or cancel the feed",
                             self->folder);
    return true;
}

bool job_open(struct job *self, struct error *error)
{
    const struct appliance_settings *settings = self->settings;
    self->must_restart = false;
    if (!sink_is_claimed(&self->claim))
        sink_release(&self->claim);
    if (job_spec_options(&self->spec, settings->default_options, &self->options, error) &&
        (self->claim.lock >= 0 || sink_claim(&self->claim, self->folder, true, error)) &&
        job_open_delivery(self, error)) {
        self->options.sink_label =
            sink_label(job_spec_has_sink(&self->spec) ? self->spec.sink : self->folder);
        self->options.rescanned_sources = text_list_copy(&self->rescans);
        VECTOR_EACH (holding, self->holdings)
            if (holding->state != HOLDING_HELD)
                text_list_add(&self->options.dropped_sources, holding->source);
        self->disk = disk_open(NULL);
        self->store = folder_store_open(sink_folder_at(self->disk, self->claim.root));
        self->feed = feed_open(self->store, &self->options, &self->spec.sources, settings->cores, error);
    }
    if (self->feed != NULL && check_same_feed(self, error)) {
        self->opened_wall = clock_wall_ns();
        note_holdings(self);
        if (job_store(self, error))
            return true;
    }
    close_feed(self);
    sink_release(&self->claim);
    return false;
}

bool job_is_settling(const struct job *self)
{
    return self->feed != NULL ? self->state != JOB_RUNNING || self->must_restart ||
                                    self->feed->phase == FEED_OPENED || self->feed->error.kind != ERROR_NONE
                              : self->state == JOB_RUNNING && !self->is_stopping;
}

static void stop_for_error(struct job *self, const struct error *error, enum on_error on_error)
{
    self->error = *error;
    self->state = on_error == ON_ERROR_FAIL ? JOB_FAILED : JOB_PAUSED;
    if (self->settings->state_folder != NULL)
        log_warning("feed %s is %s: %s", self->spec.name, job_state_name(self->state), error->text);
}

static void finish_run(struct job *self)
{
    struct feed *feed = self->feed;
    json_decref(self->last_progress);
    self->last_progress = view_progress(feed);
    if (self->state == JOB_RUNNING && feed->error.kind != ERROR_NONE) {
        stop_for_error(self, &feed->error, self->options.on_error);
    } else if (self->state == JOB_RUNNING && feed->completed && !job_has_undelivered(self)) {
        self->state = JOB_SUCCEEDED;
        /* Nothing would ever read its slots again. Under `run` the same command can go on. */
        if (self->settings->state_folder != NULL)
            job_let_go(self, true);
    }
    if (self->settings->on_feed_stopped != NULL)
        self->settings->on_feed_stopped(self->settings->observer, feed);
    VECTOR_EACH (task, feed->tasks)
        if (self->settings->links == NULL) {
            job_holding(self, task_checkpoint(task)->name)->link = task->link;
            task->link = NULL;
        }
    close_feed(self);
    job_store_or_warn(self);
    job_warn_of_undelivered(self);
}

static void forget_finished_rescans(struct job *self)
{
    if (self->rescans.count == 0 || self->must_restart)
        return;
    bool changed = false;
    VECTOR_EACH (task, self->feed->tasks)
        if (task_has_begun_rescan(task) && task->state == TASK_RUNNING)
            changed |= text_list_remove(&self->rescans, task_checkpoint(task)->name);
    if (changed)
        job_store_or_warn(self);
}

static void warn_of_lag(struct job *self, int64_t now_ns)
{
    int64_t threshold_ns = self->options.lagging_threshold_ns;
    if (self->next_lag_warning_ns == 0)
        self->next_lag_warning_ns = now_ns + threshold_ns;
    if (now_ns < self->next_lag_warning_ns)
        return;
    const struct source_task *slowest = feed_slowest_task(self->feed);
    int64_t wall = task_high_water(slowest).wall;
    int64_t lag_ns = wall != NEVER ? clock_wall_ns() - wall : threshold_ns;
    self->next_lag_warning_ns =
        now_ns + (lag_ns >= threshold_ns ? LAG_WARNING_INTERVAL_NS : LAG_CHECK_INTERVAL_NS);
    char lag[UNITS_TEXT_SIZE];
    if (lag_ns >= threshold_ns)
        log_warning("%s%s%s holds the high-water %s%s behind (%s); %s", slowest->context->label,
                    slowest->label[0] != 0 ? "source " : "the source", task_checkpoint(slowest)->name,
                    wall != NEVER ? "" : "at least ", format_duration(lag_ns, lag), view_activity(slowest),
                    wall != NEVER ? "`tidemark spans --lagging` shows where"
                                  : "it has not begun; see `tidemark feed show`");
}

static void warn_of_lead(struct job *self, int64_t now_ns)
{
    if (now_ns < self->next_lead_warning_ns)
        return;
    self->next_lead_warning_ns = now_ns + LAG_CHECK_INTERVAL_NS;
    int64_t wall = clock_wall_ns();
    char lead[UNITS_TEXT_SIZE];
    VECTOR_EACH (task, self->feed->tasks)
        if (task->progress.durable.wall - wall >= LEAD_MAX_NS) {
            self->next_lead_warning_ns = now_ns + LEAD_WARNING_INTERVAL_NS;
            log_warning(
                "%s%stimestamps are %s ahead of this machine's clock, so lag cannot be measured; check "
                "both clocks",
                task->context->label, task->label, format_duration(task->progress.durable.wall - wall, lead));
            return;
        }
}

/* Before and after that, it may be waiting for its delivery. */
static bool is_in_motion(const struct feed *feed)
{
    return feed != NULL && feed->phase != FEED_OPENED && feed->phase != FEED_STOPPED;
}

static unsigned run_feed(struct job *self, int64_t now_ns)
{
    struct feed *feed = self->feed;
    unsigned work = 0;
    if (self->state != JOB_RUNNING || self->must_restart || self->is_stopping)
        feed_stop(feed);
    else if (feed->phase == FEED_OPENED && (self->delivery == NULL || delivery_is_ready(self->delivery)))
        feed_start(feed, now_ns);
    if (feed->phase == FEED_RUNNING) {
        VECTOR_EACH (task, feed->tasks) {
            struct link *link = task->link == NULL ? job_take_link(self, task_checkpoint(task)->name) : NULL;
            if (link != NULL)
                task_attach(task, link, now_ns);
        }
        job_note_use(self);
        forget_finished_rescans(self);
        warn_of_lag(self, now_ns);
        warn_of_lead(self, now_ns);
    }
    if (is_in_motion(feed))
        work += feed_poll(feed, now_ns);
    job_watch_spool(self, now_ns);
    if (feed->phase != FEED_STOPPED || !job_drain_spool(self, now_ns))
        return work;
    finish_run(self);
    return work + 1;
}

unsigned job_poll(struct job *self, int64_t now_ns)
{
    struct error error;
    if (self->feed == NULL && job_is_settling(self) && !job_open(self, &error)) {
        stop_for_error(self, &error, ON_ERROR_PAUSE);
        job_store_or_warn(self);
    }
    unsigned work = self->feed != NULL ? run_feed(self, now_ns) : 0;
    if (self->feed == NULL && job_has_ended(self))
        sink_release(&self->claim);
    return work + job_poll_releases(self, now_ns);
}

int64_t job_prepare_sleep(const struct job *self, int64_t now_ns, struct wait_set *set)
{
    int64_t sleep_ns = is_in_motion(self->feed) ? feed_prepare_sleep(self->feed, now_ns, set) : NEVER;
    sleep_ns = LESSER(sleep_ns, job_spool_sleep_ns(self, now_ns));
    VECTOR_EACH (holding, self->holdings) {
        if (holding->drop_sent)
            link_prepare_sleep(holding->link, set);
        if (holding->state == HOLDING_RELEASING)
            sleep_ns = LESSER(sleep_ns, RELEASE_POLL_NS);
    }
    return sleep_ns;
}
