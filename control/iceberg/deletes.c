#include "control/iceberg/deletes.h"

#include <inttypes.h>
#include <isa-l/crc.h>

#include "control/iceberg/manifest_schema.h"
#include "drivers/parquet/writer.h"
#include "drivers/system/clock.h"

#define BATCH 1024
#define PUFFIN_MAGIC "PFA1"
#define VECTOR_MAGIC 0xd1d33964
#define MAGIC_SIZE 4
#define POSITION_COLUMN_ID 2147483645
/* Before a vector's bitmap: its length, its magic, the count of bitmaps, and the first one's high bits. */
#define VECTOR_HEAD_SIZE (4 + MAGIC_SIZE + 8 + 4)
#define CRC_SIZE 4

static void add_required(struct parquet_field *schema, const char *name, enum parquet_type type, int32_t id)
{
    struct parquet_field *field = parquet_field_add(schema, name, type);
    field->id = id;
    field->is_required = true;
}

static void encode_positions(const char *data_uri, const roaring_bitmap_t *positions, struct buffer *out)
{
    struct parquet_field schema = {.name = text_copy("table"), .type = PARQUET_STRUCT};
    add_required(&schema, "file_path", PARQUET_STRING, DELETED_PATH_ID);
    add_required(&schema, "pos", PARQUET_LONG, DELETED_POSITION_ID);
    struct compressor compressor = {0};
    struct parquet_writer *writer = parquet_writer_create(&schema, COMPRESSION_ZSTD, &compressor);
    roaring_uint32_iterator_t iterator;
    roaring_init_iterator(positions, &iterator);
    uint32_t batch[BATCH];
    uint64_t longs[BATCH];
    struct slice values[BATCH];
    for (size_t count; (count = roaring_read_uint32_iterator(&iterator, batch, BATCH)) > 0;) {
        for (size_t index = 0; index < count; index++) {
            longs[index] = htole64(batch[index]);
            values[index] = slice_of(&longs[index], sizeof longs[index]);
        }
        parquet_writer_repeat(writer, 0, slice_of(data_uri, strlen(data_uri)), count);
        parquet_writer_put(writer, 1, values, count);
    }
    parquet_writer_finish(writer, out);
    parquet_writer_destroy(writer);
    compressor_free(&compressor);
    parquet_field_free(&schema);
}

static void append_vector(const roaring_bitmap_t *positions, struct buffer *out)
{
    roaring_bitmap_t *runs = roaring_bitmap_copy(positions);
    roaring_bitmap_run_optimize(runs);
    size_t end = VECTOR_HEAD_SIZE + roaring_bitmap_portable_size_in_bytes(runs);
    uint8_t *blob = buffer_reserve(out, end + CRC_SIZE);
    store_be32(blob, (uint32_t)(end - 4));
    store_be32(blob + 4, VECTOR_MAGIC);
    store_le64(blob + 4 + MAGIC_SIZE, 1);
    store_le32(blob + VECTOR_HEAD_SIZE - 4, 0);
    roaring_bitmap_portable_serialize(runs, (char *)blob + VECTOR_HEAD_SIZE);
    store_be32(blob + end, crc32_gzip_refl(0, blob + 4, end - 4));
    out->length += end + CRC_SIZE;
    roaring_bitmap_free(runs);
}

static void encode_puffin(struct iceberg_file *file, const char *data_uri, const roaring_bitmap_t *positions,
                          struct buffer *out)
{
    buffer_append_text(out, PUFFIN_MAGIC);
    size_t start = out->length;
    append_vector(positions, out);
    file->vector_offset = MAGIC_SIZE;
    file->vector_length = (int64_t)(out->length - start);
    json_t *footer =
        json_pack("{s[{ss s[i] si si sI sI s{ss so}}] s{ss}}", "blobs", "type", "deletion-vector-v1",
                  "fields", POSITION_COLUMN_ID, "snapshot-id", -1, "sequence-number", -1, "offset",
                  (json_int_t)file->vector_offset, "length", (json_int_t)file->vector_length, "properties",
                  "referenced-data-file", data_uri, "cardinality", json_sprintf("%" PRId64, file->rows),
                  "properties", "created-by", "Tidemark " TIDEMARK_VERSION);
    char *payload = json_dumps(footer, JSON_COMPACT);
    INVARIANT(payload != NULL);
    uint32_t size_and_flags[] = {htole32((uint32_t)strlen(payload)), 0};
    buffer_printf(out, PUFFIN_MAGIC "%s", payload);
    buffer_append(out, size_and_flags, sizeof size_and_flags);
    buffer_append_text(out, PUFFIN_MAGIC);
    free(payload);
    json_decref(footer);
}

struct iceberg_file *deletes_encode(const struct iceberg_metadata *table, const struct iceberg_file *data,
                                    const roaring_bitmap_t *positions, struct buffer *out)
{
    INVARIANT(!roaring_bitmap_is_empty(positions) && roaring_bitmap_maximum(positions) < data->rows);
    bool is_vector = table->version >= 3;
    struct iceberg_file *file = NEW(struct iceberg_file);
    *file = (struct iceberg_file){
        .path = iceberg_metadata_new_path(
            table, is_vector ? ICEBERG_DELETION_VECTOR : ICEBERG_POSITION_DELETES, random_id()),
        .partition = data->partition != NULL ? text_copy(data->partition) : NULL,
        .rows = (int64_t)roaring_bitmap_get_cardinality(positions),
        .first_row_id = -1,
        .data_path = text_copy(data->path)};
    char *data_uri = iceberg_metadata_uri(table, data->path);
    size_t start = out->length;
    if (is_vector)
        encode_puffin(file, data_uri, positions, out);
    else
        encode_positions(data_uri, positions, out);
    file->bytes = (int64_t)(out->length - start);
    free(data_uri);
    return file;
}

struct gathering {
    roaring_bitmap_t *positions;
    uint64_t next; /* they must rise */
    uint64_t end;
};

static bool gather(struct gathering *self, uint64_t position)
{
    if (position < self->next || position >= self->end)
        return false;
    roaring_bitmap_add(self->positions, (uint32_t)position);
    self->next = position + 1;
    return true;
}

static bool decode_positions(struct slice bytes, struct gathering *gathering)
{
    struct error ignored;
    struct parquet_reader *reader = parquet_reader_open(parquet_input_of_bytes("", &bytes), &ignored);
    if (reader == NULL)
        return false;
    int field = parquet_field_find_id(&reader->footer.schema, DELETED_POSITION_ID);
    struct parquet_cursor *cursor = parquet_cursor_open(reader, &field, 1);
    bool is_valid = true;
    struct slice value;
    for (uint64_t row = 0; is_valid && row < reader->footer.rows; row++)
        is_valid = parquet_cursor_read(cursor, row, &value, &ignored) && value.length == sizeof(uint64_t) &&
                   gather(gathering, load_le64(value.data));
    parquet_cursor_close(cursor);
    parquet_reader_close(reader);
    return is_valid;
}

static bool gather_from_bitmap(uint32_t position, void *gathering)
{
    return gather(gathering, position);
}

/* libroaring does not check what is in a bitmap, so it is only walked. */
static bool decode_vector(const struct iceberg_file *file, struct slice bytes, struct gathering *gathering)
{
    if (file->vector_length < VECTOR_HEAD_SIZE + CRC_SIZE ||
        (uint64_t)(file->vector_offset + file->vector_length) > bytes.length)
        return false;
    const uint8_t *blob = bytes.data + file->vector_offset;
    size_t end = (size_t)file->vector_length - CRC_SIZE;
    const char *portable = (const char *)blob + VECTOR_HEAD_SIZE;
    if (load_be32(blob) != end - 4 || load_be32(blob + 4) != VECTOR_MAGIC ||
        load_le64(blob + 4 + MAGIC_SIZE) != 1 || load_le32(blob + VECTOR_HEAD_SIZE - 4) != 0 ||
        load_be32(blob + end) != crc32_gzip_refl(0, blob + 4, end - 4) ||
        roaring_bitmap_portable_deserialize_size(portable, end - VECTOR_HEAD_SIZE) != end - VECTOR_HEAD_SIZE)
        return false;
    roaring_bitmap_t *stored = roaring_bitmap_portable_deserialize_safe(portable, end - VECTOR_HEAD_SIZE);
    if (stored == NULL)
        return false;
    bool is_valid = roaring_iterate(stored, gather_from_bitmap, gathering);
    roaring_bitmap_free(stored);
    return is_valid;
}

roaring_bitmap_t *deletes_decode(const struct iceberg_file *data, struct slice bytes)
{
    const struct iceberg_file *file = data->deletes;
    struct gathering gathering = {roaring_bitmap_create(), 0, LESSER((uint64_t)data->rows, UINT32_MAX)};
    if ((file->vector_length > 0 ? decode_vector(file, bytes, &gathering)
                                 : decode_positions(bytes, &gathering)) &&
        roaring_bitmap_get_cardinality(gathering.positions) == (uint64_t)file->rows)
        return gathering.positions;
    roaring_bitmap_free(gathering.positions);
    return NULL;
}
