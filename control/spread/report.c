#include "control/spread/report.h"

#include "control/jobs/job.h"
#include "control/spread/fields.h"

static const struct field briefing_fields[] = {
    FIELD_OF(briefing, NUMBER, offered),           FIELD_OF(briefing, NUMBER, peers.greatest_wall),
    FIELD_OF(briefing, FLAG, peers.are_set_aside), FIELD_OF(briefing, FLAG, peers.have_ended),
    FIELD_OF(briefing, FLAG, peers.are_resting),   {0},
};

static const struct field report_fields[] = {
    FIELD_OF(part_report, NUMBER, revision),
    FIELD_OF(part_report, FLAG, is_settling),
    FIELD_OF(part_report, FLAG, is_open),
    FIELD_OF(part_report, FLAG, is_running),
    FIELD_OF(part_report, NUMBER, recorded),
    FIELD_OF(part_report, NUMBER, taken),
    FIELD_OF(part_report, NUMBER, reached),
    FIELD_OF(part_report, NUMBER, greatest_wall),
    FIELD_OF(part_report, NUMBER, followed_wall),
    FIELD_OF(part_report, FLAG, is_idle),
    FIELD_OF(part_report, FLAG, is_at_rest),
    FIELD_OF(part_report, FLAG, is_set_aside),
    FIELD_OF(part_report, FLAG, has_ended),
    FIELD_OF(part_report, FLAG, has_finished),
    {0},
};

void briefing_write(const struct briefing *self, json_t *request)
{
    fields_write(briefing_fields, self, request);
}

struct briefing briefing_read(const json_t *request)
{
    struct briefing self = {0};
    fields_read(briefing_fields, &self, request);
    return self;
}

void part_report_free(struct part_report *self)
{
    VECTOR_FREE(self->holes);
}

static void describe_sources(struct part_report *self, const struct feed *feed)
{
    self->is_at_rest = self->is_set_aside = self->has_ended = self->has_finished = true;
    VECTOR_EACH (task, feed->tasks) {
        bool is_aside = task_is_set_aside(task);
        self->is_at_rest &= task_is_at_rest(task) || task_is_fenced(task);
        self->is_set_aside &= is_aside;
        self->has_ended &= is_aside || task->state == TASK_FINISHED;
        self->has_finished &= task->state == TASK_FINISHED || (is_aside && task_rests_at_gap(task));
    }
}

struct part_report part_report_of(struct job *part)
{
    struct feed *feed = part->feed;
    struct part_report self = {.revision = part->record.revision,
                               .is_settling = job_is_settling(part) && !job_stands_by(part),
                               .is_open = feed != NULL || part->is_opening,
                               .is_running = feed != NULL && feed->phase == FEED_RUNNING,
                               .recorded = part->spool.status.resolved};
    if (feed == NULL || !self.is_running)
        return self;
    const struct ledger *ledger = &feed->ledger;
    const struct checkpoint *checkpoint = &ledger->checkpoint;
    self.taken = checkpoint->resolved;
    self.reached = feed_kept_resolvable(feed);
    VECTOR_COPY(self.holes, checkpoint->holes);
    self.greatest_wall = frontier_greatest_in(checkpoint->spans, span_of(0, UINT64_MAX)).wall;
    self.followed_wall = feed->peers.greatest_wall;
    self.is_idle = !ledger->changed && feed->context.kept_commit == checkpoint->commit;
    describe_sources(&self, feed);
    return self;
}

json_t *part_report_json(const struct part_report *self)
{
    json_t *holes = json_array();
    VECTOR_EACH (hole, self->holes)
        json_array_append_new(holes, json_pack("[II]", (json_int_t)hole->start, (json_int_t)hole->end));
    return fields_write(report_fields, self, json_pack("{so}", "holes", holes));
}

struct part_report part_report_read(const json_t *object)
{
    struct part_report self = {0};
    fields_read(report_fields, &self, object);
    EACH_ELEMENT (hole, json_object_get(object, "holes"))
        *VECTOR_PUSH(self.holes) = (struct hole){json_integer_value(json_array_get(hole, 0)),
                                                 json_integer_value(json_array_get(hole, 1))};
    return self;
}
