#include "control/sinks/tables/rewrite.h"

#include "control/sinks/tables/data_reader.h"
#include "drivers/system/clock.h"

#define ROWS_BETWEEN_CLOCKS 1024

struct input {
    uint64_t first;             /* the number of its first row */
    roaring_bitmap_t *left_out; /* its deleted rows, when the rewrite began */
};

struct rewrite {
    struct open_table *table;
    uint64_t columns_version;
    const struct mapping *mapping;
    VECTOR(struct input) inputs;
    size_t next_input;
    uint32_t position;
    struct data_reader *reader; /* of that input, or NULL */
    struct data_writer *writer;
};

struct rewrite *rewrite_begin(struct open_table *table, struct data_files files, int64_t wall,
                              struct error *error)
{
    const struct table_columns *columns = &table->state->columns;
    VECTOR_EACH (file, files)
        if (!file_set_load_deletes(&table->files, *file, error))
            return NULL;
    struct rewrite *self = NEW(struct rewrite);
    *self = (struct rewrite){.table = table,
                             .columns_version = columns->version,
                             .mapping = columns_mapping_before(columns, files.items[0]->source, wall)};
    VECTOR_EACH (file, files)
        *VECTOR_PUSH(self->inputs) = (struct input){(*file)->first, roaring_bitmap_copy((*file)->deleted)};
    self->writer = data_writer_open(table->context, table->iceberg,
                                    &(struct projection){.columns = columns, .mapping = self->mapping},
                                    iceberg_table_has_vectors(table->iceberg));
    return self;
}

bool rewrite_is_valid(const struct rewrite *self)
{
    VECTOR_EACH (input, self->inputs)
        if (file_set_find(&self->table->files, input->first) == NULL)
            return false;
    return self->columns_version == self->table->state->columns.version;
}

/* A row that has never been moved has its lineage from its file, unless that is still to be committed. */
static bool copy_row(struct rewrite *self, const struct iceberg_file *committed, struct error *error)
{
    if (!data_reader_read(self->reader, self->position, error))
        return false;
    struct lineage lineage = self->reader->lineage;
    uint8_t row_id[sizeof(int64_t)];
    uint8_t sequence_number[sizeof(int64_t)];
    if (committed != NULL && committed->first_row_id >= 0) {
        store_le64(row_id, (uint64_t)committed->first_row_id + self->position);
        store_le64(sequence_number, (uint64_t)committed->sequence_number);
        if (parquet_is_null(lineage.row_id))
            lineage.row_id = slice_of(row_id, sizeof row_id);
        if (parquet_is_null(lineage.sequence_number))
            lineage.sequence_number = slice_of(sequence_number, sizeof sequence_number);
    }
    return data_writer_put(self->writer, self->reader->row, lineage, error);
}

static bool copy_some(struct rewrite *self, struct error *error)
{
    struct open_table *table = self->table;
    const struct input *input = &self->inputs.items[self->next_input];
    const struct data_file *file = file_set_find(&table->files, input->first);
    const struct iceberg_file *committed =
        file->added == NULL ? file_set_describe(&table->files, file) : NULL;
    struct data_request request = {&table->state->columns, self->mapping, NULL};
    if (self->reader == NULL &&
        (self->reader = data_reader_open(&table->files, file, request, error)) == NULL)
        return false;
    for (uint64_t end = LESSER(self->position + ROWS_BETWEEN_CLOCKS, file->rows); self->position < end;
         self->position++)
        if (!roaring_bitmap_contains(input->left_out, self->position) && !copy_row(self, committed, error))
            return false;
    if (self->position == file->rows) {
        data_reader_close(self->reader);
        self->reader = NULL;
        self->position = 0;
        self->next_input++;
    }
    return stage_goes_on(table->context, 0, error);
}

/* `start` is the new number of the first row that was copied from the file. */
static void carry_deletes_over(struct file_set *files, const struct data_file *file,
                               const struct input *input, uint64_t start)
{
    roaring_bitmap_t *since = roaring_bitmap_andnot(file->deleted, input->left_out);
    roaring_uint32_iterator_t *each = roaring_create_iterator(since);
    for (; each->has_value; roaring_advance_uint32_iterator(each))
        file_set_delete(files, start + each->current_value -
                                   roaring_bitmap_rank(input->left_out, each->current_value));
    roaring_free_uint32_iterator(each);
    roaring_bitmap_free(since);
}

static bool replace_inputs(struct rewrite *self, struct error *error)
{
    struct file_set *files = &self->table->files;
    struct iceberg_file *written = data_writer_finish(self->writer, error);
    if (written == NULL)
        return false;
    uint64_t start = file_set_add(files, written)->first;
    VECTOR_EACH (input, self->inputs) {
        struct data_file *file = file_set_find(files, input->first);
        carry_deletes_over(files, file, input, start);
        start += file->rows - roaring_bitmap_get_cardinality(input->left_out);
        file->is_removed = true;
    }
    return true;
}

bool rewrite_run(struct rewrite *self, int64_t deadline_ns, bool *is_done, struct error *error)
{
    do {
        if (!copy_some(self, error))
            return false;
        *is_done = self->next_input == self->inputs.count;
    } while (!*is_done && clock_steady_ns() < deadline_ns);
    return !*is_done || replace_inputs(self, error);
}

const char *rewrite_path(const struct rewrite *self)
{
    return self->writer->path;
}

uint64_t rewrite_bytes(const struct rewrite *self)
{
    return parquet_writer_size(self->writer->parquet);
}

void rewrite_close(struct rewrite *self)
{
    if (self == NULL)
        return;
    data_reader_close(self->reader);
    data_writer_close(self->writer);
    VECTOR_EACH (input, self->inputs)
        roaring_bitmap_free(input->left_out);
    VECTOR_FREE(self->inputs);
    free(self);
}
