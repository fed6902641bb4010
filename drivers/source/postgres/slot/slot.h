/* The feed's replication slot, and the temporary ones that give its scans their snapshots. */
#pragma once

#include "drivers/source/postgres/connection/server.h"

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
/* A slot that the user named may be another program's. With `may_be_own`, the feed's publication shows that
 * an earlier try made it. */
bool slot_check_name_is_free(struct database *database, bool may_be_own);
/* Where there is one. */
bool slot_drop(struct database *database);
