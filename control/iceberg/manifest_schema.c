#include "control/iceberg/manifest_schema.h"

static json_t *record(const char *name)
{
    return json_pack("{ss ss s[]}", "type", "record", "name", name, "fields");
}

/* These two take the type. */
static void required(json_t *parent, int64_t id, const char *name, json_t *type)
{
    json_array_append_new(json_object_get(parent, "fields"),
                          json_pack("{ss so sI}", "name", name, "type", type, "field-id", (json_int_t)id));
}

static void optional(json_t *parent, int64_t id, const char *name, json_t *type)
{
    json_array_append_new(json_object_get(parent, "fields"),
                          json_pack("{ss s[so] sn sI}", "name", name, "type", "null", type, "default",
                                    "field-id", (json_int_t)id));
}

static json_t *list_of(int element_id, json_t *type)
{
    return json_pack("{ss so si}", "type", "array", "items", type, "element-id", element_id);
}

/* By field id. Avro's own maps have only strings for keys. */
static json_t *map_of(const char *name, int key_id, const char *type)
{
    json_t *pair = record(name);
    required(pair, key_id, "key", json_string("int"));
    required(pair, key_id + 1, "value", json_string(type));
    return json_pack("{ss so ss}", "type", "array", "items", pair, "logicalType", "map");
}

static char *text_of(json_t *schema)
{
    char *text = json_dumps(schema, JSON_COMPACT);
    INVARIANT(text != NULL);
    json_decref(schema);
    return text;
}

static json_t *data_file(const struct iceberg_metadata *table)
{
    json_t *partition = record("r102");
    if (table->partition_name != NULL)
        optional(partition, table->partition_id, table->partition_name, json_string("string"));
    json_t *file = record("r2");
    required(file, 134, "content", json_string("int"));
    required(file, 100, "file_path", json_string("string"));
    required(file, 101, "file_format", json_string("string"));
    required(file, 102, "partition", partition);
    required(file, 103, "record_count", json_string("long"));
    required(file, 104, "file_size_in_bytes", json_string("long"));
    optional(file, 109, "value_counts", map_of("k119_v120", 119, "long"));
    optional(file, 110, "null_value_counts", map_of("k121_v122", 121, "long"));
    optional(file, 125, "lower_bounds", map_of("k126_v127", 126, "bytes"));
    optional(file, 128, "upper_bounds", map_of("k129_v130", 129, "bytes"));
    optional(file, 132, "split_offsets", list_of(133, json_string("long")));
    optional(file, 143, "referenced_data_file", json_string("string"));
    if (table->version >= 3) {
        optional(file, 142, "first_row_id", json_string("long"));
        optional(file, 144, "content_offset", json_string("long"));
        optional(file, 145, "content_size_in_bytes", json_string("long"));
    }
    return file;
}

char *manifest_schema(const struct iceberg_metadata *table)
{
    json_t *entry = record("manifest_entry");
    required(entry, 0, "status", json_string("int"));
    optional(entry, 1, "snapshot_id", json_string("long"));
    optional(entry, 3, "sequence_number", json_string("long"));
    optional(entry, 4, "file_sequence_number", json_string("long"));
    required(entry, 2, "data_file", data_file(table));
    return text_of(entry);
}

char *manifest_list_schema(const struct iceberg_metadata *table)
{
    json_t *summary = record("r508");
    required(summary, 509, "contains_null", json_string("boolean"));
    optional(summary, 518, "contains_nan", json_string("boolean"));
    optional(summary, 510, "lower_bound", json_string("bytes"));
    optional(summary, 511, "upper_bound", json_string("bytes"));
    json_t *manifest = record("manifest_file");
    required(manifest, 500, "manifest_path", json_string("string"));
    required(manifest, 501, "manifest_length", json_string("long"));
    required(manifest, 502, "partition_spec_id", json_string("int"));
    required(manifest, 517, "content", json_string("int"));
    required(manifest, 515, "sequence_number", json_string("long"));
    required(manifest, 516, "min_sequence_number", json_string("long"));
    required(manifest, 503, "added_snapshot_id", json_string("long"));
    required(manifest, 504, "added_files_count", json_string("int"));
    required(manifest, 505, "existing_files_count", json_string("int"));
    required(manifest, 506, "deleted_files_count", json_string("int"));
    required(manifest, 512, "added_rows_count", json_string("long"));
    required(manifest, 513, "existing_rows_count", json_string("long"));
    required(manifest, 514, "deleted_rows_count", json_string("long"));
    optional(manifest, 507, "partitions", list_of(508, summary));
    if (table->version >= 3)
        optional(manifest, 520, "first_row_id", json_string("long"));
    return text_of(manifest);
}
