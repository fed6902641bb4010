/* What the steps of verify share. Memory grows with the number of tables and the longest row, never with the
 * number of rows or files:
 *
 *   files --read--> changes, sorted by key and time --replay--> states, sorted by key --compare
 *                                                  databases --^ */
#pragma once

#include "drivers/source/hash_key.h"
#include "tools/reader/deletions.h"
#include "tools/reader/lake.h"
#include "tools/reader/version.h"

/* One source's table. */
struct audited_table {
    uint64_t source_id;
    uint64_t topic_id;
    uint32_t index;
    char *source;
    char *title; /* for messages */

    struct timestamp newest;
    struct timestamp newest_keyless;
    struct timestamp truncated; /* in part or in whole */
    struct deletions deletions; /* only if values are kept */

    bool is_in_database;
    bool is_compared;
    struct text_list columns; /* the database's */
    /* Columns that changed with no scan. */
    struct cells renamed; /* each old name has the new one as its value */
    struct cells dropped;
    struct cells added;     /* each has a null */
    struct cells unchecked; /* hashed columns, if their key is not given */
};

struct audit {
    const struct sink_place *sink;
    struct error *error;
    struct table_filter filter;
    bool compares; /* whether values are kept */
    bool files_have_headers;
    struct value_hasher *hasher; /* NULL without --hash-key-file */

    VECTOR(struct audited_table *) tables;
    void *table_tree;
    struct scratch paths; /* a version's `file` is an offset here */
    struct scratch slots; /* the values that moved from one key to another */
    struct sorter *changes;
    struct sorter *states;

    struct timestamp resolved;
    uint64_t rows;
    uint64_t files;
    uint64_t resolved_files;
    uint64_t lake_tables;
    uint64_t unlisted_files; /* that were read, and are in no manifest */
    uint64_t absent_files;   /* that readers may have deleted */
    uint64_t violations;
    uint64_t compared_rows;
    uint64_t tables_set_aside; /* of those to compare */
    uint64_t differences;
    uint64_t later_differences; /* of rows that the sink changes after its last RESOLVED */
};

void audit_init(struct audit *self, const struct sink_place *sink, size_t memory, struct error *error);
void audit_free(struct audit *self);
/* Finds the table, or adds it with `name` in its title. */
struct audited_table *audit_table(struct audit *self, struct slice source, uint64_t topic_id,
                                  struct slice name);
void audit_retitle(struct audited_table *table, struct slice name);

/* Counts a violation, and prints it unless many have been. */
void audit_violation(struct audit *self, const char *format, ...) PRINTF_LIKE(2);
/* The same for a row, whose place, table, label and time go before `fault`. */
void audit_row_violation(struct audit *self, const struct version *row, struct slice label,
                         const char *fault);
/* Gives the `file` for a path. */
uint64_t audit_add_path(struct audit *self, const char *path);
/* A version's path and line, to be freed. */
char *audit_place(struct audit *self, const struct version *version);

/* The steps, in this order. The databases' rows are added before the replay. */
void audit_read_files(struct audit *self);
void audit_read_tables(struct audit *self, const struct lake *lake); /* in place of that */
void audit_apply_deletions(struct audit *self);
void audit_expect_tables(struct audit *self, const struct lake *lake);
void audit_replay(struct audit *self);
void audit_compare(struct audit *self);
