/* A data file or a delete file, as a manifest describes it. */
#pragma once

#include "drivers/client/store/store.h"
#include "drivers/parquet/reader.h"

/* Of a leaf field that is in no list or map. */
struct iceberg_metrics {
    int32_t id;
    int64_t values;
    int64_t nulls;
    struct parquet_bound lower; /* in Iceberg's form; see iceberg_file_bounds */
    struct parquet_bound upper;
};

struct iceberg_file {
    char *path;      /* in the table's store */
    char *partition; /* NULL in a table that has none */
    int64_t rows;    /* with those that are deleted */
    int64_t bytes;
    VECTOR(struct iceberg_metrics) metrics;
    VECTOR(int64_t) splits; /* where its row groups start */

    /* The table sets the rest. */
    int64_t snapshot_id; /* that added it */
    int64_t sequence_number;
    int64_t first_row_id;               /* -1 before version 3 */
    const struct iceberg_file *deletes; /* of a data file: its one delete file, or NULL */
    char *data_path;                    /* of a delete file: its one data file */
    int64_t vector_offset;              /* of a deletion vector; otherwise both are 0 */
    int64_t vector_length;
};

struct iceberg_files {
    struct iceberg_file **items;
    size_t count;
};

/* For a commit to add. `partition` is NULL in a table that has none. */
struct iceberg_file *iceberg_file_describe(const char *path, const char *partition,
                                           const struct parquet_footer *footer, uint64_t bytes);
/* As values of the leaf's present type, which may be wider than the file's. Either may be unknown. */
void iceberg_file_bounds(const struct iceberg_file *file, const struct parquet_field *leaf,
                         struct parquet_bound *least, struct parquet_bound *greatest);
/* Brings its bounds up to the types of this schema, and returns whether any has changed. Iceberg lets them
 * stay narrow, but pyiceberg then fails on a filter. */
bool iceberg_file_widen_bounds(struct iceberg_file *file, const struct parquet_field *schema);
/* Among files in the order of their paths. NULL if it is not there. */
struct iceberg_file *iceberg_files_find(const struct iceberg_files *files, const char *path);
void iceberg_files_sort(struct iceberg_files *files);
/* With the structure itself. Takes NULL. */
void iceberg_file_free(struct iceberg_file *file);
void iceberg_files_free(struct iceberg_files *files);

/* A Parquet file that is read from a store, by ranges. NULL on an error. */
struct parquet_reader *iceberg_reader_open(struct store *store, const char *path, uint64_t bytes,
                                           struct error *error);
void iceberg_reader_close(struct parquet_reader *reader);
