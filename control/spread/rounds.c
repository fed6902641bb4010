#include "control/spread/rounds.h"

#define URGENT_INTERVAL_NS (25 * MILLISECOND)
#define RUNNING_INTERVAL_MAX_NS (250 * MILLISECOND)
#define CALLS_PER_COMMIT 4
#define VIEW_INTERVAL_NS SECOND
#define SETTLING_VIEW_INTERVAL_NS (50 * MILLISECOND)
#define LIST_INTERVAL_PER_TABLE_NS MILLISECOND

/* The leader's view of it is out of date, or soon will be. */
static bool is_changing(const struct round *self, const struct crew *crew, size_t part)
{
    const struct part_report *report = &crew->reports.items[part];
    const json_t *view = crew->members.items[part].view;
    return !crew_is_current(crew, part, self->record->revision) || report->is_settling ||
           field_is_true(view, "is_settling") || report->is_running != field_is_true(view, "is_live");
}

static int64_t interval_for(const struct round *self, const struct crew *crew, size_t part)
{
    const struct part_report *report = &crew->reports.items[part];
    bool owes_record =
        self->is_urgent && report->is_running && (self->is_resting || report->recorded < self->offered);
    if (owes_record || (self->may_order && is_changing(self, crew, part)))
        return URGENT_INTERVAL_NS;
    return self->course != COURSE_PAUSE
               ? CLAMPED(self->pace_ns / CALLS_PER_COMMIT, URGENT_INTERVAL_NS, RUNNING_INTERVAL_MAX_NS)
               : VIEW_INTERVAL_NS;
}

static void call_part(const struct round *self, struct crew *crew, uint32_t part, int64_t now_ns)
{
    struct crew_member *member = &crew->members.items[part];
    bool orders = self->may_order && member->has_answered &&
                  crew->reports.items[part].revision < self->record->revision;
    json_t *request = orders ? order_for_part(self->record, self->lineup, part, self->course) : json_object();
    struct briefing briefing = {peers_of_part(crew_reports(crew), part), self->offered};
    briefing.peers.are_resting = self->is_resting;
    briefing_write(&briefing, request);
    bool is_fresh = is_changing(self, crew, part) || self->course >= COURSE_CANCEL;
    if (orders || now_ns - member->viewed_ns >= (is_fresh ? SETTLING_VIEW_INTERVAL_NS : VIEW_INTERVAL_NS)) {
        member->viewed_ns = now_ns;
        json_object_set_new(request, "wants_view", json_true());
        size_t tables = json_array_size(json_object_get(member->tables, "list"));
        if (now_ns - member->listed_ns >= (int64_t)tables * LIST_INTERVAL_PER_TABLE_NS) {
            member->listed_ns = now_ns;
            json_object_set_new(request, "wants_tables", json_true());
        }
    }
    crew_call(crew, part, orders ? "part.order" : "part.poll", request, now_ns);
}

int64_t round_call_parts(const struct round *self, struct crew *crew, int64_t now_ns)
{
    int64_t soonest_ns = self->record->state == JOB_RUNNING ? RUNNING_INTERVAL_MAX_NS : VIEW_INTERVAL_NS;
    for (uint32_t index = 0; index < crew->members.count; index++) {
        bool retires = index >= crew->parts;
        int64_t interval_ns = retires ? URGENT_INTERVAL_NS : interval_for(self, crew, index);
        bool may_call = crew_may_call(crew, index, interval_ns, now_ns);
        if (may_call && !retires)
            call_part(self, crew, index, now_ns);
        else if (may_call && self->may_order)
            crew_call(crew, index, "part.order", order_to_retire(), now_ns);
        int64_t left_ns = crew->members.items[index].called_ns + interval_ns - now_ns;
        soonest_ns = LESSER(soonest_ns, left_ns > 0 ? left_ns : interval_ns);
    }
    return soonest_ns;
}
