/* Changes to a job's record, which its next poll follows. */
#include "control/jobs/job.h"
#include "drivers/system/log.h"

bool job_decline(struct job *self, const struct error *error)
{
    bool has_run_here = self->opened_wall != 0;
    if (self->settings->cluster == NULL || !self->record.is_kept || self->record.state != JOB_RUNNING ||
        has_run_here || self->must_try_here)
        return false;
    log_warning("feed %s cannot start on this node: %s", self->record.spec.name, error->text);
    free(self->declined);
    self->declined = text_copy(error->text);
    return true;
}

static void stop_declining(struct job *self, bool must_try_here)
{
    free(self->declined);
    self->declined = NULL;
    self->must_try_here = must_try_here;
}

void job_insist(struct job *self)
{
    stop_declining(self, true);
}

void job_set_state(struct job *self, enum job_state state)
{
    INVARIANT(state == JOB_CANCELED || (state <= JOB_PAUSED && !job_has_ended(self)));
    stop_declining(self, false);
    self->spool.keeping.has_held &= state == self->record.state;
    self->record.state = state;
    self->record.revision += self->leader != NULL;
    if (state != JOB_PAUSED)
        self->record.error.kind = ERROR_NONE;
    if (state == JOB_CANCELED || (state == JOB_RUNNING && self->record.trial.refusal != NULL))
        trial_free(&self->record.trial);
}

void job_stop_for_error(struct job *self, const struct error *error, enum on_error on_error)
{
    struct job_record *record = &self->record;
    record->error = *error;
    record->state = on_error == ON_ERROR_FAIL ? JOB_FAILED : JOB_PAUSED;
    if (self->settings->state_folder != NULL)
        log_warning("feed %s is %s: %s", record->spec.name, job_state_name(record->state), error->text);
}

/* Nothing would ever read its slots again. Under `run` the same command can go on. */
void job_succeed(struct job *self)
{
    self->record.state = JOB_SUCCEEDED;
    if (self->settings->state_folder != NULL)
        slots_release(&self->record.slots, NULL);
}

void job_release_slots(struct job *self, bool abandons)
{
    slots_recall(&self->record.slots,
                 &(struct sink_folder){.disk = self->settings->platform->disk, .root = self->root});
    slots_release(&self->record.slots, NULL);
    self->record.abandons |= abandons;
    if (abandons)
        slots_abandon(&self->record.slots);
}

static void note_rescan(struct job *self)
{
    self->must_restart = true;
    if (self->leader != NULL)
        self->record.rescan_revision = ++self->record.revision;
}

void job_owe_rescan(struct job *self, const char *source)
{
    if (!text_list_has(&self->record.rescans, source))
        text_list_add(&self->record.rescans, source);
    note_rescan(self);
}

bool job_owe_table_rescans_in_parts(struct job *self, const struct text_list *sources,
                                    const struct text_list *tables, struct error *error)
{
    struct table_list known = self->leader->list_tables(self->leader);
    bool valid =
        owed_tables_add_listed(&self->record.table_rescans, &known,
                               sources->count > 0 ? sources : &self->record.spec.sources, tables, error);
    table_list_free(&known);
    if (valid)
        note_rescan(self);
    return valid;
}

void job_alter(struct job *self, struct job_spec altered, bool only_flushing)
{
    stop_declining(self, false);
    job_spec_free(&self->record.spec);
    self->record.spec = altered;
    self->record.revision += self->leader != NULL;
    slots_release(&self->record.slots, &altered.sources);
    VECTOR_EACH (slot, self->record.slots)
        if (slot->state == SLOT_RELEASED && slot->is_used && text_list_has(&altered.sources, slot->source))
            job_owe_rescan(self, slot->source);
    if (self->feed != NULL && only_flushing) {
        struct error ignored;
        options_set(&self->options, altered.options.items[altered.options.count - 1], &ignored);
        feed_update_output(self->feed);
    } else {
        self->must_restart = true;
    }
}

void job_set_trial(struct job *self, struct trial trial)
{
    trial_free(&self->record.trial);
    self->record.trial = trial;
}

void job_note_answer(struct job *self)
{
    struct trial *trial = &self->record.trial;
    bool was_refused = trial->refusal != NULL;
    trial->is_awaited = false;
    if (!trial->lasts)
        trial_free(trial);
    if (was_refused)
        job_store_or_warn(self);
}
