/* A feed's state as its next commit will record it, and that commit.
 * Reports go on changing the checkpoint here while an earlier image of it is on its way to the store.
 *
 * Invariants:
 *   1. Commits are numbered in order, and each file's name sorts after all that were given before it.
 *   2. No row is named into a file at or below a RESOLVED, and a RESOLVED never passes the high-water.
 *   3. The published RESOLVED never falls. */
#pragma once

#include "control/commit/commit_summary.h"
#include "control/commit/layouts_file.h"
#include "control/commit/state_store.h"
#include "dataplane/aggregator/mail.h"

struct ledger_totals {
    uint64_t rows;
    uint64_t bytes;
    uint64_t files;
    uint64_t commits;
};

struct ledger_catalog {
    struct catalog catalog;
    bool has_changed;
    char *loss; /* says that it was not found; NULL otherwise */
};

struct accepted_file {
    struct reported_file file;
    struct time_bounds bounds;
};

struct ledger {
    struct state_store *store;
    struct checkpoint checkpoint;
    VECTOR(struct ledger_catalog) catalogs; /* one for each of the checkpoint's sources */
    VECTOR(struct accepted_file) files;     /* that are in no commit yet */
    VECTOR(struct source_layouts) layouts;  /* likewise */
    uint64_t run_id;                        /* makes staged names that were never used */
    size_t stored_sources;                  /* how many it had when it was opened */
    enum compression compression;           /* of this run's files, so it may differ from run to run */
    int64_t offered; /* to a part, for its next RESOLVED; it makes none of its own choice */
    bool changed;
    bool urgent;       /* someone waits for the next commit */
    bool must_be_safe; /* and goes on waiting until that is safe */

    bool committing;
    struct commit_summary commit;     /* the one that is under way, or else the last */
    struct commit_observer *observer; /* may be NULL */
    uint64_t durable_commit;
    struct ledger_totals in_commit;
    struct ledger_totals published; /* since it was opened */
    uint64_t lifetime_rows;         /* published, by this run and all before it */
    uint64_t lifetime_bytes;
    int64_t published_resolved;
    int64_t resolvable_in_commit;
    int64_t published_resolvable; /* 0 until this run has made a commit */
    struct timestamp high_water_in_commit;
    struct timestamp published_high_water;
    struct completeness published_complete;
};

/* Loads and recovers the store's feed, or starts one. Close it either way. */
bool ledger_open(struct ledger *ledger, struct state_store *store, struct error *error);
/* For one that was opened in place of `old`. */
void ledger_carry_on(struct ledger *ledger, const struct ledger *old);
void ledger_close(struct ledger *ledger);

/* NULL if there is none. */
struct source_checkpoint *ledger_source(const struct ledger *ledger, const char *name);
void ledger_add_source(struct ledger *ledger, const char *name);

static inline const struct catalog *ledger_catalog(const struct ledger *ledger, uint32_t source)
{
    return &ledger->catalogs.items[source].catalog;
}

/* Takes over the catalog. */
void ledger_set_catalog(struct ledger *ledger, uint32_t source, struct catalog catalog);
/* They hold from the source's last tick on, and follow the next commit's rows. */
void ledger_add_layouts(struct ledger *ledger, const struct source_checkpoint *source, struct slice layouts);
/* What the paths of this run's staged files start with. To be freed. */
char *ledger_staging_prefix(const struct ledger *ledger);
/* Takes the files out of a report. */
void ledger_accept_files(struct ledger *ledger, struct report *report, struct time_bounds bounds);
/* Of files that are accepted and not published yet. */
uint64_t ledger_bytes_in_hand(const struct ledger *ledger);
/* The number of the commit that will hold what was changed so far. Asks for it to come at once. */
uint64_t ledger_demand_commit(struct ledger *ledger);

/* Starts a commit. It ends in a RESOLVED if that has come `resolved_interval_ns` further. */
void ledger_begin_commit(struct ledger *ledger, int64_t resolved_interval_ns);
/* While committing. After a failure, which the store explains, only ledger_close may follow. */
enum commit_status ledger_poll(struct ledger *ledger, struct error *error);
/* A whole commit, with no RESOLVED. It blocks. */
bool ledger_commit_now(struct ledger *ledger, struct error *error);
