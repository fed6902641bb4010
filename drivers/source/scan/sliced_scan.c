#include "drivers/source/scan/sliced_scan.h"

#define ROWS_BEFORE_NEXT_LANE 256
#define READS_PER_TURN 1024
#define NO_LANE SCAN_LANES_MAX

enum table_fate {
    TABLE_FOLLOWED,
    TABLE_EMPTIED, /* by the log, which so has all its rows */
    TABLE_LOST,
};

struct scanned_table {
    const struct layout *layout;
    enum table_fate fate;
    uint64_t checked_serial; /* of the log's layout that was last seen to match */
    struct overtaken overtaken;
};

/* Or a barrier, which has no layout. */
struct queued_chunk {
    const struct layout *layout;
    uint64_t number;
    bool is_direct; /* it is given as it comes */
    bool is_whole;
    bool is_discarded;   /* by the reader */
    unsigned lane;       /* in which it is given */
    struct buffer lines; /* each after its length:32 */
    size_t given;        /* of those bytes */
};

struct sliced_scan {
    struct chunk_reader *reader;
    struct slicing slicing;
    struct span_set *done;
    VECTOR(struct scanned_table *) tables; /* by id */
    size_t noted_bytes;

    VECTOR(struct queued_chunk *) queue;          /* in the reader's order, until they are given */
    struct queued_chunk *reading[SCAN_LANES_MAX]; /* by the reader's lanes */
    size_t waiting_bytes;                         /* of chunks that have no lane */
    bool reader_is_idle;
    bool reader_has_ended;

    int64_t direct_end_ns; /* 0 before the first slice */
    int64_t slice_end_ns;  /* 0 between slices */
    bool is_direct;
    bool is_overdue;
    bool has_news; /* the queue may have something to give */
    struct queued_chunk *lanes[SCAN_LANES_MAX];
    unsigned open_lanes;
    unsigned unread_lanes; /* those whose chunks are not whole */
    unsigned lane;
    unsigned rows_in_a_row;
};

struct sliced_scan *sliced_scan_create(struct chunk_reader *reader, struct slicing slicing,
                                       struct span_set *done)
{
    struct sliced_scan *self = NEW(struct sliced_scan);
    *self = (struct sliced_scan){.reader = reader, .slicing = slicing, .done = done};
    return self;
}

static struct scanned_table *table_of(const struct sliced_scan *self, uint32_t table)
{
    return table < self->tables.count ? self->tables.items[table] : NULL;
}

void sliced_scan_add_table(struct sliced_scan *self, const struct layout *layout)
{
    while (self->tables.count <= layout->table)
        (void)VECTOR_PUSH(self->tables);
    self->tables.items[layout->table] = NEW(struct scanned_table);
    self->tables.items[layout->table]->layout = layout;
}

static void forget_changes(struct sliced_scan *self, struct scanned_table *table)
{
    self->noted_bytes -= table->overtaken.bytes;
    overtaken_free(&table->overtaken);
}

void sliced_scan_remove_table(struct sliced_scan *self, uint32_t table)
{
    if (table_of(self, table) == NULL)
        return;
    forget_changes(self, self->tables.items[table]);
    free(self->tables.items[table]);
    self->tables.items[table] = NULL;
}

static void remove_chunk(struct sliced_scan *self, struct queued_chunk *chunk)
{
    size_t index = 0;
    while (self->queue.items[index] != chunk)
        index++;
    VECTOR_REMOVE(self->queue, index);
    if (chunk->lane == NO_LANE)
        self->waiting_bytes -= chunk->lines.length;
    buffer_free(&chunk->lines);
    free(chunk);
}

void sliced_scan_destroy(struct sliced_scan *self)
{
    if (self == NULL)
        return;
    for (uint32_t table = 0; table < self->tables.count; table++)
        sliced_scan_remove_table(self, table);
    while (self->queue.count > 0)
        remove_chunk(self, self->queue.items[0]);
    VECTOR_FREE(self->tables);
    VECTOR_FREE(self->queue);
    free(self);
}

static bool is_lost(const struct sliced_scan *self, const struct queued_chunk *chunk)
{
    const struct scanned_table *table = chunk->layout != NULL ? table_of(self, chunk->layout->table) : NULL;
    return chunk->is_discarded || (table != NULL && table->fate == TABLE_LOST);
}

static bool is_crowded(const struct sliced_scan *self)
{
    return self->waiting_bytes >= self->slicing.read_ahead_bytes;
}

/* Keeps what the reader has given. */
static void take(struct sliced_scan *self, enum source_event_kind kind, const struct source_event *event)
{
    if (kind == EVENT_CHUNK_BEGIN || kind == EVENT_BARRIER) {
        struct queued_chunk *chunk = *VECTOR_PUSH(self->queue) = NEW(struct queued_chunk);
        *chunk = (struct queued_chunk){.is_direct = self->is_direct || self->reader->holds_log,
                                       .is_whole = kind == EVENT_BARRIER,
                                       .lane = NO_LANE};
        if (kind == EVENT_CHUNK_BEGIN) {
            chunk->layout = event->layout;
            chunk->number = event->chunk;
            self->reading[event->lane] = chunk;
        }
    } else if (kind == EVENT_CHUNK_ROW && !is_lost(self, self->reading[event->lane])) {
        struct buffer *lines = &self->reading[event->lane]->lines;
        uint8_t *line = buffer_reserve(lines, 4 + event->new_row.length);
        store_le32(line, (uint32_t)event->new_row.length);
        memcpy(line + 4, event->new_row.data, event->new_row.length);
        lines->length += 4 + event->new_row.length;
        self->waiting_bytes += 4 + event->new_row.length;
    } else if (kind == EVENT_CHUNK_END || kind == EVENT_CHUNK_DISCARD) {
        self->reading[event->lane]->is_discarded = kind == EVENT_CHUNK_DISCARD;
        self->reading[event->lane]->is_whole = true;
        self->unread_lanes -= self->reading[event->lane]->lane != NO_LANE;
    }
    INVARIANT(kind != EVENT_CHUNK_TRUNCATE);
    self->reader_has_ended = kind == EVENT_END;
    self->has_news |= kind != EVENT_CHUNK_ROW || is_crowded(self);
}

bool sliced_scan_wants_input(const struct sliced_scan *self)
{
    return !self->reader_has_ended && (self->unread_lanes > 0 || !is_crowded(self));
}

static enum source_event_kind read_event(struct sliced_scan *self, struct source_event *event)
{
    bool may_start = self->reader->holds_log || !self->is_overdue || self->unread_lanes == 0;
    enum source_event_kind kind = self->reader->next(self->reader, may_start, event);
    self->reader_is_idle = kind == EVENT_NONE || kind == EVENT_ERROR;
    return kind;
}

void sliced_scan_read_ahead(struct sliced_scan *self)
{
    struct source_event event = {0};
    if (self->unread_lanes > 0 || self->reader->holds_log)
        return;
    for (unsigned reads = 0; reads < READS_PER_TURN && sliced_scan_wants_input(self); reads++) {
        enum source_event_kind kind = read_event(self, &event);
        if (self->reader_is_idle)
            return;
        take(self, kind, &event);
    }
}

/* False if the row is left out. */
static bool make_row(struct sliced_scan *self, const struct queued_chunk *chunk, struct slice line,
                     struct source_event *event)
{
    struct scanned_table *table = table_of(self, chunk->layout->table);
    event->layout = chunk->layout;
    event->lane = chunk->lane;
    event->new_row = line;
    return table->fate == TABLE_FOLLOWED &&
           (table->overtaken.count == 0 ||
            overtaken_correct(&table->overtaken, chunk->layout, &event->new_row));
}

/* To finish a chunk that is open, the others have to be read too. */
static bool may_begin(const struct sliced_scan *self, const struct queued_chunk *chunk)
{
    if (chunk->is_direct || (is_crowded(self) && (!self->is_overdue || self->unread_lanes > 0)))
        return self->open_lanes < SCAN_LANES_MAX;
    return chunk->is_whole && !self->is_overdue && self->open_lanes < self->slicing.lanes;
}

static enum source_event_kind begin_chunk(struct sliced_scan *self, struct queued_chunk *chunk,
                                          struct source_event *event)
{
    for (chunk->lane = 0; self->lanes[chunk->lane] != NULL;)
        chunk->lane++;
    self->lanes[chunk->lane] = chunk;
    self->open_lanes++;
    self->unread_lanes += !chunk->is_whole;
    self->waiting_bytes -= chunk->lines.length;
    *event = (struct source_event){.layout = chunk->layout, .chunk = chunk->number, .lane = chunk->lane};
    return EVENT_CHUNK_BEGIN;
}

static enum source_event_kind begin_next(struct sliced_scan *self, struct source_event *event)
{
    for (size_t index = 0; index < self->queue.count; index++) {
        struct queued_chunk *chunk = self->queue.items[index];
        if (chunk->layout == NULL) {
            if (index > 0)
                break;
            remove_chunk(self, chunk);
            return EVENT_BARRIER;
        }
        if (chunk->lane != NO_LANE)
            continue;
        if (!is_lost(self, chunk) && may_begin(self, chunk))
            return begin_chunk(self, chunk, event);
        if (is_lost(self, chunk) && chunk->is_whole) {
            remove_chunk(self, chunk);
            index--;
        }
    }
    return EVENT_NONE;
}

static enum source_event_kind end_chunk(struct sliced_scan *self, struct queued_chunk *chunk,
                                        struct source_event *event)
{
    *event = (struct source_event){.layout = chunk->layout, .lane = chunk->lane};
    enum source_event_kind kind = chunk->is_discarded ? EVENT_CHUNK_DISCARD : EVENT_CHUNK_END;
    if (chunk->number != 0 && !chunk->is_discarded)
        span_set_add(self->done, span_of(chunk->number, chunk->number + 1));
    self->lanes[chunk->lane] = NULL;
    self->open_lanes--;
    self->rows_in_a_row = 0;
    remove_chunk(self, chunk);
    return kind;
}

static enum source_event_kind continue_lane(struct sliced_scan *self, struct source_event *event)
{
    struct queued_chunk *chunk = self->lanes[self->lane];
    while (chunk != NULL && chunk->given < chunk->lines.length) {
        const uint8_t *at = chunk->lines.data + chunk->given;
        struct slice line = slice_of(at + 4, load_le32(at));
        chunk->given += 4 + line.length;
        if (make_row(self, chunk, line, event)) {
            self->rows_in_a_row = (self->rows_in_a_row + 1) % ROWS_BEFORE_NEXT_LANE;
            return EVENT_CHUNK_ROW;
        }
    }
    return chunk != NULL && chunk->is_whole ? end_chunk(self, chunk, event) : EVENT_NONE;
}

/* EVENT_NONE if nothing more can be given before more is read. */
static enum source_event_kind give_queued(struct sliced_scan *self, struct source_event *event)
{
    enum source_event_kind kind = self->rows_in_a_row > 0 ? continue_lane(self, event) : EVENT_NONE;
    if (kind != EVENT_NONE)
        return kind;
    self->rows_in_a_row = 0;
    if (!self->is_direct)
        sliced_scan_read_ahead(self);
    kind = begin_next(self, event);
    for (unsigned tried = 0; kind == EVENT_NONE && tried < SCAN_LANES_MAX; tried++) {
        self->lane = (self->lane + 1) % SCAN_LANES_MAX;
        kind = continue_lane(self, event);
    }
    return kind;
}

bool sliced_scan_is_finished(const struct sliced_scan *self)
{
    return self->reader_has_ended && self->queue.count == 0;
}

static void keep_time(struct sliced_scan *self, int64_t now_ns)
{
    if (self->direct_end_ns == 0)
        self->direct_end_ns = now_ns + self->slicing.direct_ns;
    if (self->slice_end_ns == 0) {
        self->slice_end_ns = GREATER(now_ns + self->slicing.slice_ns, self->direct_end_ns);
        self->has_news = true;
    }
    self->is_direct = now_ns < self->direct_end_ns;
    self->is_overdue = now_ns >= self->slice_end_ns;
}

static bool is_slice_over(const struct sliced_scan *self)
{
    return sliced_scan_is_finished(self) ||
           (self->is_overdue && self->open_lanes == 0 && !self->reader->holds_log);
}

enum source_event_kind sliced_scan_next(struct sliced_scan *self, int64_t now_ns, struct source_event *event)
{
    keep_time(self, now_ns);
    for (unsigned reads = 0; reads < READS_PER_TURN; reads++) {
        enum source_event_kind kind = self->has_news ? give_queued(self, event) : EVENT_NONE;
        if (kind != EVENT_NONE)
            return kind;
        self->has_news = false;
        if (is_slice_over(self)) {
            self->slice_end_ns = 0;
            return EVENT_END;
        }
        if (!sliced_scan_wants_input(self))
            break;
        kind = read_event(self, event);
        if (self->reader_is_idle)
            return kind;
        bool is_contents = kind == EVENT_CHUNK_ROW || kind == EVENT_CHUNK_TRUNCATE;
        const struct queued_chunk *chunk = is_contents ? self->reading[event->lane] : NULL;
        if (chunk == NULL || chunk->lane == NO_LANE) {
            take(self, kind, event);
            continue;
        }
        event->lane = chunk->lane;
        if (kind == EVENT_CHUNK_TRUNCATE || make_row(self, chunk, event->new_row, event))
            return kind;
    }
    return EVENT_NONE;
}

bool sliced_scan_is_ready(const struct sliced_scan *self)
{
    VECTOR_EACH (chunk, self->queue)
        if ((*chunk)->is_whole)
            return true;
    return self->reader_has_ended || is_crowded(self);
}

static bool has_same_columns(const struct layout *a, const struct layout *b)
{
    bool is_same = a->columns.count == b->columns.count && a->key.count == b->key.count;
    for (size_t index = 0; is_same && index < a->columns.count; index++)
        is_same = strcmp(a->columns.items[index].name, b->columns.items[index].name) == 0 &&
                  a->columns.items[index].source_type == b->columns.items[index].source_type;
    for (size_t index = 0; is_same && index < a->key.count; index++)
        is_same = a->key.items[index] == b->key.items[index];
    return is_same;
}

bool sliced_scan_note(struct sliced_scan *self, enum source_event_kind kind, const struct source_event *event)
{
    const struct layout *layout = event->layout;
    struct scanned_table *table = table_of(self, layout->table);
    if (table == NULL || table->fate != TABLE_FOLLOWED)
        return true;
    if (kind == EVENT_TRUNCATE) {
        table->fate = TABLE_EMPTIED;
    } else if ((layout->serial != table->checked_serial && !has_same_columns(layout, table->layout)) ||
               (layout->key.count == 0 && event->old_row.length > 0)) {
        /* A reader cannot take a row from a bag that has not had it yet. */
        table->fate = TABLE_LOST;
    } else if (layout->key.count > 0) {
        self->noted_bytes -= table->overtaken.bytes;
        overtaken_note(&table->overtaken, event);
        self->noted_bytes += table->overtaken.bytes;
    }
    table->checked_serial = layout->serial;
    if (table->fate != TABLE_FOLLOWED)
        forget_changes(self, table);
    return table->fate != TABLE_LOST;
}

size_t sliced_scan_noted_bytes(const struct sliced_scan *self)
{
    return self->noted_bytes;
}

int64_t sliced_scan_prepare_sleep(const struct sliced_scan *self, int64_t now_ns)
{
    if (sliced_scan_wants_input(self) && !self->reader_is_idle)
        return 0;
    return self->slice_end_ns != 0 && !self->is_overdue ? self->slice_end_ns - now_ns : NEVER;
}
