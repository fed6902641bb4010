/* Each turn works out the parts' course from the job's state, and the clerk's next errand from that.
 *
 *   the job is         the parts
 *   RUNNING            run, once the seat is held and the lineup fits. Where it does not, they pause, are
 *                      regrouped, and retire.
 *   PAUSED or FAILED   rest for a last RESOLVED, and pause
 *   ended otherwise    pause until the head has said whose the feed is; release or leave their sources;
 * retire
 *
 * Invariants:
 *   1. Whatever an order depends on changes only with a new revision, and is stored before it is sent. In a
 *      cluster that means in etcd.
 *   2. The record names every part that may exist.
 *   3. Nothing is stored while the feed just runs. */
#include "control/spread/leader.h"

#include <inttypes.h>

#include "control/handover/cache.h"
#include "control/spread/clerk.h"
#include "control/spread/mirror.h"
#include "control/spread/orders.h"
#include "control/spread/rounds.h"
#include "control/spread/whole_view.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/units.h"

#define BEAT_MIN_NS (250 * MILLISECOND)
#define BEAT_MAX_NS (2500 * MILLISECOND)
#define RETRY_MIN_NS (100 * MILLISECOND)
#define RETRY_MAX_NS (2 * SECOND)
#define WATCH_INTERVAL_NS (500 * MILLISECOND)
#define FIRST_CONTACT_PATIENCE_NS (3 * SECOND)
#define RESTING_PATIENCE_NS (3 * SECOND)
#define PAUSING_PATIENCE_NS (10 * SECOND)

struct leader {
    struct job_leader face;
    struct job *job;
    /* Stored. */
    uint64_t id; /* by which it knows its own head */
    struct lineup lineup;
    enum course course;
    struct crew crew;

    struct feed_options options; /* these three are of that revision */
    uint32_t nodes;
    bool has_sources; /* the lineup has just the job's */
    uint64_t revision;
    bool must_store;
    bool has_failed_to_store;

    struct clerk clerk;
    uint64_t seat_revision; /* of the seat's specification */
    bool is_seated;
    bool is_gathered; /* the feed is an ordinary one again */
    bool has_asked;   /* whose the feed is, since it has ended */
    bool is_of_others;
    struct error trouble; /* why it is not seated */
    bool awaits_writer;
    unsigned failures;
    int64_t errand_due_ns;
    int64_t give_up_ns; /* on a sink that has never answered; 0 until it is tried */

    struct resolver resolver;
    int64_t rest_until_ns; /* 0 unless the parts rest */
    int64_t course_ns;     /* when it was set */
    bool had_settled;      /* the parts have settled on it */
    int64_t interval_ns;   /* between calls */
    struct whole_view view;
    struct delivery_status delivery; /* of the last status */
};

static void store(struct leader *self)
{
    json_t *retiring = json_array();
    for (size_t index = self->crew.parts; index < self->crew.members.count; index++)
        json_array_append_new(retiring, json_text(self->crew.members.items[index].name));
    json_decref(self->job->record.spread);
    self->job->record.spread =
        json_pack("{so so ss so}", "id", json_sprintf("%016" PRIx64, self->id), "lineup",
                  lineup_json(&self->lineup), "course", course_name(self->course), "retiring", retiring);
    struct error error;
    bool had_failed = self->has_failed_to_store;
    self->must_store = self->has_failed_to_store = !job_store(self->job, &error);
    if (self->must_store && !had_failed)
        log_warning("feed %s: %s", self->job->record.spec.name, error.text);
}

static void revise(struct leader *self)
{
    self->job->record.revision++;
    self->must_store = true;
}

static bool is_stored(const struct leader *self)
{
    return !self->must_store &&
           self->job->shared_serial >= self->job->record.serial * (self->job->settings->cluster != NULL);
}

static void read_spec(struct leader *self)
{
    const struct job *job = self->job;
    if (self->revision == job->record.revision)
        return;
    self->revision = job->record.revision;
    options_free(&self->options);
    job_spec_options(&job->record.spec, job->settings->default_options, &self->options, &(struct error){0});
    self->nodes = job_spec_nodes(&job->record.spec);
    self->has_sources = lineup_has_just(&self->lineup, &job->record.spec.sources);
}

static void call_up_parts(struct leader *self)
{
    for (uint32_t part = 0; part < lineup_part_count(&self->lineup); part++)
        crew_add(&self->crew, lineup_part_name(&self->lineup, self->job->record.spec.name, part), false);
}

/* Takes it over. The spool of a feed that is spread is of no more use. */
static void adopt_lineup(struct leader *self, struct lineup lineup)
{
    bool has_other_parts = lineup.generation != self->lineup.generation;
    bool is_news = has_other_parts || lineup.sources.count != self->lineup.sources.count;
    lineup_free(&self->lineup);
    self->lineup = lineup;
    self->has_sources = lineup_has_just(&lineup, &self->job->record.spec.sources);
    self->resolver.agreed = GREATER(self->resolver.agreed, lineup.announced);
    self->job->record.progress.resolved = GREATER(self->job->record.progress.resolved, lineup.published);
    if (is_news && lineup.generation != 0)
        mirror_lineup(self->job, &lineup);
    if (is_news)
        revise(self);
    if (!has_other_parts)
        return;
    crew_dismiss(&self->crew);
    call_up_parts(self);
    spool_folder_remove(self->job->folder);
    if (lineup.generation != 0)
        log_info("feed %s has %" PRIu32 " part%s", self->job->record.spec.name, lineup.parts,
                 plural(lineup.parts));
}

static void stop_for_error(struct leader *self, const char *text, enum on_error on_error)
{
    if (self->job->record.state != JOB_RUNNING)
        return;
    mirror_error(self->job, text, on_error);
    self->must_store = true;
}

/* A sink that a new feed cannot reach is more likely mistyped than down. */
static void note_trouble(struct leader *self, int64_t now_ns)
{
    const struct clerk *clerk = &self->clerk;
    bool is_new = !clerk->seat.has_met_feed && !clerk->seat.expects_feed && self->lineup.generation == 0;
    if (clerk->error.kind != ERROR_TRANSIENT || (is_new && now_ns >= self->give_up_ns)) {
        stop_for_error(self, clerk->error.text, ON_ERROR_PAUSE);
        return;
    }
    self->awaits_writer = clerk->outcome == SEAT_WAITS;
    if (self->trouble.kind == ERROR_NONE && !is_new)
        (self->awaits_writer ? log_info
                             : log_warning)("feed %s: %s%s", self->job->record.spec.name,
                                            self->awaits_writer ? "" : "retrying: ", clerk->error.text);
    if (!is_new)
        self->trouble = clerk->error;
    int64_t delay_ns = RETRY_MIN_NS << LESSER(self->failures, 8);
    self->errand_due_ns = now_ns + (self->awaits_writer ? WATCH_INTERVAL_NS : LESSER(delay_ns, RETRY_MAX_NS));
    self->failures++;
}

static void take_outcome(struct leader *self, errand *done, int64_t now_ns)
{
    struct seat *seat = &self->clerk.seat;
    enum seat_outcome outcome = self->clerk.outcome;
    self->is_seated = outcome == SEAT_HELD;
    self->errand_due_ns = self->is_seated ? now_ns + seat->writer.beat_ns : 0;
    /* Between the nodes of a cluster their mandates decide. */
    seat->is_returning = self->job->settings->cluster == NULL && self->job->record.state == JOB_RUNNING &&
                         (self->is_seated || (seat->is_returning && outcome == SEAT_FAILED));
    if (outcome == SEAT_OTHERS && seat->later_term != 0) {
        job_yield_to_term(self->job, seat->later_term);
    } else if (done == seat_ask) {
        self->has_asked = true;
        self->is_of_others = outcome == SEAT_OTHERS;
        if (self->is_of_others)
            log_info("feed %s leaves its sources as they are: %.*s", self->job->record.spec.name,
                     (int)strcspn(self->clerk.error.text, ";"), self->clerk.error.text);
    } else if (outcome == SEAT_HELD || outcome == SEAT_ORDINARY) {
        self->trouble.kind = ERROR_NONE;
        self->failures = 0;
        self->is_gathered = outcome == SEAT_ORDINARY;
        adopt_lineup(self, self->is_seated ? lineup_copy(&seat->lineup) : (struct lineup){0});
    } else if (outcome != SEAT_LEFT) {
        note_trouble(self, now_ns);
    }
}

/* The seat may act on a specification only once that is stored. */
static void prepare_seat(struct leader *self)
{
    struct seat *seat = &self->clerk.seat;
    const struct job *job = self->job;
    const struct job_cluster *cluster = job->settings->cluster;
    seat->resolved = self->resolver.agreed;
    seat->writer.mandate =
        cluster != NULL ? (struct mandate){cluster->id, job->record.term} : (struct mandate){0};
    if (self->seat_revision == job->record.revision || !is_stored(self))
        return;
    self->seat_revision = job->record.revision;
    self->is_seated = self->is_seated && strcmp(seat->spec.sink_uri, job->record.spec.sink_uri) == 0;
    job_spec_free(&seat->spec);
    options_free(&seat->options);
    seat->spec = job_spec_copy(&job->record.spec);
    job_spec_options(&seat->spec, job->settings->default_options, &seat->options, &(struct error){0});
    seat->writer.beat_ns = CLAMPED(seat->options.checkpoint_interval_ns, BEAT_MIN_NS, BEAT_MAX_NS);
    VECTOR_EACH (slot, job->record.slots)
        seat->expects_feed |= slot->is_used;
}

static bool is_canceled(const struct leader *self)
{
    return self->job->record.state >= JOB_SUCCEEDED;
}

/* Whether the lineup has to change by more than its list of sources. */
static bool must_regroup(const struct leader *self)
{
    return (self->has_sources || self->lineup.is_regrouping || self->nodes == 1) &&
           !lineup_fits(&self->lineup, self->nodes);
}

/* Parts that do not stop are fenced. */
static errand *choose_errand(const struct leader *self, int64_t now_ns)
{
    const struct job_record *record = &self->job->record;
    bool is_running = record->state == JOB_RUNNING;
    bool is_due = now_ns >= self->errand_due_ns;
    bool is_current = self->seat_revision == record->revision;
    if (!self->is_seated && is_running)
        return is_due && !self->is_gathered ? seat_take : NULL;
    if (!self->is_seated)
        return is_canceled(self) && self->course < COURSE_CANCEL && self->crew.parts > 0 && !self->has_asked
                   ? seat_ask
                   : NULL;
    if (self->resolver.agreed > self->lineup.announced)
        return seat_keep;
    if (!is_running && self->course != COURSE_RUN)
        return seat_leave;
    if (is_running && is_current && must_regroup(self) && self->course == COURSE_PAUSE &&
        (crew_has_settled(&self->crew, record->revision) || now_ns - self->course_ns >= PAUSING_PATIENCE_NS))
        return seat_regroup;
    return is_due || (is_current && !self->has_sources) ? seat_keep : NULL;
}

static void send_clerk(struct leader *self, int64_t now_ns)
{
    prepare_seat(self);
    errand *task = self->seat_revision != 0 ? choose_errand(self, now_ns) : NULL;
    if (task == seat_take && self->give_up_ns == 0)
        self->give_up_ns = now_ns + FIRST_CONTACT_PATIENCE_NS;
    if (task != NULL)
        clerk_send(&self->clerk, task);
}

/* Nothing more can be resolved of what the parts have now. */
static bool has_resolved_all(const struct leader *self)
{
    struct part_reports parts = crew_reports(&self->crew);
    return parts_are_still(parts) && parts_resolvable(parts) <= self->lineup.published;
}

static bool may_end(const struct leader *self)
{
    struct part_reports parts = crew_reports(&self->crew);
    VECTOR_EACH (part, parts)
        if (!part->has_finished)
            return false;
    return self->has_sources && self->course == COURSE_RUN &&
           crew_has_settled(&self->crew, self->job->record.revision);
}

/* Returns whether the parts should go on for that. */
static bool rest_for_last_resolved(struct leader *self, int64_t now_ns)
{
    struct part_reports parts = crew_reports(&self->crew);
    bool can_rest = self->course == COURSE_RUN && self->is_seated;
    bool are_at_rest = true;
    VECTOR_EACH (part, parts) {
        can_rest &= part->is_running;
        are_at_rest &= part->is_at_rest;
    }
    if (can_rest && self->rest_until_ns == 0)
        self->rest_until_ns = now_ns + RESTING_PATIENCE_NS;
    return can_rest && now_ns < self->rest_until_ns && !(are_at_rest && has_resolved_all(self));
}

static enum course choose_course(struct leader *self, int64_t now_ns)
{
    const struct job_record *record = &self->job->record;
    if (record->state == JOB_RUNNING) {
        self->rest_until_ns = 0;
        return !self->is_seated ? self->course : must_regroup(self) ? COURSE_PAUSE : COURSE_RUN;
    }
    self->trouble.kind = ERROR_NONE;
    self->give_up_ns = 0;
    if (rest_for_last_resolved(self, now_ns))
        return COURSE_RUN;
    if (is_canceled(self) && (record->abandons || self->is_of_others))
        return COURSE_ABANDON;
    return self->course >= COURSE_CANCEL ? self->course : self->has_asked ? COURSE_CANCEL : COURSE_PAUSE;
}

static void hear_parts(struct leader *self)
{
    struct job *job = self->job;
    struct crew *crew = &self->crew;
    bool has_new_view = false;
    for (uint32_t part = 0; part < crew->parts; part++) {
        const struct member *member = &crew->members.items[part];
        /* As after etcd, or the state folder, was restored. */
        if (crew->reports.items[part].revision > job->record.revision) {
            job->record.revision = crew->reports.items[part].revision;
            revise(self);
        }
        has_new_view |= member->view != member->view_taken;
        if (member->view == member->view_taken || !crew_is_current(crew, part, job->record.revision))
            continue;
        self->must_store |= mirror_part(job, &self->lineup, part, member->view);
        if (self->course == COURSE_RUN && field_is_true(member->view, "is_stopped_by_error"))
            stop_for_error(self, field_text(member->view, "error"), self->options.on_error);
    }
    if (has_new_view)
        whole_view_update(&self->view, job, crew);
    if (has_new_view && self->course == COURSE_RUN && self->has_sources &&
        crew_has_settled(crew, job->record.revision))
        self->must_store |= mirror_trial(job, crew);
    self->must_store |= crew_sweep(crew);
}

static void resolve(struct leader *self, int64_t now_ns)
{
    struct part_reports parts = crew_reports(&self->crew);
    bool is_ending = may_end(self);
    bool is_last = (is_ending || self->rest_until_ns != 0) && parts_are_still(parts);
    if (self->is_seated)
        resolver_follow(&self->resolver, parts, is_last ? 0 : self->options.resolved_interval_ns, now_ns);
    if (is_ending && self->job->record.state == JOB_RUNNING && has_resolved_all(self)) {
        job_succeed(self->job);
        self->must_store = true;
    }
}

static void steer(struct leader *self, int64_t now_ns)
{
    enum course course = choose_course(self, now_ns);
    if (course != self->course) {
        self->course = course;
        self->course_ns = now_ns;
        self->had_settled = false;
        revise(self);
    }
    bool has_settled = crew_has_settled(&self->crew, self->job->record.revision);
    /* With the figures of their last run. */
    self->must_store |= has_settled && course != COURSE_RUN && !self->had_settled;
    self->had_settled |= has_settled;
    if (course >= COURSE_CANCEL && has_settled && self->crew.parts > 0 && !job_is_releasing(self->job) &&
        !self->is_seated && self->clerk.errand == NULL)
        adopt_lineup(self, (struct lineup){0});
}

static bool is_settling(const struct job_leader *face)
{
    const struct leader *self = (const struct leader *)face;
    const struct job_record *record = &self->job->record;
    if (self->job->is_stopping)
        return false;
    if (record->state == JOB_RUNNING && !self->is_seated && self->course != COURSE_RUN)
        return self->trouble.kind == ERROR_NONE;
    bool is_on_course =
        record->state == JOB_RUNNING
            ? self->course == COURSE_RUN && (!self->is_seated || (self->has_sources && !must_regroup(self)))
        : is_canceled(self)
            ? self->course >= COURSE_CANCEL && job_is_releasing(self->job) && self->crew.parts > 0
            : self->course == COURSE_PAUSE && !self->is_seated;
    return !is_on_course || self->must_store || !crew_has_settled(&self->crew, record->revision) ||
           self->crew.members.count > self->crew.parts;
}

static unsigned poll_leader(struct job_leader *face, int64_t now_ns)
{
    struct leader *self = (struct leader *)face;
    read_spec(self);
    errand *done = clerk_take_back(&self->clerk);
    if (done != NULL)
        take_outcome(self, done, now_ns);
    if (self->job->is_held)
        return 1;
    bool has_news = self->crew.has_news;
    self->crew.has_news = false;
    if (has_news)
        hear_parts(self);
    read_spec(self);
    if (has_news || done != NULL)
        resolve(self, now_ns);
    steer(self, now_ns);
    if (self->must_store)
        store(self);
    if (self->clerk.errand == NULL)
        send_clerk(self, now_ns);
    struct round round = {
        .record = &self->job->record,
        .lineup = &self->lineup,
        .course = self->course,
        .may_order = is_stored(self),
        .offered = self->resolver.offered,
        .is_resting = self->rest_until_ns != 0,
        .is_urgent = self->resolver.offered > self->resolver.agreed || self->rest_until_ns != 0,
        .pace_ns = LESSER(self->options.checkpoint_interval_ns, self->options.resolved_interval_ns)};
    self->interval_ns = round_call_parts(&round, &self->crew, now_ns);
    face->has_ended = self->crew.members.count == 0 && self->clerk.errand == NULL && !self->must_store &&
                      (self->is_gathered || (is_canceled(self) && !self->is_seated));
    return (done != NULL) + self->crew.has_news;
}

static int64_t sleep_ns(const struct job_leader *face)
{
    const struct leader *self = (const struct leader *)face;
    return self->crew.has_news || (self->clerk.errand != NULL && self->clerk.is_done) ? 0 : self->interval_ns;
}

static void describe(struct job_leader *face, struct feed_status *status, enum status_detail detail)
{
    struct leader *self = (struct leader *)face;
    struct delivery_status *delivery = &self->delivery;
    *delivery = self->job->spool.status;
    delivery->resolved = self->job->record.progress.resolved;
    if (self->trouble.kind != ERROR_NONE) {
        delivery->error = self->trouble;
        delivery->awaits_writer = self->awaits_writer;
    }
    status->delivery = delivery;
    status->lagging_threshold_ns = self->options.lagging_threshold_ns;
    whole_view_describe(&self->view, &self->crew, &self->lineup, status, detail);
}

static struct table_list list_tables(const struct job_leader *face)
{
    const struct leader *self = (const struct leader *)face;
    return whole_view_tables(&self->view, self->job->record.spec.name);
}

static const char *part_with(const struct job_leader *face, const char *name)
{
    const struct leader *self = (const struct leader *)face;
    const struct lineup_source *source = lineup_find(&self->lineup, name);
    return self->crew.parts > 0 ? self->crew.members.items[source != NULL ? source->part : 0].name : NULL;
}

static void close_leader(struct job_leader *face)
{
    struct leader *self = (struct leader *)face;
    clerk_free(&self->clerk);
    crew_free(&self->crew);
    lineup_free(&self->lineup);
    options_free(&self->options);
    whole_view_free(&self->view);
    free(self);
}

/* The head of an ordinary feed knows its writer by the state folder. */
static uint64_t make_id(const struct job *job)
{
    char *sink = sink_label(job->record.spec.sink);
    struct cache cache = cache_examine((struct spool){job->settings->platform->disk, job->root}, sink);
    uint64_t id = cache.note.folder != 0 ? cache.note.folder : random_id() | 1;
    cache_note_free(&cache.note);
    free(sink);
    return id;
}

struct job_leader *leader_open(struct job *job)
{
    const json_t *stored = job->record.spread;
    struct leader *self = NEW(struct leader);
    self->face = (struct job_leader){poll_leader, sleep_ns,  is_settling,  describe,
                                     list_tables, part_with, close_leader, false};
    self->job = job;
    self->crew.switchboard = job->settings->switchboard;
    self->id = strtoull(field_text(stored, "id"), NULL, 16);
    self->must_store = self->id == 0;
    self->id = self->id != 0 ? self->id : make_id(job);
    /* The head has it too. */
    if (!lineup_read(&self->lineup, json_object_get(stored, "lineup")))
        lineup_free(&self->lineup);
    enum course course = course_named(field_text(stored, "course"));
    self->course = course < COURSE_RETIRE ? course : COURSE_PAUSE;
    self->had_settled = true;
    self->course_ns = clock_steady_ns();
    call_up_parts(self);
    EACH_ELEMENT (name, json_object_get(stored, "retiring"))
        if (json_is_string(name))
            crew_add(&self->crew, text_copy(json_string_value(name)), true);
    self->clerk.bell = job->settings->bell;
    self->clerk.seat.lineup = lineup_copy(&self->lineup);
    self->clerk.seat.writer =
        (struct head_writer){.folder = self->id, .name = job->settings->platform->label_sink(job->root)};
    return &self->face;
}
