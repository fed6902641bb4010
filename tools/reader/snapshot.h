/* One snapshot of an Iceberg table, and what Tidemark has noted there of its sources' columns. */
#pragma once

#include "control/iceberg/table.h"
#include "tools/reader/lake.h"

struct source_column {
    int32_t id;
    const char *name; /* in the source; empty if it is only part of the key */
    const char *form; /* see column_form; NULL if that is not known */
};

struct source_columns {
    VECTOR(struct source_column) columns;
    VECTOR(size_t) key; /* places among those */
};

struct snapshot {
    struct iceberg_table *table;
    const struct iceberg_snapshot *chosen;
    int64_t wall; /* the feed's time of it */
    json_t *description;
    bool description_is_newer; /* its own has expired */
    bool is_yet_to_come;       /* why it could not be opened: the table has none */
};

/* The newest at or before `wall`, which may be NEVER. Close it either way. */
bool snapshot_open(struct snapshot *self, const struct lake *lake, const struct lake_entry *entry,
                   int64_t wall, struct error *error);
void snapshot_close(struct snapshot *self);
/* Returns false. */
bool snapshot_refuse_unscanned(const char *table, struct error *error);
/* The feed's time of a snapshot, or 0 if another program has made it. */
int64_t snapshot_wall(const struct iceberg_snapshot *snapshot);

/* They borrow from the snapshot. False if it does not describe the source, or lacks one of its columns. Free
 * them either way. */
bool snapshot_describe(const struct snapshot *self, const char *source, struct source_columns *described);
void source_columns_free(struct source_columns *self);
