#include "control/jobs/job_status.h"

#include "control/feed/silence.h"
#include "control/jobs/held_logs.h"
#include "control/jobs/source_status.h"
#include "control/status/health.h"

#define TABLES_SHOWN 6
#define TOPICS_SORTED 20000 /* a fleet's shards have the same ones, so a status need not look at them all */

static bool is_live(const struct job *job)
{
    return job->feed != NULL && job->record.state == JOB_RUNNING;
}

static const char *text_of(const struct error *error)
{
    return error->kind != ERROR_NONE ? error->text : NULL;
}

/* One that never began is as far behind as the feed's run is old. */
static int64_t behind_ns(const struct job *job, const struct source_task *task, int64_t now)
{
    int64_t wall = task_high_water(task).wall;
    return GREATER(now - (wall != NEVER ? wall : job->opened_wall), 0);
}

static int64_t source_lag_ns(const struct job *job, const struct source_task *task, int64_t now)
{
    return task->state == TASK_FINISHED || task->exhausted ? -1 : behind_ns(job, task, now);
}

/* In a cluster a new source gets its link only once etcd knows that its slot is in use. */
static bool awaits_first_link(const struct job *job, const struct source_task *task)
{
    const struct source_checkpoint *source = task_checkpoint(task);
    struct link_supply *links = job->settings->links;
    return job->settings->cluster != NULL && task->link == NULL && !source->begun &&
           task->error.kind == ERROR_NONE && task->state == TASK_WAITING &&
           links->version_of(links, source->name) != 0;
}

static struct source_status live_source(const struct job *job, const struct source_task *task, int64_t now)
{
    const struct source_checkpoint *source = task_checkpoint(task);
    int64_t lag_ns = source_lag_ns(job, task, now);
    int64_t lead_ns = lag_ns >= 0 ? task->progress.durable.wall - now : 0;
    bool is_delivered = sink_is_remote(job->record.spec.sink_kind);
    bool is_starting = awaits_first_link(job, task);
    return (struct source_status){
        .name = source->name,
        .run = source_counters_of(task),
        .activity = is_starting
                        ? "starting"
                        : source_activity(task, is_delivered ? "waiting for the sink" : WAITING_FOR_READER),
        .error = text_of(&task->error),
        .high_water = task_high_water(task),
        .lag_ns = lag_ns,
        .lead_ns = lead_ns >= CLOCK_LEAD_MAX_NS ? lead_ns : 0,
        .has_relay = is_starting || task->link != NULL,
        .is_silent = task_is_silent(task),
        .is_set_aside = source_is_listed_aside(job->feed, task),
        .is_up = is_starting || source_is_up(task),
        .is_lagging = lag_ns >= job->options.lagging_threshold_ns,
        .is_scanning = source->scanning && (source->begun || task->ticket.is_waiting),
        .scan_chunks = source->scanning ? task->progress.chunks_total : 0,
        .scan_chunks_left = source->scanning ? task->progress.chunks_left : 0,
        .rows_per_second = task->traffic.rows_per_second,
        .retained_log_bytes = task->traffic.retained_bytes,
        .gauges = &task->traffic.gauges,
        .move_pause_ns = task->routing.pause_ns,
    };
}

static void add_sources(struct feed_status *status, const struct job *job, enum status_detail detail)
{
    const struct feed *feed = job->feed;
    const struct text_list *names = feed != NULL ? &feed->source_names : &job->record.spec.sources;
    for (size_t index = 0; index < names->count; index++) {
        const struct source_task *task = feed != NULL ? &feed->tasks.items[index] : NULL;
        struct source_status *source = VECTOR_PUSH(status->sources);
        source->name = names->items[index];
        if (task != NULL && status->is_live)
            *source = live_source(job, task, status->now);
        if (detail < DETAIL_ALL)
            continue;
        source->totals = job_counters_of_source(&job->counters, source->name);
        if (task == NULL)
            continue;
        source_counters_add(&source->totals, source_counters_of(task));
        VECTOR_EACH (table, ledger_catalog(&feed->ledger, task->id)->tables)
            source->ranges += table->keyed ? TABLE_RANGES : 1;
        if (source->is_lagging)
            source->lagging_ranges =
                source_ranges_at_or_before(task, status->now - status->lagging_threshold_ns);
    }
}

static int by_topic(const void *a, const void *b)
{
    return strcmp(((const struct table_rate *)a)->topic, ((const struct table_rate *)b)->topic);
}

static int busiest_first(const void *a, const void *b)
{
    uint64_t left = ((const struct table_rate *)a)->rows_per_second;
    uint64_t right = ((const struct table_rate *)b)->rows_per_second;
    return left != right ? (left < right) - (left > right) : by_topic(a, b);
}

/* A table's rate is over all sources. */
static struct table_rates busiest_tables(const struct feed *feed)
{
    struct table_rates rates = {0};
    VECTOR_EACH (task, feed->tasks)
        VECTOR_EACH (table, ledger_catalog(&feed->ledger, task->id)->tables) {
            uint64_t rate = source_rate_in(task, table_span(task->id, table->id, table->keyed));
            if (rate > 0)
                *VECTOR_PUSH(rates) = (struct table_rate){table->topic, rate};
        }
    VECTOR_SORT(rates, by_topic);
    size_t tables = 0;
    VECTOR_EACH (rate, rates)
        if (tables > 0 && by_topic(rate, &rates.items[tables - 1]) == 0)
            rates.items[tables - 1].rows_per_second += rate->rows_per_second;
        else
            rates.items[tables++] = *rate;
    rates.count = tables;
    VECTOR_SORT(rates, busiest_first);
    rates.count = LESSER(tables, TABLES_SHOWN);
    return rates;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void add_table_times(struct feed_status *status, const struct job *job, enum status_detail detail)
{
    const struct feed *feed = job->feed;
    const struct completeness *complete = &feed->ledger.published_complete;
    status->complete_wall = job_spool_complete_wall(&job->spool, NULL);
    VECTOR_EACH (table, complete->lagging)
        *VECTOR_PUSH(status->table_times) =
            (struct table_time){table->topic, job_spool_complete_wall(&job->spool, table->topic), true};
    VECTOR(const char *) topics = {0};
    for (size_t index = 0;
         detail >= DETAIL_TABLES && index < feed->tasks.count && topics.count < TOPICS_SORTED; index++)
        VECTOR_EACH (table, ledger_catalog(&feed->ledger, feed->tasks.items[index].id)->tables)
            *VECTOR_PUSH(topics) = table->topic;
    VECTOR_SORT(topics, by_text);
    VECTOR_EACH (topic, topics)
        if ((topic == topics.items || by_text(topic - 1, topic) != 0) &&
            completeness_of(complete, *topic) == complete->wall)
            *VECTOR_PUSH(status->table_times) =
                (struct table_time){*topic, job_spool_complete_wall(&job->spool, *topic), false};
    VECTOR_FREE(topics);
}

static void add_live_part(struct feed_status *status, const struct job *job, enum status_detail detail)
{
    const struct feed *feed = job->feed;
    INVARIANT(feed != NULL);
    status->opened_wall = job->opened_wall;
    status->lagging_threshold_ns = job->options.lagging_threshold_ns;
    status->awaits_sink = feed->context.is_held;
    status->slowest = (size_t)(feed_slowest_task(feed) - feed->tasks.items);
    if (detail == DETAIL_ALL)
        status->busiest_tables = busiest_tables(feed);
}

struct feed_status job_status(const struct job *job, enum status_detail detail)
{
    const struct job_record *record = &job->record;
    struct feed_status status = {
        .now = job->settings->platform->wall_ns(),
        .name = record->spec.name,
        .sink = record->spec.sink,
        .folder = job->claim.root != NULL ? job->claim.root : job->folder,
        .state = record->state,
        .error = text_of(&record->error),
        .is_settling = job_is_settling(job) && !job_stands_by(job),
        .refusal = record->trial.refusal,
        .is_open = job->feed != NULL,
        .is_stopping = job->is_stopping,
        .held_log = held_logs_total(&record->slots),
        .is_stopped_by_error = record->error.kind != ERROR_NONE,
        .has_progress = job->feed != NULL || record->has_run,
        .progress = job->feed != NULL ? feed_progress_of(job->feed) : record->progress,
        .totals = job->counters.earlier,
        .counters = &job->counters,
        .delivery = job_spool_status(&job->spool),
        .sink_metrics = record->spec.sink_kind->metrics,
        .is_live = is_live(job),
    };
    VECTOR_EACH (slot, record->slots)
        if (slot->state == SLOT_RELEASING)
            text_list_add(&status.releasing, slot->source);
    if (job->feed != NULL)
        feed_counters_add(&status.totals, &status.progress.counters);
    if (job->feed != NULL)
        add_table_times(&status, job, detail);
    if (status.is_live)
        add_live_part(&status, job, detail);
    if (status.state != JOB_CANCELED)
        status.set_aside =
            job->feed != NULL ? aside_report_of(job->feed) : aside_report_copy(&record->set_aside);
    add_sources(&status, job, detail);
    if (job->leader != NULL)
        job->leader->describe(job->leader, &status, detail);
    feed_status_judge(&status);
    return status;
}

static void add_table_spans(const struct job *job, const struct source_task *task,
                            const struct table_summary *table, struct span_query *query)
{
    struct span whole = table_span(task->id, table->id, table->keyed);
    struct timed_span part;
    for (struct span rest = whole; frontier_next(job->feed->ledger.checkpoint.spans, &rest, &part);) {
        const struct placed_span *route =
            task->routing.routes.count > 0 ? placement_find(&task->routing.routes, part.span.start) : NULL;
        if (route != NULL)
            rest.start = part.span.end = LESSER(part.span.end, route->span.end);
        bool is_lagging = query->now - part.time.wall >= job->options.lagging_threshold_ns;
        if ((query->lagging_only && !is_lagging) || query->total++ >= query->limit)
            continue;
        *VECTOR_PUSH(query->spans) = (struct span_status){.feed = job_feed_name(job),
                                                          .source = task_checkpoint(task)->name,
                                                          .table = table->topic,
                                                          .start = (int)(part.span.start - whole.start),
                                                          .end = (int)(part.span.end - whole.start),
                                                          .core = route != NULL ? (int)route->core : -1,
                                                          .time = part.time,
                                                          .is_lagging = is_lagging,
                                                          .rows_per_second = source_rate_in(task, part.span)};
    }
}

static int slowest_first(const void *a, const void *b)
{
    int64_t left = task_high_water(*(struct source_task *const *)a).wall;
    int64_t right = task_high_water(*(struct source_task *const *)b).wall;
    return (left > right) - (left < right);
}

void job_spans(const struct job *job, struct span_query *query)
{
    VECTOR(const struct source_task *) tasks = {0};
    VECTOR_EACH (task, job->feed->tasks)
        *VECTOR_PUSH(tasks) = task;
    VECTOR_SORT(tasks, slowest_first);
    VECTOR_EACH (task, tasks)
        VECTOR_EACH (table, job->feed->ledger.catalogs.items[(*task)->id].catalog.tables)
            add_table_spans(job, *task, table, query);
    VECTOR_FREE(tasks);
}
