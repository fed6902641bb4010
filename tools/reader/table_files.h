/* Which of a sink's change files make up a table at a time, and whether they are all still there. It goes by
 * names, manifests and the checkpoint, and reads no row. */
#pragma once

#include "tools/reader/listing.h"
#include "tools/reader/stored_feed.h"

struct table_files {
    struct listing listing;      /* gives the table's files, up to the RESOLVED at `next_resolved` */
    const struct format *format; /* NULL if it has none at all */
    /* The table is wanted with the transactions below this wall. */
    int64_t wall;
    /* The nearest RESOLVED at or below `wall`, and at or above it. While a scan holds RESOLVED back, the time
     * up to which the checkpoint has this table complete counts as the last. */
    int64_t last_resolved;
    int64_t next_resolved;
    bool is_latest; /* `wall` is the sink's last RESOLVED */
    bool is_being_scanned;
    /* The newest file that may have had such rows and is gone, or NULL. It is "" if files are gone, and
     * nothing says which. */
    char *missing;
};

/* `wall` is NEVER for the last RESOLVED. The state must have been loaded before the call. It fails if no
 * RESOLVED covers that time. Free it either way. */
bool table_files_find(struct table_files *self, const struct sink_place *sink, const struct stored_feed *feed,
                      uint64_t topic_id, int64_t wall, struct error *error);
void table_files_free(struct table_files *self);
/* For one that was deleted after it was listed. */
void table_files_note_missing(struct table_files *self, const char *path);
/* Says that the table cannot be rebuilt without the missing file, and returns false. */
bool table_files_refuse_missing(const struct table_files *self, struct error *error);
