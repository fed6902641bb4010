/* A table's data files as its next snapshot will have them.
 *
 * While the table is open, each row has a number: its file's first, plus its position there. Numbers are
 * never used again, so that the index needs no news of rows that are deleted. */
#pragma once

#include "control/iceberg/table.h"

#define NO_ROW UINT64_MAX

/* The rows of a file before `end` were scanned at this wall. */
struct scanned_run {
    uint64_t end;
    int64_t wall;
};

struct scanned_runs {
    struct scanned_run *items;
    size_t count;
};

struct data_file {
    char *path;
    char *source;
    uint64_t first; /* the number of its first row */
    uint64_t rows;
    uint64_t bytes;
    roaring_bitmap_t *deleted; /* positions; NULL until file_set_load_deletes */
    bool is_indexed;

    /* Since the last snapshot. */
    struct iceberg_file *added; /* NULL if that has it */
    struct scanned_runs scanned;
    roaring_bitmap_t *lacking; /* NULL, or the rows that have a value which is not known */
    bool has_new_deletes;
    bool is_removed;
};

struct file_set {
    struct iceberg_table *table;
    VECTOR(struct data_file *) files; /* in the order of their numbers */
    uint64_t next_row;
    bool has_left_orphans; /* a file was written, and never came to be in a snapshot */
};

/* With the table's live files. */
void file_set_open(struct file_set *self, struct iceberg_table *table);
void file_set_close(struct file_set *self);

/* Takes over the description. */
struct data_file *file_set_add(struct file_set *self, struct iceberg_file *added);
bool file_set_load_deletes(const struct file_set *self, struct data_file *file, struct error *error);
/* NULL if the row's file has left the table. */
struct data_file *file_set_find(const struct file_set *self, uint64_t row);
const struct iceberg_file *file_set_describe(const struct file_set *self, const struct data_file *file);
uint64_t file_set_live_rows(const struct file_set *self, const struct data_file *file);

/* These three are for rows of files whose deletes are loaded. */
bool file_set_is_live(const struct file_set *self, uint64_t row);
void file_set_delete(struct file_set *self, uint64_t row);
/* 0 unless a scan has given it since the last snapshot. */
int64_t file_set_scan_wall(const struct file_set *self, uint64_t row);

/* Fills in the files of a change, which borrows from the set. Returns whether there are any. */
bool file_set_list_changes(struct file_set *self, struct iceberg_change *change);
/* Those changes are committed. */
void file_set_settle(struct file_set *self);
