/* Each turn works out the parts' course from the job's state, and the clerk's next errand from that.
 *
 *   the job is         the parts
 *   RUNNING            run, once the seat is held and the lineup fits. Where it does not, they pause, are
 *                      regrouped, and retire.
 *   PAUSED or FAILED   rest for a last RESOLVED, and pause
 *   ended otherwise    pause until the head has said whose the feed is; release or leave their sources;
 * retire
 *
 * Nothing but the memo has to outlast it, so another node can go on after any turn. */
#include "control/spread/leader.h"

#include "control/spread/clerk.h"
#include "control/spread/mirror.h"
#include "control/spread/rounds.h"
#include "control/spread/whole_view.h"
#include "drivers/system/clock.h"

#define RESTING_PATIENCE_NS (3 * SECOND)
#define PAUSING_PATIENCE_NS (10 * SECOND)

struct leader {
    struct job_leader face;
    struct job *job;
    struct memo memo;
    struct clerk clerk;
    struct resolver resolver;

    uint64_t revision; /* that the next two are of */
    struct feed_options options;
    uint32_t nodes;
    bool has_sources; /* the lineup has just the job's */

    int64_t rest_until_ns; /* 0 unless the parts rest */
    int64_t course_ns;     /* when it was set */
    bool had_settled;      /* the parts, on that course */
    int64_t sleep_ns;
    struct whole_view view;
    struct delivery_status delivery; /* of the last status */
};

static void read_spec(struct leader *self)
{
    const struct job *job = self->job;
    self->revision = job->record.revision;
    options_free(&self->options);
    job_spec_options(&job->record.spec, job->settings->default_options, &self->options, &(struct error){0});
    self->nodes = job_spec_nodes(&job->record.spec);
    self->has_sources = lineup_has_just(&self->memo.lineup, &job->record.spec.sources);
}

static bool is_running(const struct leader *self)
{
    return self->job->record.state == JOB_RUNNING;
}

/* A failed feed may yet be continued. */
static bool is_over(const struct leader *self)
{
    return self->job->record.state >= JOB_SUCCEEDED;
}

static bool have_parts_settled(const struct leader *self)
{
    return crew_has_settled(&self->memo.crew, self->job->record.revision);
}

/* Whether the lineup has to change by more than its list of sources. */
static bool must_regroup(const struct leader *self)
{
    const struct lineup *lineup = &self->memo.lineup;
    return (self->has_sources || lineup->is_regrouping || self->nodes == 1) &&
           !lineup_fits(lineup, self->nodes);
}

static void hear_parts(struct leader *self)
{
    struct job *job = self->job;
    struct memo *memo = &self->memo;
    struct crew *crew = &memo->crew;
    bool has_new_view = false;
    for (uint32_t part = 0; part < crew->parts; part++) {
        const struct crew_member *member = &crew->members.items[part];
        /* As after etcd, or the state folder, was restored. */
        if (crew->reports.items[part].revision > job->record.revision) {
            job->record.revision = crew->reports.items[part].revision;
            memo_revise(memo);
        }
        has_new_view |= member->view != member->view_taken;
        if (member->view == member->view_taken || !crew_is_current(crew, part, job->record.revision))
            continue;
        memo->must_store |= mirror_part(job, &memo->lineup, part, member->view);
        if (memo->course == COURSE_RUN && field_is_true(member->view, "is_stopped_by_error"))
            memo->must_store |= mirror_error(job, field_text(member->view, "error"), self->options.on_error);
    }
    if (has_new_view)
        whole_view_update(&self->view, job, crew);
    if (has_new_view && memo->course == COURSE_RUN && self->has_sources && have_parts_settled(self))
        memo->must_store |= mirror_trial(job, crew);
    memo->must_store |= crew_sweep(crew);
}

/* Nothing more can be resolved of what the parts have now. */
static bool has_resolved_all(const struct leader *self)
{
    struct part_reports parts = crew_reports(&self->memo.crew);
    return parts_are_still(parts) && parts_resolvable(parts) <= self->memo.lineup.published;
}

static void resolve(struct leader *self, int64_t now_ns)
{
    struct part_reports parts = crew_reports(&self->memo.crew);
    bool is_ending =
        is_running(self) && self->has_sources && self->memo.course == COURSE_RUN && have_parts_settled(self);
    VECTOR_EACH (part, parts)
        is_ending &= part->has_finished;
    bool is_last = (is_ending || self->rest_until_ns != 0) && parts_are_still(parts);
    self->resolver.agreed = GREATER(self->resolver.agreed, self->memo.lineup.announced);
    if (self->clerk.is_seated)
        resolver_follow(&self->resolver, parts, is_last ? 0 : self->options.resolved_interval_ns, now_ns);
    if (is_ending && has_resolved_all(self)) {
        job_succeed(self->job);
        self->memo.must_store = true;
    }
}

/* Returns whether the parts should go on for that. */
static bool rest_for_last_resolved(struct leader *self, int64_t now_ns)
{
    struct part_reports parts = crew_reports(&self->memo.crew);
    bool can_rest = self->memo.course == COURSE_RUN && self->clerk.is_seated;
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
    enum course course = self->memo.course;
    if (is_running(self))
        return !self->clerk.is_seated ? course : must_regroup(self) ? COURSE_PAUSE : COURSE_RUN;
    clerk_forget_trouble(&self->clerk);
    if (rest_for_last_resolved(self, now_ns))
        return COURSE_RUN;
    if (is_over(self) && (self->job->record.abandons || self->clerk.is_of_others))
        return COURSE_ABANDON;
    return course >= COURSE_CANCEL ? course : self->clerk.has_asked ? COURSE_CANCEL : COURSE_PAUSE;
}

static void steer(struct leader *self, int64_t now_ns)
{
    struct memo *memo = &self->memo;
    enum course course = choose_course(self, now_ns);
    if (is_running(self) || course != COURSE_RUN)
        self->rest_until_ns = 0;
    if (course != memo->course) {
        memo->course = course;
        self->course_ns = now_ns;
        self->had_settled = false;
        memo_revise(memo);
    }
    if (!have_parts_settled(self))
        return;
    /* With the figures of their last run. */
    memo->must_store |= course != COURSE_RUN && !self->had_settled;
    self->had_settled = true;
    if (course >= COURSE_CANCEL && memo->crew.parts > 0 && !job_is_releasing(self->job) &&
        !self->clerk.is_seated && self->clerk.errand == NULL)
        memo_adopt(memo, (struct lineup){0});
}

/* Parts that do not stop for a regrouping are fenced by it. */
static errand *choose_errand(const struct leader *self, int64_t now_ns)
{
    const struct clerk *clerk = &self->clerk;
    enum course course = self->memo.course;
    bool is_due = now_ns >= clerk->due_ns;
    bool is_current = clerk->revision == self->job->record.revision;
    if (!clerk->is_seated && is_running(self))
        return is_due && is_current && !clerk->is_gathered ? seat_take : NULL;
    if (!clerk->is_seated)
        return is_over(self) && course < COURSE_CANCEL && self->memo.crew.parts > 0 && !clerk->has_asked
                   ? seat_ask
                   : NULL;
    if (self->resolver.agreed > self->memo.lineup.announced)
        return seat_keep;
    if (!is_running(self) && course != COURSE_RUN)
        return seat_leave;
    if (is_running(self) && is_current && must_regroup(self) && course == COURSE_PAUSE &&
        (have_parts_settled(self) || now_ns - self->course_ns >= PAUSING_PATIENCE_NS))
        return seat_regroup;
    return is_due || (is_current && !self->has_sources) ? seat_keep : NULL;
}

static void send_calls(struct leader *self, int64_t now_ns)
{
    struct clerk *clerk = &self->clerk;
    if (clerk->errand == NULL)
        clerk_brief(clerk, self->resolver.agreed);
    errand *task = clerk->errand == NULL && clerk->revision != 0 ? choose_errand(self, now_ns) : NULL;
    if (task != NULL)
        clerk_send(clerk, task, now_ns);
    struct round round = {
        .record = &self->job->record,
        .lineup = &self->memo.lineup,
        .course = self->memo.course,
        .may_order = memo_is_stored(&self->memo),
        .offered = self->resolver.offered,
        .is_resting = self->rest_until_ns != 0,
        .is_urgent = self->resolver.offered > self->resolver.agreed || self->rest_until_ns != 0,
        .pace_ns = LESSER(self->options.checkpoint_interval_ns, self->options.resolved_interval_ns)};
    self->sleep_ns = round_call_parts(&round, &self->memo.crew, now_ns);
}

static unsigned poll_leader(struct job_leader *face, int64_t now_ns)
{
    struct leader *self = (struct leader *)face;
    struct memo *memo = &self->memo;
    bool has_done_errand = clerk_take_back(&self->clerk, now_ns);
    if (self->job->is_held)
        return 1;
    bool has_news = memo->crew.has_news;
    memo->crew.has_news = false;
    if (has_done_errand || self->revision != self->job->record.revision)
        read_spec(self);
    if (has_news)
        hear_parts(self);
    if (self->revision != self->job->record.revision)
        read_spec(self);
    if (has_news || has_done_errand)
        resolve(self, now_ns);
    steer(self, now_ns);
    memo_store_if_changed(memo);
    send_calls(self, now_ns);
    face->has_ended = memo->crew.members.count == 0 && self->clerk.errand == NULL && !memo->must_store &&
                      (self->clerk.is_gathered || (is_over(self) && !self->clerk.is_seated));
    return has_done_errand + memo->crew.has_news;
}

static int64_t sleep_ns(const struct job_leader *face)
{
    const struct leader *self = (const struct leader *)face;
    return self->memo.crew.has_news || (self->clerk.errand != NULL && self->clerk.is_done) ? 0
                                                                                           : self->sleep_ns;
}

static bool is_on_course(const struct leader *self)
{
    const struct memo *memo = &self->memo;
    if (is_running(self))
        return memo->course == COURSE_RUN &&
               (!self->clerk.is_seated || (self->has_sources && !must_regroup(self)));
    if (is_over(self))
        return memo->course >= COURSE_CANCEL && job_is_releasing(self->job) && memo->crew.parts > 0;
    return memo->course == COURSE_PAUSE && !self->clerk.is_seated;
}

static bool is_settling(const struct job_leader *face)
{
    const struct leader *self = (const struct leader *)face;
    const struct memo *memo = &self->memo;
    if (self->job->is_stopping)
        return false;
    /* One that stands by, for its sink or for another writer, has done what it can. */
    if (is_running(self) && !self->clerk.is_seated && memo->course != COURSE_RUN)
        return self->clerk.trouble.kind == ERROR_NONE;
    return !is_on_course(self) || memo->must_store || !have_parts_settled(self) ||
           memo->crew.members.count > memo->crew.parts;
}

static bool is_cut_off(const struct job_leader *face, int64_t now_ns)
{
    return clerk_is_cut_off(&((const struct leader *)face)->clerk, now_ns);
}

static void describe(struct job_leader *face, struct feed_status *status, enum status_detail detail)
{
    struct leader *self = (struct leader *)face;
    struct delivery_status *delivery = &self->delivery;
    *delivery = self->job->spool.status;
    delivery->resolved = self->job->record.progress.resolved;
    if (self->clerk.trouble.kind != ERROR_NONE) {
        delivery->error = self->clerk.trouble;
        delivery->awaits_writer = self->clerk.awaits_writer;
    }
    status->delivery = delivery;
    status->lagging_threshold_ns = self->options.lagging_threshold_ns;
    whole_view_describe(&self->view, &self->memo.crew, &self->memo.lineup, status, detail);
}

static struct table_list list_tables(const struct job_leader *face)
{
    const struct leader *self = (const struct leader *)face;
    return whole_view_tables(&self->view, self->job->record.spec.name);
}

static const char *part_with(const struct job_leader *face, const char *name)
{
    const struct memo *memo = &((const struct leader *)face)->memo;
    const struct lineup_source *source = lineup_find(&memo->lineup, name);
    return memo->crew.parts > 0 ? memo->crew.members.items[source != NULL ? source->part : 0].name : NULL;
}

static void close_leader(struct job_leader *face)
{
    struct leader *self = (struct leader *)face;
    clerk_free(&self->clerk);
    memo_free(&self->memo);
    options_free(&self->options);
    whole_view_free(&self->view);
    free(self);
}

struct job_leader *leader_open(struct job *job)
{
    struct leader *self = NEW(struct leader);
    self->face = (struct job_leader){.poll = poll_leader,
                                     .sleep_ns = sleep_ns,
                                     .is_settling = is_settling,
                                     .is_cut_off = is_cut_off,
                                     .describe = describe,
                                     .list_tables = list_tables,
                                     .part_with = part_with,
                                     .close = close_leader};
    self->job = job;
    self->had_settled = true;
    self->course_ns = clock_steady_ns();
    memo_load(&self->memo, job);
    clerk_init(&self->clerk, &self->memo);
    read_spec(self);
    return &self->face;
}
