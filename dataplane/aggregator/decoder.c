#include "dataplane/aggregator/decoder.h"

#define OPEN_FILES_IN_CACHE 64

/* A scan's chunk has files of its own, which are reported together. */
struct chunk {
    struct file_writer file; /* first, for chunk_of */
    struct sealed_files sealed;
    uint64_t number;
};

static struct chunk *chunk_of(const struct encoder *encoder)
{
    return encoder->is_scan ? (struct chunk *)encoder->file : NULL;
}

void decoder_init(struct decoder *self, const struct command *open, struct feed_writer *writer,
                  struct workspace *workspace)
{
    *self = (struct decoder){.writer = writer,
                             .workspace = workspace,
                             .source_name = text_copy(open->text),
                             .progress.session = open->session};
}

static void unbind(struct decoder *self, struct encoder *encoder)
{
    struct chunk *chunk = chunk_of(encoder);
    if (chunk != NULL) {
        file_writer_free(&chunk->file);
        staging_discard(&self->writer->staging, &chunk->sealed);
        free(chunk);
    }
    if (encoder->plan != NULL)
        self->writer->format->close(encoder->plan);
    *encoder = (struct encoder){0};
}

void decoder_free(struct decoder *self)
{
    VECTOR_EACH (encoder, self->encoders)
        unbind(self, encoder);
    VECTOR_FREE(self->encoders);
    log_mark_free(&self->progress.log);
    free(self->source_name);
}

void decoder_report(struct decoder *self, struct report *cut)
{
    if (self->progress.to_offset > self->progress.from_offset || self->progress.closed) {
        struct stream_progress *copy = VECTOR_PUSH(cut->streams);
        *copy = self->progress;
        copy->log = (struct log_mark){0};
        log_mark_assign(&copy->log, &self->progress.log);
    }
    self->progress.from_offset = self->progress.to_offset;
}

/* A topic becomes part of a file's name. */
static bool open_encoder(struct decoder *self, struct encoder *encoder, const struct layout *layout)
{
    const struct feed_writer *writer = self->writer;
    unbind(self, encoder);
    if (layout->topic[0] == '\0' || strpbrk(layout->topic, "/-") != NULL ||
        (writer->format->needs_types && !layout_has_types(layout)))
        return false;
    struct encoding encoding = {&writer->output.format, self->source_name, writer->output.diff,
                                self->workspace};
    *encoder = (struct encoder){.plan = writer->format->open(layout, &encoding),
                                .columns = (uint32_t)layout->columns.count};
    return encoder->plan != NULL;
}

static uint64_t schema_id(const struct decoder *self, const struct layout *layout)
{
    return self->writer->format->needs_types ? layout_typed_schema_id(layout) : layout_schema_id(layout);
}

static bool apply_bind(struct decoder *self, struct encoder *encoder, struct slice body)
{
    struct file_writer *previous = encoder->file;
    struct layout layout = {0};
    struct codec codec = codec_reader(body);
    layout_code_typed(&codec, &layout);
    bool bound = !encoder->is_scan && codec_finished(&codec) && open_encoder(self, encoder, &layout);
    if (bound)
        encoder->file = feed_writer_file(self->writer, layout.topic, schema_id(self, &layout));
    /* The older schema's file must come first. */
    if (bound && previous != NULL && previous != encoder->file)
        file_writer_seal(previous);
    layout_free(&layout);
    return bound;
}

static bool apply_chunk_begin(struct decoder *self, struct encoder *encoder, struct slice body)
{
    struct chunk_heading heading = {0};
    struct codec codec = codec_reader(body);
    chunk_heading_code(&codec, &heading);
    bool begun =
        encoder->plan == NULL && codec_finished(&codec) && open_encoder(self, encoder, &heading.layout);
    if (begun) {
        struct chunk *chunk = NEW(struct chunk);
        chunk->number = heading.number;
        encoder->is_scan = true;
        encoder->scan_wall = heading.wall;
        encoder->file = &chunk->file;
        file_writer_init(&chunk->file, &self->writer->staging, &chunk->sealed, heading.layout.topic,
                         schema_id(self, &heading.layout));
    }
    layout_free(&heading.layout);
    return begun;
}

static bool apply_chunk_end(struct decoder *self, struct encoder *encoder)
{
    if (!encoder->is_scan)
        return false;
    struct report *report = feed_writer_new_report(self->writer, REPORT_CHUNK);
    report->session = self->progress.session;
    report->chunk = chunk_of(encoder)->number;
    report->chunk_wall = encoder->scan_wall;
    feed_writer_queue(self->writer, report, &chunk_of(encoder)->sealed);
    unbind(self, encoder);
    return true;
}

static bool apply_chunk_discard(struct decoder *self, struct encoder *encoder)
{
    if (!encoder->is_scan)
        return false;
    unbind(self, encoder);
    return true;
}

static bool apply_mark(struct decoder *self, struct slice body)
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

static bool apply_witness(struct decoder *self, struct slice body)
{
    if (body.length != WITNESS_RECORD_SIZE - RECORD_HEADER_SIZE)
        return false;
    self->progress.witness = (struct witness){load_le64(body.data), load_le64(body.data + 8)};
    return true;
}

/* Any record but a row. */
static bool apply_control(struct decoder *self, const uint8_t *record)
{
    uint32_t slot = record_slot(record);
    if (slot >= TABLE_SLOT(TABLES_MAX))
        return false;
    while (slot >= self->encoders.count)
        (void)VECTOR_PUSH(self->encoders);
    struct encoder *encoder = &self->encoders.items[slot];
    struct slice body = slice_of(record + RECORD_HEADER_SIZE, record_length(record) - RECORD_HEADER_SIZE);
    switch (record_kind_of(record)) {
    case RECORD_BIND:
        return apply_bind(self, encoder, body);
    case RECORD_MARK:
        return apply_mark(self, body);
    case RECORD_CHUNK_BEGIN:
        return apply_chunk_begin(self, encoder, body);
    case RECORD_CHUNK_END:
        return apply_chunk_end(self, encoder);
    case RECORD_CHUNK_DISCARD:
        return apply_chunk_discard(self, encoder);
    case RECORD_WITNESS:
        return apply_witness(self, body);
    default:
        return false;
    }
}

static bool apply_next(struct decoder *self, struct run *run)
{
    if (LIKELY(record_is_row(run->at))) {
        run->through = self->progress.through;
        bool is_sound = self->writer->format->append(run);
        self->progress.through = run->through;
        return is_sound;
    }
    if (run->lookahead != NULL && record_kind_of(run->at) != RECORD_WITNESS)
        lookahead_forget(run->lookahead);
    if (!apply_control(self, run->at))
        return false;
    run->at += record_length(run->at);
    run->encoders = self->encoders.items;
    run->slots = self->encoders.count;
    return true;
}

bool decoder_apply(struct decoder *self, struct slice *records)
{
    const struct feed_writer *writer = self->writer;
    struct run run = {.at = records->data,
                      .end = records->data + records->length,
                      .encoders = self->encoders.items,
                      .slots = self->encoders.count,
                      .workspace = self->workspace};
    struct lookahead lookahead;
    if (writer->staging.open.count > OPEN_FILES_IN_CACHE)
        lookahead_start(run.lookahead = &lookahead, &run);
    bool is_sound = true;
    for (size_t sealed = writer->sealed.count;
         is_sound && writer->sealed.count == sealed && record_whole_length(run.at, run.end) != 0;)
        is_sound = apply_next(self, &run);
    size_t applied = (size_t)(run.at - records->data);
    self->progress.to_offset += applied;
    *records = slice_after(*records, applied);
    return is_sound;
}
