/* Writes one data file, with rows of one source. */
#pragma once

#include "control/iceberg/table.h"
#include "control/sinks/tables/context.h"
#include "control/sinks/tables/projection.h"
#include "drivers/parquet/writer.h"

/* In a data file's footer: a JSON array of the names that its columns had in the source, which are the keys
 * of its exact texts. */
#define NAMES_PROPERTY "tidemark.names"

/* Where a row of a version 3 table came from. Both are longs, or null for a row that is new. */
struct lineage {
    struct slice row_id;
    struct slice sequence_number;
};

struct data_writer {
    char *path;
    uint64_t rows;
    char *source;
    size_t columns;
    size_t fields;
    struct slice *values; /* by field */
    bool has_lineage;
    struct compressor compressor;
    struct parquet_writer *parquet;
    struct store_writer *object;
    struct buffer output;
};

/* For the rows of a projection's mapping. A column that the projection links keeps its old type and name, so
 * that row groups of that file can be copied. */
struct data_writer *data_writer_open(const struct stage_context *context, struct iceberg_table *table,
                                     const struct projection *projection, bool has_lineage);
bool data_writer_put(struct data_writer *self, const struct slice *row, struct lineage lineage,
                     struct error *error);
/* Of a scan's file, which the projection links. */
bool data_writer_copy_group(struct data_writer *self, const struct projection *projection,
                            const struct change_file *file, size_t group, struct error *error);
/* Makes it durable, and describes it. NULL on an error. */
struct iceberg_file *data_writer_finish(struct data_writer *self, struct error *error);
/* It takes NULL. */
void data_writer_close(struct data_writer *self);
