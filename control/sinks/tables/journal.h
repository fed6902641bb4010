/* The table stage's own state, in a folder of the feed's. `journal` lists what waits for each table.
 * `columns` is apart, as it is larger and rarely changes. The waiting change files lie beside them.
 *
 * Invariants:
 *   1. A change file is in the folder, then in the journal, and only then confirmed to the spool.
 *   2. It leaves the journal before it is removed.
 *   3. The journal has a time before any table has a snapshot at that time.
 *   4. The columns are stored before the journal, and before any data file that has their fields.
 *   5. Where the sink keeps the feed, 3 and 4 hold of what is saved there. */
#pragma once

#include "control/sinks/tables/table.h"

struct journal {
    struct stage_context *context;
    struct text_list options;           /* of the last run, for `drop` */
    char *taken;                        /* the path of the last file that was taken from the spool */
    int64_t resolved;                   /* the newest RESOLVED */
    int64_t newest_wall;                /* of all times at which a table has been complete */
    VECTOR(struct lake_table *) tables; /* in the order of their topics */
    uint64_t generation;                /* of the columns' file */
    uint64_t columns_version;           /* the sum of the tables', when that was stored */
    uint64_t checksum;                  /* of the journal's file; 0 if there is none */
};

/* A journal that is missing or damaged loads as an empty one, whose `taken` shows that it is behind. */
bool journal_load(struct journal *self, struct stage_context *context, struct error *error);
void journal_free(struct journal *self);
/* If it differs from what is stored. Then it removes the files that are spent. */
bool journal_store(struct journal *self, struct error *error);
/* Has what is stored saved in the sink, if that keeps the feed. */
bool journal_save(struct journal *self, struct error *error);
/* Whether it has all that was taken from the spool up to this path. */
bool journal_is_whole(const struct journal *self, const char *delivered);
/* Removes the files in the folder that it does not list. */
bool journal_remove_strays(struct journal *self, struct error *error);

/* NULL if there is none. */
struct lake_table *journal_find_table(const struct journal *self, const char *topic);
/* Adds it if there is none. */
struct lake_table *journal_table(struct journal *self, const char *topic);
