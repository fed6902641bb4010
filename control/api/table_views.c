#include "control/api/table_views.h"

#include "control/api/json_fields.h"

static const struct table_status *table_at(const void *item)
{
    return *(const struct table_status *const *)item;
}

static int by_topic(const void *a, const void *b)
{
    return strcmp(table_at(a)->topic, table_at(b)->topic);
}

static int worst_first(const void *a, const void *b)
{
    const struct table_status *left = table_at(a);
    const struct table_status *right = table_at(b);
    if ((left->trouble != NULL) != (right->trouble != NULL))
        return left->trouble != NULL ? -1 : 1;
    if (left->current_wall != right->current_wall)
        return left->current_wall < right->current_wall ? -1 : 1;
    return by_topic(a, b);
}

/* A snapshot's id is text, since a double cannot hold it. */
static json_t *view_table(const struct table_status *table)
{
    const struct table_counts *counts = &table->counts;
    json_t *view =
        json_pack("{so sb so so so so so so so so}", "table", json_text(table->topic), "stopped",
                  table->trouble != NULL, "error",
                  table->trouble != NULL ? json_text(table->trouble) : json_null(), "snapshot_id",
                  table->snapshot_id != 0 ? json_sprintf("%lld", (long long)table->snapshot_id) : json_null(),
                  "snapshot_time", json_time(timestamp_at(table->snapshot_wall, 0)), "current_time",
                  json_time(timestamp_at(table->current_wall, 0)), "rows", json_count(table->rows),
                  "data_files", json_count(table->data_files), "delete_files",
                  json_count(table->delete_files), "waiting_bytes", json_count(table->waiting_bytes));
    json_object_update_new(view, json_pack("{so so so so so}", "snapshots", json_count(counts->snapshots),
                                           "compactions", json_count(counts->compactions), "compacted_bytes",
                                           json_count(counts->compacted_bytes), "expired_snapshots",
                                           json_count(counts->expired_snapshots), "removed_files",
                                           json_count(counts->removed_files)));
    return view;
}

json_t *view_iceberg_tables(const struct feed_status *feed, size_t limit)
{
    const struct table_statuses *all =
        feed->delivery != NULL ? &feed->delivery->tables : &(struct table_statuses){0};
    VECTOR(const struct table_status *) listed = {0};
    size_t stopped = 0;
    VECTOR_EACH (table, *all) {
        *VECTOR_PUSH(listed) = table;
        stopped += table->trouble != NULL;
    }
    if (listed.count > limit) {
        VECTOR_SORT(listed, worst_first);
        listed.count = limit;
        VECTOR_SORT(listed, by_topic);
    }
    json_t *views = json_array();
    VECTOR_EACH (table, listed)
        json_array_append_new(views, view_table(*table));
    VECTOR_FREE(listed);
    return json_pack("{so so so}", "iceberg_tables", views, "iceberg_table_count", json_count(all->count),
                     "tables_stopped", json_count(stopped));
}

json_t *view_table_times(const struct feed_status *feed, size_t limit)
{
    json_t *views = json_array();
    size_t scanning = 0;
    VECTOR_EACH (table, feed->table_times) {
        scanning += table->is_scanning;
        if (json_array_size(views) < limit)
            json_array_append_new(views, json_pack("{so so sb}", "table", json_text(table->topic), "complete",
                                                   json_time(timestamp_at(table->complete_wall, 0)),
                                                   "scanning", table->is_scanning));
    }
    return json_pack("{so so so}", "complete", json_time(timestamp_at(feed->complete_wall, 0)), "table_times",
                     views, "tables_scanning", json_count(scanning));
}

static json_t *view_listed_table(const struct listed_table *table)
{
    uint64_t chunks = table->scan_chunks;
    return json_pack("{so ss ss so so so so}", "table", json_text(table->topic), "state",
                     table_condition_name(table->condition), "severity",
                     severity_name(table_condition_severity(table->condition)), "rows_per_second",
                     json_count(table->rows_per_second), "complete",
                     json_time(timestamp_at(table->complete_wall, 0)), "scan_percent",
                     chunks > 0 ? json_count(100 * (chunks - table->scan_chunks_left) / chunks) : json_null(),
                     "reason", json_text_or_null(table->reason));
}

json_t *view_table_list(const struct table_list *list, const struct table_query *query)
{
    struct table_page page = table_list_find(list, query);
    json_t *views = json_array();
    VECTOR_EACH (table, page.tables)
        json_array_append_new(views, view_listed_table(*table));
    VECTOR_FREE(page.tables);
    return json_pack("{so sb so so so so}", "feed", json_text(list->feed), "known", list->is_whole, "total",
                     json_count(list->tables.count), "matched", json_count(page.matched), "offset",
                     json_count(query->offset), "tables", views);
}
