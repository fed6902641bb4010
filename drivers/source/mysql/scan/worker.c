#include "drivers/source/mysql/scan/worker.h"

#include <mysqld_error.h>

#define RANGES_PER_CHUNK 4
#define RANGE_GROWTH 8
#define RANGE_ROWS_MAX 1000000
#define RANGES_BEFORE_HELP 4 /* so that a small table is one file */

struct range_reading {
    struct key_range *range;
    struct text_list lower;
    uint64_t rows;
    size_t weight;
    size_t bytes;
};

static bool is_over(const struct scan_job *job)
{
    return job->is_all_cut || job->is_abandoned;
}

/* A table that nobody reads yet, or else a large one. NULL if none is left. */
static struct scan_job *take_job(struct scan_board *board)
{
    struct scan_job *job = NULL;
    thread_group_lock(&board->group);
    do {
        if (board->jobs_begun < board->jobs.count) {
            job = board->jobs.items[board->jobs_begun++];
            job->is_begun = true;
        }
        while (board->first_uncut < board->jobs.count && is_over(board->jobs.items[board->first_uncut]))
            board->first_uncut++;
        for (size_t index = board->first_uncut; job == NULL && index < board->jobs.count; index++)
            if (!is_over(board->jobs.items[index]) &&
                board->jobs.items[index]->ranges_cut >= RANGES_BEFORE_HELP)
                job = board->jobs.items[index];
    } while (job == NULL && board->first_uncut < board->jobs.count && !board->gives_way &&
             thread_group_wait(&board->group, SECOND));
    thread_group_unlock(&board->group);
    return board->group.is_stopping ? NULL : job;
}

static void start_chunk(struct scan_worker *self, struct scan_job *job)
{
    thread_group_lock(&self->board->group);
    self->filling = (struct scan_chunk){.job = job, .number = self->board->next_chunk++};
    bool is_large = job->ranges_cut > RANGES_BEFORE_HELP;
    thread_group_unlock(&self->board->group);
    if (is_large) /* so that it is not copied as it grows */
        buffer_reserve(&self->filling.lines, LESSER(self->board->chunk_bytes, self->board->chunk_weight));
}

/* Waits until the last has been taken. */
static void hand_over(struct scan_worker *self)
{
    struct thread_group *group = &self->board->group;
    thread_group_lock(group);
    while (self->ready.job != NULL && thread_group_wait(group, SECOND))
        continue;
    if (self->ready.job == NULL)
        self->ready = self->filling;
    else
        buffer_free(&self->filling.lines);
    thread_group_unlock(group);
    self->filling = (struct scan_chunk){0};
    thread_group_tell(group);
}

static bool has_room(const struct scan_worker *self, size_t weight, size_t bytes)
{
    return self->filling.weight + weight < self->board->chunk_weight &&
           self->filling.lines.length + bytes < self->board->chunk_bytes;
}

/* False if the table has no more. */
static bool cut_range(struct scan_worker *self, struct scan_job *job, struct range_reading *reading)
{
    struct thread_group *group = &self->board->group;
    thread_group_lock(group);
    while (job->is_being_cut && thread_group_wait(group, SECOND))
        continue;
    bool cuts = !job->is_being_cut && !is_over(job) && !group->is_stopping;
    bool is_dense = job->is_dense;
    uint64_t rows = job->range_rows;
    job->is_being_cut |= cuts;
    thread_group_unlock(group);
    if (!cuts)
        return false;
    struct text_list upper =
        is_dense ? ranged_table_guess_bound(&job->table, &job->cut, rows) : (struct text_list){0};
    if (upper.count == 0)
        upper = ranged_table_find_bound(&job->table, self->client, &job->cut, rows);
    thread_group_lock(group);
    *reading = (struct range_reading){.range = NEW(struct key_range), .lower = job->cut};
    reading->range->upper = upper;
    *VECTOR_PUSH(job->ranges) = reading->range;
    job->cut = text_list_copy(&upper);
    job->ranges_cut++;
    job->is_all_cut = upper.count == 0;
    job->is_being_cut = false;
    thread_group_unlock(group);
    return true;
}

static void read_rows(struct scan_worker *self, struct scan_job *job, struct range_reading *reading)
{
    char *sql = ranged_table_select(&job->table, &reading->lower, &reading->range->upper);
    MYSQL_RES *result = sql_client_stream(self->client, sql);
    for (MYSQL_ROW row; !self->board->group.is_stopping && (row = sql_next_row(result)) != NULL;) {
        if (UNLIKELY(!has_room(self, 0, 0)) && self->filling.lines.length > 0) {
            hand_over(self);
            start_chunk(self, job);
        }
        struct buffer *lines = &self->filling.lines;
        buffer_reserve(lines, 4);
        size_t start = lines->length += 4;
        line_maker_append(job->makers[self->lane], row, mysql_fetch_lengths(result), lines);
        size_t length = lines->length - start;
        store_le32(lines->data + start - 4, (uint32_t)length);
        self->filling.weight += length + job->row_overhead;
        reading->bytes += length + 4;
        reading->rows++;
    }
    reading->weight = reading->bytes + reading->rows * job->row_overhead;
    if (sql_client_end_stream(self->client, result) && self->board->group.is_stopping)
        error_set(&self->error, ERROR_TRANSIENT, "the scan was stopped");
    free(sql);
}

static void record_range(struct scan_worker *self, struct scan_job *job, const struct range_reading *reading)
{
    const struct scan_board *board = self->board;
    uint64_t span = ranged_table_span(&job->table, &reading->lower, &reading->range->upper);
    uint64_t fitting = LESSER(board->chunk_weight * reading->rows / (reading->weight + 1),
                              board->chunk_bytes * reading->rows / (reading->bytes + 1)) /
                       (RANGES_PER_CHUNK + 1);
    thread_group_lock(&self->board->group);
    reading->range->chunk = self->filling.number;
    job->is_dense = span > 0 && reading->rows >= span / 4 && reading->rows > 0;
    if (reading->rows > 0)
        job->range_rows = CLAMPED(LESSER(fitting, RANGE_GROWTH * job->range_rows), 1, RANGE_ROWS_MAX);
    thread_group_unlock(&self->board->group);
}

/* Clears the error if it was the table's own. */
static void blame_table(struct scan_worker *self, struct scan_job *job)
{
    static const unsigned changes[] = {ER_TABLE_DEF_CHANGED, ER_NO_SUCH_TABLE,       ER_BAD_DB_ERROR,
                                       ER_BAD_FIELD_ERROR,   ER_KEY_DOES_NOT_EXISTS, ER_LOCK_DEADLOCK};
    struct sql_client *client = self->client;
    for (size_t index = 0; index < COUNT_OF(changes); index++)
        sql_client_forgive(client, changes[index]);
    bool has_trouble = sql_client_failed(client) &&
                       (self->error.kind != ERROR_TRANSIENT || client->code == ER_LOCK_WAIT_TIMEOUT);
    thread_group_lock(&self->board->group);
    if (has_trouble && job->trouble == NULL)
        job->trouble = text_format("cannot be scanned (%s)", self->error.text);
    if (has_trouble || !sql_client_failed(client))
        job->is_abandoned = job->has_failed = true;
    thread_group_unlock(&self->board->group);
    if (has_trouble)
        sql_client_forgive(client, client->code);
}

static void count_holder(struct scan_worker *self, struct scan_job *job, int step)
{
    thread_group_lock(&self->board->group);
    job->holders += (unsigned)step;
    thread_group_unlock(&self->board->group);
}

static void work_on(struct scan_worker *self, struct scan_job *job)
{
    bool is_sound = true;
    for (struct range_reading reading; is_sound && cut_range(self, job, &reading);) {
        if (self->filling.job == NULL)
            start_chunk(self, job);
        is_sound = ranged_table_lock(&job->table, self->client);
        int holds = !sql_client_failed(self->client);
        count_holder(self, job, holds);
        if (is_sound)
            read_rows(self, job, &reading);
        if ((is_sound = is_sound && !sql_client_failed(self->client)))
            record_range(self, job, &reading);
        else
            blame_table(self, job);
        text_list_free(&reading.lower);
        is_sound &= sql_client_run(self->client, "ROLLBACK TO SAVEPOINT unlocked");
        count_holder(self, job, self->client->is_mariadb ? 0 : -holds);
        if (is_sound && !has_room(self, reading.weight, reading.bytes))
            hand_over(self);
    }
    if (is_sound && self->filling.job != NULL)
        hand_over(self);
    buffer_free(&self->filling.lines);
    self->filling = (struct scan_chunk){0};
}

void *scan_worker_run(void *worker)
{
    struct scan_worker *self = worker;
    struct thread_group *group = &self->board->group;
    sql_client_run(self->client, "SAVEPOINT unlocked");
    for (struct scan_job *job; !sql_client_failed(self->client) && (job = take_job(self->board)) != NULL;)
        work_on(self, job);
    sql_client_run(self->client, "ROLLBACK");
    thread_group_lock(group);
    self->has_ended = true;
    thread_group_unlock(group);
    thread_group_tell(group);
    return NULL;
}
