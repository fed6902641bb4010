/* What the journal keeps of one table: all that the feed has published and that is in no snapshot yet. */
#pragma once

#include "control/sinks/tables/columns.h"
#include "control/sinks/tables/context.h"
#include "control/sinks/tables/file_set.h"
#include "dataplane/format/parquet/change_file.h"

/* A change file in the stage's folder. */
struct waiting_file {
    char *name;
    uint64_t bytes;
    int64_t least_wall;
    int64_t greatest_wall;
    bool is_scan;
    char *source;    /* of a scan's */
    uint64_t schema; /* as in its name */
    bool is_spent;   /* it is about to leave the list, and is not stored */
};

/* A data file of scanned rows, which is in the table's store. */
struct pending_file {
    char *path;
    char *source;
    uint64_t bytes;
    struct scanned_runs runs;
};

struct truncation {
    char *source;
    struct timestamp time;
};

/* A `delete_where`. It comes before the rows of its own wall. */
struct partial_truncation {
    char *source;
    int64_t wall;
    struct buffer where;
};

/* A source's log has shown columns that its catalog has not yet. Until then its rows cannot be mapped, and
 * may lack a backfill, so no snapshot lies above `from` and at or below `until`. */
struct hold {
    char *source;
    int64_t from;
    int64_t until; /* NEVER until that source's next layouts */
};

struct table_state {
    char *topic;
    struct table_columns columns;
    int64_t applied; /* the table has all rows with a lesser wall */
    struct iceberg_mark mark;
    int64_t lost_through;                /* if not 0, it is wrong until each source has a later truncate */
    VECTOR(struct waiting_file) waiting; /* in name order */
    VECTOR(struct pending_file) pending;
    VECTOR(struct truncation) truncations;
    VECTOR(struct partial_truncation) deletions;
    VECTOR(struct hold) holds;
    struct text_list spent; /* waiting files that may go once the journal is stored without them */
};

/* All but the columns. */
void table_state_code(struct codec *codec, struct table_state *self);
void table_state_free(struct table_state *self);

/* The table has all rows below this wall, so it forgets them. */
void table_state_apply(struct table_state *self, int64_t wall);
/* Moves the files that are marked as spent to that list. */
void table_state_drop_spent(struct table_state *self);

/* The source's last truncate with a lesser wall, or zeros. */
struct timestamp table_state_truncation(const struct table_state *self, const char *source, int64_t wall);
/* Whether every source that has the table has a truncate with a wall between these. */
bool table_state_is_emptied(const struct table_state *self, const struct stage_context *context,
                            int64_t after, int64_t before);
/* What keeps a snapshot from being at this wall, or NULL. */
const struct hold *table_state_hold_at(const struct table_state *self, int64_t wall);
/* Whether a snapshot there would divide a pending file. */
bool table_state_is_divided_at(const struct table_state *self, int64_t wall);
/* Whether a snapshot there could differ from the last. */
bool table_state_has_news(const struct table_state *self, int64_t wall);
/* No source has it any more. */
bool table_state_is_gone(const struct table_state *self);

/* NULL on an error. */
struct change_file *waiting_file_open(const struct stage_context *context, const struct waiting_file *file,
                                      struct error *error);
/* It takes NULL. */
void waiting_file_close(struct change_file *file);
