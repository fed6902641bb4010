#include "control/monitor/overview.h"

#include "control/api/json_fields.h"
#include "control/api/relay_views.h"
#include "control/api/table_views.h"
#include "control/api/views.h"
#include "drivers/system/clock.h"

static json_t *view_histogram(const struct histogram *self, const double bounds[HISTOGRAM_BUCKETS])
{
    json_t *buckets = json_array();
    for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        json_array_append_new(buckets, json_pack("[fo]", bounds[bucket], json_count(self->at_most[bucket])));
    return json_pack("{so so sf}", "buckets", buckets, "count", json_count(self->count), "sum", self->sum);
}

static json_t *live_source(const struct source_status *source, int64_t now)
{
    json_t *view = view_source(source, now);
    json_object_update_new(
        view,
        json_pack("{so sb sb sb so so so so}", "lag_seconds", json_seconds(source->lag_ns), "up",
                  source->is_up, "lagging", source->is_lagging, "scanning", source->is_scanning, "ranges",
                  json_count(source->ranges), "lagging_ranges", json_count(source->lagging_ranges),
                  "scan_chunks", json_count(source->is_scanning ? source->scan_chunks : 0),
                  "scan_chunks_left", json_count(source->is_scanning ? source->scan_chunks_left : 0)));
    return view;
}

static json_t *sources_of(const struct feed_status *feed)
{
    json_t *sources = json_array();
    VECTOR_EACH (source, feed->sources) {
        const struct source_counters *totals = &source->totals;
        json_t *view = feed->is_live ? live_source(source, feed->now)
                                     : json_pack("{so}", "name", json_text(source->name));
        json_object_update_new(view, json_pack("{so so so so so}", "rows_total", json_count(totals->rows),
                                               "bytes_total", json_count(totals->bytes), "retransmits_total",
                                               json_count(totals->retransmits), "retries_total",
                                               json_count(totals->retries), "moves_total",
                                               json_count(totals->moves)));
        json_array_append_new(sources, view);
    }
    return sources;
}

static void add_counters(json_t *view, const struct feed_status *feed)
{
    const struct feed_counters *totals = &feed->totals;
    const struct job_counters *counters = feed->counters;
    json_object_update_new(view, json_pack("{so so so so so so so so}", "rows_total",
                                           json_count(totals->rows), "bytes_total", json_count(totals->bytes),
                                           "files_total", json_count(totals->files), "commits_total",
                                           json_count(totals->commits), "refused_reports_total",
                                           json_count(totals->refused_reports), "failures_total",
                                           json_count(counters->failures), "commit_duration_seconds",
                                           view_histogram(&counters->commit_duration, commit_duration_bounds),
                                           "commit_latency_seconds",
                                           view_histogram(&counters->commit_latency, commit_latency_bounds)));
    if (feed->delivery != NULL)
        json_object_update_new(json_object_get(view, "delivery"),
                               json_pack("{so so so sb}", "bytes_total",
                                         json_count(counters->delivered_bytes.total), "files_total",
                                         json_count(counters->delivered_files.total), "retries_total",
                                         json_count(counters->delivery_retries.total), "up",
                                         feed->delivery->error.kind == ERROR_NONE));
}

void overview_add_to_feed(json_t *view, const struct feed_status *feed)
{
    /* Whoever can reach the HTTP port need not learn where the rows are. */
    json_object_del(view, "sink");
    json_object_del(view, "folder");
    json_object_del(view, "source_details");
    json_object_set_new(view, "sources", sources_of(feed));
    json_object_set_new(view, "stopped_by_error", json_boolean(feed->is_stopped_by_error));
    json_object_update_new(view, view_iceberg_tables(feed, TABLES_LISTED_MAX));
    json_object_update_new(view, view_table_times(feed, TABLES_LISTED_MAX));
    add_counters(view, feed);
    if (!feed->is_live)
        return;
    json_t *tables = json_array();
    VECTOR_EACH (table, feed->busiest_tables)
        json_array_append_new(tables, json_pack("{so so}", "name", json_text(table->topic), "rows_per_second",
                                                json_count(table->rows_per_second)));
    json_object_update_new(
        view, json_pack("{so so so}", "lag_seconds", json_seconds(feed->lag_ns), "lagging_threshold_seconds",
                        json_seconds(feed->lagging_threshold_ns), "busiest_tables", tables));
}

json_t *overview_of(const struct appliance_status *status, const struct history *history,
                    int64_t started_wall)
{
    json_t *view = view_appliance(status, view_relays_counted(&status->relays));
    for (size_t index = 0; index < status->feeds.count; index++)
        overview_add_to_feed(json_array_get(json_object_get(view, "feeds"), index),
                             &status->feeds.items[index]);
    for (size_t core = 0; core < status->cores.count; core++)
        json_object_update_new(
            json_array_get(json_object_get(view, "cores"), core),
            json_pack("{sf sf}", "busy", history->busy[core].share, "blocked", history->blocked[core].share));
    json_object_update_new(view, json_pack("{so so so}", "time", json_time(timestamp_at(clock_wall_ns(), 0)),
                                           "started", json_time(timestamp_at(started_wall, 0)), "history",
                                           history_view(history, clock_steady_ns())));
    return view;
}
