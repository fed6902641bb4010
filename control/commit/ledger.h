/* A feed's state as its next commit will record it, and that commit.
 * Reports go on changing the checkpoint here while an earlier image of it is on its way to the disk. */
#pragma once

#include "control/commit/folder/commit.h"
#include "control/options/options.h"
#include "dataplane/aggregator/mail.h"

struct ledger_totals {
    uint64_t rows;
    uint64_t bytes;
    uint64_t files;
    uint64_t commits;
};

struct ledger {
    struct store store;
    struct checkpoint checkpoint;
    struct catalog *catalogs;           /* one for each of the checkpoint's sources */
    bool *catalog_changed;              /* likewise */
    VECTOR(struct reported_file) files; /* accepted, and in no commit yet */
    uint64_t run_id;                    /* makes staged names that were never used */
    size_t stored_sources;              /* how many it had when it was opened */
    enum compression compression;       /* of this run's files, so it may differ from run to run */
    bool changed;
    bool urgent; /* someone waits for the next commit */

    struct committer committer;
    bool owns_fence;
    bool committing;
    uint64_t durable_commit;
    struct ledger_totals in_commit;
    struct ledger_totals published; /* since it was opened */
    int64_t published_resolved;
    struct timestamp high_water_in_commit;
    struct timestamp published_high_water;
};

/* Loads and recovers the sink's feed, or starts one. It takes the sink from any other writer, unless the
 * store has it already. Close it either way. */
bool ledger_open(struct ledger *ledger, struct store store, struct error *error);
/* Fits it to this run: adds the sources that are new, and refuses what a feed cannot change. */
bool ledger_adopt(struct ledger *ledger, const struct feed_options *options, const struct text_list *sources,
                  struct error *error);
void ledger_close(struct ledger *ledger);

/* NULL if there is none. */
struct source_checkpoint *ledger_source(const struct ledger *ledger, const char *name);
/* Takes the files out of a report. */
void ledger_accept_files(struct ledger *ledger, struct report *report);
/* The number of the commit that will hold what was changed so far. Asks for it to come at once. */
uint64_t ledger_demand_commit(struct ledger *ledger);

/* Starts a commit. It ends in a RESOLVED if that has come `resolved_interval_ns` further. */
void ledger_begin_commit(struct ledger *ledger, int64_t resolved_interval_ns);
/* While committing. After a failure, which commit_poll explains, no commit may follow. */
enum sequence_status ledger_poll(struct ledger *ledger, struct error *error);
/* A whole commit, with no RESOLVED. It blocks. */
bool ledger_commit_now(struct ledger *ledger, struct error *error);
