#include "control/api/views.h"

#include "control/api/json_fields.h"
#include "control/api/table_views.h"

static json_t *lag_of(int64_t wall, int64_t now)
{
    return wall == 0 || wall == NEVER ? json_null() : json_seconds(GREATER(now - wall, 0));
}

static json_t *text_or_null(const char *text)
{
    return text != NULL ? json_text(text) : json_null();
}

static void add_gauges(json_t *view, const struct source_gauges *gauges)
{
    if (gauges->count == 0)
        return;
    json_t *values = json_object();
    for (size_t index = 0; index < gauges->count; index++)
        json_object_set_new(values, gauges->items[index].name, json_integer(gauges->items[index].value));
    json_object_set_new(view, "gauges", values);
}

json_t *view_source(const struct source_status *source, int64_t now)
{
    uint64_t chunks = source->scan_chunks;
    json_t *view = json_pack(
        "{so ss so so so so so so so so so}", "name", json_text(source->name), "activity", source->activity,
        "high_water", json_time(source->high_water), "lag_seconds", lag_of(source->high_water.wall, now),
        "scan_percent",
        chunks > 0 ? json_count(100 * (chunks - source->scan_chunks_left) / chunks) : json_null(),
        "rows_per_second", json_count(source->rows_per_second), "retained_log_bytes",
        json_count(source->retained_log_bytes), "retries", json_count(source->run.retries), "moves",
        json_count(source->run.moves), "last_move_pause_seconds",
        json_real((double)source->move_pause_ns / (double)SECOND), "error", text_or_null(source->error));
    add_gauges(view, source->gauges);
    return view;
}

json_t *view_progress(const struct feed_progress *progress)
{
    const struct feed_counters *counters = &progress->counters;
    return json_pack("{so so so so so so sf so}", "high_water", json_time(progress->high_water), "resolved",
                     json_time(timestamp_at(progress->resolved, 0)), "rows", json_count(counters->rows),
                     "bytes", json_count(counters->bytes), "files", json_count(counters->files), "commits",
                     json_count(counters->commits), "last_commit_seconds", progress->last_commit_seconds,
                     "refused_reports", json_count(counters->refused_reports));
}

static struct timestamp time_in(const json_t *view, const char *field)
{
    struct timestamp time;
    return timestamp_parse(field_text(view, field), &time) ? time : (struct timestamp){0};
}

static uint64_t count_in(const json_t *view, const char *field)
{
    return (uint64_t)json_integer_value(json_object_get(view, field));
}

struct feed_progress progress_of_view(const json_t *view)
{
    return (struct feed_progress){.high_water = time_in(view, "high_water"),
                                  .resolved = time_in(view, "resolved").wall,
                                  .counters = {count_in(view, "rows"), count_in(view, "bytes"),
                                               count_in(view, "files"), count_in(view, "commits"),
                                               count_in(view, "refused_reports")},
                                  .last_commit_seconds = field_number(view, "last_commit_seconds")};
}

json_t *view_set_aside(const struct aside_report *report)
{
    json_t *listed = json_array();
    VECTOR_EACH (entry, report->listed)
        json_array_append_new(listed, json_pack("{so so so}", "source", json_text(entry->source), "table",
                                                json_text(entry->topic), "reason", json_text(entry->reason)));
    return json_pack("{so so}", "set_aside", listed, "tables_set_aside", json_count(report->total));
}

struct aside_report set_aside_of_view(const json_t *view)
{
    struct aside_report report = {0};
    EACH_ELEMENT (entry, json_object_get(view, "set_aside"))
        aside_report_add(&report, field_text(entry, "source"), field_text(entry, "table"),
                         field_text(entry, "reason"));
    report.total = GREATER(report.total, count_in(view, "tables_set_aside"));
    return report;
}

static json_t *view_delivery(const struct feed_status *feed)
{
    const struct delivery_status *status = feed->delivery;
    if (status == NULL)
        return json_null();
    json_t *view = json_pack("{so so so so so so so}", "spooled_bytes", json_count(status->spooled_bytes),
                             "spooled_files", json_count(status->spooled_files), "delivered_bytes",
                             json_count(status->delivered_bytes), "delivered_files",
                             json_count(status->delivered_files), "retries", json_count(status->retries),
                             "resolved", json_time(timestamp_at(status->resolved, 0)), "error",
                             text_or_null(status->error.kind != ERROR_NONE ? status->error.text : NULL));
    const struct sink_metric *metrics = feed->sink_metrics;
    for (size_t index = 0; metrics != NULL && metrics[index].name != NULL; index++)
        json_object_set_new(view, metrics[index].name,
                            json_count(metrics[index].is_counter ? feed->counters->sink_metrics[index].total
                                                                 : status->metrics[index]));
    return view;
}

json_t *view_feed(const struct feed_status *feed, json_t *spec)
{
    bool in_full = spec != NULL;
    json_t *view = json_pack("{so ss sb sb so sn sn sn so so so}", "name", json_text(feed->name), "state",
                             job_state_name(feed->state), "settling", feed->is_settling, "healthy",
                             feed->is_healthy, "error", text_or_null(feed->error), "high_water", "resolved",
                             "lag_seconds", "sink", json_text(feed->sink), "folder", json_text(feed->folder),
                             "releasing", json_texts(&feed->releasing));
    json_object_set_new(view, "otherwise_healthy", json_boolean(feed->is_otherwise_healthy));
    json_object_update_new(view, view_set_aside(&feed->set_aside));
    if (in_full)
        json_object_update_new(view, spec);
    if (feed->has_progress)
        json_object_update_new(view, view_progress(&feed->progress));
    if (feed->has_progress && feed->state < JOB_FAILED)
        json_object_set_new(view, "lag_seconds", lag_of(feed->progress.high_water.wall, feed->now));
    if (feed->is_live) {
        json_t *sources = json_array();
        for (size_t index = 0; in_full && index < feed->sources.count; index++)
            json_array_append_new(sources, view_source(&feed->sources.items[index], feed->now));
        json_object_update_new(view,
                               json_pack("{so so so}", "rows_per_second", json_count(feed->rows_per_second),
                                         "slowest_source", view_source(&feed->slowest, feed->now),
                                         "source_details", sources));
        add_gauges(view, &feed->gauges);
    }
    json_object_set_new(view, "delivery", view_delivery(feed));
    json_object_update_new(view,
                           view_iceberg_tables(feed, in_full ? TABLES_LISTED_MAX : TABLES_LISTED_BRIEFLY));
    json_object_update_new(view, view_table_times(feed, in_full ? TABLES_LISTED_MAX : TABLES_LISTED_BRIEFLY));
    return view;
}

json_t *view_spans(const struct span_statuses *spans, int64_t now)
{
    json_t *views = json_array();
    VECTOR_EACH (span, *spans)
        json_array_append_new(
            views,
            json_pack("{so so so s[ii] so so so sb so}", "feed", json_text(span->feed), "source",
                      json_text(span->source), "table", json_text(span->table), "span", span->start,
                      span->end, "core", span->core >= 0 ? json_integer(span->core) : json_null(),
                      "timestamp", json_time(span->time), "lag_seconds", lag_of(span->time.wall, now),
                      "lagging", span->is_lagging, "rows_per_second", json_count(span->rows_per_second)));
    return views;
}

json_t *view_core(const struct appliance_status *status, size_t core)
{
    const struct core_status *self = &status->cores.items[core];
    json_t *view = json_pack("{si sb sb sf so}", "core", (int)core, "drained", self->is_drained, "stalled",
                             self->is_stalled, "load", self->load, "ranges", json_count(self->ranges));
    VECTOR_EACH (counter, self->counters)
        json_object_set_new(view, counter->name, json_count(counter->count));
    return view;
}

json_t *view_appliance(const struct appliance_status *status, json_t *relays)
{
    json_t *feeds = json_array();
    json_t *cores = json_array();
    bool healthy = true;
    VECTOR_EACH (feed, status->feeds) {
        healthy &= feed->is_healthy;
        json_array_append_new(feeds, view_feed(feed, NULL));
    }
    for (size_t core = 0; core < status->cores.count; core++)
        json_array_append_new(cores, view_core(status, core));
    return json_pack("{sb ss so so so?}", "healthy", healthy, "release", TIDEMARK_VERSION, "feeds", feeds,
                     "cores", cores, "relays", relays);
}
