#include "control/spread/whole_view.h"

#include "control/api/views.h"
#include "control/spread/part_view.h"

#define BUSIEST_TABLES 6

void whole_view_free(struct whole_view *self)
{
    table_list_free(&self->tables);
    VECTOR_FREE(self->gauges);
}

static int by_topic_then_worst(const void *a, const void *b)
{
    const struct listed_table *left = a;
    const struct listed_table *right = b;
    int order = strcmp(left->topic, right->topic);
    return order != 0 ? order : (int)right->condition - (int)left->condition;
}

static void add_table(struct table_list *list, const struct listed_table *table)
{
    struct listed_table *last = list->tables.count > 0 ? &list->tables.items[list->tables.count - 1] : NULL;
    if (last != NULL && strcmp(last->topic, table->topic) == 0) {
        last->rows_per_second += table->rows_per_second;
        last->complete_wall = LESSER(last->complete_wall, table->complete_wall);
        last->scan_chunks += table->scan_chunks;
        last->scan_chunks_left += table->scan_chunks_left;
        return;
    }
    last = VECTOR_PUSH(list->tables);
    *last = *table;
    last->topic = text_copy(table->topic);
    last->reason = table->reason != NULL ? text_copy(table->reason) : NULL;
}

static void merge_tables(struct whole_view *self, struct crew *crew)
{
    VECTOR(struct listed_table) all = {0};
    table_list_free(&self->tables);
    self->tables = (struct table_list){.is_whole = crew->parts > 0};
    for (struct crew_member *member = crew->members.items; member < crew->members.items + crew->parts;
         member++) {
        member->has_new_tables = false;
        self->tables.is_whole &= field_is_true(member->tables, "is_whole");
        EACH_ELEMENT (entry, json_object_get(member->tables, "list"))
            if (field_text(entry, "topic")[0] != '\0')
                *VECTOR_PUSH(all) = part_tables_entry(entry);
    }
    VECTOR_SORT(all, by_topic_then_worst);
    VECTOR_EACH (table, all)
        add_table(&self->tables, table);
    VECTOR_FREE(all);
}

struct table_list whole_view_tables(const struct whole_view *self, const char *feed)
{
    struct table_list copy = {.feed = text_copy(feed), .is_whole = self->tables.is_whole};
    VECTOR_EACH (table, self->tables.tables)
        add_table(&copy, table);
    return copy;
}

static void add_progress(struct feed_progress *sum, const struct feed_progress *own)
{
    if (own->high_water.wall != 0 && timestamp_less(own->high_water, sum->high_water))
        sum->high_water = own->high_water;
    feed_counters_add(&sum->counters, &own->counters);
    sum->published_rows += own->published_rows;
    sum->published_bytes += own->published_bytes;
    sum->last_commit_seconds = GREATER(sum->last_commit_seconds, own->last_commit_seconds);
}

/* Only a part with files in its spool can be behind. */
static void add_delivery(struct delivery_status *sum, const struct delivery_status *own)
{
    if (own->spooled_files > 0)
        sum->high_water = sum->spooled_files > 0 ? LESSER(sum->high_water, own->high_water) : own->high_water;
    sum->spooled_bytes += own->spooled_bytes;
    sum->spooled_files += own->spooled_files;
    sum->delivered_bytes += own->delivered_bytes;
    sum->delivered_files += own->delivered_files;
    sum->retries += own->retries;
    if (sum->error.kind == ERROR_NONE && own->error.kind != ERROR_NONE) {
        sum->error = own->error;
        sum->awaits_writer = own->awaits_writer;
    }
}

static void add_set_aside(struct aside_report *sum, const json_t *view)
{
    struct aside_report own = set_aside_of_view(view);
    VECTOR_EACH (entry, own.listed)
        aside_report_add(sum, entry->source, entry->topic, entry->reason);
    sum->total += own.total - own.listed.count;
    aside_report_free(&own);
}

/* A leader that has just come to this node counts from its first views on, so no row is counted on two. */
static void count(struct job *leader, struct crew_member *member)
{
    if (member->view_taken != NULL && member->view_taken != member->view)
        part_view_count(&leader->counters, member->view, member->view_taken);
    json_incref(member->view);
    json_decref(member->view_taken);
    member->view_taken = member->view;
}

void whole_view_update(struct whole_view *self, struct job *leader, struct crew *crew)
{
    struct feed_progress progress = {.high_water.wall = NEVER, .resolved = leader->record.progress.resolved};
    struct aside_report set_aside = {0};
    struct delivery_status *delivery = &leader->spool.status;
    *delivery = (struct delivery_status){0};
    bool have_all_run = crew->parts > 0;
    bool has_new_tables = false;
    for (struct crew_member *member = crew->members.items; member < crew->members.items + crew->parts;
         member++) {
        struct feed_status status = part_view_status(member->view);
        struct delivery_status own = part_view_delivery(member->view);
        have_all_run &= status.has_progress;
        has_new_tables |= member->has_new_tables;
        add_progress(&progress, &status.progress);
        add_delivery(delivery, &own);
        add_set_aside(&set_aside, member->view);
        count(leader, member);
    }
    if (has_new_tables)
        merge_tables(self, crew);
    aside_report_free(have_all_run ? &leader->record.set_aside : &set_aside);
    if (!have_all_run)
        return;
    leader->record.has_run = true;
    leader->record.progress = progress;
    leader->record.set_aside = set_aside;
}

/* The view of a part that does not answer goes stale, and its sources fall behind. */
static void describe_source(struct source_status *source, struct source_gauges *gauges,
                            const struct crew_member *member, const struct feed_status *feed)
{
    source->gauges = gauges;
    if (member == NULL || !part_view_source(member->view, source, gauges)) {
        source->activity = "starting";
        source->high_water.wall = NEVER;
        source->has_relay = true;
    }
    if (member == NULL || member->trouble == NULL)
        return;
    source->activity = "its part is out of reach";
    source->error = member->trouble;
    source->is_up = false;
    source->rows_per_second = 0;
    if (source->lag_ns >= 0 && source->high_water.wall != NEVER)
        source->lag_ns = GREATER(feed->now - source->high_water.wall, 0);
    source->is_lagging = source->lag_ns >= feed->lagging_threshold_ns;
}

static void describe_sources(struct whole_view *self, const struct crew *crew, const struct lineup *lineup,
                             struct feed_status *status)
{
    VECTOR_FREE(self->gauges);
    while (self->gauges.count < status->sources.count)
        (void)VECTOR_PUSH(self->gauges);
    int64_t least = NEVER;
    VECTOR_EACH (source, status->sources) {
        size_t index = (size_t)(source - status->sources.items);
        const struct lineup_source *listed = lineup_find(lineup, source->name);
        bool has_part = listed != NULL && listed->part < crew->parts;
        describe_source(source, &self->gauges.items[index],
                        has_part ? &crew->members.items[listed->part] : NULL, status);
        int64_t wall = source->high_water.wall != NEVER ? source->high_water.wall : 0;
        if (wall < least && source->lag_ns >= 0 && !source->is_set_aside) {
            least = wall;
            status->slowest = index;
        }
    }
}

static int busiest_first(const void *a, const void *b)
{
    const struct table_rate *left = a;
    const struct table_rate *right = b;
    if (left->rows_per_second != right->rows_per_second)
        return left->rows_per_second > right->rows_per_second ? -1 : 1;
    return strcmp(left->topic, right->topic);
}

static void describe_tables(const struct whole_view *self, struct feed_status *status,
                            enum status_detail detail)
{
    VECTOR_EACH (table, self->tables.tables)
        if (table->condition == TABLE_IS_SCANNING)
            *VECTOR_PUSH(status->table_times) = (struct table_time){table->topic, table->complete_wall, true};
    for (size_t index = 0; detail >= DETAIL_TABLES && index < self->tables.tables.count; index++) {
        const struct listed_table *table = &self->tables.tables.items[index];
        if (table->condition != TABLE_IS_SCANNING && table->condition != TABLE_IS_SET_ASIDE)
            *VECTOR_PUSH(status->table_times) =
                (struct table_time){table->topic, table->complete_wall, false};
        if (detail == DETAIL_ALL && table->rows_per_second > 0)
            *VECTOR_PUSH(status->busiest_tables) = (struct table_rate){table->topic, table->rows_per_second};
    }
    VECTOR_SORT(status->busiest_tables, busiest_first);
    status->busiest_tables.count = LESSER(status->busiest_tables.count, BUSIEST_TABLES);
}

static void describe_part(const struct crew_member *member, struct feed_status *status)
{
    struct feed_status own = part_view_status(member->view);
    bool is_away = member->trouble != NULL;
    uint32_t number = (uint32_t)status->parts.count;
    *VECTOR_PUSH(status->parts) =
        (struct part_status){.file_node = FIRST_PART_NODE + number,
                             .node = json_string_value(json_object_get(member->view, "node")),
                             .condition = is_away                 ? "out of reach"
                                          : own.condition != NULL ? own.condition
                                                                  : "starting",
                             .error = is_away ? member->trouble : own.error,
                             .lag_ns = is_away || member->view == NULL ? -1 : own.sink_lag_ns,
                             .rows_per_second = is_away ? 0 : own.rows_per_second};
    status->awaits_sink |= own.awaits_sink;
    status->opened_wall = GREATER(status->opened_wall, own.opened_wall);
    status->complete_wall =
        number == 0 ? own.complete_wall : LESSER(status->complete_wall, own.complete_wall);
}

void whole_view_describe(struct whole_view *self, const struct crew *crew, const struct lineup *lineup,
                         struct feed_status *status, enum status_detail detail)
{
    for (size_t part = 0; part < crew->parts; part++) {
        describe_part(&crew->members.items[part], status);
        status->is_open |= crew->reports.items[part].is_open;
    }
    VECTOR_EACH (source, status->sources) {
        const struct lineup_source *listed = lineup_find(lineup, source->name);
        if (listed != NULL && listed->part < crew->parts)
            *VECTOR_PUSH(status->parts.items[listed->part].sources) = source->name;
    }
    status->is_live = status->state == JOB_RUNNING && crew->parts > 0;
    if (!status->is_live)
        return;
    describe_sources(self, crew, lineup, status);
    describe_tables(self, status, detail);
}
