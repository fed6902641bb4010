/* What the tables of one feed share. Its threads only read it, but for the atomic counts. */
#pragma once

#include "control/iceberg/catalog.h"
#include "control/sinks/destination.h"
#include "control/sinks/tables/options.h"
#include "drivers/system/lanes.h"

/* Tables are worked on by this many threads at once. */
#define TABLE_LANES LANES
#define STAGE_FOLDER STATE_FOLDER "/tables"
/* What a data file grows to. */
#define DATA_FILE_SIZE (128 * MIB)

struct stage_context {
    struct destination_host *host;
    struct table_options options;
    enum compression compression;
    uint64_t spool_size;
    struct text_list sources; /* that the feed has now; none if that is not known */
    struct iceberg_catalog *catalog;
    char *folder;        /* in the feed's state, for the journal, the waiting files and the index */
    struct store *local; /* at that folder */

    _Atomic uint64_t index_bytes; /* in memory */
    _Atomic uint64_t last_run;    /* numbers the index's files */
    atomic_uint compactions;      /* that are under way */
};

static inline bool stage_has_source(const struct stage_context *self, const char *source)
{
    return self->sources.count == 0 || text_list_has_sorted(&self->sources, source);
}

/* For each step of a long loop. It shows that the work moves, and fails if the feed must stop. */
static inline bool stage_goes_on(struct stage_context *self, uint64_t step, struct error *error)
{
    if (LIKELY(step % 4096 != 0))
        return true;
    self->host->note_progress(self->host);
    return !*self->host->must_stop || error_set(error, ERROR_TRANSIENT, "the delivery has stopped");
}
