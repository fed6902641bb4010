#include "control/iceberg/manifest_entry.h"

#include "control/iceberg/manifest_schema.h"

void manifest_code_path(struct avro *avro, const struct iceberg_metadata *table, char **path)
{
    char *uri = avro->output != NULL ? iceberg_metadata_uri(table, *path) : NULL;
    avro_text(avro, &uri);
    if (avro->output == NULL)
        avro->failed |= (*path = iceberg_metadata_path(table, uri)) == NULL;
    free(uri);
}

static void code_count(struct avro *avro, int64_t *count)
{
    avro_long(avro, count);
    avro->failed |= *count < 0 || *count > ICEBERG_COUNT_MAX;
}

/* The first of a file's maps has every field, and the others have them in the same order. NULL on failure. */
static struct iceberg_metrics *code_id(struct avro *avro, struct iceberg_file *file, size_t *next)
{
    int64_t id = *next < file->metrics.count ? file->metrics.items[*next].id : 0;
    avro_long(avro, &id);
    while (*next < file->metrics.count && file->metrics.items[*next].id != id)
        ++*next;
    avro->failed |= *next == file->metrics.count;
    return avro->failed ? NULL : &file->metrics.items[(*next)++];
}

static size_t begin_list(struct avro *avro, size_t count)
{
    return avro_present(avro, count > 0) ? avro_array_begin(avro, count) : 0;
}

static void code_counts(struct avro *avro, struct iceberg_file *file)
{
    size_t count = begin_list(avro, file->metrics.count);
    for (size_t index = 0; index < count && !avro->failed; index++) {
        struct iceberg_metrics *metrics =
            avro->output != NULL ? &file->metrics.items[index] : VECTOR_PUSH(file->metrics);
        int64_t id = metrics->id;
        avro_long(avro, &id);
        metrics->id = (int32_t)id;
        avro_long(avro, &metrics->values);
    }
    avro_array_end(avro, count);
    count = begin_list(avro, file->metrics.count);
    struct iceberg_metrics *metrics = NULL;
    for (size_t index = 0, next = 0; index < count && (metrics = code_id(avro, file, &next)) != NULL; index++)
        avro_long(avro, &metrics->nulls);
    avro_array_end(avro, count);
}

static struct parquet_bound *bound_in(struct iceberg_metrics *metrics, bool is_upper)
{
    return is_upper ? &metrics->upper : &metrics->lower;
}

static void code_bounds(struct avro *avro, struct iceberg_file *file, bool is_upper)
{
    size_t count = 0;
    VECTOR_EACH (metrics, file->metrics)
        count += bound_in(metrics, is_upper)->is_known;
    count = begin_list(avro, count);
    for (size_t index = 0, next = 0; index < count; index++) {
        while (avro->output != NULL && !bound_in(&file->metrics.items[next], is_upper)->is_known)
            next++;
        struct iceberg_metrics *metrics = code_id(avro, file, &next);
        if (metrics == NULL)
            return;
        struct parquet_bound *bound = bound_in(metrics, is_upper);
        struct slice bytes = slice_of(bound->bytes, bound->length);
        avro_bytes(avro, &bytes);
        bound->is_known = bytes.length <= sizeof bound->bytes;
        bound->length = bound->is_known ? (uint8_t)bytes.length : 0;
        memmove(bound->bytes, bytes.data, bound->length);
    }
    avro_array_end(avro, count);
}

/* By these, older readers see that a delete file has one data file. A shortened one would revive rows. */
static void code_path_bound(struct avro *avro, const struct iceberg_metadata *table,
                            const struct iceberg_file *file)
{
    int64_t id = DELETED_PATH_ID;
    char *path = avro->output != NULL ? text_copy(file->data_path) : NULL;
    avro->failed |= begin_list(avro, 1) != 1;
    avro_long(avro, &id);
    manifest_code_path(avro, table, &path);
    avro_array_end(avro, 1);
    free(path);
}

static void code_splits(struct avro *avro, struct iceberg_file *file)
{
    size_t count = begin_list(avro, file->splits.count);
    for (size_t index = 0; index < count && !avro->failed; index++)
        avro_long(avro, avro->output != NULL ? &file->splits.items[index] : VECTOR_PUSH(file->splits));
    avro_array_end(avro, count);
}

static void code_vector_place(struct avro *avro, int64_t *value)
{
    if (avro_present(avro, *value > 0))
        code_count(avro, value);
}

void manifest_entry_code(struct avro *avro, const struct iceberg_metadata *table,
                         struct manifest_entry *entry)
{
    struct iceberg_file *file = entry->file;
    avro_long(avro, &entry->status);
    avro_optional_long(avro, &entry->snapshot_id);
    /* Of its data, and of the file. A rewrite takes a new number, so they are the same. */
    avro_optional_long(avro, &entry->sequence_number);
    avro_optional_long(avro, &entry->sequence_number);

    int64_t has_deletes = file->data_path != NULL;
    const char *format_name = file->vector_length > 0 ? "PUFFIN" : "PARQUET";
    struct slice format = slice_of(format_name, strlen(format_name));
    avro_long(avro, &has_deletes);
    manifest_code_path(avro, table, &file->path);
    avro_bytes(avro, &format);
    if (table->partition_name != NULL)
        avro_optional_text(avro, &file->partition);
    code_count(avro, &file->rows);
    code_count(avro, &file->bytes);
    code_counts(avro, file);
    for (int is_upper = 0; is_upper <= 1; is_upper++)
        if (has_deletes != 0)
            code_path_bound(avro, table, file);
        else
            code_bounds(avro, file, is_upper);
    code_splits(avro, file);
    if (avro_present(avro, file->data_path != NULL))
        manifest_code_path(avro, table, &file->data_path);
    avro->failed |= has_deletes != (file->data_path != NULL);
    if (table->version >= 3) {
        avro_optional_long(avro, &entry->first_row_id);
        code_vector_place(avro, &file->vector_offset);
        code_vector_place(avro, &file->vector_length);
    }
}
