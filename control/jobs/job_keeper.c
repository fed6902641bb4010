#include "control/jobs/job_keeper.h"

#include <inttypes.h>

#include "control/iceberg/catalog.h"
#include "drivers/system/log.h"

bool job_keeper_uses_etcd(const struct job_settings *settings, const struct job_spec *spec)
{
    return settings->cluster != NULL && settings->cluster->etcd != NULL && spec->sink_kind->fencing != NULL;
}

bool job_keeper_check(const struct job_settings *settings, const struct job_spec *spec, struct error *error)
{
    const char *release = "";
    VECTOR_EACH (assignment, spec->options)
        if (strncmp(*assignment, "release=", strlen("release=")) == 0)
            release = *assignment;
    return spec->sink_kind->fencing == NULL || job_keeper_uses_etcd(settings, spec) ||
           strcmp(release, "release=delivered") != 0 ||
           error_set(error, ERROR_USAGE,
                     "release=delivered is only for an S3 sink, or for %s in a cluster; give "
                     "release=spooled, or leave it out",
                     spec->sink_kind->name);
}

/* Its texts are to be freed. A new feed of the same name has another folder, and fences this one. */
static struct head_place place_apart(struct keeper_context context)
{
    const struct job_cluster *cluster = context.settings->cluster;
    if (!job_keeper_uses_etcd(context.settings, context.spec))
        return (struct head_place){0};
    char *name = topic_of_table("public", context.spec->name);
    struct head_place place = {.etcd = cluster->etcd,
                               .seal = cluster->seal,
                               .folder = text_format("state/%s/%016" PRIx64, name, context.state_id),
                               .fence_name = text_format("tidemark-%016" PRIx64 "-%s", cluster->id, name),
                               .reach = context.spec->sink_kind->fencing->reach};
    free(name);
    return place;
}

struct mandate job_mandate(const struct job_settings *settings, const struct job_spec *spec, uint64_t term)
{
    if (settings->cluster == NULL)
        return (struct mandate){0};
    const char *feed = spec->part_of != NULL ? spec->part_of : spec->name;
    return (struct mandate){bytes_hash(feed, strlen(feed), settings->cluster->id) | 1, term};
}

static bool start(struct job_keeper *self, struct keeper_context context, int64_t commit_interval_ns,
                  struct takeover_request request, struct error *error)
{
    const struct job_settings *settings = context.settings;
    const struct platform *platform = settings->platform;
    char *label =
        settings->state_folder != NULL ? text_format("feed %s: ", context.spec->name) : text_copy("");
    char *name = platform->label_sink(context.root);
    char *uri = job_spec_state_uri(context.spec);
    struct delivery_settings stepping = {.kind = context.spec->sink_kind,
                                         .uri = uri,
                                         .spool = {platform->disk, context.root},
                                         .label = label,
                                         .bell = settings->bell,
                                         .runner = platform->deliveries,
                                         .apart = place_apart(context)};
    self->keeper = delivery_open_keeper(stepping, name, commit_interval_ns, error);
    bool is_sound = self->keeper != NULL;
    if (is_sound && context.spec->part_of != NULL)
        self->keeper->files_uri = text_copy(context.spec->sink_uri);
    request.mandate = job_mandate(settings, context.spec, context.term);
    if (is_sound && takeover_is_needed(self->keeper, &request)) {
        takeover_init(&self->takeover, self->keeper, request);
        self->stepper = delivery_start_takeover(stepping, &self->takeover);
    } else {
        job_keeper_close(self);
    }
    free((char *)stepping.apart.folder);
    free((char *)stepping.apart.fence_name);
    free(uri);
    free(name);
    free(label);
    return is_sound;
}

bool job_keeper_begin(struct job_keeper *self, struct keeper_context context,
                      const struct feed_options *options, struct error *error)
{
    const struct job_spec *spec = context.spec;
    bool uses_etcd = job_keeper_uses_etcd(context.settings, spec);
    job_keeper_close(self);
    if (spec->sink_kind->open_store == NULL && !uses_etcd)
        return job_keeper_check(context.settings, spec, error);
    self->sources = text_list_copy(&spec->sources);
    struct takeover_request request = {
        .aim = self->has_held && context.settings->cluster == NULL ? AIM_RETURN : AIM_RUN,
        .release = options->release,
        .is_reconfirmed = self->doubted_term != 0 && context.term > self->doubted_term,
        .was_kept = context.settings->cluster != NULL && context.was_kept,
        .release_was_given = options->release_was_given || uses_etcd,
        .may_be_managed = iceberg_catalog_is_named(&spec->options),
        .sources = spec->part_of == NULL ? &self->sources : NULL, /* a part's leader has checked them */
        .readers = context.settings->readers,
        .is_whole = sink_kind_delivering(spec->sink_kind, &options->file_format)->has_whole_state};
    return start(self, context, options->checkpoint_interval_ns, request, error);
}

/* A sink that cannot be asked must not keep a database's disk filling. */
void job_keeper_ask(struct job_keeper *self, struct keeper_context context)
{
    if (context.spec->sink_kind->open_store != NULL)
        start(self, context, 0, (struct takeover_request){.aim = AIM_ASK}, &(struct error){0});
}

bool job_keeper_forget(struct job_keeper *self, struct keeper_context context)
{
    if (!job_keeper_uses_etcd(context.settings, context.spec))
        return true;
    struct error error;
    if (self->keeper == NULL)
        start(self, context, 0, (struct takeover_request){.aim = AIM_FORGET, .was_kept = true}, &error);
    if (job_keeper_is_busy(self))
        return false;
    if (job_keeper_take_outcome(self, &error) == TAKEOVER_FAILED)
        log_warning("feed %s leaves its state in etcd: %s", context.spec->name, error.text);
    return true;
}

void job_keeper_watch(struct job_keeper *self, struct delivery_status *status)
{
    if (self->stepper == NULL)
        return;
    struct delivery_status own = {0};
    delivery_read_status(self->stepper, &own);
    status->error = own.error;
    status->retries = own.retries;
    status->awaits_writer = own.awaits_writer;
}

bool job_keeper_is_busy(const struct job_keeper *self)
{
    return self->stepper != NULL && !delivery_has_ended(self->stepper);
}

bool job_keeper_stands_by(const struct job_keeper *self, const struct delivery_status *status)
{
    return job_keeper_is_busy(self) && delivery_is_ready(self->stepper) && status->error.kind != ERROR_NONE;
}

static void end_takeover(struct job_keeper *self)
{
    delivery_close(self->stepper);
    self->stepper = NULL;
    if (self->takeover.needs_reconfirming)
        self->doubted_term = self->takeover.request.mandate.term;
    takeover_free(&self->takeover);
    text_list_free(&self->sources);
}

enum takeover_outcome job_keeper_take_outcome(struct job_keeper *self, struct error *error)
{
    if (self->stepper == NULL)
        return TAKEOVER_SPOOLED;
    struct delivery_status status = {0};
    delivery_read_status(self->stepper, &status);
    enum takeover_outcome outcome = self->takeover.outcome;
    end_takeover(self);
    if (self->has_let_go && outcome == TAKEOVER_KEPT)
        log_info("%sthe sink answers again, so the feed goes back to its sources",
                 self->keeper->settings.label);
    self->has_let_go = false;
    if (outcome != TAKEOVER_KEPT)
        job_keeper_close(self);
    if (outcome != TAKEOVER_KEPT && outcome != TAKEOVER_SPOOLED)
        error_set(error, ERROR_FATAL, "%s", status.error.text);
    return outcome;
}

void job_keeper_close(struct job_keeper *self)
{
    end_takeover(self);
    keeper_close(self->keeper);
    self->keeper = NULL;
    VECTOR_FREE(self->told.release_positions);
    self->told.commit = 0;
}

bool job_keeper_tell(struct job_keeper *self, struct feed *feed)
{
    if (self->keeper == NULL || !keeper_read_progress(self->keeper, &self->told))
        return false;
    self->has_held = true;
    self->doubted_term = 0;
    feed_note_kept(feed, self->told.commit, self->told.release_positions.items);
    return true;
}

/* A source that keeps no position holds nothing that another machine needs, and its log does not wait. */
bool job_keeper_should_let_go(const struct job_keeper *self, const struct feed *feed, int64_t now_ns)
{
    if (self->keeper == NULL || feed->phase != FEED_RUNNING || !keeper_is_cut_off(self->keeper, now_ns))
        return false;
    VECTOR_EACH (task, feed->tasks)
        if (!task_checkpoint(task)->keeps_no_position)
            return true;
    return false;
}

bool job_keeper_answer_end(struct job_keeper *self, struct feed *feed, const struct error *cause)
{
    const struct keeper *keeper = self->keeper;
    if (keeper == NULL)
        return false;
    job_keeper_tell(self, feed);
    /* One that was only second to make the head starts again, and stands by. So does a node, unless
     * its cluster has moved the feed. */
    if (keeper->tenure.is_lost) {
        bool is_node = keeper->tenure.head.writer.mandate.cluster != 0;
        const struct error *loss = &keeper->tenure.loss;
        if (is_node)
            log_warning("%s%.*s", keeper->settings.label, (int)strcspn(loss->text, ";"), loss->text);
        feed_leave(feed, keeper->tenure.has_held && !is_node ? loss : &(struct error){0});
        return true;
    }
    if (keeper->needs_takeover) {
        log_warning("%s%s; the feed starts again", keeper->settings.label, cause->text);
        feed_leave(feed, &(struct error){0});
        return true;
    }
    if (cause->kind != ERROR_FATAL || !keeper->can_mend_folder || feed->error.kind != ERROR_NONE ||
        cache_is_whole(keeper->settings.spool))
        return false;
    log_warning("%s%.*s; the feed goes back to the state in %s", keeper->settings.label,
                (int)strcspn(cause->text, ",;"), cause->text, keeper_is_apart(keeper) ? "etcd" : "its sink");
    feed_leave(feed, &(struct error){0});
    return true;
}
