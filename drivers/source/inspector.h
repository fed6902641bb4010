/* A database at rest, as `verify` reads it. The rows are the database's own JSON, and take no path that a
 * feed's rows take, so that a fault in one does not hide in the other. */
#pragma once

#include "frontier/base/bytes.h"

struct inspected_table {
    char *topic;
    char *title;        /* for messages; NULL for a table that is only in the feed's catalog */
    bool is_active;     /* by the feed's catalog: the feed takes it */
    bool is_retired;    /* likewise: the feed has let go of it; such an entry has no title */
    bool is_work_table; /* of a maintenance tool, so it is compared only if it is named or active */
};

/* Where a value has instants, which a database may end in +00:00 and a feed ends in Z. An array has the
 * outline of its elements. */
struct value_outline {
    enum {
        OUTLINE_OPAQUE,
        OUTLINE_INSTANT,
        OUTLINE_RECORD,
    } kind;
    VECTOR(struct value_outline) fields;
};

struct inspected_column {
    char *name;
    uint32_t key_place; /* from 1, or 0 */
    struct value_outline outline;
    bool is_hashed; /* by the feed; its value is then a string with the bytes of its text in hex */
};

/* A column that came, went or got another name, with no scan since. */
struct column_change {
    char *former;  /* NULL if it was added, and is null in the rows that lack it */
    char *current; /* NULL if it was dropped */
};

/* A failure goes to the error that it was opened with, and makes every later call fail. */
struct source_inspector {
    /* Fills `tables`, once. `catalog` is the source's stored one, and may be empty. */
    bool (*list_tables)(struct source_inspector *self, const struct buffer *catalog);
    /* Fills `columns` and `changes`, and starts on the rows of a table that has a title. */
    bool (*open_table)(struct source_inspector *self, size_t index);
    /* An object with those columns in order, and none that the feed excludes, valid until the next call.
     * False after the last. */
    bool (*next_row)(struct source_inspector *self, struct slice *row);
    void (*close)(struct source_inspector *self);
    VECTOR(struct inspected_table) tables;
    VECTOR(struct inspected_column) columns;
    VECTOR(struct column_change) changes;
    uint64_t hash_key_mark; /* of the feed's key, once the tables are listed; 0 if it has none */
};

/* For a driver's open_table and close. */
void source_inspector_free_columns(struct source_inspector *self);
void source_inspector_free(struct source_inspector *self);
