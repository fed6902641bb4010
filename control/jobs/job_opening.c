/* How a job claims its folder, takes its feed over and opens it. */
#include "control/commit/folder/folder_store.h"
#include "control/jobs/job.h"
#include "drivers/system/log.h"

void job_close_feed(struct job *self)
{
    job_spool_close(&self->spool);
    self->is_opening = false;
    feed_destroy(self->feed);
    self->feed = NULL;
    if (self->store != NULL) {
        self->store->close(self->store);
        self->settings->platform->close_folder(&self->store_folder);
    }
    self->store = NULL;
    options_free(&self->options);
}

static bool open_feed(struct job *self, struct error *error)
{
    const struct platform *platform = self->settings->platform;
    const struct job_spec *spec = &self->record.spec;
    self->options.is_in_cluster = self->settings->cluster != NULL;
    self->options.sink_label = platform->label_sink(job_spec_has_sink(spec) ? spec->sink : self->folder);
    self->options.rescanned_sources = text_list_copy(&self->record.rescans);
    /* The bucket may have a source that was dropped from the feed before this part was made. */
    if (spec->part_of != NULL) {
        slots_recall(&self->record.slots, &(struct sink_folder){.disk = platform->disk, .root = self->root});
        slots_release(&self->record.slots, &spec->sources);
    }
    VECTOR_EACH (slot, self->record.slots)
        if (slot->state != SLOT_HELD)
            text_list_add(&self->options.dropped_sources, slot->source);
    self->store_folder = platform->open_folder(self->claim.root);
    self->store = folder_store_open(self->store_folder);
    self->feed = feed_open(self->store, &self->options, &spec->sources, self->settings->cores, error);
    if (self->feed == NULL)
        return false;
    /* A sink whose disk is not mounted looks like a new one, and starting over would double every row. */
    if (slots_are_of_another_feed(&self->record.slots, self->feed->ledger.checkpoint.feed_id))
        return error_set(error, ERROR_FATAL,
                         "%s no longer holds this feed's state; mount or restore it and resume the feed, "
                         "or cancel the feed",
                         self->folder);
    self->opened_wall = platform->wall_ns();
    self->commits_counted = 0;
    owed_tables_give(&self->record.table_rescans, self->feed);
    slots_hold(&self->record.slots, self->feed);
    job_spool_attach(&self->spool, self->feed);
    if (self->settings->state_folder != NULL)
        feed_set_name(self->feed, spec->name);
    return true;
}

struct keeper_context job_keeper_context(const struct job *self)
{
    return (struct keeper_context){self->settings,    &self->record.spec,    self->root,
                                   self->record.term, self->record.state_id, self->record.is_kept};
}

static bool prepare(struct job *self, struct error *error)
{
    const struct platform *platform = self->settings->platform;
    INVARIANT(self->feed == NULL && !self->is_opening && !job_has_ended(self));
    job_keeper_close(&self->spool.keeping);
    self->must_restart = false;
    if (!platform->is_claimed(&self->claim))
        platform->release(&self->claim);
    return job_spec_options(&self->record.spec, self->settings->default_options, &self->options, error) &&
           (self->claim.lock >= 0 || platform->claim(&self->claim, self->root, error));
}

static bool load(struct job *self, struct error *error)
{
    return job_spool_open(&self->spool, &self->options, error) && open_feed(self, error) &&
           job_store(self, error);
}

/* Returns false. */
static bool give_up_opening(struct job *self)
{
    job_close_feed(self);
    self->settings->platform->release(&self->claim);
    return false;
}

bool job_open(struct job *self, struct error *error)
{
    if (job_spec_nodes(&self->record.spec) > 1 || self->leader != NULL) {
        if (self->settings->open_leader == NULL)
            return error_set(error, ERROR_USAGE, RUN_HAS_ONE_NODE);
        if (self->leader == NULL)
            job_begin_leading(self, json_object());
        return job_store(self, error);
    }
    struct job_keeper *keeping = &self->spool.keeping;
    if (!prepare(self, error) || !job_keeper_begin(keeping, job_keeper_context(self), &self->options, error))
        return give_up_opening(self);
    self->is_opening = keeping->keeper != NULL || self->settings->cores->count == 0;
    return (self->is_opening ? job_store(self, error) : load(self, error)) || give_up_opening(self);
}

bool job_can_finish_opening(const struct job *self)
{
    return self->is_opening && !job_keeper_is_busy(&self->spool.keeping);
}

void job_yield_to_term(struct job *self, uint64_t term)
{
    self->least_term = term + 1;
    self->is_held = true;
}

bool job_yield_to_later_term(struct job *self)
{
    uint64_t met = self->spool.keeping.takeover.later_term;
    if (met == 0)
        return false;
    job_keeper_close(&self->spool.keeping);
    job_yield_to_term(self, met);
    return true;
}

void job_confirm(struct job *self, uint64_t term, uint64_t shared_serial)
{
    self->shared_serial = shared_serial;
    self->is_held &= term < self->least_term;
    if (term == self->record.term)
        return;
    self->record.term = term;
    /* A takeover that is under way has the old one. */
    self->must_restart |= self->is_opening;
    job_file_store(self->settings, &self->record, &(struct error){0});
}

bool job_finish_opening(struct job *self, struct error *error)
{
    if (job_yield_to_later_term(self))
        return !give_up_opening(self);
    enum takeover_outcome outcome = job_keeper_take_outcome(&self->spool.keeping, error);
    self->is_opening = false;
    self->spool.status.error.kind = ERROR_NONE;
    self->options.is_kept_in_sink = outcome == TAKEOVER_KEPT;
    self->record.is_kept &= outcome != TAKEOVER_SPOOLED;
    self->record.is_kept |= outcome == TAKEOVER_KEPT && self->spool.keeping.keeper->can_mend_folder;
    return ((outcome == TAKEOVER_KEPT || outcome == TAKEOVER_SPOOLED) && load(self, error)) ||
           give_up_opening(self);
}

bool job_stands_by(const struct job *self)
{
    return self->is_opening && job_keeper_stands_by(&self->spool.keeping, &self->spool.status);
}

bool job_owe_table_rescans(struct job *self, const struct text_list *sources, const struct text_list *tables,
                           struct error *error)
{
    if (self->leader != NULL)
        return job_owe_table_rescans_in_parts(self, sources, tables, error);
    if (self->is_opening)
        return error_set(
            error, ERROR_FATAL,
            "the feed is being taken over, and does not know its tables yet; try again once it runs");
    if (self->feed == NULL && self->settings->cluster != NULL && self->record.is_kept)
        return error_set(error, ERROR_FATAL,
                         "in a cluster only a running feed knows its tables; resume it first");
    /* Only an open feed knows its tables. One that is opened just for that has not been taken over. */
    bool was_open = self->feed != NULL;
    if (!was_open && !(prepare(self, error) && load(self, error)))
        return give_up_opening(self);
    bool valid = owed_tables_add(&self->record.table_rescans, self->feed, sources, tables, error);
    if (!was_open)
        job_close_feed(self);
    else if (valid && self->feed->phase == FEED_OPENED)
        owed_tables_give(&self->record.table_rescans, self->feed);
    else if (valid)
        self->must_restart = true;
    return valid;
}

void job_open_if_wanted(struct job *self)
{
    if (self->is_opening && (!job_is_settling(self) || self->must_restart)) {
        job_close_feed(self);
        self->spool.status.error.kind = ERROR_NONE;
    }
    if (!job_is_settling(self))
        return;
    struct error error;
    bool can_finish = job_can_finish_opening(self) && self->settings->cores->count > 0;
    if (self->is_opening)
        job_keeper_watch(&self->spool.keeping, &self->spool.status);
    if (self->is_opening ? !can_finish || job_finish_opening(self, &error) : job_open(self, &error))
        return;
    struct job_spec before;
    if (can_finish && trial_fail_takeover(&self->record.trial, &error, &before)) {
        log_warning("feed %s: an alteration is taken back: %s", self->record.spec.name, error.text);
        job_alter(self, before, false);
    } else if (!job_decline(self, &error)) {
        job_stop_for_error(self, &error, ON_ERROR_PAUSE);
    }
    job_store_or_warn(self);
}
