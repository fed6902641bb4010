/* Writes the rows that a batch keeps, a file for each source. Those that take values from stored rows go in
 * the order of those, so that each page is read once, and only one row's values are in memory. */
#include "control/sinks/tables/batch.h"
#include "control/sinks/tables/data_reader.h"

struct output_row {
    uint32_t source;
    uint32_t change;
    uint64_t stored; /* the row that it takes values from, or NO_ROW */
};

/* A source's row while it is put together. The arrays are by column. */
struct assembly {
    struct batch *batch;
    const struct batch_source *source;
    struct slice *row;
    struct slice *texts; /* exact ones */
    bool *is_missing;
    size_t missing;
    bool is_lacking;
    struct slice *older;
    struct buffer exact;
    const struct data_file *file;
    struct data_reader *reader; /* of that file */
};

static struct assembly assembly_open(struct batch *batch, uint32_t source)
{
    const struct mapping *mapping = batch->sources.items[source].mapping;
    return (struct assembly){.batch = batch,
                             .source = &batch->sources.items[source],
                             .row = mapped_row_create(mapping),
                             .texts = mapped_row_create(mapping),
                             .is_missing = memory_zeroed(mapping->columns.count + 1, sizeof(bool)),
                             .older = mapped_row_create(mapping)};
}

static void assembly_close(struct assembly *self)
{
    data_reader_close(self->reader);
    buffer_free(&self->exact);
    free(self->row);
    free(self->texts);
    free(self->is_missing);
    free(self->older);
}

/* Returns which of its values are unchanged, or NULL. */
static const uint8_t *unpack(const struct assembly *self, const struct batched_change *change,
                             struct slice *row)
{
    struct slice items = slice_after(buffer_slice(&self->batch->rows), change->offset);
    struct slice unchanged = PARQUET_NULL;
    for (size_t place = 0; place <= self->source->mapping->columns.count; place++)
        parquet_item_take(&items, &row[place]);
    parquet_item_take(&items, &unchanged);
    return unchanged.data;
}

static void take_missing(struct assembly *self, const struct slice *older, const uint8_t *unchanged)
{
    const struct mapping *mapping = self->source->mapping;
    for (size_t place = 0; place < mapping->columns.count; place++)
        if (self->is_missing[place] && (unchanged == NULL || !unchanged[place])) {
            self->row[place] = older[place];
            self->texts[place] = mapped_row_exact(mapping, older, place);
            self->is_missing[place] = false;
            self->missing--;
        }
}

/* Takes what the batch has of a row. Returns the stored row that has the rest, or NO_ROW. */
static uint64_t fill_from_batch(struct assembly *self, uint32_t place)
{
    self->missing = self->source->mapping->columns.count;
    memset(self->is_missing, true, self->missing);
    self->is_lacking = false;
    uint64_t version = VERSION_OF_CHANGE | place;
    while (self->missing > 0 && version_is_change(version)) {
        const struct batched_change *change = &self->batch->changes.items[version & ~VERSION_OF_CHANGE];
        if (!change->is_delete)
            take_missing(self, self->older, unpack(self, change, self->older));
        self->is_lacking |= change->is_lacking;
        version = change->before;
    }
    return self->missing > 0 ? version : NO_ROW;
}

static bool fill_from_file(struct assembly *self, uint64_t stored, struct error *error)
{
    const struct open_table *table = self->batch->table;
    const struct data_file *file = file_set_find(&table->files, stored);
    if (file != self->file) {
        data_reader_close(self->reader);
        self->file = file;
        self->reader = data_reader_open(
            &table->files, file,
            (struct data_request){&table->state->columns, self->source->mapping, self->source->is_unchanged},
            error);
    }
    if (self->reader == NULL || !data_reader_read(self->reader, stored - file->first, error))
        return false;
    self->is_lacking |= file->lacking != NULL && roaring_bitmap_contains(file->lacking, stored - file->first);
    take_missing(self, self->reader->row, NULL);
    return true;
}

static bool assemble(struct assembly *self, const struct output_row *output, struct error *error)
{
    const struct batched_change *change = &self->batch->changes.items[output->change];
    const struct mapping *mapping = self->source->mapping;
    if (LIKELY(!change->has_unchanged)) {
        unpack(self, change, self->row);
        self->is_lacking = change->is_lacking;
        return true;
    }
    if (fill_from_batch(self, output->change) != NO_ROW && !fill_from_file(self, output->stored, error))
        return false;
    self->is_lacking |= self->missing > 0;
    self->exact.length = 0;
    for (size_t place = 0; place < mapping->columns.count; place++)
        if (self->is_missing[place])
            self->row[place] = PARQUET_NULL;
        else
            exact_map_add(&self->exact, mapping->columns.items[place].name, self->texts[place]);
    self->row[mapping->columns.count] = exact_map_value(&self->exact);
    return true;
}

static void settle_departures(struct batch *self, const struct output_row *outputs,
                              const struct data_file *file)
{
    for (uint64_t position = 0; self->departures.count > 0 && position < file->rows; position++) {
        if (!self->changes.items[outputs[position].change].is_departed)
            continue;
        file_set_delete(&self->table->files, file->first + position);
        VECTOR_EACH (departure, self->departures)
            if (departure->version == (VERSION_OF_CHANGE | outputs[position].change))
                departure->version = file->first + position;
    }
}

/* Writes the first of these, as far as they are of one source and fit a file. Returns how many, or 0. */
static size_t write_file(struct batch *self, const struct output_row *outputs, size_t count,
                         struct error *error)
{
    struct open_table *table = self->table;
    struct assembly assembly = assembly_open(self, outputs->source);
    struct projection unlinked = {.columns = &table->state->columns, .mapping = assembly.source->mapping};
    struct data_writer *writer = data_writer_open(table->context, table->iceberg, &unlinked, false);
    roaring_bitmap_t *lacking = roaring_bitmap_create();
    bool is_sound = true;
    size_t done = 0;
    for (; is_sound && done < count && outputs[done].source == outputs->source &&
           parquet_writer_size(writer->parquet) < DATA_FILE_SIZE;
         done++) {
        is_sound = stage_goes_on(table->context, done, error) && assemble(&assembly, &outputs[done], error) &&
                   data_writer_put(writer, assembly.row, (struct lineage){0}, error);
        if (assembly.is_lacking)
            roaring_bitmap_add(lacking, (uint32_t)done);
    }
    struct iceberg_file *written = is_sound ? data_writer_finish(writer, error) : NULL;
    data_writer_close(writer);
    assembly_close(&assembly);
    if (written == NULL) {
        roaring_bitmap_free(lacking);
        return 0;
    }
    struct data_file *file = file_set_add(&table->files, written);
    file->lacking = lacking;
    settle_departures(self, outputs, file);
    return done;
}

/* A departure that outlasts its batch needs its row in a file. */
static void mark_departed(struct batch *self)
{
    VECTOR_EACH (departure, self->departures) {
        if (!version_is_change(departure->version))
            continue;
        departure->version = self->changes.items[departure->version & ~VERSION_OF_CHANGE].before;
        if (version_is_change(departure->version))
            self->changes.items[departure->version & ~VERSION_OF_CHANGE].is_departed = true;
    }
}

static int compare_outputs(const void *a, const void *b)
{
    const struct output_row *first = a;
    const struct output_row *second = b;
    if (first->source != second->source)
        return first->source < second->source ? -1 : 1;
    if (first->stored != second->stored)
        return first->stored < second->stored ? -1 : 1;
    return first->change < second->change ? -1 : first->change > second->change;
}

static void find_stored_rows(struct batch *self, struct output_row *outputs, size_t count)
{
    VECTOR_EACH (source, self->sources) {
        if (source->is_unchanged == NULL)
            continue;
        struct assembly assembly = assembly_open(self, (uint32_t)(source - self->sources.items));
        for (struct output_row *output = outputs; output < outputs + count; output++)
            if (&self->sources.items[output->source] == source &&
                self->changes.items[output->change].has_unchanged)
                output->stored = fill_from_batch(&assembly, output->change);
        assembly_close(&assembly);
    }
}

bool batch_write(struct batch *self, struct error *error)
{
    mark_departed(self);
    VECTOR(struct output_row) outputs = {0};
    VECTOR_EACH (change, self->changes)
        if (change->is_kept || change->is_departed)
            *VECTOR_PUSH(outputs) =
                (struct output_row){change->source, (uint32_t)(change - self->changes.items), NO_ROW};
    find_stored_rows(self, outputs.items, outputs.count);
    if (self->sources.count > 1 || self->sources.items->is_unchanged != NULL)
        VECTOR_SORT(outputs, compare_outputs);
    size_t written = 1;
    for (size_t done = 0; written > 0 && done < outputs.count; done += written)
        written = write_file(self, outputs.items + done, outputs.count - done, error);
    VECTOR_FREE(outputs);
    return written > 0;
}
