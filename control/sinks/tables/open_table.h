/* An Iceberg table while it is written to. After any failure it is closed, and all that was not committed is
 * done again from the table's state. */
#pragma once

#include "control/sinks/tables/key_index.h"
#include "control/sinks/tables/table_state.h"

struct open_table {
    struct stage_context *context;
    struct table_state *state;
    struct iceberg_table *iceberg;
    struct file_set files;
    struct key_index index;
    uint64_t indexed_version; /* of the columns, on whose types the digests depend */
};

/* Makes the table if there is none, and brings the state up to its last snapshot. No snapshot of the feed
 * that the state belongs to lies above `newest_wall`. NULL on an error. */
struct open_table *open_table_open(struct stage_context *context, struct table_state *state,
                                   int64_t newest_wall, struct error *error);
/* It takes NULL. */
void open_table_close(struct open_table *self);

/* Commits what has changed, if anything has, as the table at this wall. */
bool open_table_commit(struct open_table *self, int64_t wall, bool is_rewrite, struct error *error);
/* The table's schema at this wall, to be freed. */
struct parquet_field open_table_schema_at(const struct open_table *self, int64_t wall);
/* NULL before the first. */
const struct iceberg_snapshot *open_table_snapshot(const struct open_table *self);
/* Of that snapshot, or 0. */
int64_t open_table_wall(const struct open_table *self);
