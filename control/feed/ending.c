/* Whether a feed has reached its end, or never can. */
#include "control/feed/feed.h"

void feed_raise_quiet_sources(struct feed *self)
{
    int64_t greatest = frontier_greatest_in(self->ledger.checkpoint.spans, span_of(0, UINT64_MAX)).wall;
    VECTOR_EACH (task, self->tasks)
        task_follow(task, GREATER(greatest, self->peers.greatest_wall));
}

/* "Now" is the greatest stamp of one marker sent through each source. Slower clocks are raised to it. */
static bool has_reached_now(struct feed *self)
{
    if (self->until_wall == 0) {
        int64_t greatest = 0;
        VECTOR_EACH (task, self->tasks) {
            if (task->probed_wall == 0 && !task_is_set_aside(task))
                return false;
            greatest = GREATER(greatest, task->probed_wall);
        }
        self->until_wall = LESSER(greatest, self->context.options->source.end_time);
        feed_raise_quiet_sources(self);
    }
    /* No RESOLVED can fall inside a hole, whose end may be far ahead of these sources' clocks. */
    const struct checkpoint *checkpoint = &self->ledger.checkpoint;
    VECTOR_EACH (hole, checkpoint->holes)
        if (hole->start < self->until_wall && self->until_wall < hole->end)
            self->until_wall = LESSER(hole->end, self->context.options->source.end_time);
    VECTOR_EACH (task, self->tasks)
        task_raise(task, self->until_wall);
    return checkpoint_resolvable(checkpoint) >= self->until_wall || self->until_wall <= checkpoint->start;
}

static bool has_finished(const struct feed *self)
{
    VECTOR_EACH (task, self->tasks)
        if (task->state != TASK_FINISHED && !(task_is_set_aside(task) && task_rests_at_gap(task)))
            return false;
    return self->ledger.checkpoint.node == 0;
}

bool feed_has_reached_end(struct feed *self)
{
    return has_finished(self) ||
           (self->context.options->until_now && !self->ledger.checkpoint.is_export && has_reached_now(self));
}

void feed_judge_gaps(struct feed *self)
{
    bool until_now = self->context.options->until_now;
    const struct source_task *first = NULL;
    const struct source_task *holding = NULL; /* RESOLVED */
    bool is_part = self->ledger.checkpoint.node != 0;
    bool has_others = is_part && !self->peers.are_set_aside;
    bool have_others_ended = !is_part || self->peers.have_ended;
    VECTOR_EACH (task, self->tasks) {
        if (!task_is_set_aside(task)) {
            has_others = true;
            have_others_ended &= task->state == TASK_FINISHED || (until_now && task->probed_wall != 0);
        } else if (task_is_fenced(task) && !task_rests_at_gap(task) && holding == NULL) {
            holding = task;
        }
        if (task_is_set_aside(task) && first == NULL)
            first = task;
    }
    if (first != NULL && (!has_others || self->ledger.checkpoint.is_export))
        feed_note_failure(self, first->error.text);
    else if (holding != NULL && have_others_ended && self->phase == FEED_RUNNING)
        feed_note_failure(self, holding->error.text);
}
