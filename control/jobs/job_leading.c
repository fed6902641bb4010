/* How a job comes to lead parts, and ceases to. */
#include "control/jobs/job.h"

void job_begin_leading(struct job *self, json_t *spread)
{
    self->settings->platform->release(&self->claim);
    job_keeper_close(&self->spool.keeping);
    self->spool.keeping.has_held = false;
    self->record.spread = spread;
    self->record.is_kept = true;
    self->record.rescan_revision = ++self->record.revision;
    /* So that no slot keeps a link by which it was measured. */
    json_t *slots = slots_json(&self->record.slots);
    slots_free(&self->record.slots);
    slots_read(&self->record.slots, slots);
    json_decref(slots);
    self->leader = self->settings->open_leader(self);
}

void job_inherit_parts(struct job *self, const struct job *old)
{
    if (old->leader == NULL)
        return;
    json_t *slots = slots_json(&old->record.slots);
    slots_read(&self->record.slots, slots);
    json_decref(slots);
    self->record.slots.feed_id = old->record.slots.feed_id;
    self->record.revision = old->record.revision;
    job_alter(self, job_spec_copy(&self->record.spec), false);
    job_begin_leading(self, json_incref(old->record.spread));
}

unsigned job_lead(struct job *self, int64_t now_ns)
{
    unsigned work = self->is_stopping ? 0 : self->leader->poll(self->leader, now_ns);
    job_counters_follow(&self->counters, self->record.error.kind != ERROR_NONE, NULL);
    if (!self->leader->has_ended)
        return work;
    self->leader->close(self->leader);
    self->leader = NULL;
    json_decref(self->record.spread);
    self->record.spread = NULL;
    self->record.is_kept = self->record.has_run;
    self->spool.status = (struct delivery_status){.resolved = self->record.progress.resolved};
    job_store_or_warn(self);
    return work + 1;
}
