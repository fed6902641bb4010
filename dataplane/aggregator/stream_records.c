/* What each kind of record does on a core. */
#include "dataplane/aggregator/stream.h"
#include "dataplane/wire/record.h"

#define SCAN_TRUNCATE_LOGICAL 1
#define SCAN_ROW_LOGICAL 2

static inline bool write_change(struct workbench *bench, const struct slot *slot, const struct change *change)
{
    size_t bound = row_json_bound(slot->plan, change);
    if (UNLIKELY(!slot->is_direct || bound > OUTLET_RESERVE_MAX))
        return slot_write_indirectly(bench, slot, change);
    uint8_t *start = outlet_reserve(slot->outlet, bound);
    size_t length = (size_t)(row_json_write(&bench->encoder, slot->plan, change, start) - start);
    outlet_commit(slot->outlet, length);
    workbench_count(bench, length);
    return true;
}

/* Only into a buffer that has the room already, so that a malformed row opens no file. */
static inline bool write_quickly(struct workbench *bench, const struct slot *slot, quick_writer *writer,
                                 struct timestamp time, struct slice row)
{
    if (UNLIKELY(writer == NULL || !slot->is_direct || !slot->plan->is_quick))
        return false;
    uint8_t *start =
        outlet_room(slot->outlet, row_json_bound(slot->plan, &(struct change){.size = row.length}));
    uint8_t *end = start != NULL ? writer(&bench->encoder, slot->plan, time, row, start) : NULL;
    if (UNLIKELY(end == NULL))
        return false;
    outlet_commit(slot->outlet, (size_t)(end - start));
    workbench_count(bench, (size_t)(end - start));
    return true;
}

static bool write_tuples(struct workbench *bench, const struct slot *slot, unsigned kind,
                         struct timestamp time, struct slice rest)
{
    size_t columns = slot->plan->columns.count;
    struct change change = {.time = time, .moved = kind == RECORD_MOVE, .size = rest.length};
    if (kind != RECORD_NEW_ROW && kind != RECORD_TRUNCATE) {
        if (!tuple_split(&rest, bench->before, columns))
            return false;
        change.before = bench->before;
    }
    if (kind != RECORD_DELETE && kind != RECORD_TRUNCATE) {
        if (!tuple_split(&rest, bench->after, columns))
            return false;
        change.after = bench->after;
        if (kind != RECORD_NEW_ROW)
            row_fill_unchanged(columns, bench->after, bench->before);
    }
    return rest.length == 0 && write_change(bench, slot, &change);
}

static inline bool apply_change(struct stream *self, const struct slot *slot, const uint8_t *record,
                                size_t length)
{
    if (length < CHANGE_HEADER_SIZE || slot->plan == NULL || slot->chunk != NULL)
        return false;
    struct workbench *bench = self->bench;
    unsigned kind = record_kind_of(record);
    struct timestamp time = record_time(record);
    struct slice tuples = slice_of(record + CHANGE_HEADER_SIZE, length - CHANGE_HEADER_SIZE);
    if (!timestamp_less(self->progress.through, time) || time.wall > WALL_MAX || time.logical > LOGICAL_MAX)
        return false;
    bool is_written =
        kind == RECORD_NEW_ROW && write_quickly(bench, slot, bench->quick.of_tuple, time, tuples);
    if (UNLIKELY(!is_written) && !write_tuples(bench, slot, kind, time, tuples))
        return false;
    self->progress.through = time;
    return true;
}

static inline bool apply_chunk_row(struct stream *self, const struct slot *slot, struct slice line)
{
    struct workbench *bench = self->bench;
    struct timestamp time = {slot->chunk->wall, SCAN_ROW_LOGICAL};
    return write_quickly(bench, slot, bench->quick.of_line, time, line) ||
           (line_split(line, bench->after, slot->plan->columns.count, &bench->unescaped) &&
            write_change(bench, slot,
                         &(struct change){.time = time, .after = bench->after, .size = line.length}));
}

void stream_unbind(struct stream *self, struct slot *slot)
{
    if (slot->chunk != NULL) {
        outlet_free(&slot->chunk->outlet);
        sink_discard_batch(&self->writer->sink, &slot->chunk->batch);
        free(slot->chunk);
    }
    plan_destroy(slot->plan);
    csv_plan_destroy(slot->csv);
    *slot = (struct slot){0};
}

/* A topic becomes part of a file's name. */
static bool plan_slot(struct stream *self, struct slot *slot, const struct layout *layout)
{
    stream_unbind(self, slot);
    if (layout->topic[0] != '\0' && strpbrk(layout->topic, "/-") == NULL)
        slot->plan = plan_create(layout, self->source_name, self->writer->output.diff);
    if (slot->plan == NULL)
        return false;
    struct line_form form = self->writer->output.form;
    if (form.format == FORMAT_CSV)
        slot->csv = csv_plan_create(layout, slot->plan->shown, self->source_name, form);
    slot->is_bare = form.is_bare;
    slot->is_direct = !slot->plan->nested && !slot->is_bare && slot->csv == NULL;
    return true;
}

static bool apply_bind(struct stream *self, struct slot *slot, struct slice body)
{
    struct outlet *previous = slot->outlet;
    struct layout layout = {0};
    struct codec codec = codec_reader(body);
    layout_code(&codec, &layout);
    bool bound = slot->chunk == NULL && codec_finished(&codec) && plan_slot(self, slot, &layout);
    if (bound)
        slot->outlet = feed_writer_outlet(self->writer, layout.topic, layout_schema_id(&layout));
    /* The older schema's file must come first. */
    if (bound && previous != NULL && previous != slot->outlet)
        outlet_seal(previous);
    layout_free(&layout);
    return bound;
}

static bool apply_chunk_begin(struct stream *self, struct slot *slot, struct slice body)
{
    struct chunk_heading heading = {0};
    struct codec codec = codec_reader(body);
    chunk_heading_code(&codec, &heading);
    bool begun = slot->plan == NULL && codec_finished(&codec) && plan_slot(self, slot, &heading.layout);
    if (begun) {
        struct chunk *chunk = slot->chunk = NEW(struct chunk);
        chunk->number = heading.number;
        chunk->wall = heading.wall;
        slot->outlet = &chunk->outlet;
        outlet_init(slot->outlet, &self->writer->sink, &chunk->batch, heading.layout.topic,
                    layout_schema_id(&heading.layout));
    }
    layout_free(&heading.layout);
    return begun;
}

static void apply_chunk_end(struct stream *self, struct slot *slot)
{
    struct report *report = feed_writer_new_report(self->writer, REPORT_CHUNK);
    report->session = self->progress.session;
    report->chunk = slot->chunk->number;
    report->chunk_wall = slot->chunk->wall;
    feed_writer_queue(self->writer, report, &slot->chunk->batch);
    stream_unbind(self, slot);
}

static bool apply_mark(struct stream *self, struct slice body)
{
    struct stream_mark mark = {0};
    struct codec codec = codec_reader(body);
    stream_mark_code(&codec, &mark);
    if (!codec_finished(&codec)) {
        log_mark_free(&mark.log);
        return false;
    }
    log_mark_free(&self->progress.log);
    if (timestamp_less(self->progress.through, mark.through))
        self->progress.through = mark.through;
    self->progress.log = mark.log;
    self->progress.has_log_mark = true;
    if (mark.barrier != 0) {
        self->progress.barrier = mark.barrier;
        self->writer->cut_wanted = true;
    }
    return true;
}

bool stream_apply(struct stream *self, const uint8_t *record, size_t length)
{
    unsigned kind = record_kind_of(record);
    uint32_t number = record_slot(record);
    while (UNLIKELY(number >= self->slots.count)) {
        if (number >= TABLE_SLOT(TABLES_MAX))
            return false;
        (void)VECTOR_PUSH(self->slots);
    }
    struct slot *slot = &self->slots.items[number];
    if (LIKELY(kind >= RECORD_NEW_ROW && kind <= RECORD_TRUNCATE))
        return apply_change(self, slot, record, length);

    struct slice body = slice_of(record + RECORD_HEADER_SIZE, length - RECORD_HEADER_SIZE);
    if (kind == RECORD_WITNESS && length == WITNESS_RECORD_SIZE) {
        self->progress.witness = (struct witness){load_le64(body.data), load_le64(body.data + 8)};
        return true;
    }
    if (kind > RECORD_CHUNK_BEGIN && slot->chunk == NULL)
        return false;
    switch (kind) {
    case RECORD_CHUNK_ROW:
        return apply_chunk_row(self, slot, body);
    case RECORD_BIND:
        return apply_bind(self, slot, body);
    case RECORD_MARK:
        return apply_mark(self, body);
    case RECORD_CHUNK_BEGIN:
        return apply_chunk_begin(self, slot, body);
    case RECORD_CHUNK_TRUNCATE:
        return write_change(self->bench, slot,
                            &(struct change){.time = {slot->chunk->wall, SCAN_TRUNCATE_LOGICAL}});
    case RECORD_CHUNK_END:
        apply_chunk_end(self, slot);
        return true;
    default:
        return false;
    }
}
