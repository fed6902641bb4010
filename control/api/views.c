#include "control/api/views.h"

#include "control/api/json_fields.h"
#include "control/api/table_views.h"

static json_t *lag_of(int64_t wall, int64_t now)
{
    return wall == 0 || wall == NEVER ? json_null() : json_seconds(GREATER(now - wall, 0));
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
        json_real((double)source->move_pause_ns / (double)SECOND), "error", json_text_or_null(source->error));
    json_object_update_new(view, json_pack("{ss so sb sb so}", "severity", severity_name(source->severity),
                                           "rank", json_count(source->rank), "silent", source->is_silent,
                                           "clock_ahead", source->lead_ns != 0, "clock_ahead_seconds",
                                           json_seconds(source->lead_ns != 0 ? source->lead_ns : -1)));
    add_gauges(view, source->gauges);
    return view;
}

json_t *view_progress(const struct feed_progress *progress)
{
    const struct feed_counters *counters = &progress->counters;
    return json_pack(
        "{so so so so so so sf so so so}", "high_water", json_time(progress->high_water), "resolved",
        json_time(timestamp_at(progress->resolved, 0)), "rows", json_count(counters->rows), "bytes",
        json_count(counters->bytes), "files", json_count(counters->files), "commits",
        json_count(counters->commits), "last_commit_seconds", progress->last_commit_seconds,
        "refused_reports", json_count(counters->refused_reports), "published_rows",
        json_count(progress->published_rows), "published_bytes", json_count(progress->published_bytes));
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
                                  .published_rows = count_in(view, "published_rows"),
                                  .published_bytes = count_in(view, "published_bytes"),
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
                             json_text_or_null(status->error.kind != ERROR_NONE ? status->error.text : NULL));
    const struct sink_metric *metrics = feed->sink_metrics;
    for (size_t index = 0; metrics != NULL && metrics[index].name != NULL; index++)
        json_object_set_new(view, metrics[index].name,
                            json_count(metrics[index].is_counter ? feed->counters->sink_metrics[index].total
                                                                 : status->metrics[index]));
    return view;
}

static json_t *view_held_bytes(const struct feed_status *feed)
{
    return feed != NULL && feed->held_log.wall != 0 ? json_count(feed->held_log.bytes) : json_null();
}

json_t *view_concern(const struct concern *concern, const struct feed_status *feed)
{
    if (concern->kind == CONCERN_NONE)
        return json_null();
    return json_pack("{ss ss so so so so}", "severity", severity_name(concern_severity(concern)), "kind",
                     concern_name(concern->kind), "feed", json_text_or_null(feed != NULL ? feed->name : NULL),
                     "summary", json_text(concern->summary), "text", json_text(concern->text),
                     "held_log_bytes", view_held_bytes(feed));
}

static void add_judgement(json_t *view, const struct feed_status *feed)
{
    json_object_update_new(view, json_pack("{ss ss so sb sb so}", "condition", feed->condition, "severity",
                                           severity_name(concern_severity(&feed->concern)), "concern",
                                           view_concern(&feed->concern, feed), "otherwise_healthy",
                                           feed->is_otherwise_healthy, "error_is_set_aside",
                                           feed->error_is_set_aside, "sources_down",
                                           json_count(feed->sources_down)));
    json_object_update_new(view,
                           json_pack("{so so sb}", "sink_complete",
                                     json_time(timestamp_at(feed->sink_complete, 0)), "sink_lag_seconds",
                                     json_seconds(feed->sink_lag_ns), "sink_behind", feed->is_sink_behind));
    json_object_update_new(view, json_pack("{so so so}", "held_log_bytes", view_held_bytes(feed),
                                           "held_log_time", json_time(timestamp_at(feed->held_log.wall, 0)),
                                           "sources_unreleased", json_count(feed->releasing.count)));
    json_object_update_new(view, json_pack("{so so so}", "published_rows",
                                           json_count(feed->progress.published_rows), "published_bytes",
                                           json_count(feed->progress.published_bytes), "last_commit_time",
                                           json_time(timestamp_at(feed->counters->last_commit_wall, 0))));
}

static json_t *view_parts(const struct feed_status *feed, bool in_full)
{
    json_t *views = json_array();
    VECTOR_EACH (part, feed->parts) {
        json_t *sources = in_full ? json_array() : NULL;
        for (size_t index = 0; in_full && index < part->sources.count; index++)
            json_array_append_new(sources, json_text(part->sources.items[index]));
        json_array_append_new(
            views, json_pack("{si so so so so so so so*}", "file_node", (int)part->file_node, "node",
                             json_text_or_null(part->node), "condition", json_text(part->condition), "error",
                             json_text_or_null(part->error), "sink_lag_seconds", json_seconds(part->lag_ns),
                             "rows_per_second", json_count(part->rows_per_second), "source_count",
                             json_count(part->sources.count), "sources", sources));
    }
    return views;
}

json_t *view_feed(const struct feed_status *feed, json_t *spec)
{
    bool in_full = spec != NULL;
    json_t *view = json_pack("{so ss sb sb so sn sn sn so so so}", "name", json_text(feed->name), "state",
                             job_state_name(feed->state), "settling", feed->is_settling, "healthy",
                             feed->is_healthy, "error", json_text_or_null(feed->error), "high_water",
                             "resolved", "lag_seconds", "sink", json_text(feed->sink), "folder",
                             json_text(feed->folder), "releasing", json_texts(&feed->releasing));
    add_judgement(view, feed);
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
        json_object_update_new(view, json_pack("{so so so}", "rows_per_second",
                                               json_count(feed->rows_per_second), "slowest_source",
                                               view_source(&feed->sources.items[feed->blamed], feed->now),
                                               "source_details", sources));
        add_gauges(view, &feed->gauges);
    }
    json_object_set_new(view, "delivery", view_delivery(feed));
    if (feed->parts.count > 0)
        json_object_set_new(view, "parts", view_parts(feed, in_full));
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

static json_t *view_judgement(const struct judgement *judgement)
{
    return json_pack("{ss so}", "severity", severity_name(judgement->severity), "text",
                     json_text(judgement->text));
}

json_t *view_appliance(const struct appliance_status *status, json_t *relays)
{
    json_t *feeds = json_array();
    json_t *cores = json_array();
    json_t *concerns = json_array();
    VECTOR_EACH (feed, status->feeds) {
        json_t *view = view_feed(feed, NULL);
        json_object_set_new(view, "rank", json_count(feed->rank));
        json_array_append_new(feeds, view);
    }
    for (size_t core = 0; core < status->cores.count; core++)
        json_array_append_new(cores, view_core(status, core));
    VECTOR_EACH (ranked, status->concerns)
        json_array_append_new(concerns, view_concern(ranked->concern, ranked->feed));
    json_t *lag = view_judgement(&status->lag);
    json_object_set_new(lag, "seconds", json_seconds(status->sink_lag_ns));
    json_t *view = json_pack("{sb ss so so so}", "healthy", status->is_healthy, "release", TIDEMARK_VERSION,
                             "feeds", feeds, "cores", cores, "relays", relays);
    json_object_update_new(view, json_pack("{sb so so so so so so}", "stopping", status->is_stopping,
                                           "verdict", view_judgement(&status->verdict), "concerns", concerns,
                                           "feed_count", json_count(status->feeds.count), "feeds_troubled",
                                           json_count(status->feeds_troubled), "rows_per_second",
                                           json_count(status->rows_per_second), "lag", lag));
    return view;
}
