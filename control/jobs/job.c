#include "control/jobs/job.h"

#include "control/feed/silence.h"
#include "control/jobs/held_logs.h"
#include "control/jobs/source_status.h"
#include "drivers/system/log.h"
#include "frontier/base/units.h"

struct job *job_create(const struct job_settings *settings, struct job_record record, const char *spool)
{
    struct job *self = NEW(struct job);
    self->settings = settings;
    self->record = record;
    self->claim.lock = -1;
    self->is_held = settings->cluster != NULL && !record.is_ephemeral;
    if (record.state_id == 0 && !job_has_ended(self) && job_keeper_uses_etcd(settings, &record.spec))
        self->record.state_id = settings->platform->deliveries->random_id() >> 1 | 1;
    char *escaped = topic_of_table("public", record.spec.name);
    self->folder = !record.spec.sink_kind->has_spool ? text_copy(record.spec.sink)
                   : spool != NULL                   ? text_copy(spool)
                                   : text_format("%s/spool/%s", settings->state_folder, escaped);
    free(escaped);
    struct error ignored;
    self->root = record.spec.sink_kind->has_spool ? self->folder : sink_folder_of(self->folder, &ignored);
    job_spool_init(&self->spool, (struct spool_context){settings, &self->record.spec, &self->record.rescans,
                                                        self->root, record.sink_complete});
    if (job_record_leads(&record) && settings->open_leader != NULL)
        self->leader = settings->open_leader(self);
    return self;
}

struct job *job_load(const struct job_settings *settings, const char *file_name, struct error *error)
{
    struct job_record record;
    if (job_file_load(settings, file_name, &record, error))
        return job_create(settings, record, NULL);
    job_record_free(&record);
    return NULL;
}

bool job_store(struct job *self, struct error *error)
{
    self->record.serial += self->settings->cluster != NULL;
    return job_file_store(self->settings, &self->record, error);
}

void job_store_or_warn(struct job *self)
{
    struct error error;
    if (!job_store(self, &error))
        log_warning("feed %s: %s", self->record.spec.name, error.text);
}

void job_destroy(struct job *self)
{
    if (self->leader != NULL)
        self->leader->close(self->leader);
    job_close_feed(self);
    self->settings->platform->release(&self->claim);
    job_record_free(&self->record);
    job_counters_free(&self->counters);
    job_spool_free(&self->spool);
    free(self->declined);
    free(self->folder);
    free(self);
}

void job_replace(struct job *self, struct job *old)
{
    job_counters_free(&self->counters);
    self->counters = old->counters;
    old->counters = (struct job_counters){0};
    job_destroy(old);
}

void job_set_reader(struct job *self, uint64_t client)
{
    self->client = client;
}

void job_stop(struct job *self, bool is_hurried)
{
    self->is_stopping = true;
    self->is_hurried |= is_hurried;
}

bool job_is_settling(const struct job *self)
{
    if (self->leader != NULL)
        return self->leader->is_settling(self->leader);
    bool should_run = self->record.state == JOB_RUNNING;
    return self->feed != NULL ? !should_run || self->must_restart || self->feed->phase == FEED_OPENED ||
                                    self->feed->error.kind != ERROR_NONE
                              : should_run && !self->is_stopping;
}

static bool has_undelivered(const struct job *self)
{
    const struct delivery_status *status = job_spool_status(&self->spool);
    return status != NULL && status->spooled_files > 0;
}

static void warn_of_undelivered(const struct job *self)
{
    const struct job_spec *spec = &self->record.spec;
    const struct delivery_status *status = job_spool_status(&self->spool);
    char files[UNITS_TEXT_SIZE];
    char bytes[UNITS_TEXT_SIZE];
    bool is_served = self->settings->state_folder != NULL;
    log_warning("%s%s%s%s files (%s) are still in %s, and not yet in %s; %s", is_served ? "feed " : "",
                is_served ? spec->name : "", is_served ? ": " : "",
                format_count(status->spooled_files, files), format_size(status->spooled_bytes, bytes),
                self->folder, strcmp(self->folder, spec->sink) != 0 ? spec->sink : "its tables",
                self->record.state == JOB_CANCELED
                    ? "`tidemark drop` with that folder as --state delivers them"
                : is_served ? "they follow when the feed runs again"
                            : "the same command delivers them");
}

static void warn_of_set_aside(const struct job *self)
{
    const struct aside_report *report = &self->record.set_aside;
    const char *label = self->feed->context.label;
    if (report->total == 0)
        return;
    char count[UNITS_TEXT_SIZE];
    if (strcmp(report->listed.items[0].topic, ASIDE_WHOLE_SOURCE) == 0)
        log_warning("%sit ends without what is set aside:", label);
    else
        log_warning("%sit ends without %s table%s set aside:", label, format_count(report->total, count),
                    report->total == 1 ? " that is" : "s that are");
    VECTOR_EACH (entry, report->listed) {
        bool is_named = entry->source[0] != '\0';
        log_warning("%s%s%s%s%s", label, is_named ? "source " : "", entry->source, is_named ? ": " : "",
                    entry->reason);
    }
}

/* A turn finishes at most one commit, so none is missed. */
static void count_commit(struct job *self)
{
    const struct feed *feed = self->feed;
    if (feed->ledger.published.commits == self->commits_counted)
        return;
    self->commits_counted = feed->ledger.published.commits;
    histogram_observe(&self->counters.commit_duration, commit_duration_bounds,
                      feed->cadence.commit_duration_ns);
    int64_t now = self->counters.last_commit_wall = self->settings->platform->wall_ns();
    VECTOR_EACH (task, feed->tasks)
        if (task->progress.published_from_wall != 0 && !task->exhausted)
            histogram_observe(&self->counters.commit_latency, commit_latency_bounds,
                              now - task->progress.published_from_wall);
}

static void finish_run(struct job *self)
{
    struct job_record *record = &self->record;
    struct feed *feed = self->feed;
    record->has_run = true;
    record->progress = feed_progress_of(feed);
    aside_report_free(&record->set_aside);
    record->set_aside = aside_report_of(feed);
    feed_counters_add(&self->counters.earlier, &record->progress.counters);
    for (size_t index = 0; index < feed->tasks.count; index++)
        job_counters_add_source(&self->counters, feed->source_names.items[index],
                                source_counters_of(&feed->tasks.items[index]));
    struct job_spec before;
    bool goes_back = record->state == JOB_RUNNING && !self->must_restart &&
                     trial_fail(&record->trial, feed, &self->spool, &before);
    if (goes_back) {
        log_warning("%san alteration is taken back: %s", feed->context.label, feed->error.text);
    } else if (record->state == JOB_RUNNING && feed->error.kind != ERROR_NONE) {
        job_stop_for_error(self, &feed->error, self->options.on_error);
    } else if (record->state == JOB_RUNNING && feed->completed && !has_undelivered(self)) {
        job_succeed(self);
    }
    if (self->settings->on_feed_stopped != NULL)
        self->settings->on_feed_stopped(self->settings->observer, feed);
    if (feed->completed)
        warn_of_set_aside(self);
    if (self->settings->links == NULL)
        slots_keep_links(&record->slots, feed);
    held_logs_note(&record->slots, feed, self->settings->platform->wall_ns());
    record->sink_complete = self->spool.status.resolved;
    const struct keeper *keeper = self->spool.keeping.keeper;
    bool was_replaced = keeper != NULL && keeper->tenure.is_lost;
    job_close_feed(self);
    if (goes_back)
        job_alter(self, before, false);
    job_store_or_warn(self);
    if (has_undelivered(self) && !job_is_settling(self) && !was_replaced &&
        !(self->settings->cluster != NULL && self->is_stopping && record->is_kept))
        warn_of_undelivered(self);
}

/* Returns whether there were any. */
static bool forget_begun_rescans(struct job *self)
{
    if (self->record.rescans.count + self->record.table_rescans.count == 0 || self->must_restart)
        return false;
    bool changed = owed_tables_forget_begun(&self->record.table_rescans, self->feed);
    VECTOR_EACH (task, self->feed->tasks)
        if (task_has_begun_rescan(task) && task->state == TASK_RUNNING)
            changed |= text_list_remove(&self->record.rescans, task_checkpoint(task)->name);
    return changed;
}

static void watch_relays(struct job *self, int64_t now_ns)
{
    if (now_ns < self->next_watch_ns)
        return;
    self->next_watch_ns = now_ns + SECOND;
    held_logs_note(&self->record.slots, self->feed, self->settings->platform->wall_ns());
    struct link_supply *supply = self->settings->links;
    bool may_dismiss = supply != NULL && supply->dismiss != NULL;
    VECTOR_EACH (task, self->feed->tasks)
        if (silence_check(task, may_dismiss, now_ns) && may_dismiss)
            supply->dismiss(supply, task_checkpoint(task)->name);
}

/* In a cluster the use is noted as soon as there is a relay, since etcd takes a moment to store it. */
static bool may_use_slot(struct job *self, const struct source_task *task)
{
    struct slot *slot = &self->record.slots.items[task - self->feed->tasks.items];
    struct link_supply *supply = self->settings->links;
    if (self->settings->cluster == NULL || self->record.is_ephemeral || task_checkpoint(task)->begun)
        return true;
    if (!slot->is_used && feed_may_start_sessions(self->feed) &&
        supply->version_of(supply, slot->source) != 0) {
        slot->is_used = true;
        slot->used_serial = self->record.serial + 1;
    }
    return slot->is_used && self->shared_serial >= slot->used_serial;
}

static void tend_sources(struct job *self, int64_t now_ns)
{
    struct slots *slots = &self->record.slots;
    VECTOR_EACH (task, self->feed->tasks) {
        struct link *link = task->link == NULL && may_use_slot(self, task)
                                ? slots_take_link(slots, self->settings->links, task_checkpoint(task)->name)
                                : NULL;
        if (link != NULL)
            task_attach(task, link, now_ns);
    }
    bool uses_more = slots_note_use(slots, self->feed);
    VECTOR_EACH (slot, *slots)
        uses_more |= slot->used_serial > self->record.serial;
    bool is_newly_kept =
        !self->record.is_kept && self->spool.keeping.has_held && self->options.is_kept_in_sink;
    self->record.is_kept |= is_newly_kept;
    if (forget_begun_rescans(self) || uses_more || is_newly_kept)
        job_store_or_warn(self);
    lag_warnings_poll(&self->warnings, self->feed, self->settings->platform->wall_ns, now_ns);
}

/* Before and after that, it may be waiting for its delivery. */
static bool is_in_motion(const struct feed *feed)
{
    return feed != NULL && feed->phase != FEED_OPENED && feed->phase != FEED_STOPPED;
}

/* A feed that is about to start again delivers the rest then, and one that is complete waits for good. */
static enum drain choose_drain(const struct job *self)
{
    if (self->is_hurried)
        return DRAIN_NOTHING;
    if (self->record.state != JOB_RUNNING || self->is_stopping || self->feed->error.kind != ERROR_NONE)
        return DRAIN_WHILE_MOVING;
    return self->feed->completed && !self->must_restart ? DRAIN_ALL : DRAIN_NOTHING;
}

static unsigned run_feed(struct job *self, int64_t now_ns)
{
    struct feed *feed = self->feed;
    if (self->record.state != JOB_RUNNING || self->must_restart || self->is_stopping)
        feed_stop(feed);
    else if (feed->phase == FEED_OPENED && job_spool_is_ready(&self->spool))
        feed_start(feed, now_ns);
    if (feed->phase == FEED_RUNNING)
        tend_sources(self, now_ns);
    unsigned work = is_in_motion(feed) ? feed_poll(feed, now_ns) : 0;
    if (feed->phase == FEED_RUNNING)
        watch_relays(self, now_ns);
    work += job_spool_poll(&self->spool, now_ns);
    if (!self->must_restart && trial_follow(&self->record.trial, feed, &self->spool))
        job_store_or_warn(self);
    if (feed_awaits_sink(feed) && job_spool_drain(&self->spool, choose_drain(self), now_ns)) {
        feed_stop_awaiting(feed, now_ns);
        work++;
    }
    bool is_over = feed->phase == FEED_STOPPED && job_spool_drain(&self->spool, choose_drain(self), now_ns);
    count_commit(self);
    if (is_over)
        finish_run(self);
    return work + is_over;
}

/* A feed that is moved is made on one appliance and canceled on the other, whose slots are the same. */
static bool may_release_slots(struct job *self)
{
    struct job_keeper *keeping = &self->spool.keeping;
    bool is_releasing = slots_are_releasing(&self->record.slots);
    self->has_asked &= is_releasing;
    /* A part's leader asks before it cancels, and the head of a part that never ran says nothing. */
    self->has_asked |= self->record.spec.part_of != NULL && (job_has_ended(self) || !self->record.has_run);
    if (self->feed != NULL || self->has_asked || !is_releasing || self->is_opening)
        return !self->is_opening;
    if (keeping->keeper == NULL)
        job_keeper_ask(keeping, job_keeper_context(self));
    if (job_keeper_is_busy(keeping) || job_yield_to_later_term(self))
        return false;
    struct error error;
    if (job_keeper_take_outcome(keeping, &error) == TAKEOVER_OTHERS) {
        log_info("feed %s leaves its sources as they are: %.*s", self->record.spec.name,
                 (int)strcspn(error.text, ";"), error.text);
        slots_abandon(&self->record.slots);
        job_store_or_warn(self);
    }
    job_keeper_close(keeping);
    return self->has_asked = true;
}

/* Returns whether it has just been removed. */
static bool forget_state(struct job *self)
{
    if (!job_has_state_to_forget(self) || self->feed != NULL || self->is_opening ||
        slots_are_releasing(&self->record.slots) ||
        !job_keeper_forget(&self->spool.keeping, job_keeper_context(self)))
        return false;
    self->record.state_id = 0;
    return true;
}

unsigned job_poll(struct job *self, int64_t now_ns)
{
    if (self->is_held || self->declined != NULL)
        return self->is_stopping && self->feed != NULL ? run_feed(self, now_ns) : 0;
    if (self->feed == NULL && self->leader == NULL)
        job_open_if_wanted(self);
    if (self->leader != NULL)
        return job_lead(self, now_ns);
    unsigned work = self->feed != NULL ? run_feed(self, now_ns) : 0;
    if (self->feed == NULL && job_has_ended(self))
        self->settings->platform->release(&self->claim);
    if (self->is_held)
        return work;
    struct release_context release = {self->settings, self->record.spec.name, self->root, self->feed, false};
    work += held_logs_poll(&self->record.slots, &release, now_ns);
    work += may_release_slots(self) ? slots_poll(&self->record.slots, &release, now_ns) : 0;
    if (forget_state(self) || release.has_changed)
        job_store_or_warn(self);
    job_counters_follow(&self->counters, self->record.error.kind != ERROR_NONE,
                        job_spool_status(&self->spool));
    return work;
}

int64_t job_prepare_sleep(const struct job *self, int64_t now_ns, struct wait_set *set)
{
    if ((self->is_held && !self->is_stopping) || self->declined != NULL)
        return NEVER;
    if (self->leader != NULL)
        return self->is_stopping ? NEVER : self->leader->sleep_ns(self->leader);
    int64_t feed_ns = is_in_motion(self->feed) ? feed_prepare_sleep(self->feed, now_ns, set) : NEVER;
    int64_t spool_ns = job_spool_sleep_ns(&self->spool, now_ns);
    int64_t slots_ns = slots_prepare_sleep(&self->record.slots, set);
    int64_t logs_ns = held_logs_prepare_sleep(&self->record.slots, set);
    return LESSER(LESSER(feed_ns, spool_ns), LESSER(slots_ns, logs_ns));
}
