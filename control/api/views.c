#include "control/api/views.h"

#include "control/api/json_fields.h"
#include "control/sinks/status.h"
#include "drivers/system/clock.h"

static const char waiting_for_reader[] = "waiting for a reader";

bool view_is_up(const struct source_task *task)
{
    return task->state == TASK_FINISHED ||
           (task->link != NULL && (task->error.kind == ERROR_NONE ||
                                   (task->state == TASK_RUNNING && task->traffic.rows_per_second > 0)));
}

const char *view_activity(const struct source_task *task)
{
    if (task->state == TASK_FINISHED)
        return "finished";
    if (!view_is_up(task))
        return task->link == NULL ? "no relay" : "retrying";
    if (task->ticket.is_waiting)
        return "waiting for its turn";
    if (task->context->is_held)
        return waiting_for_reader;
    if (task->state != TASK_RUNNING || !task_checkpoint(task)->begun)
        return task->state == TASK_WAITING || task->state == TASK_RUNNING ? "starting" : "stopping";
    return task_checkpoint(task)->scanning ? "scanning"
           : task->session.has_caught_up   ? "streaming"
                                           : "catching up";
}

static json_t *lag_of(int64_t wall, int64_t now)
{
    return wall == 0 || wall == NEVER ? json_null() : json_seconds(GREATER(now - wall, 0));
}

static json_t *error_of(const struct error *error)
{
    return error->kind != ERROR_NONE ? json_text(error->text) : json_null();
}

static const char *activity_in(const struct job *job, const struct source_task *task)
{
    const char *activity = view_activity(task);
    return job->delivery_status != NULL && activity == waiting_for_reader ? "waiting for the sink" : activity;
}

json_t *view_source(const struct job *job, const struct source_task *task, int64_t now)
{
    struct timestamp high_water = task_high_water(task);
    bool is_scanning = task_checkpoint(task)->scanning && task->progress.chunks_total > 0;
    return json_pack(
        "{so ss so so so so so so so so so}", "name", json_text(task_checkpoint(task)->name), "activity",
        activity_in(job, task), "high_water", json_time(high_water), "lag_seconds",
        lag_of(high_water.wall, now), "scan_percent",
        is_scanning ? json_count(100 * (task->progress.chunks_total - task->progress.chunks_left) /
                                 task->progress.chunks_total)
                    : json_null(),
        "rows_per_second", json_count(task->traffic.rows_per_second), "retained_log_bytes",
        json_count(task->traffic.retained_bytes), "retries", json_count(task->retries.total), "moves",
        json_count(task->routing.moves_made), "last_move_pause_seconds",
        json_real((double)task->routing.pause_ns / (double)SECOND), "error", error_of(&task->error));
}

json_t *view_progress(const struct feed *feed)
{
    const struct ledger *ledger = &feed->ledger;
    return json_pack("{so so so so so so so so}", "high_water", json_time(ledger->published_high_water),
                     "resolved", json_time(timestamp_at(ledger->published_resolved, 0)), "rows",
                     json_count(ledger->published.rows), "bytes", json_count(ledger->published.bytes),
                     "files", json_count(ledger->published.files), "commits",
                     json_count(ledger->published.commits), "last_commit_seconds",
                     json_real((double)feed->cadence.commit_duration_ns / (double)SECOND), "refused_reports",
                     json_count(feed->refused_reports));
}

static void add_live_fields(json_t *view, const struct job *job, bool in_full, int64_t now)
{
    const struct feed *feed = job->feed;
    const struct source_task *slowest = feed_slowest_task(feed);
    const struct source_task *troubled = NULL;
    json_t *sources = json_array();
    uint64_t rows_per_second = 0;
    VECTOR_EACH (task, feed->tasks) {
        rows_per_second += task->traffic.rows_per_second;
        if ((task->error.kind != ERROR_NONE || task->link == NULL) && (troubled == NULL || task == slowest))
            troubled = task;
        if (in_full)
            json_array_append_new(sources, view_source(job, task, now));
    }
    int64_t wall = task_high_water(slowest).wall;
    bool is_lagging = now - (wall != NEVER ? wall : job->opened_wall) >= job->options.lagging_threshold_ns;
    if (troubled != NULL && job->error.kind == ERROR_NONE)
        json_object_set_new(view, "error", error_of(&troubled->error));
    json_object_set_new(view, "healthy", json_boolean(troubled == NULL && !is_lagging));
    json_object_set_new(view, "rows_per_second", json_count(rows_per_second));
    json_object_set_new(view, "slowest_source", view_source(job, troubled != NULL ? troubled : slowest, now));
    json_object_set_new(view, "source_details", sources);
}

static void add_delivery(json_t *view, const struct delivery_status *status)
{
    json_object_set_new(
        view, "delivery",
        status == NULL
            ? json_null()
            : json_pack("{so so so so so so so}", "spooled_bytes", json_count(status->spooled_bytes),
                        "spooled_files", json_count(status->spooled_files), "delivered_bytes",
                        json_count(status->delivered_bytes), "delivered_files",
                        json_count(status->delivered_files), "retries", json_count(status->retries),
                        "resolved", json_time(timestamp_at(status->resolved, 0)), "error",
                        error_of(&status->error)));
    if (status == NULL || status->error.kind == ERROR_NONE)
        return;
    json_object_set_new(view, "healthy", json_false());
    if (json_is_null(json_object_get(view, "error")))
        json_object_set_new(view, "error", error_of(&status->error));
}

json_t *view_job(const struct job *job, bool in_full)
{
    int64_t now = clock_wall_ns();
    json_t *releasing = json_array();
    VECTOR_EACH (holding, job->holdings)
        if (holding->state == HOLDING_RELEASING)
            json_array_append_new(releasing, json_text(holding->source));
    json_t *view =
        json_pack("{so ss sb sb so sn sn sn so so so}", "name", json_text(job->spec.name), "state",
                  job_state_name(job->state), "settling", job_is_settling(job), "healthy",
                  job->error.kind == ERROR_NONE, "error", error_of(&job->error), "high_water", "resolved",
                  "lag_seconds", "sink", json_text(job->spec.sink), "folder",
                  json_text(job->claim.root != NULL ? job->claim.root : job->folder), "releasing", releasing);
    if (in_full)
        json_object_update_new(view, job_spec_json(&job->spec));
    json_object_update_new(view,
                           job->feed != NULL ? view_progress(job->feed) : json_incref(job->last_progress));
    struct timestamp high_water;
    const char *high_water_text = json_string_value(json_object_get(view, "high_water"));
    if (!job_has_ended(job) && high_water_text != NULL && timestamp_parse(high_water_text, &high_water))
        json_object_set_new(view, "lag_seconds", lag_of(high_water.wall, now));
    if (job->feed != NULL && job->state == JOB_RUNNING)
        add_live_fields(view, job, in_full, now);
    add_delivery(view, job->delivery_status);
    return view;
}

uint64_t view_rate_in(const struct source_task *task, struct span span)
{
    const struct range_load *loads = task->traffic.loads.items;
    size_t first = 0;
    for (size_t end = task->traffic.loads.count; first < end;) {
        size_t middle = (first + end) / 2;
        if (loads[middle].key < span.start)
            first = middle + 1;
        else
            end = middle;
    }
    uint64_t rows = 0;
    for (size_t index = first; index < task->traffic.loads.count && loads[index].key < span.end; index++)
        rows += loads[index].rows;
    return rows;
}

static void view_table_spans(const struct job *job, const struct source_task *task,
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
        json_array_append_new(
            query->spans,
            json_pack("{so so so s[ii] so so so sb so}", "feed", json_text(job->spec.name), "source",
                      json_text(task_checkpoint(task)->name), "table", json_text(table->topic), "span",
                      (int)(part.span.start - whole.start), (int)(part.span.end - whole.start), "core",
                      route != NULL ? json_count(route->core) : json_null(), "timestamp",
                      json_time(part.time), "lag_seconds", lag_of(part.time.wall, query->now), "lagging",
                      is_lagging, "rows_per_second", json_count(view_rate_in(task, part.span))));
    }
}

static int slowest_first(const void *a, const void *b)
{
    int64_t left = task_high_water(*(struct source_task *const *)a).wall;
    int64_t right = task_high_water(*(struct source_task *const *)b).wall;
    return (left > right) - (left < right);
}

void view_spans(const struct job *job, struct span_query *query)
{
    VECTOR(const struct source_task *) tasks = {0};
    VECTOR_EACH (task, job->feed->tasks)
        *VECTOR_PUSH(tasks) = task;
    VECTOR_SORT(tasks, slowest_first);
    VECTOR_EACH (task, tasks)
        VECTOR_EACH (table, job->feed->ledger.catalogs.items[(*task)->id].catalog.tables)
            view_table_spans(job, *task, table, query);
    VECTOR_FREE(tasks);
}
