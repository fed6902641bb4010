#include "drivers/parquet/writer.h"

#include "drivers/parquet/chunk_writer.h"
#include "drivers/parquet/value.h"

struct parquet_writer {
    struct parquet_footer footer;
    struct leaves leaves;
    size_t *first_leaves; /* by top-level field, and one more */
    struct chunk_writer *chunks;
    struct page_maker maker;
    struct buffer indexes; /* until the file ends, a chunk's index_offset counts from their start */
    uint64_t size;
};

struct parquet_writer *parquet_writer_create(const struct parquet_field *schema, enum compression compression,
                                             struct compressor *compressor)
{
    INVARIANT(schema->children.count > 0);
    struct parquet_writer *self = NEW(struct parquet_writer);
    self->footer.schema = parquet_field_copy(schema);
    self->maker = (struct page_maker){.compression = compression, .compressor = compressor};
    self->first_leaves = memory_zeroed(schema->children.count + 1, sizeof *self->first_leaves);
    for (size_t field = 0; field < schema->children.count; field++) {
        leaves_add(&self->leaves, &self->footer.schema.children.items[field]);
        self->first_leaves[field + 1] = self->leaves.count;
    }
    self->chunks = memory_zeroed(self->leaves.count, sizeof *self->chunks);
    for (size_t leaf = 0; leaf < self->leaves.count; leaf++)
        chunk_writer_init(&self->chunks[leaf], &self->leaves.items[leaf], &self->maker);
    return self;
}

void parquet_writer_destroy(struct parquet_writer *self)
{
    if (self == NULL)
        return;
    for (size_t leaf = 0; leaf < self->leaves.count; leaf++)
        chunk_writer_free(&self->chunks[leaf]);
    free(self->chunks);
    free(self->first_leaves);
    VECTOR_FREE(self->leaves);
    buffer_free(&self->maker.contents);
    buffer_free(&self->indexes);
    parquet_footer_free(&self->footer);
    free(self);
}

/* Divides a value among its field's leaves, which start at `chunk`. Returns the leaf after them. */
static struct chunk_writer *shred(const struct parquet_field *field, struct chunk_writer *chunk,
                                  struct slice value, struct levels levels)
{
    bool is_repeated = repeated_group_of(field) != NULL;
    INVARIANT(!parquet_is_null(value) || !field->is_required);
    levels.definition += !parquet_is_null(value) && !field->is_required;
    if (field->children.count == 0) {
        chunk_writer_add(chunk, value, levels);
        return chunk + 1;
    }
    if (value.length == 0) {
        for (size_t left = parquet_field_leaves(field); left > 0; left--)
            chunk_writer_add(chunk++, PARQUET_NULL, levels);
        return chunk;
    }
    levels.definition += is_repeated;
    struct chunk_writer *next;
    do {
        next = chunk;
        VECTOR_EACH (child, field->children) {
            struct slice item;
            INVARIANT(parquet_item_take(&value, &item));
            next = shred(child, next, item, levels);
        }
        levels.repetition = 1;
    } while (is_repeated && value.length > 0);
    return next;
}

static void put_nested(struct parquet_writer *self, size_t field, struct slice value)
{
    struct chunk_writer *chunk = &self->chunks[self->first_leaves[field]];
    struct chunk_writer *end =
        shred(&self->footer.schema.children.items[field], chunk, value, (struct levels){0});
    for (; chunk < end; chunk++)
        chunk_writer_end_row(chunk);
}

static bool is_nested(const struct parquet_writer *self, size_t field)
{
    return self->footer.schema.children.items[field].children.count > 0;
}

void parquet_writer_repeat(struct parquet_writer *self, size_t field, struct slice value, size_t count)
{
    if (is_nested(self, field) && !parquet_is_null(value))
        for (; count > 0; count--)
            put_nested(self, field, value);
    for (size_t leaf = self->first_leaves[field]; count > 0 && leaf < self->first_leaves[field + 1]; leaf++)
        chunk_writer_repeat(&self->chunks[leaf], value, count);
}

void parquet_writer_put(struct parquet_writer *self, size_t field, const struct slice *values, size_t count)
{
    if (!is_nested(self, field)) {
        chunk_writer_put(&self->chunks[self->first_leaves[field]], values, count);
        return;
    }
    for (size_t index = 0, run; index < count; index += run) {
        run = 1;
        while (parquet_is_null(values[index]) && index + run < count && parquet_is_null(values[index + run]))
            run++;
        parquet_writer_repeat(self, field, values[index], run);
    }
}

void parquet_writer_put_row(struct parquet_writer *self, const struct slice *values)
{
    for (size_t field = 0; field < self->footer.schema.children.count; field++)
        parquet_writer_put(self, field, &values[field], 1);
}

size_t parquet_writer_held(const struct parquet_writer *self)
{
    size_t held = 0;
    for (size_t leaf = 0; leaf < self->leaves.count; leaf++)
        held += chunk_writer_held(&self->chunks[leaf]);
    return held;
}

static void begin_file(struct parquet_writer *self, struct buffer *out)
{
    if (self->size == 0)
        buffer_append(out, PARQUET_MAGIC, self->size = PARQUET_MAGIC_SIZE);
}

static struct parquet_chunk *begin_group(struct parquet_writer *self, uint64_t rows, struct buffer *out)
{
    begin_file(self, out);
    struct parquet_chunk *chunks = memory_zeroed(self->leaves.count, sizeof *chunks);
    *VECTOR_PUSH(self->footer.groups) = (struct parquet_group){self->footer.rows, rows, chunks};
    self->footer.rows += rows;
    return chunks;
}

/* For a chunk that has just been appended. It frees the index. */
static void place_chunk(struct parquet_writer *self, struct parquet_chunk *chunk, struct page_index *index)
{
    chunk->offset = self->size;
    self->size += chunk->statistics.size;
    chunk->index_offset = self->indexes.length;
    page_index_encode(index, chunk->offset, &self->indexes);
    chunk->index_size = (uint32_t)(self->indexes.length - chunk->index_offset);
    VECTOR_FREE(*index);
}

static uint64_t rows_in(const struct chunk_writer *chunk)
{
    return chunk->rows + chunk->page_rows;
}

static void end_chunk(struct parquet_writer *self, size_t leaf, struct buffer *out)
{
    struct parquet_group *group = &self->footer.groups.items[self->footer.groups.count - 1];
    struct page_index index;
    INVARIANT(rows_in(&self->chunks[leaf]) == group->rows);
    group->chunks[leaf] = chunk_writer_end(&self->chunks[leaf], &index, out);
    place_chunk(self, &group->chunks[leaf], &index);
}

void parquet_writer_end_group(struct parquet_writer *self, struct buffer *out)
{
    if (rows_in(self->chunks) == 0)
        return;
    begin_group(self, rows_in(self->chunks), out);
    for (size_t leaf = 0; leaf < self->leaves.count; leaf++)
        end_chunk(self, leaf, out);
    buffer_free(&self->maker.contents);
}

/* So that damage is not copied into a file that seems new. */
static bool pages_are_sound(const struct parquet_chunk *chunk, const struct page_index *index,
                            const uint8_t *bytes)
{
    struct page page;
    bool is_sound = chunk->dictionary_size == 0 || page_parse(&page, slice_of(bytes, chunk->dictionary_size));
    VECTOR_EACH (location, *index)
        is_sound &= page_parse(&page, slice_of(bytes + location->offset, location->size));
    return is_sound;
}

static bool copy_chunk(struct parquet_writer *self, const struct parquet_reader *reader,
                       struct parquet_chunk *chunk, uint64_t rows, struct buffer *out, struct error *error)
{
    struct page_index index = {0};
    size_t start = out->length;
    bool is_copied =
        page_index_read(&index, reader, chunk, rows, error) &&
        parquet_reader_fetch(reader, chunk->offset, chunk->statistics.size, out, error) &&
        (pages_are_sound(chunk, &index, out->data + start) || parquet_reader_refuse(reader, "a page", error));
    place_chunk(self, chunk, &index);
    return is_copied;
}

bool parquet_writer_copy_group(struct parquet_writer *self, struct parquet_reader *reader, size_t group,
                               const int *from, struct buffer *out, struct error *error)
{
    const struct parquet_field *theirs = &reader->footer.schema;
    const struct parquet_group *source = &reader->footer.groups.items[group];
    parquet_writer_end_group(self, out);
    struct parquet_chunk *chunks = begin_group(self, source->rows, out);
    for (size_t field = 0; field < self->footer.schema.children.count; field++) {
        size_t leaf = self->first_leaves[field];
        if (from[field] < 0) {
            parquet_writer_repeat(self, field, PARQUET_NULL, source->rows);
            for (; leaf < self->first_leaves[field + 1]; leaf++)
                end_chunk(self, leaf, out);
            continue;
        }
        INVARIANT(parquet_field_same_type(&theirs->children.items[from[field]],
                                          &self->footer.schema.children.items[field]));
        const struct parquet_chunk *chunk =
            &source->chunks[parquet_field_first_leaf(theirs, (size_t)from[field])];
        for (; leaf < self->first_leaves[field + 1]; leaf++) {
            chunks[leaf] = *chunk++;
            if (!copy_chunk(self, reader, &chunks[leaf], source->rows, out, error))
                return false;
        }
    }
    return true;
}

void parquet_writer_set_property(struct parquet_writer *self, const char *key, const char *value)
{
    INVARIANT(parquet_footer_property(&self->footer, key) == NULL);
    *VECTOR_PUSH(self->footer.properties) = (struct parquet_property){text_copy(key), text_copy(value)};
}

void parquet_writer_finish(struct parquet_writer *self, struct buffer *out)
{
    parquet_writer_end_group(self, out);
    begin_file(self, out);
    VECTOR_EACH (group, self->footer.groups)
        for (size_t leaf = 0; leaf < self->leaves.count; leaf++)
            group->chunks[leaf].index_offset += self->size;
    size_t start = out->length;
    buffer_append(out, self->indexes.data, self->indexes.length);
    parquet_footer_encode(&self->footer, out);
    uint8_t length[4];
    store_le32(length, (uint32_t)(out->length - start - self->indexes.length));
    buffer_append(out, length, sizeof length);
    buffer_append(out, PARQUET_MAGIC, PARQUET_MAGIC_SIZE);
    self->size += out->length - start;
}

const struct parquet_footer *parquet_writer_footer(const struct parquet_writer *self)
{
    return &self->footer;
}

uint64_t parquet_writer_size(const struct parquet_writer *self)
{
    return self->size;
}
