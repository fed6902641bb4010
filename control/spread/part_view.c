#include "control/spread/part_view.h"

#include "control/api/views.h"
#include "control/jobs/job_status.h"
#include "control/jobs/job_tables.h"
#include "control/spread/fields.h"

static const struct field status_fields[] = {
    FIELD_OF(feed_status, TEXT, condition),     FIELD_OF(feed_status, TEXT, error),
    FIELD_OF(feed_status, FLAG, is_settling),   FIELD_OF(feed_status, FLAG, is_stopped_by_error),
    FIELD_OF(feed_status, FLAG, is_live),       FIELD_OF(feed_status, FLAG, has_progress),
    FIELD_OF(feed_status, FLAG, awaits_sink),   FIELD_OF(feed_status, NUMBER, complete_wall),
    FIELD_OF(feed_status, NUMBER, opened_wall), FIELD_OF(feed_status, NUMBER, rows_per_second),
    FIELD_OF(feed_status, NUMBER, sink_lag_ns), {0},
};

static const struct field delivery_fields[] = {
    FIELD_OF(delivery_status, NUMBER, spooled_bytes),   FIELD_OF(delivery_status, NUMBER, spooled_files),
    FIELD_OF(delivery_status, NUMBER, delivered_bytes), FIELD_OF(delivery_status, NUMBER, delivered_files),
    FIELD_OF(delivery_status, NUMBER, retries),         FIELD_OF(delivery_status, NUMBER, high_water),
    FIELD_OF(delivery_status, FLAG, awaits_writer),     {0},
};

static const struct field source_fields[] = {
    FIELD_OF(source_status, NUMBER, ranges),          FIELD_OF(source_status, NUMBER, lagging_ranges),
    FIELD_OF(source_status, NUMBER, run.retries),     FIELD_OF(source_status, NUMBER, run.moves),
    FIELD_OF(source_status, TEXT, activity),          FIELD_OF(source_status, TEXT, error),
    FIELD_OF(source_status, NUMBER, high_water.wall), FIELD_OF(source_status, NUMBER, high_water.logical),
    FIELD_OF(source_status, NUMBER, lag_ns),          FIELD_OF(source_status, NUMBER, lead_ns),
    FIELD_OF(source_status, FLAG, has_relay),         FIELD_OF(source_status, FLAG, is_silent),
    FIELD_OF(source_status, FLAG, is_set_aside),      FIELD_OF(source_status, FLAG, is_up),
    FIELD_OF(source_status, FLAG, is_lagging),        FIELD_OF(source_status, FLAG, is_scanning),
    FIELD_OF(source_status, NUMBER, scan_chunks),     FIELD_OF(source_status, NUMBER, scan_chunks_left),
    FIELD_OF(source_status, NUMBER, rows_per_second), FIELD_OF(source_status, NUMBER, retained_log_bytes),
    FIELD_OF(source_status, NUMBER, move_pause_ns),   {0},
};

static const struct field source_counts[] = {
    FIELD_OF(source_counters, NUMBER, rows),        FIELD_OF(source_counters, NUMBER, bytes),
    FIELD_OF(source_counters, NUMBER, retransmits), FIELD_OF(source_counters, NUMBER, retries),
    FIELD_OF(source_counters, NUMBER, moves),       {0},
};

static const struct field job_counts[] = {
    FIELD_OF(job_counters, NUMBER, earlier.rows),
    FIELD_OF(job_counters, NUMBER, earlier.bytes),
    FIELD_OF(job_counters, NUMBER, earlier.files),
    FIELD_OF(job_counters, NUMBER, earlier.commits),
    FIELD_OF(job_counters, NUMBER, earlier.refused_reports),
    FIELD_OF(job_counters, NUMBER, delivered_bytes.total),
    FIELD_OF(job_counters, NUMBER, delivered_files.total),
    FIELD_OF(job_counters, NUMBER, delivery_retries.total),
    {0},
};

static const struct field table_fields[] = {
    FIELD_OF(listed_table, TEXT, topic),
    FIELD_OF(listed_table, TEXT, reason),
    FIELD_OF(listed_table, NUMBER, rows_per_second),
    FIELD_OF(listed_table, NUMBER, complete_wall),
    FIELD_OF(listed_table, NUMBER, scan_chunks),
    FIELD_OF(listed_table, NUMBER, scan_chunks_left),
    {0},
};

static json_t *view_histogram(const struct histogram *self)
{
    json_t *buckets = json_array();
    for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        json_array_append_new(buckets, json_count(self->at_most[bucket]));
    return json_pack("{so so sf}", "buckets", buckets, "count", json_count(self->count), "sum", self->sum);
}

static json_t *view_counters(const struct feed_status *status)
{
    struct job_counters counters = *status->counters;
    counters.earlier = status->totals;
    return fields_write(job_counts, &counters,
                        json_pack("{so so sI}", "commit_duration", view_histogram(&counters.commit_duration),
                                  "commit_latency", view_histogram(&counters.commit_latency),
                                  "last_commit_wall", (json_int_t)counters.last_commit_wall));
}

static json_t *view_sources(const struct feed_status *status)
{
    json_t *sources = json_object();
    VECTOR_EACH (source, status->sources) {
        json_t *gauges = json_object();
        for (size_t index = 0; source->gauges != NULL && index < source->gauges->count; index++)
            json_object_set_new(gauges, source->gauges->items[index].name,
                                json_integer(source->gauges->items[index].value));
        json_t *view = json_pack("{so so}", "gauges", gauges, "totals",
                                 fields_write(source_counts, &source->totals, json_object()));
        json_object_set_new_nocheck(sources, source->name, fields_write(source_fields, source, view));
    }
    return sources;
}

/* Those that have run with its present specification. */
static json_t *view_tried(const struct job *part)
{
    json_t *tried = json_array();
    for (size_t index = 0; part->feed != NULL && !part->must_restart && index < part->feed->tasks.count;
         index++) {
        const struct task_session *session = &part->feed->tasks.items[index].session;
        if (session->has_caught_up || session->has_adopted_catalog)
            json_array_append_new(tried, json_text(part->feed->source_names.items[index]));
    }
    return tried;
}

json_t *part_view_of(const struct job *part)
{
    const struct job_record *record = &part->record;
    const struct job_cluster *cluster = part->settings->cluster;
    const struct delivery_status *delivery = &part->spool.status;
    struct feed_status status = job_status(part, DETAIL_ALL);
    json_t *view = json_pack(
        "{so so so so so so so}", "revision", json_count(record->revision), "node",
        json_text_or_null(cluster != NULL ? cluster->node : NULL), "progress",
        view_progress(&status.progress), "counters", view_counters(&status), "sources", view_sources(&status),
        "delivery", fields_write(delivery_fields, delivery, json_object()), "delivery_error",
        json_text_or_null(delivery->error.kind != ERROR_NONE ? delivery->error.text : NULL));
    json_object_update_new(view, json_pack("{so so so so sb}", "holdings", slots_json(&record->slots),
                                           "rescans", json_texts(&record->rescans), "table_rescans",
                                           owed_tables_json(&record->table_rescans), "tried",
                                           view_tried(part), "has_connected",
                                           !part->must_restart && job_spool_has_connected(&part->spool)));
    json_object_update_new(view, view_set_aside(&status.set_aside));
    fields_write(status_fields, &status, view);
    feed_status_free(&status);
    return view;
}

json_t *part_tables_of(const struct job *part)
{
    struct table_list list = job_tables(part);
    json_t *tables = json_array();
    VECTOR_EACH (table, list.tables)
        json_array_append_new(
            tables, fields_write(table_fields, table, json_pack("{si}", "condition", (int)table->condition)));
    json_t *view = json_pack("{sb so}", "is_whole", list.is_whole, "list", tables);
    table_list_free(&list);
    return view;
}

struct listed_table part_tables_entry(const json_t *entry)
{
    struct listed_table table = {.condition = (enum table_condition)CLAMPED(field_integer(entry, "condition"),
                                                                            0, TABLE_CONDITIONS - 1)};
    fields_read(table_fields, &table, entry);
    return table;
}

struct feed_status part_view_status(const json_t *view)
{
    struct feed_status status = {.progress = progress_of_view(json_object_get(view, "progress"))};
    fields_read(status_fields, &status, view);
    return status;
}

struct delivery_status part_view_delivery(const json_t *view)
{
    struct delivery_status status = {0};
    fields_read(delivery_fields, &status, json_object_get(view, "delivery"));
    if (field_text(view, "delivery_error")[0] != '\0')
        error_set(&status.error, ERROR_TRANSIENT, "%s", field_text(view, "delivery_error"));
    return status;
}

bool part_view_source(const json_t *view, struct source_status *source, struct source_gauges *gauges)
{
    const json_t *own = json_object_get(json_object_get(view, "sources"), source->name);
    if (field_text(own, "activity")[0] == '\0')
        return false;
    fields_read(source_fields, source, own);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(own, "gauges"), name, value)
        if (strlen(name) <= SOURCE_GAUGE_NAME_MAX)
            source_gauges_set(gauges, name, json_integer_value(value));
    return true;
}

static uint64_t bucket_of(const json_t *histogram, size_t bucket)
{
    return (uint64_t)json_integer_value(json_array_get(json_object_get(histogram, "buckets"), bucket));
}

static void add_observations(struct histogram *sum, const json_t *histogram, const json_t *earlier)
{
    earlier = field_integer(histogram, "count") >= field_integer(earlier, "count") ? earlier : NULL;
    for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        sum->at_most[bucket] +=
            bucket_of(histogram, bucket) - LESSER(bucket_of(earlier, bucket), bucket_of(histogram, bucket));
    sum->count += (uint64_t)(field_integer(histogram, "count") - field_integer(earlier, "count"));
    sum->sum += GREATER(field_number(histogram, "sum") - field_number(earlier, "sum"), 0);
}

void part_view_count(struct job_counters *counters, const json_t *view, const json_t *earlier)
{
    const json_t *now = json_object_get(view, "counters");
    const json_t *before = json_object_get(earlier, "counters");
    fields_add_growth(job_counts, counters, now, before);
    add_observations(&counters->commit_duration, json_object_get(now, "commit_duration"),
                     json_object_get(before, "commit_duration"));
    add_observations(&counters->commit_latency, json_object_get(now, "commit_latency"),
                     json_object_get(before, "commit_latency"));
    counters->last_commit_wall = GREATER(counters->last_commit_wall, field_integer(now, "last_commit_wall"));
    const char *name = NULL;
    json_t *source = NULL;
    json_object_foreach (json_object_get(view, "sources"), name, source) {
        struct source_counters growth = {0};
        const json_t *old = json_object_get(json_object_get(earlier, "sources"), name);
        fields_add_growth(source_counts, &growth, json_object_get(source, "totals"),
                          json_object_get(old, "totals"));
        job_counters_add_source(counters, name, growth);
    }
}
