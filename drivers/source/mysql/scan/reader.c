#include "drivers/source/mysql/scan/reader.h"

#define ROWS_BEFORE_NEXT_LANE 256
#define FIRST_RANGE_ROWS 256
#define CHUNKS_BYTES_MAX (16 * MIB) /* of those that the workers fill */
#define JSON_BYTES_PER_ROW 70
#define JSON_BYTES_PER_COLUMN 5

static void take_chunks(struct table_reader *self)
{
    bool has_all_ended = true;
    self->may_have_chunks = false;
    thread_group_lock(&self->board.group);
    if (self->guard.has_failed)
        *self->error = self->guard.error;
    for (unsigned lane = 0; lane < self->snapshot->lane_count; lane++) {
        struct scan_worker *worker = &self->workers[lane];
        if (worker->has_ended && worker->error.kind != ERROR_NONE && !self->board.gives_way)
            *self->error = worker->error;
        has_all_ended &= worker->has_ended && worker->ready.job == NULL;
        if (self->lanes[lane].chunk.job == NULL) {
            self->lanes[lane] = (struct given_lane){worker->ready, SIZE_MAX};
            worker->ready = (struct scan_chunk){0};
        }
    }
    thread_group_unlock(&self->board.group);
    self->has_ended = has_all_ended;
}

static inline enum source_event_kind step_lane(struct table_reader *self, bool may_start,
                                               struct source_event *event)
{
    struct given_lane *lane = &self->lanes[self->lane];
    struct scan_chunk *chunk = &lane->chunk;
    if (chunk->job == NULL || (lane->given == SIZE_MAX && !may_start))
        return EVENT_NONE;
    event->lane = self->lane;
    event->layout = &chunk->job->layout;
    if (LIKELY(lane->given < chunk->lines.length)) {
        const uint8_t *at = chunk->lines.data + lane->given;
        event->new_row = slice_of(at + 4, load_le32(at));
        lane->given += 4 + event->new_row.length;
        return EVENT_CHUNK_ROW;
    }
    event->chunk = chunk->number;
    if (lane->given == SIZE_MAX) {
        lane->given = 0;
        return EVENT_CHUNK_BEGIN;
    }
    buffer_free(&chunk->lines);
    chunk->job = NULL;
    self->may_have_chunks = true;
    return EVENT_CHUNK_END;
}

static enum source_event_kind next_event(struct chunk_reader *reader, bool may_start,
                                         struct source_event *event)
{
    struct table_reader *self = (struct table_reader *)reader;
    unsigned lanes = self->snapshot->lane_count;
    if (UNLIKELY(thread_group_take_news(&self->board.group) || self->may_have_chunks))
        take_chunks(self);
    bool has_chunks = false;
    for (unsigned tried = 0; tried <= lanes && self->error->kind == ERROR_NONE; tried++) {
        if (tried > 0 || ++self->rows_in_a_row == ROWS_BEFORE_NEXT_LANE) {
            self->lane = (self->lane + 1) % lanes;
            self->rows_in_a_row = 0;
        }
        enum source_event_kind kind = step_lane(self, may_start, event);
        if (LIKELY(kind != EVENT_NONE))
            return kind;
        has_chunks |= self->lanes[self->lane].chunk.job != NULL;
    }
    return self->error->kind != ERROR_NONE  ? EVENT_ERROR
           : self->has_ended && !has_chunks ? EVENT_END
                                            : EVENT_NONE;
}

struct table_reader *table_reader_create(struct read_views *snapshot, uint64_t chunk_bytes,
                                         uint64_t first_chunk, struct error *error)
{
    struct table_reader *self = NEW(struct table_reader);
    self->reader.next = next_event;
    self->snapshot = snapshot;
    self->error = error;
    self->board.chunk_bytes = CHUNKS_BYTES_MAX / GREATER(snapshot->lane_count, 2);
    self->board.chunk_weight = LESSER(chunk_bytes, 64 * self->board.chunk_bytes) / 8 * 7;
    self->board.next_chunk = first_chunk;
    if (thread_group_open(&self->board.group, error))
        return self;
    free(self);
    return NULL;
}

static void free_range(struct key_range *range)
{
    text_list_free(&range->upper);
    free(range);
}

static void free_job(struct scan_job *job)
{
    for (size_t lane = 0; lane < SCAN_LANES_MAX; lane++)
        line_maker_destroy(job->makers[lane]);
    VECTOR_EACH (range, job->ranges)
        free_range(*range);
    VECTOR_FREE(job->ranges);
    text_list_free(&job->cut);
    ranged_table_free(&job->table);
    layout_free(&job->layout);
    free(job->trouble);
    free(job);
}

uint64_t table_reader_destroy(struct table_reader *self)
{
    thread_group_stop(&self->board.group);
    for (size_t lane = 0; lane < SCAN_LANES_MAX; lane++) {
        buffer_free(&self->workers[lane].ready.lines);
        buffer_free(&self->lanes[lane].chunk.lines);
    }
    VECTOR_EACH (job, self->board.jobs)
        free_job(*job);
    VECTOR_FREE(self->board.jobs);
    uint64_t next_chunk = self->board.next_chunk;
    free(self);
    return next_chunk;
}

struct scan_job *table_reader_add(struct table_reader *self, struct layout layout, struct ranged_table table,
                                  const struct text_list *cursor, struct charsets *charsets)
{
    struct scan_job *job = *VECTOR_PUSH(self->board.jobs) = NEW(struct scan_job);
    *job = (struct scan_job){.layout = layout,
                             .table = table,
                             .row_overhead = JSON_BYTES_PER_ROW,
                             .cut = text_list_copy(cursor),
                             .range_rows = FIRST_RANGE_ROWS};
    VECTOR_EACH (column, layout.columns)
        job->row_overhead += strlen(column->name) + JSON_BYTES_PER_COLUMN;
    for (unsigned lane = 0; lane < self->snapshot->lane_count; lane++)
        if ((job->makers[lane] = line_maker_create(&table.columns, charsets, self->error)) == NULL)
            return NULL;
    return job;
}

bool table_reader_start(struct table_reader *self)
{
    for (unsigned lane = 0; lane < self->snapshot->lane_count; lane++) {
        struct scan_worker *worker = &self->workers[lane];
        worker->board = &self->board;
        worker->lane = lane;
        worker->client = &self->snapshot->lanes[lane];
        worker->client->wait.host = &self->board.group.host;
        worker->client->error = &worker->error;
        self->guard.connections[lane] = mysql_thread_id(worker->client->handle);
        if (!thread_group_add(&self->board.group, scan_worker_run, worker, self->error))
            return false;
    }
    self->guard.board = &self->board;
    self->guard.like = self->snapshot->lanes;
    return thread_group_add(&self->board.group, scan_guard_run, &self->guard, self->error);
}

enum job_outcome table_reader_collect(struct table_reader *self, struct scan_job *job,
                                      const struct span_set *done, struct text_list *cursor)
{
    thread_group_lock(&self->board.group);
    while (job->ranges.count > 0) {
        struct key_range *range = job->ranges.items[0];
        if (range->chunk == 0 || !span_set_covers(done, span_of(range->chunk, range->chunk + 1)))
            break;
        text_list_free(cursor);
        *cursor = text_list_copy(&range->upper);
        free_range(range);
        VECTOR_REMOVE(job->ranges, 0);
    }
    enum job_outcome outcome = job->has_failed                             ? JOB_FAILED
                               : job->is_all_cut && job->ranges.count == 0 ? JOB_FINISHED
                                                                           : JOB_UNFINISHED;
    thread_group_unlock(&self->board.group);
    return outcome;
}

bool table_reader_has_begun(struct table_reader *self, const struct scan_job *job)
{
    thread_group_lock(&self->board.group);
    bool has_begun = job->is_begun;
    thread_group_unlock(&self->board.group);
    return has_begun;
}

void table_reader_abandon(struct table_reader *self, struct scan_job *job)
{
    thread_group_lock(&self->board.group);
    job->is_abandoned = true;
    thread_group_unlock(&self->board.group);
}
