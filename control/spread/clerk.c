#include "control/spread/clerk.h"

#include "control/spread/mirror.h"
#include "drivers/system/log.h"

#define BEAT_MIN_NS (250 * MILLISECOND)
#define BEAT_MAX_NS (2500 * MILLISECOND)
#define RETRY_MIN_NS (100 * MILLISECOND)
#define RETRY_MAX_NS (2 * SECOND)
#define WATCH_INTERVAL_NS (500 * MILLISECOND)
#define FIRST_CONTACT_PATIENCE_NS (3 * SECOND)
#define REGROUPING_PATIENCE_NS (300 * SECOND)

void clerk_init(struct clerk *self, struct memo *memo)
{
    const struct job *job = memo->job;
    self->memo = memo;
    self->seat.lineup = lineup_copy(&memo->lineup);
    self->seat.writer =
        (struct head_writer){.folder = memo->id, .name = job->settings->platform->label_sink(job->root)};
}

static void join(struct clerk *self)
{
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    self->has_thread = false;
    self->errand = NULL;
}

void clerk_free(struct clerk *self)
{
    self->seat.must_stop = true;
    join(self);
    seat_free(&self->seat);
}

void clerk_brief(struct clerk *self, int64_t resolved)
{
    struct seat *seat = &self->seat;
    const struct job *job = self->memo->job;
    seat->resolved = resolved;
    seat->writer.mandate = job_mandate(job->settings, &job->record.spec, job->record.term);
    if (self->revision == job->record.revision || !memo_is_stored(self->memo))
        return;
    self->revision = job->record.revision;
    self->is_seated = self->is_seated && strcmp(seat->spec.sink_uri, job->record.spec.sink_uri) == 0;
    job_spec_free(&seat->spec);
    options_free(&seat->options);
    seat->spec = job_spec_copy(&job->record.spec);
    job_spec_options(&seat->spec, job->settings->default_options, &seat->options, &(struct error){0});
    seat->writer.beat_ns = CLAMPED(seat->options.checkpoint_interval_ns, BEAT_MIN_NS, BEAT_MAX_NS);
    VECTOR_EACH (slot, job->record.slots)
        seat->expects_feed |= slot->is_used;
}

static void *run(void *clerk)
{
    struct clerk *self = clerk;
    self->outcome = self->errand(&self->seat, &self->error);
    self->is_done = true;
    doorbell_ring(self->memo->job->settings->bell);
    return NULL;
}

void clerk_send(struct clerk *self, errand *task, int64_t now_ns)
{
    INVARIANT(self->errand == NULL && self->revision != 0);
    if (task == seat_take && self->give_up_ns == 0)
        self->give_up_ns = now_ns + FIRST_CONTACT_PATIENCE_NS;
    self->errand = task;
    self->sent_ns = now_ns;
    self->is_done = false;
    self->has_thread = pthread_create(&self->thread, NULL, run, self) == 0;
    if (self->has_thread)
        return;
    error_set(&self->error, ERROR_TRANSIENT, "cannot start a thread; raise `ulimit -u`");
    self->outcome = SEAT_FAILED;
    self->is_done = true;
}

/* A sink that a new feed cannot reach is more likely mistyped than down. */
static void note_trouble(struct clerk *self, int64_t now_ns)
{
    struct memo *memo = self->memo;
    bool is_new = !self->seat.has_met_feed && !self->seat.expects_feed && memo->lineup.generation == 0;
    if (self->error.kind != ERROR_TRANSIENT && !is_new && !self->seat.has_met_feed &&
        job_decline(memo->job, &self->error))
        return;
    if (self->error.kind != ERROR_TRANSIENT || (is_new && now_ns >= self->give_up_ns)) {
        memo->must_store |= mirror_error(memo->job, self->error.text, ON_ERROR_PAUSE);
        return;
    }
    self->awaits_writer = self->outcome == SEAT_WAITS;
    if (self->trouble.kind == ERROR_NONE && !is_new)
        (self->awaits_writer ? log_info
                             : log_warning)("feed %s: %s%s", memo->job->record.spec.name,
                                            self->awaits_writer ? "" : "retrying: ", self->error.text);
    if (!is_new)
        self->trouble = self->error;
    int64_t delay_ns = RETRY_MIN_NS << LESSER(self->failures, 8);
    self->due_ns = now_ns + (self->awaits_writer ? WATCH_INTERVAL_NS : LESSER(delay_ns, RETRY_MAX_NS));
    self->failures++;
}

static void note_owner(struct clerk *self)
{
    self->has_asked = true;
    self->is_of_others = self->outcome == SEAT_OTHERS;
    if (self->is_of_others)
        log_info("feed %s leaves its sources as they are: %.*s", self->memo->job->record.spec.name,
                 (int)strcspn(self->error.text, ";"), self->error.text);
}

bool clerk_take_back(struct clerk *self, int64_t now_ns)
{
    errand *done = self->is_done ? self->errand : NULL;
    if (done == NULL)
        return false;
    join(self);
    struct seat *seat = &self->seat;
    struct job *job = self->memo->job;
    self->is_seated = self->outcome == SEAT_HELD;
    self->due_ns = self->is_seated ? now_ns + seat->writer.beat_ns : 0;
    /* Between the nodes of a cluster their mandates decide. */
    seat->is_returning = job->settings->cluster == NULL && job->record.state == JOB_RUNNING &&
                         (self->is_seated || (seat->is_returning && self->outcome == SEAT_FAILED));
    if (self->outcome == SEAT_OTHERS && seat->later_term != 0) {
        job_yield_to_term(job, seat->later_term);
    } else if (done == seat_ask) {
        note_owner(self);
    } else if (self->is_seated || self->outcome == SEAT_ORDINARY) {
        self->trouble.kind = ERROR_NONE;
        self->failures = 0;
        self->is_gathered = !self->is_seated;
        memo_adopt(self->memo, self->is_seated ? lineup_copy(&seat->lineup) : (struct lineup){0});
    } else if (self->outcome != SEAT_LEFT) {
        note_trouble(self, now_ns);
    }
    return true;
}

void clerk_forget_trouble(struct clerk *self)
{
    self->trouble.kind = ERROR_NONE;
    self->give_up_ns = 0;
}

/* A store that drops packets gives no error for a long time. */
bool clerk_is_cut_off(const struct clerk *self, int64_t now_ns)
{
    int64_t patience_ns = self->errand == seat_regroup ? REGROUPING_PATIENCE_NS : BEAT_MAX_NS;
    return (self->trouble.kind != ERROR_NONE && !self->awaits_writer) ||
           (self->errand != NULL && now_ns - self->sent_ns >= patience_ns);
}
