#include "control/jobs/job_tables.h"

#include "control/jobs/job_status.h"
#include "control/jobs/source_status.h"

struct lister {
    struct table_list list;
    json_t *places; /* in the list, by topic */
};

static size_t place_of(struct lister *self, const char *topic)
{
    const json_t *known = json_object_get(self->places, topic);
    if (known != NULL)
        return (size_t)json_integer_value(known);
    json_object_set_new_nocheck(self->places, topic, json_integer((json_int_t)self->list.tables.count));
    VECTOR_PUSH(self->list.tables)->topic = text_copy(topic);
    return self->list.tables.count - 1;
}

/* The table's address holds until the next call. `reason` may be NULL. */
static struct listed_table *note(struct lister *self, const char *topic, enum table_condition condition,
                                 const char *reason)
{
    size_t place = place_of(self, topic);
    INVARIANT(self->list.tables.items != NULL);
    struct listed_table *table = &self->list.tables.items[place];
    if (condition > table->condition) {
        table->condition = condition;
        free(table->reason);
        table->reason = reason != NULL ? text_copy(reason) : NULL;
    }
    return table;
}

static bool is_being_scanned(const struct source_checkpoint *source, uint32_t table)
{
    VECTOR_EACH (hole, source->table_holes)
        if (hole->end == NEVER && span_set_covers(&hole->tables, span_of(table, table + 1)))
            return true;
    return checkpoint_lacks_whole_source(source);
}

static enum table_condition condition_in(const struct feed_status *feed, const struct source_status *source,
                                         bool is_scanning)
{
    if (!feed->is_live)
        return TABLE_IS_NOT_RUNNING;
    if (!source->is_up)
        return source->is_set_aside ? TABLE_IS_SET_ASIDE : TABLE_IS_DOWN;
    if (is_scanning)
        return TABLE_IS_SCANNING;
    if (source->is_lagging || feed->is_sink_behind || feed->concern.kind == CONCERN_SINK_FAILING)
        return TABLE_IS_BEHIND;
    return source->lag_ns < 0 ? TABLE_IS_FINISHED : TABLE_IS_STREAMING;
}

struct scan_count {
    uint64_t chunks;
    uint64_t left;
};

/* By table id, of which there are so many. */
static struct scan_count *count_chunks(const struct source_task *task, size_t ids)
{
    struct scan_count *counts = memory_zeroed(ids, sizeof *counts);
    VECTOR_EACH (part, task->progress.outline) {
        if (part->table >= ids)
            continue;
        struct span_set left =
            span_set_without(&(struct span_set){&part->chunks, 1}, &task_checkpoint(task)->chunks);
        counts[part->table].chunks += part->chunks.end - part->chunks.start;
        counts[part->table].left += span_set_size(&left);
        VECTOR_FREE(left);
    }
    return counts;
}

static void add_source(struct lister *self, const struct feed_status *feed,
                       const struct source_status *source, const struct source_task *task)
{
    const struct catalog *catalog = ledger_catalog(task->context->ledger, task->id);
    size_t ids = 1;
    VECTOR_EACH (table, catalog->tables)
        ids = GREATER(ids, table->id + 1);
    struct scan_count *counts = count_chunks(task, ids);
    if (catalog->tables.count == 1 && task->progress.outline.count == 0)
        counts[ids - 1] = (struct scan_count){source->scan_chunks, source->scan_chunks_left};
    VECTOR_EACH (table, catalog->tables) {
        bool is_scanning = is_being_scanned(task_checkpoint(task), table->id);
        struct listed_table *listed = note(self, table->topic, condition_in(feed, source, is_scanning),
                                           source->is_set_aside ? source->error : NULL);
        listed->rows_per_second += source_rate_in(task, table_span(task->id, table->id, table->keyed));
        listed->scan_chunks += is_scanning ? counts[table->id].chunks : 0;
        listed->scan_chunks_left += is_scanning ? counts[table->id].left : 0;
    }
    VECTOR_EACH (table, catalog->set_aside)
        note(self, table->topic, TABLE_IS_SET_ASIDE, table->reason);
    free(counts);
}

struct table_list job_tables(const struct job *job)
{
    if (job->leader != NULL)
        return job->leader->list_tables(job->leader);
    struct feed_status feed = job_status(job, DETAIL_FEED);
    struct lister self = {{.feed = text_copy(feed.name), .is_whole = job->feed != NULL}, json_object()};
    for (size_t index = 0; job->feed != NULL && index < feed.sources.count; index++)
        add_source(&self, &feed, &feed.sources.items[index], &job->feed->tasks.items[index]);
    VECTOR_EACH (table, self.list.tables)
        if (table->condition != TABLE_IS_SET_ASIDE)
            table->complete_wall = job_spool_complete_wall(&job->spool, table->topic);
    VECTOR_EACH (entry, feed.set_aside.listed)
        if (strcmp(entry->topic, ASIDE_WHOLE_SOURCE) != 0)
            note(&self, entry->topic, TABLE_IS_SET_ASIDE, entry->reason);
    for (size_t index = 0; feed.delivery != NULL && index < feed.delivery->tables.count; index++) {
        const struct table_status *table = &feed.delivery->tables.items[index];
        note(&self, table->topic, table->trouble != NULL ? TABLE_IS_STOPPED : TABLE_IS_NOT_RUNNING,
             table->trouble)
            ->complete_wall = table->current_wall;
    }
    json_decref(self.places);
    feed_status_free(&feed);
    return self.list;
}
