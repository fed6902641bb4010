/* What is read back from an Iceberg table. */
#include <isa-l/crc.h>

#include "control/iceberg/deletes.h"
#include "control/iceberg/garbage.h"
#include "control/iceberg/manifest_schema.h"
#include "control/iceberg/ownership.h"
#include "control/iceberg/updates.h"
#include "tests/fuzz/targets.h"

/* What a commit makes of a table is one again. */
static void check_commit(const struct iceberg_metadata *table)
{
    struct parquet_field schema = {0};
    bool has_schema = iceberg_schema_from_json(iceberg_metadata_schema(table, 0), &schema);
    json_t *request = iceberg_request_commit(table);
    iceberg_request_schema(request, table, has_schema ? &schema : NULL);
    iceberg_request_expiry(request, garbage_find_snapshots(table, INT64_MAX, 0));
    json_t *json = iceberg_apply_commit(request, table->json, "before", 1);
    struct iceberg_metadata next;
    struct error error;
    if (iceberg_metadata_read(&next, json, &error))
        INVARIANT(next.current_id == table->current_id && next.snapshots.count <= table->snapshots.count);
    iceberg_metadata_free(&next);
    json_decref(json);
    json_decref(request);
    parquet_field_free(&schema);
}

void fuzz_table_metadata(struct slice input)
{
    json_t *json = json_loadb((const char *)input.data, input.length, 0, NULL);
    struct iceberg_metadata table;
    struct error error;
    if (iceberg_metadata_read(&table, json, &error) &&
        ownership_check(&(struct iceberg_owner){.id = 1}, &table, &error))
        check_commit(&table);
    iceberg_metadata_free(&table);
    json_decref(json);
}

static void check_path(const char *path)
{
    INVARIANT(strncmp(path, "..", 2) != 0 && strstr(path, "/..") == NULL);
}

/* The first byte chooses the kind of table and of file, and how many records follow. */
void fuzz_manifest(struct slice input)
{
    struct avro records;
    size_t count = 0;
    if (avro_file_open(input, "", &records, &count) == AVRO_FILE_OK || input.length == 0)
        return;
    uint8_t choice = input.data[0];
    struct iceberg_metadata table = {
        .location = "/t", .version = 2 + (choice & 1), .partition_name = (choice & 2) != 0 ? "p" : NULL};
    bool is_list = (choice & 8) != 0;
    struct manifest manifest = {.has_deletes = (choice & 4) != 0, .file_counts[ENTRY_ADDED] = choice >> 4};
    struct manifests list = {0};
    struct buffer file = {0};
    char *schema = is_list ? manifest_list_schema(&table) : manifest_schema(&table);
    avro_file_write(schema, &(struct text_list){0}, choice >> 4, slice_after(input, 1), &file);
    if (is_list && manifest_list_decode(&list, &table, buffer_slice(&file)) == AVRO_FILE_OK)
        VECTOR_EACH (listed, list)
            check_path(listed->path);
    if (!is_list && manifest_decode(&manifest, &table, buffer_slice(&file)) == AVRO_FILE_OK)
        VECTOR_EACH (entry, manifest.files) {
            struct parquet_bound bounds[2];
            struct parquet_field leaf = {.id = 1, .type = PARQUET_DECIMAL, .precision = 20};
            iceberg_file_bounds(*entry, &leaf, &bounds[0], &bounds[1]);
            check_path((*entry)->path);
        }
    manifest_free(&manifest);
    manifests_free(&list);
    buffer_free(&file);
    free(schema);
}

/* A count of rows, and a bitmap, which gets a vector's frame and checksum. */
void fuzz_deletion_vector(struct slice input)
{
    if (input.length == 0)
        return;
    uint8_t head[20] = {0, 0, 0, 0, 0xd1, 0xd3, 0x39, 0x64, 1};
    uint8_t checksum[4];
    struct buffer blob = {0};
    store_be32(head, (uint32_t)(sizeof head - 4 + input.length - 1));
    buffer_append(&blob, head, sizeof head);
    buffer_append(&blob, input.data + 1, input.length - 1);
    store_be32(checksum, crc32_gzip_refl(0, blob.data + 4, blob.length - 4));
    buffer_append(&blob, checksum, sizeof checksum);
    struct iceberg_file deletes = {.rows = input.data[0], .vector_length = (int64_t)blob.length};
    struct iceberg_file data = {.rows = 100000, .deletes = &deletes};
    roaring_bitmap_t *positions = deletes_decode(&data, buffer_slice(&blob));
    if (positions != NULL) {
        INVARIANT(roaring_bitmap_maximum(positions) < data.rows);
        roaring_bitmap_free(positions);
    }
    buffer_free(&blob);
}

void fuzz_table_folder(struct slice input)
{
    char *name = (char *)padded_copy(input, 1);
    char *folder = iceberg_folder_name(name);
    char *decoded = iceberg_folder_name_decode(folder);
    INVARIANT(*folder != '\0' && *folder != '.' && strpbrk(folder, "/%#?") == NULL && strlen(folder) < 100);
    INVARIANT(decoded != NULL ? strcmp(decoded, name) == 0 : strstr(folder, "~~") != NULL);
    free(iceberg_folder_name_decode(name));
    free(iceberg_plain_name(name));
    iceberg_file_name_parse(name, &(struct iceberg_file_name){0});
    free(decoded);
    free(folder);
    free(name);
}
