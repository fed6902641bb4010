/* The rows of one table that the log has changed since a scan's snapshot.
 *
 * The snapshot's version of such a row must not follow the log's. It is left out if the log has given the
 * row whole, or deleted it. If the log has left large values out, only the snapshot has those. The row is
 * then given with them, and with all that the log has said since, under its present key. */
#pragma once

#include "drivers/source/source.h"

struct overtaken_key {
    uint64_t digest[2]; /* the first is never 0 */
    /* Places in `partial_rows`, from 1. */
    uint32_t was; /* of the row that had this key in the snapshot; 0 if that is to be left out */
    uint32_t now; /* of the row that has it now; 0 if there is none, or the log has given it whole */
};

/* All zeros has no rows. */
struct overtaken {
    struct overtaken_key *keys;
    size_t capacity;
    size_t count;
    VECTOR(struct buffer) partial_rows; /* a tuple of what the log has said; empty once that is all */
    size_t bytes;
    struct buffer scratch;
    struct buffer line;
};

/* The change's layout must have a key, and the columns of the scan's. */
void overtaken_note(struct overtaken *self, const struct source_event *change);
/* False if this line of the scan is to be left out. One that it replaces lasts until the next call. */
bool overtaken_correct(struct overtaken *self, const struct layout *layout, struct slice *line);
void overtaken_free(struct overtaken *self);
