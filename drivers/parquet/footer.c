#include "drivers/parquet/footer.h"

#include "drivers/parquet/encodings.h"
#include "drivers/parquet/schema_elements.h"
#include "drivers/parquet/statistics.h"

#define GROUP_ROWS_MAX UINT32_MAX

/* The numbers of parquet.thrift. */
enum {
    FILE_VERSION = 1,
    FILE_SCHEMA,
    FILE_ROWS,
    FILE_GROUPS,
    FILE_PROPERTIES,
    FILE_CREATOR,
    FILE_ORDERS
};
enum {
    GROUP_CHUNKS = 1,
    GROUP_EXPANDED,
    GROUP_ROWS,
    GROUP_OFFSET = 5,
    GROUP_STORED
};
enum {
    CHUNK_OFFSET = 2,
    CHUNK_COLUMN,
    CHUNK_INDEX_OFFSET,
    CHUNK_INDEX_SIZE
};
enum {
    COLUMN_TYPE = 1,
    COLUMN_ENCODINGS,
    COLUMN_PATH,
    COLUMN_CODEC,
    COLUMN_VALUES,
    COLUMN_EXPANDED,
    COLUMN_STORED,
    COLUMN_DATA_OFFSET = 9,
    COLUMN_DICTIONARY_OFFSET = 11,
    COLUMN_STATISTICS
};
enum {
    STATISTIC_NULLS = 3,
    STATISTIC_GREATEST = 5,
    STATISTIC_LEAST,
    STATISTIC_GREATEST_IS_EXACT,
    STATISTIC_LEAST_IS_EXACT
};
enum {
    PROPERTY_KEY = 1,
    PROPERTY_VALUE
};
enum {
    ORDER_OF_TYPE = 1
};
enum {
    CODEC_NONE = 0,
    CODEC_GZIP = 2,
    CODEC_ZSTD = 6
};

static const int codecs[] = {
    [COMPRESSION_NONE] = CODEC_NONE, [COMPRESSION_GZIP] = CODEC_GZIP, [COMPRESSION_ZSTD] = CODEC_ZSTD};

const char *parquet_footer_property(const struct parquet_footer *self, const char *key)
{
    VECTOR_EACH (property, self->properties)
        if (strcmp(property->key, key) == 0)
            return property->value;
    return NULL;
}

struct parquet_statistics parquet_footer_statistics(const struct parquet_footer *self, size_t leaf)
{
    const struct parquet_field *field = &self->schema;
    for (size_t skipped = leaf; field->children.count > 0;)
        for (field = field->children.items; skipped >= parquet_field_leaves(field); field++)
            skipped -= parquet_field_leaves(field);
    struct parquet_statistics sum = {0};
    VECTOR_EACH (group, self->groups)
        statistics_merge(field, &sum, &group->chunks[leaf].statistics);
    return sum;
}

void parquet_footer_free(struct parquet_footer *self)
{
    VECTOR_EACH (group, self->groups)
        free(group->chunks);
    VECTOR_FREE(self->groups);
    VECTOR_EACH (property, self->properties) {
        free(property->key);
        free(property->value);
    }
    VECTOR_FREE(self->properties);
    parquet_field_free(&self->schema);
}

/* Some readers take one bound as a sign of the other. */
static void encode_statistics(struct thrift_writer *thrift, const struct parquet_statistics *statistics)
{
    thrift_begin(thrift, COLUMN_STATISTICS);
    thrift_put_i64(thrift, STATISTIC_NULLS, statistics->nulls);
    if (statistics->least.is_known && statistics->greatest.is_known) {
        thrift_put_binary(thrift, STATISTIC_GREATEST, parquet_bound_value(&statistics->greatest));
        thrift_put_binary(thrift, STATISTIC_LEAST, parquet_bound_value(&statistics->least));
        thrift_put_bool(thrift, STATISTIC_GREATEST_IS_EXACT, statistics->greatest.is_exact);
        thrift_put_bool(thrift, STATISTIC_LEAST_IS_EXACT, statistics->least.is_exact);
    }
    thrift_end(thrift);
}

static void encode_chunk(struct thrift_writer *thrift, const struct leaf *leaf,
                         const struct parquet_chunk *chunk)
{
    thrift_begin(thrift, THRIFT_ITEM);
    thrift_put_i64(thrift, CHUNK_OFFSET, 0);
    thrift_begin(thrift, CHUNK_COLUMN);
    thrift_put_i32(thrift, COLUMN_TYPE, leaf->physical);
    thrift_put_list(thrift, COLUMN_ENCODINGS, THRIFT_I32, (size_t)__builtin_popcount(chunk->encodings));
    for (uint32_t left = chunk->encodings; left != 0; left &= left - 1)
        thrift_put_i32(thrift, THRIFT_ITEM, __builtin_ctz(left));
    thrift_put_list(thrift, COLUMN_PATH, THRIFT_BINARY, leaf->path_length);
    for (size_t part = 0; part < leaf->path_length; part++)
        thrift_put_text(thrift, THRIFT_ITEM, leaf->path[part]);
    thrift_put_i32(thrift, COLUMN_CODEC, codecs[chunk->compression]);
    thrift_put_i64(thrift, COLUMN_VALUES, chunk->statistics.values);
    thrift_put_i64(thrift, COLUMN_EXPANDED, chunk->expanded_size);
    thrift_put_i64(thrift, COLUMN_STORED, chunk->statistics.size);
    thrift_put_i64(thrift, COLUMN_DATA_OFFSET, chunk->offset + chunk->dictionary_size);
    if (chunk->dictionary_size > 0)
        thrift_put_i64(thrift, COLUMN_DICTIONARY_OFFSET, chunk->offset);
    encode_statistics(thrift, &chunk->statistics);
    thrift_end(thrift);
    thrift_put_i64(thrift, CHUNK_INDEX_OFFSET, chunk->index_offset);
    thrift_put_i32(thrift, CHUNK_INDEX_SIZE, (int32_t)chunk->index_size);
    thrift_end(thrift);
}

static void encode_group(struct thrift_writer *thrift, const struct leaves *leaves,
                         const struct parquet_group *group)
{
    uint64_t expanded = 0;
    uint64_t stored = 0;
    thrift_begin(thrift, THRIFT_ITEM);
    thrift_put_list(thrift, GROUP_CHUNKS, THRIFT_STRUCT, leaves->count);
    for (size_t leaf = 0; leaf < leaves->count; leaf++) {
        encode_chunk(thrift, &leaves->items[leaf], &group->chunks[leaf]);
        expanded += group->chunks[leaf].expanded_size;
        stored += group->chunks[leaf].statistics.size;
    }
    thrift_put_i64(thrift, GROUP_EXPANDED, expanded);
    thrift_put_i64(thrift, GROUP_ROWS, group->rows);
    thrift_put_i64(thrift, GROUP_OFFSET, group->chunks->offset);
    thrift_put_i64(thrift, GROUP_STORED, stored);
    thrift_end(thrift);
}

void parquet_footer_encode(const struct parquet_footer *self, struct buffer *out)
{
    struct thrift_writer thrift = {.out = out};
    struct leaves leaves = leaves_of(&self->schema);
    thrift_begin(&thrift, THRIFT_ITEM);
    thrift_put_i32(&thrift, FILE_VERSION, 1);
    schema_elements_encode(&thrift, FILE_SCHEMA, &self->schema);
    thrift_put_i64(&thrift, FILE_ROWS, self->rows);
    thrift_put_list(&thrift, FILE_GROUPS, THRIFT_STRUCT, self->groups.count);
    VECTOR_EACH (group, self->groups)
        encode_group(&thrift, &leaves, group);
    thrift_put_list(&thrift, FILE_PROPERTIES, THRIFT_STRUCT, self->properties.count);
    VECTOR_EACH (property, self->properties) {
        thrift_begin(&thrift, THRIFT_ITEM);
        thrift_put_text(&thrift, PROPERTY_KEY, property->key);
        thrift_put_text(&thrift, PROPERTY_VALUE, property->value);
        thrift_end(&thrift);
    }
    thrift_put_text(&thrift, FILE_CREATOR, "tidemark version " TIDEMARK_VERSION);
    thrift_put_list(&thrift, FILE_ORDERS, THRIFT_STRUCT, leaves.count);
    for (size_t leaf = 0; leaf < leaves.count; leaf++) {
        thrift_begin(&thrift, THRIFT_ITEM);
        thrift_put_empty(&thrift, ORDER_OF_TYPE);
        thrift_end(&thrift);
    }
    thrift_end(&thrift);
    VECTOR_FREE(leaves);
}

struct footer_reader {
    struct thrift_reader thrift;
    struct leaves leaves;
    uint64_t data_end;
};

static void decode_bound(struct thrift_reader *thrift, const struct leaf *leaf, struct parquet_bound *bound)
{
    struct slice value = thrift_take_binary(thrift);
    bound->is_known = leaf->width > 0 ? value.length == leaf->width : value.length <= PARQUET_BOUND_MAX;
    if (bound->is_known)
        memcpy(bound->bytes, value.data, bound->length = (uint8_t)value.length);
}

static void decode_statistics(struct thrift_reader *thrift, const struct leaf *leaf,
                              struct parquet_statistics *statistics)
{
    THRIFT_FIELDS (thrift, id)
        if (id == STATISTIC_NULLS)
            statistics->nulls = thrift_take_count(thrift, statistics->values);
        else if (id == STATISTIC_GREATEST || id == STATISTIC_LEAST)
            decode_bound(thrift, leaf, id == STATISTIC_LEAST ? &statistics->least : &statistics->greatest);
        else if (id == STATISTIC_GREATEST_IS_EXACT)
            statistics->greatest.is_exact = thrift_take_bool(thrift);
        else if (id == STATISTIC_LEAST_IS_EXACT)
            statistics->least.is_exact = thrift_take_bool(thrift);
        else
            thrift_skip(thrift);
}

static enum compression decode_codec(struct thrift_reader *thrift)
{
    int64_t codec = thrift_take_integer(thrift);
    for (size_t compression = 0; compression < COUNT_OF(codecs); compression++)
        if (codecs[compression] == codec)
            return (enum compression)compression;
    thrift->failed = true;
    return COMPRESSION_NONE;
}

static void decode_column(struct footer_reader *self, const struct leaf *leaf, struct parquet_chunk *chunk)
{
    struct thrift_reader *thrift = &self->thrift;
    uint64_t data_offset = 0;
    THRIFT_FIELDS (thrift, id)
        if (id == COLUMN_ENCODINGS)
            for (size_t left = thrift_take_list(thrift, THRIFT_I32); left > 0; left--)
                chunk->encodings |= 1U << thrift_take_count(thrift, ENCODING_DICTIONARY);
        else if (id == COLUMN_CODEC)
            chunk->compression = decode_codec(thrift);
        else if (id == COLUMN_VALUES)
            chunk->statistics.values = thrift_take_count(thrift, INT64_MAX);
        else if (id == COLUMN_EXPANDED)
            chunk->expanded_size = thrift_take_count(thrift, INT64_MAX);
        else if (id == COLUMN_STORED)
            chunk->statistics.size = thrift_take_count(thrift, self->data_end);
        else if (id == COLUMN_DATA_OFFSET)
            chunk->offset = data_offset = thrift_take_count(thrift, self->data_end);
        else if (id == COLUMN_DICTIONARY_OFFSET)
            chunk->offset = thrift_take_count(thrift, data_offset);
        else if (id == COLUMN_STATISTICS)
            decode_statistics(thrift, leaf, &chunk->statistics);
        else
            thrift_skip(thrift);
    chunk->dictionary_size = data_offset - chunk->offset;
}

static void decode_chunk(struct footer_reader *self, const struct leaf *leaf, struct parquet_chunk *chunk)
{
    struct thrift_reader *thrift = &self->thrift;
    THRIFT_FIELDS (thrift, id)
        if (id == CHUNK_COLUMN)
            decode_column(self, leaf, chunk);
        else if (id == CHUNK_INDEX_OFFSET)
            chunk->index_offset = thrift_take_count(thrift, self->data_end);
        else if (id == CHUNK_INDEX_SIZE)
            chunk->index_size =
                (uint32_t)thrift_take_count(thrift, LESSER(self->data_end - chunk->index_offset, INT32_MAX));
        else
            thrift_skip(thrift);
    thrift->failed |= chunk->index_size == 0 || chunk->dictionary_size >= chunk->statistics.size ||
                      chunk->offset + chunk->statistics.size > self->data_end;
}

static void decode_group(struct footer_reader *self, struct parquet_group *group)
{
    struct thrift_reader *thrift = &self->thrift;
    THRIFT_FIELDS (thrift, id) {
        if (id == GROUP_CHUNKS) {
            size_t count = thrift_take_list(thrift, THRIFT_STRUCT);
            if ((thrift->failed |= count != self->leaves.count || count == 0))
                return;
            group->chunks = memory_zeroed(count, sizeof *group->chunks);
            for (size_t leaf = 0; leaf < count; leaf++)
                decode_chunk(self, &self->leaves.items[leaf], &group->chunks[leaf]);
        } else if (id == GROUP_ROWS) {
            group->rows = thrift_take_count(thrift, GROUP_ROWS_MAX);
        } else {
            thrift_skip(thrift);
        }
    }
    thrift->failed |= group->chunks == NULL || group->rows == 0;
}

static void decode_property(struct thrift_reader *thrift, struct parquet_property *property)
{
    THRIFT_FIELDS (thrift, id)
        thrift_take_text(thrift, id == PROPERTY_KEY ? &property->key : &property->value);
    thrift->failed |= property->key == NULL || property->value == NULL;
}

bool parquet_footer_decode(struct parquet_footer *self, struct slice bytes, uint64_t data_end)
{
    struct footer_reader reader = {.thrift.rest = bytes, .data_end = data_end};
    struct thrift_reader *thrift = &reader.thrift;
    THRIFT_FIELDS (thrift, id) {
        if (id == FILE_SCHEMA) {
            schema_elements_decode(thrift, &self->schema);
            if (!thrift->failed)
                reader.leaves = leaves_of(&self->schema);
        } else if (id == FILE_ROWS) {
            self->rows = thrift_take_count(thrift, INT64_MAX);
        } else if (id == FILE_GROUPS) {
            THRIFT_STRUCTS (thrift, left)
                decode_group(&reader, VECTOR_PUSH(self->groups));
        } else if (id == FILE_PROPERTIES) {
            THRIFT_STRUCTS (thrift, left)
                decode_property(thrift, VECTOR_PUSH(self->properties));
        } else {
            thrift_skip(thrift);
        }
    }
    uint64_t rows = 0;
    VECTOR_EACH (group, self->groups) {
        group->first_row = rows;
        rows += group->rows;
    }
    bool is_sound = !thrift->failed && reader.leaves.count > 0 && rows == self->rows;
    VECTOR_FREE(reader.leaves);
    return is_sound;
}
