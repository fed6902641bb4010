#include "control/iceberg/file.h"

#include "drivers/parquet/value.h"
#include "frontier/base/utf8.h"

static struct parquet_bound bound_of(struct slice value)
{
    struct parquet_bound bound = {.is_known = true, .length = (uint8_t)value.length};
    memcpy(bound.bytes, value.data, value.length);
    return bound;
}

/* Parquet's form is Iceberg's, except that a decimal is big-endian in the fewest bytes. */
static struct parquet_bound to_iceberg(const struct parquet_field *leaf, const struct parquet_bound *bound)
{
    if (!bound->is_known || (leaf->type == PARQUET_STRING && !utf8_is_valid(parquet_bound_value(bound))))
        return (struct parquet_bound){0};
    if (leaf->type != PARQUET_DECIMAL)
        return *bound;
    unsigned __int128 unscaled = (unsigned __int128)parquet_decimal_load(leaf, parquet_bound_value(bound));
    uint8_t bytes[sizeof unscaled];
    store_be64(bytes, (uint64_t)(unscaled >> 64));
    store_be64(bytes + 8, (uint64_t)unscaled);
    size_t skipped = 0;
    while (skipped + 1 < sizeof bytes && bytes[skipped] == (bytes[skipped + 1] < 0x80 ? 0 : 0xff))
        skipped++;
    return bound_of(slice_after(slice_of(bytes, sizeof bytes), skipped));
}

static struct parquet_bound from_iceberg(const struct parquet_field *leaf, const struct parquet_bound *bound)
{
    size_t width = parquet_field_width(leaf);
    struct parquet_bound value = {.is_known = true, .length = (uint8_t)width};
    if (!bound->is_known || width == 0)
        return *bound;
    if (leaf->type == PARQUET_DECIMAL && bound->length >= 1 && bound->length <= sizeof(__int128)) {
        unsigned __int128 unscaled = bound->bytes[0] < 0x80 ? 0 : ~(unsigned __int128)0;
        for (size_t index = 0; index < bound->length; index++)
            unscaled = unscaled << 8 | bound->bytes[index];
        parquet_decimal_store(leaf, (__int128)unscaled, value.bytes);
    } else if (bound->length == 4 && (leaf->type == PARQUET_LONG || leaf->type == PARQUET_DOUBLE)) {
        struct parquet_field narrow = {.type = leaf->type == PARQUET_LONG ? PARQUET_INT : PARQUET_FLOAT};
        struct buffer scratch = {0};
        value = bound_of(parquet_value_widen(&narrow, leaf, parquet_bound_value(bound), &scratch));
        buffer_free(&scratch);
    } else {
        value = bound->length == width ? *bound : (struct parquet_bound){0};
    }
    return value;
}

static void add_metrics(struct iceberg_file *file, const struct parquet_footer *footer,
                        const struct parquet_field *parent, size_t leaf)
{
    VECTOR_EACH (field, parent->children) {
        if (field->type == PARQUET_STRUCT) {
            add_metrics(file, footer, field, leaf);
        } else if (field->children.count == 0 && field->id > 0) {
            struct parquet_statistics found = parquet_footer_statistics(footer, leaf);
            *VECTOR_PUSH(file->metrics) =
                (struct iceberg_metrics){field->id, (int64_t)found.values, (int64_t)found.nulls,
                                         to_iceberg(field, &found.least), to_iceberg(field, &found.greatest)};
        }
        leaf += parquet_field_leaves(field);
    }
}

struct iceberg_file *iceberg_file_describe(const char *path, const char *partition,
                                           const struct parquet_footer *footer, uint64_t bytes)
{
    struct iceberg_file *file = NEW(struct iceberg_file);
    *file = (struct iceberg_file){.path = text_copy(path),
                                  .partition = partition != NULL ? text_copy(partition) : NULL,
                                  .rows = (int64_t)footer->rows,
                                  .bytes = (int64_t)bytes,
                                  .first_row_id = -1};
    add_metrics(file, footer, &footer->schema, 0);
    VECTOR_EACH (group, footer->groups) {
        uint64_t start = UINT64_MAX;
        for (size_t leaf = 0, leaves = parquet_field_leaves(&footer->schema); leaf < leaves; leaf++)
            start = LESSER(start, group->chunks[leaf].offset);
        *VECTOR_PUSH(file->splits) = (int64_t)start;
    }
    return file;
}

void iceberg_file_bounds(const struct iceberg_file *file, const struct parquet_field *leaf,
                         struct parquet_bound *least, struct parquet_bound *greatest)
{
    *least = *greatest = (struct parquet_bound){0};
    VECTOR_EACH (metrics, file->metrics)
        if (metrics->id == leaf->id) {
            *least = from_iceberg(leaf, &metrics->lower);
            *greatest = from_iceberg(leaf, &metrics->upper);
        }
}

bool iceberg_file_widen_bounds(struct iceberg_file *file, const struct parquet_field *schema)
{
    bool has_changed = false;
    VECTOR_EACH (field, schema->children) {
        has_changed |= field->type == PARQUET_STRUCT && iceberg_file_widen_bounds(file, field);
        if (field->type != PARQUET_LONG && field->type != PARQUET_DOUBLE)
            continue;
        VECTOR_EACH (metrics, file->metrics)
            if (metrics->id == field->id && (metrics->lower.length == 4 || metrics->upper.length == 4)) {
                metrics->lower = from_iceberg(field, &metrics->lower);
                metrics->upper = from_iceberg(field, &metrics->upper);
                has_changed = true;
            }
    }
    return has_changed;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(struct iceberg_file *const *)a)->path, (*(struct iceberg_file *const *)b)->path);
}

struct iceberg_file *iceberg_files_find(const struct iceberg_files *files, const char *path)
{
    const struct iceberg_file *wanted = &(struct iceberg_file){.path = (char *)path};
    struct iceberg_file **found =
        files->count > 0 ? bsearch(&wanted, files->items, files->count, VECTOR_ITEM(*files), compare_paths)
                         : NULL;
    return found != NULL ? *found : NULL;
}

void iceberg_files_sort(struct iceberg_files *files)
{
    VECTOR_SORT(*files, compare_paths);
}

void iceberg_file_free(struct iceberg_file *file)
{
    if (file == NULL)
        return;
    free(file->path);
    free(file->partition);
    free(file->data_path);
    VECTOR_FREE(file->metrics);
    VECTOR_FREE(file->splits);
    free(file);
}

void iceberg_files_free(struct iceberg_files *files)
{
    VECTOR_EACH (file, *files)
        iceberg_file_free(*file);
    VECTOR_FREE(*files);
}

struct stored_input {
    struct store *store;
    char *path;
    struct buffer bytes;
};

static bool read_stored(void *context, uint64_t offset, size_t length, uint8_t *out, struct error *error)
{
    struct stored_input *self = context;
    bool done = store_read(self->store, self->path, offset, length, &self->bytes, error);
    if (done && length > 0)
        memcpy(out, self->bytes.data, length);
    buffer_free(&self->bytes);
    return done;
}

static void stored_input_free(struct stored_input *self)
{
    free(self->path);
    free(self);
}

struct parquet_reader *iceberg_reader_open(struct store *store, const char *path, uint64_t bytes,
                                           struct error *error)
{
    struct stored_input *input = NEW(struct stored_input);
    *input = (struct stored_input){.store = store, .path = text_copy(path)};
    char *name = text_format("%s/%s", store_uri(store), path);
    struct parquet_reader *reader =
        parquet_reader_open((struct parquet_input){name, bytes, read_stored, input}, error);
    if (reader == NULL)
        stored_input_free(input);
    free(name);
    return reader;
}

void iceberg_reader_close(struct parquet_reader *reader)
{
    if (reader == NULL)
        return;
    struct stored_input *input = reader->input.context;
    parquet_reader_close(reader);
    stored_input_free(input);
}
