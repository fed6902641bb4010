#include "tests/simulation/fake_scan.h"

void fake_catalog_code(struct codec *codec, struct fake_catalog *catalog)
{
    codec_u64(codec, &catalog->last_chunk);
    for (struct table_note *note = catalog->tables; note < catalog->tables + TABLES; note++) {
        codec_bool(codec, &note->joining.joined);
        codec_bool(codec, &note->joining.is_first);
        codec_bool(codec, &note->joining.scanned);
        codec_u64(codec, &note->joining.position);
        for (struct row *row = note->joining.rows; !note->joining.scanned && row < note->joining.rows + SLOTS;
             row++) {
            codec_u32(codec, &row->version);
            codec_u32(codec, &row->key);
            codec_u64(codec, &row->body_hash);
        }
        codec_u32(codec, &note->rewrites);
        codec_u32(codec, &note->removals);
        codec_u32(codec, &note->scan_version);
        codec_u32(codec, &note->chunk_slots);
        codec_u64(codec, &note->truncate_chunk);
        codec_u64(codec, &note->first_chunk);
        codec_bool(codec, &note->is_lost);
    }
}

bool fake_catalog_owes_scan(const struct fake_catalog *catalog)
{
    for (unsigned table = 0; table < TABLES; table++)
        if (catalog->tables[table].first_chunk != 0)
            return true;
    return false;
}

bool fake_catalog_is_behind(const struct fake_catalog *catalog, const struct database_state *state)
{
    for (unsigned table = 0; table < TABLES; table++)
        if ((state->tables[table].exists && !catalog->tables[table].joining.joined) ||
            state->tables[table].rewrites != catalog->tables[table].rewrites)
            return true;
    return false;
}

static bool is_owed(const struct fake_scan *self, uint64_t first_chunk, uint64_t count)
{
    return first_chunk != 0 && !span_set_covers(&self->done, span_of(first_chunk, first_chunk + count));
}

static void owe_rows(struct fake_scan *self, struct table_note *note, bool truncates)
{
    note->truncate_chunk = truncates ? ++self->catalog.last_chunk : 0;
    note->is_lost = false;
    note->scan_version = self->snapshot.last_version;
    note->chunk_slots = SLOTS >> draw_below(4);
    note->first_chunk = self->catalog.last_chunk + 1;
    self->catalog.last_chunk += SLOTS / note->chunk_slots;
    world.tallies[SEEN_SCANS]++;
}

static void continue_table(struct fake_scan *self, unsigned table, bool keyed, bool rescan)
{
    struct table_note *note = &self->catalog.tables[table];
    const struct table_state *state = &self->snapshot.tables[table];
    bool unfinished = note->first_chunk != 0 && is_owed(self, note->first_chunk, SLOTS / note->chunk_slots);
    bool truncates = rescan || !keyed || state->removals != note->removals;
    if (rescan || note->is_lost || state->rewrites != note->rewrites || (unfinished && !keyed))
        owe_rows(self, note, truncates || is_owed(self, note->truncate_chunk, 1));
    else if (unfinished)
        world.tallies[SEEN_RESUMED_SCANS]++;
    else
        note->first_chunk = note->truncate_chunk = 0;
}

/* Second looks are not recorded as done, so they are committed before any chunk that could finish a table. */
static void plan_rows(struct fake_scan *self, bool second_looks)
{
    size_t first = self->tasks.count;
    for (unsigned table = 0; table < TABLES; table++) {
        const struct table_note *note = &self->catalog.tables[table];
        for (unsigned slot = 0; note->first_chunk != 0 && slot < SLOTS; slot += note->chunk_slots) {
            uint64_t chunk = note->first_chunk + slot / note->chunk_slots;
            if (is_owed(self, chunk, 1) != second_looks)
                *VECTOR_PUSH(self->tasks) = (struct scan_task){.table = table,
                                                               .chunk = second_looks ? 0 : chunk,
                                                               .next_slot = slot,
                                                               .end_slot = slot + note->chunk_slots};
        }
    }
    if (first > 0 && first < self->tasks.count)
        self->tasks.items[first].follows_barrier = true;
}

static void plan_tasks(struct fake_scan *self)
{
    for (unsigned table = 0; table < TABLES; table++)
        if (is_owed(self, self->catalog.tables[table].truncate_chunk, 1))
            *VECTOR_PUSH(self->tasks) = (struct scan_task){
                .table = table, .chunk = self->catalog.tables[table].truncate_chunk, .truncates = true};
    plan_rows(self, true);
    plan_rows(self, false);
}

static enum source_event_kind continue_task(struct fake_scan *self, struct source_event *event)
{
    struct scan_task *task = self->lanes[event->lane];
    event->layout = &self->layouts[task->table];
    if (task->truncates) {
        task->truncates = false;
        return EVENT_CHUNK_TRUNCATE;
    }
    while (task->next_slot < task->end_slot) {
        const struct row *row = &self->snapshot.tables[task->table].rows[task->next_slot++];
        if (row->version <= (task->chunk != 0 ? 0 : self->catalog.tables[task->table].scan_version))
            continue;
        self->line.length = 0;
        buffer_printf(&self->line, "%u\t%u\t", row->key, row->version);
        buffer_append(&self->line, row_body(row).data, row->body_length);
        buffer_printf(&self->line, "\t%c\t\\N\n", task->chunk != 0 ? ORIGIN_SCAN : ORIGIN_SECOND_LOOK);
        event->new_row = buffer_slice(&self->line);
        return EVENT_CHUNK_ROW;
    }
    self->lanes[event->lane] = NULL;
    return EVENT_CHUNK_END;
}

static enum source_event_kind read_next(struct chunk_reader *reader, bool may_start,
                                        struct source_event *event)
{
    struct fake_scan *self = (struct fake_scan *)reader;
    struct scan_task *next = self->next_task < self->tasks.count ? &self->tasks.items[self->next_task] : NULL;
    bool may_begin = next != NULL && !next->follows_barrier && may_start;
    if (one_in(6))
        return EVENT_NONE;
    for (unsigned tried = 0, first = draw_below(self->lane_count); tried < self->lane_count; tried++) {
        *event = (struct source_event){.lane = (first + tried) % self->lane_count};
        if (self->lanes[event->lane] != NULL)
            return continue_task(self, event);
        if (may_begin) {
            reader->holds_log = next->truncates || self->holds_log_throughout;
            self->lanes[event->lane] = next;
            self->next_task++;
            event->layout = &self->layouts[next->table];
            event->chunk = next->chunk;
            return EVENT_CHUNK_BEGIN;
        }
    }
    if (next == NULL || !next->follows_barrier)
        return next == NULL ? EVENT_END : EVENT_NONE;
    next->follows_barrier = false;
    return EVENT_BARRIER;
}

static void start_slices(struct fake_scan *self, const struct source_settings *settings)
{
    self->reader = (struct chunk_reader){.next = read_next, .holds_log = true};
    self->holds_log_throughout = settings->slice_ns == 0 || one_in(8);
    self->lane_count = settings->scan_connections;
    struct slicing slicing = {.slice_ns = draw_scaled(MICROSECOND, settings->slice_ns + MILLISECOND),
                              .direct_ns = one_in(4) ? draw_scaled(MICROSECOND, 10 * MILLISECOND) : 0,
                              .lanes = self->lane_count,
                              .read_ahead_bytes = (size_t)draw_scaled(16, 4 * KIB)};
    self->slices = sliced_scan_create(&self->reader, slicing, &self->done);
    for (unsigned table = 0; table < TABLES; table++)
        if (self->catalog.tables[table].first_chunk != 0)
            sliced_scan_add_table(self->slices, &self->layouts[table]);
}

void fake_scan_begin(struct fake_scan *self, const struct database *database, uint64_t position,
                     const struct source_settings *settings, bool after_gap)
{
    bool is_first = !self->catalog.tables[0].joining.joined;
    self->snapshot = *database_state_at(database, position);
    for (unsigned table = 0; table < TABLES; table++) {
        struct table_note *note = &self->catalog.tables[table];
        const struct table_state *state = &self->snapshot.tables[table];
        if (note->joining.joined) {
            continue_table(self, table, table_is_keyed(database->scenario, table), settings->rescan);
        } else if (state->exists || (after_gap && database->joinings[table].joined)) {
            note->joining = (struct joining){.joined = true,
                                             .is_first = is_first,
                                             .scanned = !is_first || after_gap ||
                                                        settings->initial_scan != INITIAL_SCAN_NO,
                                             .position = position};
            memcpy(note->joining.rows, state->rows, sizeof state->rows);
            if (note->joining.scanned)
                owe_rows(self, note, after_gap);
        }
        note->rewrites = state->rewrites;
        note->removals = state->removals;
        layout_free(&self->layouts[table]);
        table_describe(database->scenario, table, state->schema, &self->layouts[table]);
    }
    plan_tasks(self);
    start_slices(self, settings);
}

/* A row that was corrected from the log has the log's origin, which comes before its last value, a null. */
static void mark_if_corrected(struct fake_scan *self, struct slice *line)
{
    size_t origin = line->length - strlen("?\t\\N\n");
    if (line->data[origin] != ORIGIN_LOG)
        return;
    buffer_assign(&self->corrected, *line);
    self->corrected.data[origin] = ORIGIN_SECOND_LOOK;
    *line = buffer_slice(&self->corrected);
    world.tallies[SEEN_CORRECTED_ROWS]++;
}

enum source_event_kind fake_scan_next(struct fake_scan *self, struct source_event *event)
{
    enum source_event_kind kind = sliced_scan_next(self->slices, world.now_ns, event);
    if (kind == EVENT_CHUNK_ROW)
        mark_if_corrected(self, &event->new_row);
    if (kind != EVENT_END)
        return kind;
    for (unsigned table = 0; table < TABLES; table++) {
        struct table_note *note = &self->catalog.tables[table];
        if (note->first_chunk == 0 || is_owed(self, note->first_chunk, SLOTS / note->chunk_slots))
            continue;
        note->first_chunk = note->truncate_chunk = 0;
        sliced_scan_remove_table(self->slices, table);
    }
    if (sliced_scan_is_finished(self->slices))
        fake_scan_close(self);
    return EVENT_END;
}

void fake_scan_note(struct fake_scan *self, enum source_event_kind kind, const struct source_event *event)
{
    world.tallies[SEEN_CHANGES_BESIDE_SCANS]++;
    self->catalog.tables[event->layout->table].is_lost |= !sliced_scan_note(self->slices, kind, event);
}

void fake_scan_close(struct fake_scan *self)
{
    sliced_scan_destroy(self->slices);
    self->slices = NULL;
    memset(self->lanes, 0, sizeof self->lanes);
    VECTOR_FREE(self->tasks);
    self->next_task = 0;
}

void fake_scan_free(struct fake_scan *self)
{
    fake_scan_close(self);
    VECTOR_FREE(self->done);
    for (unsigned table = 0; table < TABLES; table++)
        layout_free(&self->layouts[table]);
    buffer_free(&self->line);
    buffer_free(&self->corrected);
}
