/* The verbs that make and change feeds. A change is stored before it is answered. */
#include <inttypes.h>

#include "control/api/json_fields.h"
#include "control/api/views.h"
#include "control/appliance/registry.h"
#include "control/appliance/verbs.h"
#include "control/jobs/job_status.h"
#include "control/spread/lineup.h"
#include "drivers/disk/spool_folder.h"
#include "drivers/system/log.h"

/* A node of a cluster is asked only for one part's share. */
static bool check_room(const struct registry *self, const struct job *changed, const struct job_spec *spec,
                       struct error *error)
{
    size_t nodes = self->settings.cluster != NULL ? job_spec_nodes(spec) : 1;
    size_t sources = (spec->sources.count + nodes - 1) / nodes;
    VECTOR_EACH (job, self->jobs) {
        bool is_changed = changed != NULL && strcmp(job_feed_name(*job), changed->record.spec.name) == 0;
        if (!is_changed && (*job)->record.state == JOB_RUNNING && (*job)->leader == NULL)
            sources += (*job)->record.spec.sources.count;
    }
    uint32_t most = self->sources_max;
    return most == 0 || sources <= most ||
           error_set(error, ERROR_FATAL,
                     "running feeds would have %zu sources, and this appliance has memory for %" PRIu32
                     "; pause a feed, or allow more sources in its configuration",
                     sources, most);
}

static bool check_options(const struct registry *self, const struct job_spec *spec,
                          struct feed_options *options, struct error *error)
{
    return job_spec_options(spec, self->settings.default_options, options, error) &&
           job_keeper_check(&self->settings, spec, error) &&
           options_check_cores(options, self->settings.cores->count, error);
}

static json_t *view_job(const struct job *job, bool in_full)
{
    struct feed_status status = job_status(job, in_full ? DETAIL_TABLES : DETAIL_FEED);
    json_t *view = view_feed(&status, in_full ? job_spec_json(&job->record.spec) : NULL);
    feed_status_free(&status);
    return view;
}

/* `feed tail` needs the envelope, which may come from the appliance's defaults. */
static json_t *view_for_reader(const struct job *job)
{
    struct feed_options options;
    struct error ignored;
    json_t *view = view_job(job, true);
    job_spec_options(&job->record.spec, job->settings->default_options, &options, &ignored);
    json_object_set_new(view, "envelope", json_string(envelope_name(options.envelope)));
    options_free(&options);
    return view;
}

static bool check_sinks_are_apart(const struct job_spec *spec, const struct job_record *record,
                                  struct error *error)
{
    const struct sink_kind *kind = spec->sink_kind;
    const struct job_spec *other = &record->spec;
    bool holds_sink = other->part_of == NULL && (record->state <= JOB_FAILED || job_record_leads(record) ||
                                                 slots_are_releasing(&record->slots));
    enum overlap overlap = holds_sink && other->sink_kind == kind && kind->overlap != NULL
                               ? kind->overlap(spec->sink_uri, other->sink_uri)
                               : OVERLAP_NONE;
    if (overlap == OVERLAP_SAME)
        return error_set(error, ERROR_FATAL, "the sink %s belongs to the feed %s; choose another %s",
                         spec->sink, other->name, kind->exclusive_part);
    return overlap == OVERLAP_NONE ||
           error_set(error, ERROR_FATAL,
                     "the sink %s is inside or around %s, which belongs to the feed %s, and a reader "
                     "would mix their files; choose a %s beside it",
                     spec->sink, other->sink, other->name, kind->exclusive_part);
}

static bool check_sink_is_free(const struct registry *self, const struct job_spec *spec,
                               const struct job *old, struct error *error)
{
    VECTOR_EACH (job, self->jobs)
        if (*job != old && !check_sinks_are_apart(spec, &(*job)->record, error))
            return false;
    VECTOR_EACH (record, self->elsewhere)
        if (sink_is_remote(spec->sink_kind) && !check_sinks_are_apart(spec, *record, error))
            return false;
    return true;
}

/* A spool's record says whether a sink with other settings is the same. */
static bool may_go_on_from(const struct job_spec *old, const struct job_spec *spec)
{
    return sink_is_remote(old->sink_kind) ? old->sink_kind == spec->sink_kind
                                          : strcmp(old->sink, spec->sink) == 0;
}

/* A new feed of its name deletes the spool, whose rows the sources have released. */
static bool check_nothing_is_lost(const struct job *old, struct error *error)
{
    if (old->record.state == JOB_FAILED || !old->record.spec.sink_kind->has_spool ||
        spool_folder_measure(spool_at(old->root)).files == 0)
        return true;
    if (sink_is_remote(old->record.spec.sink_kind))
        return error_set(error, ERROR_FATAL,
                         "the feed %s has files that are not delivered; deliver them with `tidemark drop` "
                         "and --state %s, or remove that folder",
                         old->record.spec.name, old->folder);
    return old->record.state != JOB_SUCCEEDED ||
           error_set(error, ERROR_FATAL,
                     "the feed %s has rows that nobody has read; read them with `feed tail`, or remove %s",
                     old->record.spec.name, old->folder);
}

static bool check_new_job(const struct registry *self, const struct job_spec *spec, struct error *error)
{
    const struct job *old = registry_find(self, spec->name);
    if (self->settings.state_folder == NULL)
        return error_set(error, ERROR_FATAL,
                         "`tidemark run` has only its one feed; `tidemark serve` takes more");
    if (spec->part_of != NULL || is_name_of_part(spec->name))
        return error_set(error, ERROR_USAGE,
                         "a name that ends like #1.2 is kept for the parts of feeds; choose another");
    if (old != NULL &&
        (!job_has_ended(old) || old->feed != NULL || (old->leader != NULL && job_is_settling(old)) ||
         job_is_releasing(old) || old->record.is_ephemeral))
        return error_set(
            error, ERROR_FATAL,
            "there is already a feed %s; choose another name, or cancel it and let it release its sources",
            spec->name);
    if (old != NULL && old->record.state == JOB_FAILED && !may_go_on_from(&old->record.spec, spec))
        return error_set(error, ERROR_FATAL,
                         "the failed feed %s still holds its sources; cancel it first, or give its sink to "
                         "go on from there",
                         spec->name);
    if (old != NULL && !check_nothing_is_lost(old, error))
        return false;
    if (old == NULL && self->jobs.count + self->elsewhere.count >= FEEDS_MAX)
        return error_set(
            error, ERROR_FATAL,
            "an appliance or a cluster has at most %d feeds; reuse the name of one that has ended",
            FEEDS_MAX);
    bool goes_on =
        old != NULL && old->record.state == JOB_FAILED && strcmp(old->record.spec.sink, spec->sink) == 0;
    if (!goes_on && !check_sink_is_free(self, spec, old, error))
        return false;
    struct feed_options options;
    bool sound = check_options(self, spec, &options, error) && check_room(self, NULL, spec, error);
    options_free(&options);
    return sound;
}

static json_t *create(void *context, const json_t *request, struct error *error)
{
    struct registry *self = context;
    struct job_spec spec;
    if (!job_spec_read(&spec, request, error) || !check_new_job(self, &spec, error)) {
        job_spec_free(&spec);
        return NULL;
    }
    const struct job *old = registry_find(self, spec.name);
    if (old != NULL && old->record.state != JOB_FAILED && old->record.spec.sink_kind->has_spool)
        spool_folder_remove(old->folder);
    bool is_ephemeral = json_is_true(json_object_get(request, "ephemeral")) && !job_spec_has_sink(&spec);
    struct job_record record = {.spec = spec,
                                .is_ephemeral = is_ephemeral,
                                .state_id = old != NULL ? old->record.state_id : 0,
                                .term = old != NULL ? old->record.term : 0,
                                .serial = old != NULL ? old->record.serial : 0};
    struct job *job = job_create(&self->settings, record, NULL);
    job_set_reader(job, (uint64_t)json_integer_value(json_object_get(request, "client")));
    if (old != NULL)
        job_inherit_parts(job, old);
    if (!job_open(job, error)) {
        job_destroy(job);
        return NULL;
    }
    registry_add(self, job);
    log_info("feed %s is created", spec.name);
    return view_for_reader(job);
}

static json_t *list(void *context, const json_t *request, struct error *error)
{
    (void)request, (void)error;
    json_t *feeds = json_array();
    VECTOR_EACH (job, ((struct registry *)context)->jobs)
        if (!job_is_part(*job))
            json_array_append_new(feeds, view_job(*job, false));
    return feeds;
}

static json_t *show(void *context, const json_t *request, struct error *error)
{
    const struct job *job = registry_require(context, request, "name", error);
    return job != NULL ? view_for_reader(job) : NULL;
}

struct job *verbs_require_live_job(const struct registry *self, const json_t *request, struct error *error)
{
    struct job *job = registry_require(self, request, "name", error);
    if (job == NULL || !job_has_ended(job))
        return job;
    error_set(error, ERROR_FATAL, "the feed %s has the state %s, which is final; %s", job->record.spec.name,
              job_state_name(job->record.state),
              job->record.state == JOB_FAILED
                  ? "create it again with the same name and sink to go on from its checkpoint, or cancel it"
                  : "create a new one");
    return NULL;
}

bool verbs_store(struct job *job, struct error *error)
{
    return job_store(job, error) ||
           error_set(error, ERROR_FATAL, "the change is made, but would not survive a restart: %s",
                     error->text);
}

json_t *verbs_view_job(const struct job *job)
{
    return view_job(job, true);
}

static json_t *store_and_show(struct job *job, struct error *error)
{
    return verbs_store(job, error) ? verbs_view_job(job) : NULL;
}

static void set_state(struct job *job, enum job_state state)
{
    if (job->record.state != state)
        log_info("feed %s is %s", job->record.spec.name, job_state_name(state));
    job_set_state(job, state);
}

static json_t *pause_feed(void *context, const json_t *request, struct error *error)
{
    struct job *job = verbs_require_live_job(context, request, error);
    if (job == NULL)
        return NULL;
    set_state(job, JOB_PAUSED);
    return store_and_show(job, error);
}

static json_t *resume(void *context, const json_t *request, struct error *error)
{
    struct job *job = verbs_require_live_job(context, request, error);
    if (job == NULL || !check_room(context, job, &job->record.spec, error))
        return NULL;
    set_state(job, JOB_RUNNING);
    return store_and_show(job, error);
}

static json_t *cancel(void *context, const json_t *request, struct error *error)
{
    struct job *job = registry_require(context, request, "name", error);
    if (job == NULL)
        return NULL;
    if (job->record.state != JOB_SUCCEEDED)
        set_state(job, JOB_CANCELED);
    job_release_slots(job, json_is_true(json_object_get(request, "abandon")));
    return store_and_show(job, error);
}

static json_t *rescan(void *context, const json_t *request, struct error *error)
{
    struct job *job = verbs_require_live_job(context, request, error);
    struct text_list named = {0};
    struct text_list tables = {0};
    bool valid = job != NULL && json_read_texts(request, "sources", &named, error) &&
                 json_read_texts(request, "tables", &tables, error) &&
                 check_room(context, job, &job->record.spec, error);
    text_list_drop_repeats(&named);
    VECTOR_EACH (source, named)
        if (valid && !text_list_has(&job->record.spec.sources, *source))
            valid = error_set(error, ERROR_FATAL, "the feed has no source %s; `feed show` lists its sources",
                              *source);
    if (valid && tables.count > 0) {
        valid = job_owe_table_rescans(job, &named, &tables, error);
    } else if (valid) {
        VECTOR_EACH (source, *(named.count > 0 ? &named : &job->record.spec.sources))
            job_owe_rescan(job, *source);
    }
    if (valid)
        set_state(job, JOB_RUNNING);
    text_list_free(&tables);
    text_list_free(&named);
    return valid ? store_and_show(job, error) : NULL;
}

/* The feed would end at once and for good, with rows beyond that time in its sink. */
static bool check_end_is_ahead(const struct job *job, int64_t end_time, struct error *error)
{
    struct feed_status status = job_status(job, DETAIL_FEED);
    struct timestamp high_water = status.progress.high_water;
    bool is_ahead = high_water.wall == NEVER || end_time >= high_water.wall;
    feed_status_free(&status);
    char time[TIMESTAMP_TEXT_SIZE];
    return is_ahead || error_set(error, ERROR_FATAL,
                                 "the feed has passed that end_time, and is at %s; give a later one, or "
                                 "cancel the feed",
                                 timestamp_format_iso(high_water.wall, time));
}

static bool is_same_sink(const struct job_spec *one, const struct job_spec *other)
{
    char *left = sink_label(one->sink);
    char *right = sink_label(other->sink);
    bool is_same = strcmp(left, right) == 0;
    free(left);
    free(right);
    return is_same;
}

static bool check_spreading(const struct job *job, const struct job_spec *altered, struct error *error)
{
    if (job->leader != NULL)
        return is_same_sink(&job->record.spec, altered) ||
               error_set(error, ERROR_FATAL,
                         "the feed delivers to %s; only that sink's settings can be altered",
                         job->record.spec.sink);
    if (job_spec_nodes(altered) == 1)
        return true;
    if (job->settings->open_leader == NULL)
        return error_set(error, ERROR_USAGE, RUN_HAS_ONE_NODE);
    bool has_begun = false;
    VECTOR_EACH (slot, job->record.slots)
        has_begun |= slot->is_used;
    return job->record.is_kept || !has_begun ||
           error_set(error, ERROR_FATAL,
                     "only a feed that its bucket holds can be spread; give it release=delivered, let it "
                     "run, and then give nodes");
}

bool verbs_check_alteration(const struct registry *self, const struct job *job,
                            const struct job_spec *altered, struct error *error)
{
    struct feed_options before;
    struct feed_options after;
    job_spec_options(&job->record.spec, self->settings.default_options, &before, error);
    bool sound = check_options(self, altered, &after, error) && check_spreading(job, altered, error) &&
                 job_spool_check_sink(&job->spool, altered, &after, error);
    bool was_export = before.source.initial_scan == INITIAL_SCAN_ONLY;
    if (sound && (before.partition_format != after.partition_format ||
                  !timestamp_equal(before.source.cursor, after.source.cursor) ||
                  was_export != (after.source.initial_scan == INITIAL_SCAN_ONLY)))
        sound = error_set(error, ERROR_FATAL,
                          "partition_format, cursor and initial_scan=only are fixed when a feed is made; "
                          "create a new feed");
    if (sound && !file_format_equal(before.file_format, after.file_format))
        sound = error_set(error, ERROR_FATAL,
                          "the format, header and envelope of files are fixed when a feed is made; create a "
                          "new feed");
    if (sound && after.source.end_time != before.source.end_time)
        sound = check_end_is_ahead(job, after.source.end_time, error);
    options_free(&before);
    options_free(&after);
    VECTOR_EACH (source, altered->sources) {
        const struct slot *slot = slots_find(&job->record.slots, *source);
        if (sound && slot != NULL && slot->state == SLOT_RELEASING)
            sound = error_set(
                error, ERROR_FATAL,
                "the source %s is still being released; add it again once its relay has done that", *source);
    }
    return sound && (job->record.state != JOB_RUNNING || check_room(self, job, altered, error));
}

/* An earlier release passes over the fields that it does not know. */
static json_t *features(void *context, const json_t *request, struct error *error)
{
    (void)context, (void)request, (void)error;
    return json_pack("{sb}", "column_rules", true);
}

const struct verb feed_verbs[] = {
    {"feed.create", create},    {"feed.list", list},     {"feed.show", show},
    {"feed.pause", pause_feed}, {"feed.resume", resume}, {"feed.rescan", rescan},
    {"feed.cancel", cancel},    {"features", features},  {0},
};
