#include "control/iceberg/manifest.h"

#include <inttypes.h>

#include "control/api/json_fields.h"
#include "control/iceberg/manifest_entry.h"
#include "control/iceberg/manifest_schema.h"

/* Takes the value. */
static void add_to_header(struct text_list *header, const char *name, char *value)
{
    text_list_add(header, name);
    *VECTOR_PUSH(*header) = value;
}

/* Takes all but `out`. */
static void finish_file(char *schema, struct text_list header, const struct iceberg_metadata *table,
                        size_t count, struct buffer records, struct buffer *out)
{
    add_to_header(&header, "format-version", text_format("%d", table->version));
    avro_file_write(schema, &header, count, buffer_slice(&records), out);
    text_list_free(&header);
    buffer_free(&records);
    free(schema);
}

static void widen(char **bound, const char *value, bool is_upper)
{
    if (*bound != NULL && (strcmp(value, *bound) > 0) != is_upper)
        return;
    free(*bound);
    *bound = text_copy(value);
}

static void add_entry(struct manifest *self, struct avro *avro, const struct iceberg_metadata *table,
                      struct iceberg_file *file, enum entry_status status)
{
    struct manifest_entry entry = {status, status == ENTRY_EXISTING ? file->snapshot_id : self->snapshot_id,
                                   file->sequence_number, file->first_row_id, file};
    if (status == ENTRY_ADDED) {
        entry.sequence_number = entry.first_row_id = -1; /* they are inherited */
        file->first_row_id = self->first_row_id < 0 ? -1 : self->first_row_id + self->row_counts[ENTRY_ADDED];
    }
    manifest_entry_code(avro, table, &entry);
    self->file_counts[status]++;
    self->row_counts[status] += file->rows;
    if (status != ENTRY_DELETED)
        self->least_sequence_number = LESSER(self->least_sequence_number, file->sequence_number);
    self->has_null_partition |= file->partition == NULL;
    if (file->partition != NULL) {
        widen(&self->least_partition, file->partition, false);
        widen(&self->greatest_partition, file->partition, true);
    }
}

void manifest_encode(struct manifest *self, const struct iceberg_files *removed,
                     const struct iceberg_metadata *table, const json_t *schema, struct buffer *out)
{
    struct buffer records = {0};
    struct avro avro = {.output = &records};
    self->least_sequence_number = self->sequence_number;
    VECTOR_EACH (file, self->files)
        add_entry(self, &avro, table, *file,
                  (*file)->snapshot_id == self->snapshot_id ? ENTRY_ADDED : ENTRY_EXISTING);
    VECTOR_EACH (file, *removed)
        add_entry(self, &avro, table, *file, ENTRY_DELETED);
    INVARIANT(!avro.failed);
    struct text_list header = {0};
    add_to_header(&header, "schema", json_dumps(schema, JSON_COMPACT));
    add_to_header(&header, "schema-id", text_format("%" PRId64, field_integer(schema, "schema-id")));
    add_to_header(&header, "partition-spec",
                  json_dumps(json_object_get(table->spec, "fields"), JSON_COMPACT));
    add_to_header(&header, "partition-spec-id",
                  text_format("%" PRId64, field_integer(table->spec, "spec-id")));
    add_to_header(&header, "content", text_copy(self->has_deletes ? "deletes" : "data"));
    size_t start = out->length;
    finish_file(manifest_schema(table), header, table, self->files.count + removed->count, records, out);
    self->bytes = (int64_t)(out->length - start);
}

/* Takes the schema. */
static enum avro_file open_file(struct slice bytes, char *schema, struct avro *records, size_t *count)
{
    enum avro_file result = avro_file_open(bytes, schema, records, count);
    free(schema);
    records->failed = result != AVRO_FILE_OK;
    return result;
}

static enum avro_file close_file(enum avro_file opened, const struct avro *records)
{
    return opened == AVRO_FILE_OK && (records->failed || records->input.length > 0) ? AVRO_FILE_DAMAGED
                                                                                    : opened;
}

enum avro_file manifest_decode(struct manifest *self, const struct iceberg_metadata *table,
                               struct slice bytes)
{
    struct avro avro;
    size_t count = 0;
    enum avro_file opened = open_file(bytes, manifest_schema(table), &avro, &count);
    int64_t next_row_id = self->first_row_id;
    for (size_t index = 0; index < count && !avro.failed; index++) {
        struct iceberg_file *file = NEW(struct iceberg_file);
        struct manifest_entry entry = {.first_row_id = -1, .file = file};
        manifest_entry_code(&avro, table, &entry);
        avro.failed |= (uint64_t)entry.status >= ENTRY_STATUSES || next_row_id > ICEBERG_COUNT_MAX ||
                       self->has_deletes != (file->data_path != NULL);
        if (avro.failed || entry.status == ENTRY_DELETED) {
            iceberg_file_free(file);
            continue;
        }
        file->snapshot_id = entry.snapshot_id;
        file->sequence_number = entry.sequence_number >= 0 ? entry.sequence_number : self->sequence_number;
        file->first_row_id = entry.first_row_id >= 0 ? entry.first_row_id : next_row_id;
        next_row_id += entry.first_row_id < 0 && next_row_id >= 0 ? file->rows : 0;
        *VECTOR_PUSH(self->files) = file;
    }
    avro.failed |= self->files.count !=
                   (uint64_t)self->file_counts[ENTRY_ADDED] + (uint64_t)self->file_counts[ENTRY_EXISTING];
    return close_file(opened, &avro);
}

void manifest_free(struct manifest *self)
{
    free(self->path);
    free(self->least_partition);
    free(self->greatest_partition);
    iceberg_files_free(&self->files);
}

static void code_summary(struct avro *avro, const struct iceberg_metadata *table, struct manifest *manifest)
{
    size_t count = table->partition_name != NULL;
    bool has_nan = false;
    avro->failed |= !avro_present(avro, true) || avro_array_begin(avro, count) != count;
    if (count > 0) {
        avro_bool(avro, &manifest->has_null_partition);
        if (avro_present(avro, true))
            avro_bool(avro, &has_nan);
        avro_optional_text(avro, &manifest->least_partition);
        avro_optional_text(avro, &manifest->greatest_partition);
    }
    avro_array_end(avro, count);
}

static void code_manifest(struct avro *avro, const struct iceberg_metadata *table, struct manifest *manifest)
{
    static const enum entry_status order[] = {ENTRY_ADDED, ENTRY_EXISTING, ENTRY_DELETED};
    int64_t spec_id = field_integer(table->spec, "spec-id");
    int64_t content = manifest->has_deletes;
    manifest_code_path(avro, table, &manifest->path);
    avro_long(avro, &manifest->bytes);
    avro_long(avro, &spec_id);
    avro_long(avro, &content);
    manifest->has_deletes = content != 0;
    avro_long(avro, &manifest->sequence_number);
    avro_long(avro, &manifest->least_sequence_number);
    avro_long(avro, &manifest->snapshot_id);
    for (size_t index = 0; index < COUNT_OF(order); index++)
        avro_long(avro, &manifest->file_counts[order[index]]);
    for (size_t index = 0; index < COUNT_OF(order); index++)
        avro_long(avro, &manifest->row_counts[order[index]]);
    code_summary(avro, table, manifest);
    if (table->version >= 3)
        avro_optional_long(avro, &manifest->first_row_id);
}

void manifest_list_encode(const struct manifests *self, const struct iceberg_metadata *table,
                          const struct iceberg_snapshot *snapshot, struct buffer *out)
{
    struct buffer records = {0};
    struct avro avro = {.output = &records};
    VECTOR_EACH (manifest, *self)
        code_manifest(&avro, table, manifest);
    struct text_list header = {0};
    add_to_header(&header, "snapshot-id", text_format("%" PRId64, snapshot->id));
    add_to_header(&header, "parent-snapshot-id",
                  snapshot->parent_id != 0 ? text_format("%" PRId64, snapshot->parent_id)
                                           : text_copy("null"));
    add_to_header(&header, "sequence-number", text_format("%" PRId64, snapshot->sequence_number));
    finish_file(manifest_list_schema(table), header, table, self->count, records, out);
}

enum avro_file manifest_list_decode(struct manifests *self, const struct iceberg_metadata *table,
                                    struct slice bytes)
{
    struct avro avro;
    size_t count = 0;
    enum avro_file opened = open_file(bytes, manifest_list_schema(table), &avro, &count);
    for (size_t index = 0; index < count && !avro.failed; index++) {
        struct manifest *manifest = VECTOR_PUSH(*self);
        manifest->first_row_id = -1;
        code_manifest(&avro, table, manifest);
    }
    return close_file(opened, &avro);
}

void manifests_free(struct manifests *self)
{
    VECTOR_EACH (manifest, *self)
        manifest_free(manifest);
    VECTOR_FREE(*self);
}

static bool explain(enum avro_file result, const struct store *store, const char *path, struct error *error)
{
    return result == AVRO_FILE_OK ||
           error_set(error, ERROR_FATAL, "%s/%s %s", store_uri(store), path,
                     result == AVRO_FILE_FOREIGN
                         ? "is not in the form that Tidemark writes; read the table with another program"
                         : "is damaged; restore it from a backup");
}

bool manifest_read(struct manifest *self, const struct iceberg_metadata *table, struct store *store,
                   struct error *error)
{
    struct buffer bytes = {0};
    bool done = store_get(store, self->path, &bytes, NULL, error) &&
                explain(manifest_decode(self, table, buffer_slice(&bytes)), store, self->path, error);
    buffer_free(&bytes);
    return done;
}

bool manifest_list_read(struct manifests *self, const struct iceberg_metadata *table, struct store *store,
                        const struct iceberg_snapshot *snapshot, struct error *error)
{
    char *path = iceberg_metadata_path(table, field_text(snapshot->json, "manifest-list"));
    if (path == NULL || !iceberg_metadata_owns(table, snapshot)) {
        free(path);
        return error_set(error, ERROR_FATAL,
                         "another program has written the snapshot %" PRId64
                         " of %s, or changed its location; read the table with another program",
                         snapshot->id, store_uri(store));
    }
    struct buffer bytes = {0};
    bool done = store_get(store, path, &bytes, NULL, error) &&
                explain(manifest_list_decode(self, table, buffer_slice(&bytes)), store, path, error);
    /* A file that is cut short after its header looks empty. */
    const char *files = field_text(json_object_get(snapshot->json, "summary"), "total-data-files");
    done = done && (self->count > 0 || strtol(files, NULL, 10) == 0 ||
                    explain(AVRO_FILE_DAMAGED, store, path, error));
    buffer_free(&bytes);
    free(path);
    return done;
}
