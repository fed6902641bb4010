/* What a feed holds in its database, a slot and maybe a publication: their making and release. */
#pragma once

#include "drivers/source/postgres/connection/server.h"

#define SINK_COMMENT_PREFIX "Tidemark's feed to "

struct slot_status {
    bool exists;
    bool is_lost;
    uint32_t reader; /* its process, or 0 */
    uint64_t confirmed;
    uint64_t restart; /* where decoding has to begin */
    uint64_t log_end;
};

bool slot_read(struct database *database, struct slot_status *slot);
/* A reader keeps the slot for a while after its connection is closed. `own_reader` is the process of the
 * session's last one, which is ended if it lingers. Returns whether the slot is there and free. */
bool slot_wait_until_free(struct database *database, uint32_t own_reader, int64_t give_up_ns,
                          struct slot_status *slot);
/* Ends the processes that killed sessions of this source left waiting to make a slot, and so their slots. */
bool slot_end_leftovers(struct database *database);

struct exported_snapshot {
    PGconn *exporter; /* the snapshot can be imported until this is finished */
    char name[64];
    uint64_t position; /* it sees exactly the transactions whose commit records start before this */
};

/* Makes the feed's slot, or a temporary one for its snapshot alone. It waits for running transactions. */
bool slot_create(struct database *database, bool temporary, struct exported_snapshot *snapshot);
bool publication_create(struct database *database);
/* Notes on the feed's own publication which sink it is for. A database that refuses that is left alone. */
bool publication_record_sink(struct database *database, const char *sink);
/* Adds or drops tables. One whose lock cannot be had soon is left for later, and clears `*complete`. */
bool publication_alter(struct database *database, const char *verb, const struct text_list *sql_names,
                       bool *complete);
/* Drops the slot and the feed's own publication, where they exist. */
bool holds_release(struct database *database);
