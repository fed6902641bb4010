/* Typed change files. Rows are checked and staged as they came, so they count against the feed's memory as
 * any format's do. Each block of them is encoded when its turn comes in the core's packer. */
#include "dataplane/format/parquet/parquet_format.h"

#include "dataplane/format/parquet/batch.h"
#include "dataplane/format/parquet/typed_json.h"

#define NUMBER 2
#define COUNTER_STAND_INS 0
/* A row group ends when it holds this much, or when all of a core's hold the second. */
#define GROUP_HELD_MAX (16 * MIB)
#define CORE_HELD_MAX (32 * MIB)

struct parquet_scratch {
    struct batch batch;
    size_t held;
};

/* Its rows are staged as records, whose slot is a place in `plans`. */
struct open_file {
    struct recoder recoder; /* first, for open_file_of */
    VECTOR(struct typed_plan *) plans;
    size_t latest; /* the last row's place */
    int64_t scan_wall;
    struct change_heading heading;
    struct buffer partial; /* a record that the next block finishes */
    struct parquet_writer *writer;
    size_t held;
};

const struct option_spec parquet_options[] = {
    {"wide_numeric", OPTION_CHOICE, 0, "string", "string|decimal|double", 0,
     "the type of a numeric with no precision, or more than 38 digits"},
    {0},
};

bool parquet_choose_files(const struct format_request *request, struct format_choice *choice,
                          struct error *error)
{
    enum wide_numeric numeric = WIDE_NUMERIC_STRING;
    bool is_sound = option_fill(parquet_options, request->options, &numeric, error);
    choice->files.settings[PARQUET_SETTING_NUMERIC] = (uint8_t)numeric;
    return is_sound;
}

static bool choose(const struct format_request *request, struct format_choice *choice, struct error *error)
{
    return request->sends_messages
               ? error_set(error, ERROR_USAGE,
                           "format=parquet is for files; leave it out, or write to a folder or to S3")
               : parquet_choose_files(request, choice, error);
}

static const char *describe(const struct file_format *files)
{
    uint8_t numeric = files->settings[PARQUET_SETTING_NUMERIC];
    return numeric == WIDE_NUMERIC_DOUBLE    ? "format=parquet --with wide_numeric=double"
           : numeric == WIDE_NUMERIC_DECIMAL ? "format=parquet --with wide_numeric=decimal"
                                             : "format=parquet --with wide_numeric=string";
}

void *parquet_open_plan(const struct layout *layout, const struct encoding *encoding)
{
    if (encoding->workspace->of_format[NUMBER] == NULL)
        encoding->workspace->of_format[NUMBER] = NEW(struct parquet_scratch);
    struct typed_plan *plan = NEW(struct typed_plan);
    *plan = (struct typed_plan){.users = 1,
                                .origin.source = text_copy(encoding->source_name),
                                .shapes = memory_zeroed(layout->columns.count + 1, sizeof *plan->shapes),
                                .diff = encoding->diff,
                                .numeric = encoding->files->settings[PARQUET_SETTING_NUMERIC],
                                .workspace = encoding->workspace};
    struct codec codec = codec_writer(&plan->encoded_layout);
    layout_code_typed(&codec, (struct layout *)layout);
    codec = codec_reader(buffer_slice(&plan->encoded_layout));
    layout_code_typed(&codec, &plan->origin.layout);
    bool is_sound = codec_finished(&codec);
    for (size_t column = 0; is_sound && column < layout->columns.count; column++)
        is_sound = shape_parse(&plan->shapes[column], layout->columns.items[column].shape);
    if (!is_sound)
        parquet_close_plan(plan);
    return is_sound ? plan : NULL;
}

void parquet_close_plan(void *plan)
{
    struct typed_plan *self = plan;
    if (--self->users > 0)
        return;
    for (size_t column = 0; column < self->origin.layout.columns.count; column++)
        shape_free(&self->shapes[column]);
    free(self->shapes);
    free(self->origin.source);
    layout_free(&self->origin.layout);
    buffer_free(&self->encoded_layout);
    free(self);
}

static void trim(void *scratch)
{
    batch_trim(&((struct parquet_scratch *)scratch)->batch);
}

static struct open_file *open_file_of(struct recoder *recoder)
{
    return (struct open_file *)recoder;
}

static struct parquet_scratch *scratch_of(const struct open_file *self)
{
    return self->plans.items[0]->workspace->of_format[NUMBER];
}

static void set_held(struct open_file *self, size_t held)
{
    scratch_of(self)->held += held - self->held;
    self->held = held;
}

/* Returns what follows the last whole record. */
static struct slice encode_records(struct open_file *self, struct slice records, struct buffer *out)
{
    struct batch *batch = &scratch_of(self)->batch;
    for (size_t length; (length = record_whole_length(records.data, records.data + records.length)) != 0;
         records = slice_after(records, length)) {
        struct raw_row row = {.kind = record_kind_of(records.data)};
        size_t header = self->heading.is_scan ? RECORD_HEADER_SIZE : CHANGE_HEADER_SIZE;
        row.time = self->heading.is_scan
                       ? timestamp_at(self->scan_wall,
                                      row.kind == RECORD_CHUNK_ROW ? SCAN_ROW_LOGICAL : SCAN_TRUNCATE_LOGICAL)
                       : record_time(records.data);
        row.bytes = slice_of(records.data + header, length - header);
        batch_add(batch, self->plans.items[record_slot(records.data)], self->writer, row);
        self->heading.has_truncate |= row.kind == RECORD_TRUNCATE || row.kind == RECORD_CHUNK_TRUNCATE;
        /* So that a scan's other groups can be copied into a table. */
        if (UNLIKELY(row.kind == RECORD_CHUNK_TRUNCATE)) {
            batch_flush(batch);
            parquet_writer_end_group(self->writer, out);
        }
    }
    batch_flush(batch);
    self->plans.items[0]->workspace->counts[NUMBER][COUNTER_STAND_INS] += batch->stand_ins;
    batch->stand_ins = 0;
    return records;
}

/* Returns what follows the record that the last block began. */
static struct slice finish_partial(struct open_file *self, struct slice records, struct buffer *out)
{
    struct buffer *partial = &self->partial;
    while (partial->length > 0 && records.length > 0) {
        size_t missing =
            (partial->length < RECORD_HEADER_SIZE ? RECORD_HEADER_SIZE : record_length(partial->data)) -
            partial->length;
        buffer_reserve(partial, missing);
        buffer_append(partial, records.data, LESSER(missing, records.length));
        records = slice_after(records, LESSER(missing, records.length));
        if (encode_records(self, buffer_slice(partial), out).length > 0)
            continue;
        if (partial->length > BLOCK_SIZE)
            trim(scratch_of(self));
        buffer_free(partial);
    }
    return records;
}

static void finish(struct open_file *self, struct buffer *out)
{
    VECTOR_EACH (plan, self->plans)
        *VECTOR_PUSH(self->heading.origins) = (*plan)->origin;
    char *heading = change_heading_encode(&self->heading);
    VECTOR_FREE(self->heading.origins);
    parquet_writer_set_property(self->writer, CHANGE_HEADING_PROPERTY, heading);
    free(heading);
    parquet_writer_finish(self->writer, out);
}

static void recode(struct recoder *recoder, struct compressor *compressor, struct packing packing)
{
    struct open_file *self = open_file_of(recoder);
    if (self->writer == NULL) {
        const struct typed_plan *plan = self->plans.items[0];
        struct parquet_field schema = change_schema_of(&plan->origin.layout, plan->diff, plan->numeric);
        self->writer = parquet_writer_create(&schema, packing.file->compression, compressor);
        parquet_field_free(&schema);
    }
    struct slice rest =
        encode_records(self, finish_partial(self, packing.rows, packing.carried), packing.carried);
    buffer_append(&self->partial, rest.data, rest.length);
    set_held(self, parquet_writer_held(self->writer));
    if (packing.last) {
        finish(self, packing.carried);
    } else if (self->held > GROUP_HELD_MAX || scratch_of(self)->held > CORE_HELD_MAX) {
        parquet_writer_end_group(self->writer, packing.carried);
        set_held(self, 0);
    }
}

static void destroy(struct recoder *recoder)
{
    struct open_file *self = open_file_of(recoder);
    set_held(self, 0);
    parquet_writer_destroy(self->writer);
    VECTOR_EACH (plan, self->plans)
        parquet_close_plan(*plan);
    VECTOR_FREE(self->plans);
    buffer_free(&self->partial);
    free(self);
}

/* A file has one layout of each source. False if it has another of this one. */
static bool adopt_plan(struct open_file *self, struct typed_plan *plan)
{
    size_t place = 0;
    while (place < self->plans.count &&
           strcmp(self->plans.items[place]->origin.source, plan->origin.source) != 0)
        place++;
    struct typed_plan *old = place < self->plans.count ? self->plans.items[place] : NULL;
    if (old != NULL && old != plan &&
        !slice_equal(buffer_slice(&old->encoded_layout), buffer_slice(&plan->encoded_layout)))
        return false;
    plan->users++;
    if (old != NULL)
        parquet_close_plan(old);
    else
        (void)VECTOR_PUSH(self->plans);
    self->plans.items[self->latest = place] = plan;
    return true;
}

static struct open_file *file_for(const struct encoder *encoder)
{
    struct file_writer *writer = encoder->file;
    struct open_file *self = writer->file != NULL ? open_file_of(writer->file->recoder) : NULL;
    if (LIKELY(self != NULL &&
               (self->plans.items[self->latest] == encoder->plan || adopt_plan(self, encoder->plan))))
        return self;
    file_writer_seal(writer);
    file_writer_make_room(writer, CHANGE_HEADER_SIZE);
    self = NEW(struct open_file);
    *self = (struct open_file){
        .recoder = {recode, destroy}, .scan_wall = encoder->scan_wall, .heading.is_scan = encoder->is_scan};
    writer->file->recoder = &self->recoder;
    adopt_plan(self, encoder->plan);
    return self;
}

/* As line_split would find, but without splitting it. */
static inline bool line_has_columns(struct slice line, size_t columns)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    size_t tabs = 0;
    size_t done = 0;
    for (; done + 8 <= line.length; done += 8) {
        uint64_t word = load_le64(line.data + done) ^ '\t' * ones;
        tabs += (~(((word & 0x7f * ones) + 0x7f * ones) | word) >> 7 & ones) * ones >> 56;
    }
    for (; done < line.length; done++)
        tabs += line.data[done] == '\t';
    return line.length > 0 && line.data[line.length - 1] == '\n' &&
           (columns > 0 ? tabs + 1 == columns : line.length == 1);
}

static inline __attribute__((always_inline)) bool write_row(const struct encoder *encoder,
                                                            struct workspace *workspace, struct raw_row row)
{
    struct change change;
    if (row.kind == RECORD_CHUNK_ROW ? !line_has_columns(row.bytes, encoder->columns)
                                     : !raw_row_split(row, encoder->columns, workspace, &change))
        return false;
    size_t place = file_for(encoder)->latest;
    size_t header = encoder->is_scan ? RECORD_HEADER_SIZE : CHANGE_HEADER_SIZE;
    size_t length = header + row.bytes.length;
    uint8_t start[CHANGE_HEADER_SIZE];
    uint8_t *out = length <= FILE_RESERVE_MAX ? file_writer_reserve(encoder->file, length) : start;
    record_write_header(out, length, row.kind, (uint32_t)place);
    record_write_time(out, row.time);
    workspace_count(workspace, length);
    if (LIKELY(out != start)) {
        memcpy(out + header, row.bytes.data, row.bytes.length);
        file_writer_commit(encoder->file, length);
    } else {
        file_writer_put(encoder->file, slice_of(start, header));
        file_writer_append(encoder->file, row.bytes);
    }
    return true;
}

bool parquet_append(struct run *run)
{
    return run_each(run, write_row);
}

const struct format parquet_format = {
    .name = "parquet",
    .number = NUMBER,
    .suffix = ".parquet",
    .help = "parquet has typed columns",
    .options = parquet_options,
    .deletes_by_value = true,
    .counters = {[COUNTER_STAND_INS] = "format_parquet_stand_ins"},
    .choose = choose,
    .describe = describe,
    .reader = {.is_text = true, .has_changes = true, .open_lines = change_lines_open},
    .trim = trim,
    PARQUET_ENCODING,
};
