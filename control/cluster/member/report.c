#include "control/cluster/member/report.h"

#include <math.h>

#include "control/api/json_fields.h"
#include "control/cluster/member/placer.h"
#include "control/feed/silence.h"

#define UPDATE_INTERVAL_NS (500 * MILLISECOND)
#define LOADS_INTERVAL_NS (10 * SECOND)
#define LOAD_SMOOTHING 0.1 /* the share of each update */
#define LOAD_TOLERANCE 0.25
#define SAMPLES_MIN 10
#define CUT_OFF_NS (5 * SECOND)
#define MISSED_BEATS 3

void reporter_free(struct reporter *self)
{
    json_decref(self->report);
    json_decref(self->watched);
    misfits_free(&self->misfits);
}

static double load_of(const struct feed *feed)
{
    double load = 0;
    VECTOR_EACH (task, feed->tasks)
        VECTOR_EACH (range, task->traffic.loads)
            load += (double)(range->bytes + ROW_WEIGHT * range->rows);
    return load;
}

/* A store that drops packets gives no error for a long time, but the head's beats stop. */
static bool fails_to_reach_sink(const struct job *job, int64_t now_ns)
{
    const struct delivery_status *status = job_spool_status(&job->spool);
    const struct keeper *keeper = job->spool.keeping.keeper;
    if (job->record.state != JOB_RUNNING || job->is_held || status == NULL)
        return false;
    if (job->leader != NULL)
        return job->leader->is_cut_off(job->leader, now_ns);
    if (status->error.kind == ERROR_TRANSIENT)
        return !status->awaits_writer;
    return job->feed != NULL && keeper != NULL && keeper->tenure.has_held &&
           now_ns - keeper->tenure.written_ns > MISSED_BEATS * keeper->tenure.head.writer.beat_ns;
}

static json_t *watch_job(const json_t *before, const struct job *job, int64_t now_ns)
{
    double samples = field_number(before, "samples");
    double load = field_number(before, "load");
    if (job->feed != NULL && job->feed->phase == FEED_RUNNING)
        load += (load_of(job->feed) - load) * GREATER(LOAD_SMOOTHING, 1 / (samples + 1));
    samples += job->feed != NULL && job->feed->phase == FEED_RUNNING;
    json_int_t failing_since = json_integer_value(json_object_get(before, "failing_since"));
    return json_pack("{sf sf sI}", "samples", samples, "load", load, "failing_since",
                     !fails_to_reach_sink(job, now_ns) ? 0
                     : failing_since != 0              ? failing_since
                                                       : (json_int_t)now_ns);
}

/* NULL while it is not known. */
static json_t *load_to_tell(const json_t *watched, json_t *told, bool may_change)
{
    double load = field_number(watched, "load");
    double was = json_number_value(told);
    bool has_changed = told == NULL || fabs(load - was) > LOAD_TOLERANCE * (was + FEED_WEIGHT);
    return may_change && has_changed && field_number(watched, "samples") >= SAMPLES_MIN
               ? json_count((uint64_t)load)
               : json_incref(told);
}

static void add_own_feeds(struct reporter *self, json_t *report, const struct registry *registry,
                          int64_t now_ns)
{
    json_t *watched = json_object();
    json_t *loads = json_object();
    json_t *cut_off = json_object();
    json_t *told = json_object_get(self->report, "loads");
    VECTOR_EACH (job, registry->jobs) {
        const char *name = (*job)->record.spec.name;
        if ((*job)->record.state != JOB_RUNNING || (*job)->record.is_ephemeral)
            continue;
        json_t *entry = watch_job(json_object_get(self->watched, name), *job, now_ns);
        json_t *load = load_to_tell(entry, json_object_get(told, name), now_ns >= self->loads_due_ns);
        json_int_t failing_since = json_integer_value(json_object_get(entry, "failing_since"));
        if (load != NULL)
            json_object_set_new(loads, name, load);
        if (failing_since != 0 && now_ns - failing_since >= CUT_OFF_NS)
            json_object_set_new(cut_off, name, json_true());
        json_object_set_new(watched, name, entry);
    }
    if (json_object_size(loads) > 0 && !json_equal(loads, told))
        self->loads_due_ns = now_ns + LOADS_INTERVAL_NS;
    json_object_update_new(report, json_pack("{so so so}", "loads", loads, "cut_off", cut_off, "misfits",
                                             misfits_names(&self->misfits)));
    json_decref(self->watched);
    self->watched = watched;
}

/* A link that has gone silent lasts for a while yet, and only a feed that uses it can tell. */
static size_t count_relays(const struct registry *registry, const struct job_record *record)
{
    struct link_supply *links = registry->settings.links;
    const struct job *job = registry_find(registry, record->spec.name);
    size_t count = 0;
    VECTOR_EACH (source, record->spec.sources)
        count += links->version_of(links, *source) != 0;
    for (size_t index = 0; job != NULL && job->feed != NULL && index < job->feed->tasks.count; index++)
        count -= count > 0 && task_is_silent(&job->feed->tasks.items[index]);
    return count;
}

static json_t *reach_of(const struct roster *roster, const struct registry *registry)
{
    json_t *reach = json_object();
    VECTOR_EACH (feed, roster->feeds) {
        const struct job_record *record = &(*feed)->record;
        if ((*feed)->fault != NULL || (record->state > JOB_PAUSED && !slots_are_releasing(&record->slots)))
            continue;
        size_t count = job_record_leads(record) ? 0 : count_relays(registry, record);
        if (count > 0)
            json_object_set_new(reach, (*feed)->name, json_count(count));
    }
    return reach;
}

void reporter_update(struct reporter *self, const struct roster *roster, const struct registry *registry,
                     int64_t now_ns)
{
    if (self->report != NULL && now_ns < self->due_ns &&
        registry->is_stopping == field_is_true(self->report, "stopping"))
        return;
    self->due_ns = now_ns + UPDATE_INTERVAL_NS;
    const struct node_profile *profile = self->profile;
    json_t *report =
        json_pack("{ss so so so so so so}", "peer", profile->peer, "instance", json_count(profile->instance),
                  "folder", json_count(profile->folder), "defaults", json_count(profile->defaults), "cores",
                  json_count(profile->cores), "sources_max", json_count(profile->sources_max),
                  "lease_seconds", json_integer(profile->lease_ns / SECOND));
    json_object_update_new(report, json_pack("{ss sb so}", "release", TIDEMARK_VERSION, "stopping",
                                             registry->is_stopping, "reach", reach_of(roster, registry)));
    add_own_feeds(self, report, registry, now_ns);
    json_decref(self->report);
    self->report = report;
}
