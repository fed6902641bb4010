/* The feed's replication slot, and what it shares with the temporary ones of later scans. */
#pragma once

#include "drivers/source/postgres/connection/server.h"

#define SLOT_LONG_WAIT_NS (5 * SECOND)
#define STANDBY_WAIT_WARNING                                                                             \
    "a scan is waiting for the primary's open transactions to end, and for its next record of them; an " \
    "idle "                                                                                              \
    "primary writes that when you run there: SELECT pg_log_standby_snapshot();"
#define SLOT_WAIT_WARNING                                                                                  \
    "a scan is waiting for transactions that are still open; pg_stat_activity shows them by backend_xid, " \
    "and pg_prepared_xacts the prepared ones"

struct slot_status {
    bool exists;
    bool is_lost;
    bool is_copy;    /* of the primary's, which a standby keeps in step */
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

/* From the answer to CREATE_REPLICATION_SLOT. */
void exported_snapshot_read(struct exported_snapshot *snapshot, const PGresult *result);
/* Gives the error its remedy and this kind, if it is that no slot was free. */
void slot_explain_shortage(struct database *database, enum error_kind kind);
/* Makes the feed's slot. It waits for running transactions. */
bool slot_create(struct database *database, struct exported_snapshot *snapshot);
/* A slot that the user named may be another program's. With `may_be_own`, the feed's publication shows that
 * an earlier try made it. */
bool slot_check_name_is_free(struct database *database, bool may_be_own);
/* Where there is one. */
bool slot_drop(struct database *database);
