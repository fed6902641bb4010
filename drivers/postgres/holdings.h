/* What a feed holds in its database, a slot and maybe a publication: checks, making, and release. */
#pragma once

#include "drivers/postgres/selection.h"

#define GAP_REMEDY \
    "add --rescan, or run `tidemark feed rescan`, for a fresh scan that starts each table with a truncate"

struct server {
    uint64_t system_identifier;
    uint32_t timeline;
    uint32_t database_oid;
    uint64_t log_end;
    int64_t now;
};

/* Checks the server's settings and the role, and says which server it is. A new source needs a free slot. */
bool holdings_check_server(struct database *database, const struct survey_request *request, bool is_new,
                           struct server *server);

struct slot_status {
    bool exists;
    bool is_lost;
    uint32_t reader; /* its process, or 0 */
    uint64_t confirmed;
    uint64_t restart; /* where decoding has to begin */
    uint64_t log_end;
};

bool holdings_read_slot(struct database *database, struct slot_status *slot);
/* Whether the slot can go on from `position`. If not, `gap` says why. False on any other failure. */
bool holdings_check_slot(struct database *database, const struct known *known, const struct server *server,
                         uint64_t position, struct error *gap);

struct exported_snapshot {
    PGconn *exporter; /* the snapshot can be imported until this is finished */
    char name[64];
    uint64_t position; /* it sees exactly the transactions whose commit records start before this */
};

/* Makes the feed's slot, or a temporary one for its snapshot alone. It waits for running transactions. */
bool holdings_make_slot(struct database *database, bool temporary, struct exported_snapshot *snapshot);
bool holdings_make_publication(struct database *database);
/* Adds or drops tables. One whose lock cannot be had soon is left for later, and clears `*complete`. */
bool holdings_publish(struct database *database, const char *verb, const struct text_list *sql_names,
                      bool *complete);
/* Drops the slot and the feed's own publication, where they exist. */
bool holdings_release(struct database *database);

int64_t database_now(struct database *database);
