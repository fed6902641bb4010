/* Reads a data file, whatever columns it was written with, as rows of a mapping. */
#pragma once

#include "control/sinks/tables/data_writer.h"
#include "control/sinks/tables/file_set.h"

struct data_reader {
    struct slice *row;      /* the last that was read; see projection.h */
    struct lineage lineage; /* as the file has it */
    struct parquet_reader *parquet;
    struct parquet_cursor *cursor;
    struct projection projection;
    struct slice *values;
    json_t *names;
    bool has_exact_texts;
};

struct data_request {
    const struct table_columns *columns;
    const struct mapping *mapping;
    const bool *wanted; /* by column, and the others are null; NULL for all, and the lineage */
};

/* NULL on an error. */
struct data_reader *data_reader_open(const struct file_set *files, const struct data_file *file,
                                     struct data_request request, struct error *error);
bool data_reader_read(struct data_reader *self, uint64_t position, struct error *error);
/* Whether others would misread the file under this schema. It may have exact texts under old names, values of
 * a column that its source has dropped and another still has, or a narrower decimal, which polars refuses. */
bool data_reader_is_outdated(const struct data_reader *self, const struct parquet_field *schema);
/* It takes NULL. */
void data_reader_close(struct data_reader *self);
