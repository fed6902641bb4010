#include "control/jobs/lag_warnings.h"

#include "control/jobs/source_status.h"
#include "drivers/system/log.h"
#include "frontier/base/units.h"

#define LAG_CHECK_INTERVAL_NS SECOND
#define LAG_WARNING_INTERVAL_NS (60 * SECOND)
#define GAP_WARNING_INTERVAL_NS (600 * SECOND)
#define LEAD_WARNING_INTERVAL_NS (600 * SECOND)

static void warn_of_lag(struct lag_warnings *self, const struct feed *feed, int64_t now, int64_t now_ns)
{
    int64_t threshold_ns = feed->context.options->lagging_threshold_ns;
    if (self->next_lag_ns == 0)
        self->next_lag_ns = now_ns + threshold_ns;
    if (now_ns < self->next_lag_ns)
        return;
    const struct source_task *slowest = feed_slowest_task(feed);
    int64_t wall = task_high_water(slowest).wall;
    int64_t lag_ns = wall != NEVER ? now - wall : threshold_ns;
    self->next_lag_ns = now_ns + (lag_ns >= threshold_ns ? LAG_WARNING_INTERVAL_NS : LAG_CHECK_INTERVAL_NS);
    char lag[UNITS_TEXT_SIZE];
    if (lag_ns >= threshold_ns)
        log_warning("%s%s%s holds the high-water %s%s behind (%s); %s", slowest->context->label,
                    slowest->label[0] != 0 ? "source " : "the source", task_checkpoint(slowest)->name,
                    wall != NEVER ? "" : "at least ", format_duration(lag_ns, lag),
                    source_activity(slowest, WAITING_FOR_READER),
                    wall != NEVER ? "`tidemark spans --lagging` shows where"
                                  : "it has not begun; see `tidemark feed show`");
}

static void warn_of_lead(struct lag_warnings *self, const struct feed *feed, int64_t now, int64_t now_ns)
{
    if (now_ns < self->next_lead_ns)
        return;
    self->next_lead_ns = now_ns + LAG_CHECK_INTERVAL_NS;
    char lead[UNITS_TEXT_SIZE];
    VECTOR_EACH (task, feed->tasks)
        if (task->progress.durable.wall - now >= CLOCK_LEAD_MAX_NS) {
            self->next_lead_ns = now_ns + LEAD_WARNING_INTERVAL_NS;
            log_warning(
                "%s%stimestamps are %s ahead of this machine's clock, so lag cannot be measured; check "
                "both clocks, though it lasts until they pass a time that one of them once showed",
                task->context->label, task->label, format_duration(task->progress.durable.wall - now, lead));
            return;
        }
}

static void warn_of_gaps(struct lag_warnings *self, const struct feed *feed, int64_t now_ns)
{
    size_t count = 0;
    VECTOR_EACH (task, feed->tasks)
        count += task_is_set_aside(task) && task_is_fenced(task);
    if (count == self->gaps && (count == 0 || now_ns < self->next_gaps_ns))
        return;
    self->gaps = count;
    self->next_gaps_ns = now_ns + GAP_WARNING_INTERVAL_NS;
    VECTOR_EACH (task, feed->tasks)
        if (task_is_set_aside(task) && task_is_fenced(task))
            log_warning("%sset aside, while the other sources go on%s: %s", task->context->label,
                        task_rests_at_gap(task) ? "" : " with no RESOLVED", task->error.text);
}

void lag_warnings_poll(struct lag_warnings *self, const struct feed *feed, int64_t (*wall_ns)(void),
                       int64_t now_ns)
{
    warn_of_gaps(self, feed, now_ns);
    if (now_ns < LESSER(self->next_lag_ns, self->next_lead_ns))
        return;
    int64_t now = wall_ns();
    warn_of_lag(self, feed, now, now_ns);
    warn_of_lead(self, feed, now, now_ns);
}
