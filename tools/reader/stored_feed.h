/* What a sink's own state says of its feed, read without the feed's lock and without a change. */
#pragma once

#include "control/commit/folder/sink_folder.h"

struct stored_feed {
    bool exists; /* a copy of the published files alone has no state */
    struct checkpoint checkpoint;
    VECTOR(struct catalog) catalogs; /* one for each of the checkpoint's sources */
};

/* With NULL for the root there is no state. Free it either way. */
bool stored_feed_load(struct stored_feed *self, const char *root, struct error *error);
void stored_feed_free(struct stored_feed *self);
/* NULL if the source's catalog does not have it among the tables that the feed takes. */
const struct table_summary *catalog_find_table(const struct catalog *catalog, uint64_t topic_id);
/* If the source has one: RESOLVED may have moved on without it. Returns whether it has. */
bool warn_of_gap(const struct source_checkpoint *source);
/* For a table of which that source has rows in the sink. */
void warn_of_untaken_table(const char *source);
