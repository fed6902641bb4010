#include "control/cluster/member/custody.h"

#include "control/api/json_fields.h"
#include "control/cluster/member/placer.h"
#include "drivers/system/log.h"

#define WRITES_MAX 32
#define WRITE_BYTES_MAX (256 * KIB) /* and one more record */
/* What is not delivered by then is read from the log again. */
#define HANDOVER_PATIENCE_NS (750 * MILLISECOND)

void custody_free(struct custody *self)
{
    text_list_free(&self->busy);
    json_decref(self->leaving);
}

void custody_start(struct custody *self)
{
    self->leaving = json_object();
    VECTOR_EACH (job, self->registry->jobs)
        if (!self->is_importing && (*job)->record.term != 0 &&
            !sink_is_remote((*job)->record.spec.sink_kind) && !record_can_move(&(*job)->record))
            job_confirm(*job, (*job)->record.term, 0);
}

static bool is_own(const struct custody *self, const struct roster_feed *feed)
{
    return feed != NULL && strcmp(feed->owner.node, self->node) == 0;
}

static bool is_newer(const struct job_record *one, const struct job_record *other)
{
    return one->term != other->term ? one->term > other->term : one->serial > other->serial;
}

static bool must_put_back(const struct custody *self, const struct roster_feed *feed, const struct job *job)
{
    return feed == NULL || feed->owner.term < job->record.term + !is_own(self, feed);
}

static bool is_new_part(const struct job *job)
{
    return job_is_part(job) && job->record.term == 0;
}

/* A part that etcd lacks was discarded, or its feed will make it again. Only its leader's node may make one,
 * so that a leader which has been replaced brings none back. */
static bool is_stale(const struct custody *self, const struct roster_feed *feed, const struct job *job)
{
    /* Another process with this node's name may have made the one that etcd has. */
    if (feed != NULL && job->record.term == 0 && !self->held_lease && !self->is_importing &&
        record_can_move(&job->record))
        return true;
    if (feed == NULL && is_new_part(job))
        return !is_own(self, roster_feed(self->roster, job->record.spec.part_of));
    if (must_put_back(self, feed, job))
        return job->record.term != 0 && (job->record.is_discarded || job->record.spec.part_of != NULL);
    return !is_own(self, feed) || (feed->fault == NULL && is_newer(&feed->record, &job->record));
}

/* A spool that is only a cache would be out of date by the time that the job came back. */
static void drop(struct custody *self, struct job *job, bool removes_spool)
{
    char *spool = removes_spool && job->record.spec.sink_kind->has_spool && record_can_move(&job->record)
                      ? text_copy(job->folder)
                      : NULL;
    json_object_del(self->leaving, job->record.spec.name);
    registry_remove(self->registry, job);
    if (spool != NULL)
        self->registry->settings.platform->remove_spool(spool);
    free(spool);
}

static void begin_leaving(struct custody *self, struct job *job, int64_t now_ns)
{
    const char *name = job->record.spec.name;
    if (json_object_get(self->leaving, name) == NULL)
        json_object_set_new(self->leaving, name, json_integer(now_ns));
    job_stop(job, now_ns - json_integer_value(json_object_get(self->leaving, name)) >= HANDOVER_PATIENCE_NS);
}

static bool is_stored(const struct roster_feed *feed, const struct job *job)
{
    return feed != NULL && feed->fault == NULL && !is_newer(&job->record, &feed->record);
}

static bool is_at_rest(const struct job *job)
{
    return job->is_stopping && job->feed == NULL;
}

/* Another process with this node's name may have run the job under that term, and may wake. */
static void doubt_term(struct job *job, const struct roster_feed *feed)
{
    if (record_can_move(&job->record) && job->least_term <= feed->owner.term)
        job_yield_to_term(job, feed->owner.term);
}

static void follow_job(struct custody *self, struct job *job, bool holds_lease, int64_t now_ns)
{
    const struct roster_feed *feed = roster_feed(self->roster, job->record.spec.name);
    if (is_stale(self, feed, job)) {
        job_stop(job, true);
        if (job->feed == NULL && job->record.spec.part_of == NULL && feed != NULL && !is_own(self, feed))
            log_info("feed %s is on node %s now", feed->name, feed->owner.node);
        if (job->feed == NULL)
            drop(self, job, true);
        return;
    }
    if (!holds_lease || must_put_back(self, feed, job))
        return;
    if (!self->held_lease && job->is_held && job->record.term != feed->owner.term)
        doubt_term(job, feed);
    if (feed->owner.term >= job->least_term)
        job_confirm(job, feed->owner.term, feed->fault == NULL ? feed->record.serial : 0);
    if (feed->owner.next != NULL && record_can_move(&job->record) &&
        (job->is_stopping || !text_list_has(&self->busy, feed->name)))
        begin_leaving(self, job, now_ns);
    else if (is_at_rest(job) && !self->registry->is_stopping && is_stored(feed, job))
        drop(self, job, false); /* its move was called off, so it is loaded anew */
}

static void adopt(struct custody *self, const struct roster_feed *feed)
{
    struct job_record record;
    INVARIANT(job_record_parse(&record, buffer_slice(&feed->text), "", &(struct error){0}));
    bool is_orphan =
        !record_can_move(&record) && record.term != feed->owner.term && record.state == JOB_RUNNING;
    if (is_orphan) {
        record.state = JOB_PAUSED;
        error_set(&record.error, ERROR_FATAL,
                  "its state was on a node that is removed; put its folder in the same place on node %s and "
                  "resume it, or cancel it",
                  self->node);
    }
    struct job *job = job_create(&self->registry->settings, record, NULL);
    registry_add(self->registry, job);
    if (record.term == feed->owner.term || !self->held_lease)
        doubt_term(job, feed);
    if (feed->owner.term < job->least_term)
        return;
    job_confirm(job, feed->owner.term, feed->record.serial);
    job_store_or_warn(job);
}

void custody_resume_leaving(struct custody *self)
{
    struct registry *registry = self->registry;
    VECTOR_EACH (entry, registry->jobs) {
        const struct job *left = *entry;
        if (registry->is_stopping || left->is_held || !is_at_rest(left) ||
            json_object_del(self->leaving, left->record.spec.name) != 0)
            continue;
        char *text = job_record_text(&left->record);
        struct job_record record;
        INVARIANT(job_record_parse(&record, slice_of(text, strlen(text)), "", &(struct error){0}));
        free(text);
        struct job *job = job_create(&registry->settings, record, NULL);
        job_confirm(job, record.term, left->shared_serial);
        registry_add(registry, job);
        log_info("feed %s goes on here, as it cannot be handed over without etcd", record.spec.name);
    }
}

static bool is_same_feed(const struct job_record *one, const struct job_record *other)
{
    bool is_same = strcmp(one->spec.sink_uri, other->spec.sink_uri) == 0;
    if (one->slots.feed_id != 0)
        return is_same && one->slots.feed_id == other->slots.feed_id;
    VECTOR_EACH (source, one->spec.sources)
        is_same &= text_list_has(&other->spec.sources, *source);
    return is_same;
}

/* The cluster gave it, or took it in before this node could hear so. It may have moved on since. */
static bool is_of_cluster(const struct roster_feed *feed, const struct job_record *record)
{
    return record_can_move(record) &&
           (record->term != 0 || (feed->fault == NULL && is_same_feed(record, &feed->record)));
}

static bool check_import(const struct custody *self, struct error *error)
{
    VECTOR_EACH (job, self->registry->jobs) {
        const struct roster_feed *feed = roster_feed(self->roster, (*job)->record.spec.name);
        if (feed != NULL && !is_own(self, feed) && !is_of_cluster(feed, &(*job)->record))
            return error_set(error, ERROR_FATAL,
                             "this appliance cannot join, as the cluster too has a feed %s; if this one's "
                             "has ended, remove its file from %s/" JOBS_FOLDER
                             ", and otherwise move it to another name first",
                             feed->name, self->registry->settings.state_folder);
    }
    return true;
}

bool custody_follow(struct custody *self, bool holds_lease, int64_t now_ns, struct error *error)
{
    struct registry *registry = self->registry;
    registry->elsewhere.count = 0;
    if (self->is_importing && !check_import(self, error))
        return false;
    for (size_t index = registry->jobs.count; index-- > 0;)
        if (!registry->jobs.items[index]->record.is_ephemeral)
            follow_job(self, registry->jobs.items[index], holds_lease, now_ns);
    VECTOR_EACH (feed, self->roster->feeds) {
        if ((*feed)->fault != NULL)
            continue;
        if (!is_own(self, *feed))
            *VECTOR_PUSH(registry->elsewhere) = &(*feed)->record;
        else if (holds_lease && registry_find(registry, (*feed)->name) == NULL &&
                 !text_list_has(&self->busy, (*feed)->name))
            adopt(self, *feed);
    }
    self->held_lease = holds_lease;
    return true;
}

static void put_record(const struct custody *self, const struct roster_feed *feed,
                       const struct job_record *record, struct etcd_transaction *transaction)
{
    char *text = job_record_text(record);
    roster_put_sealed(self->roster, transaction, roster_key(FEEDS_FOLDER, record->spec.name),
                      feed != NULL ? feed->revision : 0, text);
    free(text);
}

static void plan_job(const struct custody *self, const struct job *job, struct etcd_transaction *transaction)
{
    const char *name = job->record.spec.name;
    const struct roster_feed *feed = roster_feed(self->roster, name);
    if (job->record.is_ephemeral || is_stale(self, feed, job))
        return;
    if (!must_put_back(self, feed, job) && feed->owner.term < job->least_term && !self->may_raise_terms)
        return;
    if (must_put_back(self, feed, job) || feed->owner.term < job->least_term) {
        uint64_t term = GREATER(job->record.term + 1, job->least_term);
        if (feed == NULL && is_new_part(job))
            etcd_transaction_expect(transaction, roster_key(OWNERS_FOLDER, job->record.spec.part_of),
                                    roster_feed(self->roster, job->record.spec.part_of)->owner_revision);
        put_record(self, feed, &job->record, transaction);
        roster_put_owner(transaction, name, feed != NULL ? feed->owner_revision : 0,
                         (struct ownership){.node = self->node, .term = term});
    } else if (job->record.is_discarded) {
        etcd_transaction_expect(transaction, roster_key(OWNERS_FOLDER, name), feed->owner_revision);
        etcd_transaction_delete(transaction, roster_key(OWNERS_FOLDER, name));
        etcd_transaction_delete(transaction, roster_key(FEEDS_FOLDER, name));
    } else if (!is_stored(feed, job)) {
        etcd_transaction_expect(transaction, roster_key(OWNERS_FOLDER, name), feed->owner_revision);
        put_record(self, feed, &job->record, transaction);
    } else if (feed->owner.next != NULL && is_at_rest(job) && record_can_move(&job->record)) {
        roster_put_owner(transaction, name, feed->owner_revision,
                         (struct ownership){.node = feed->owner.next, .term = feed->owner.term + 1});
    }
}

void custody_plan(const struct custody *self, struct etcd_transaction *transaction)
{
    size_t bytes = 0;
    VECTOR_EACH (job, self->registry->jobs) {
        size_t before = transaction->writes.count;
        if (before >= WRITES_MAX || bytes >= WRITE_BYTES_MAX)
            return;
        plan_job(self, *job, transaction);
        for (; before < transaction->writes.count; before++)
            bytes += transaction->writes.items[before].value.length;
    }
}

bool custody_has_work(const struct custody *self)
{
    VECTOR_EACH (job, self->registry->jobs)
        if (!(*job)->record.is_ephemeral &&
            ((*job)->record.serial != (*job)->shared_serial || (*job)->is_stopping || (*job)->is_held))
            return true;
    return false;
}

bool custody_is_settled(const struct custody *self, bool counts_movable)
{
    VECTOR_EACH (job, self->registry->jobs) {
        const struct roster_feed *feed = roster_feed(self->roster, (*job)->record.spec.name);
        if (!(*job)->record.is_ephemeral &&
            (!is_stored(feed, *job) || (counts_movable && feed_has_elsewhere(self->roster, feed))))
            return false;
    }
    return true;
}
