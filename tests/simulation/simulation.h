/* One run: the parts, an operator who keeps the feed going, and faults until the calm. */
#pragma once

#include "tests/simulation/bucket.h"
#include "tests/simulation/handover.h"
#include "tests/simulation/reader.h"

struct simulated_shard {
    int64_t next_write_ns;
    uint64_t head_at_start; /* of this run of the feed */
};

enum stage {
    STAGE_FAULTS,
    STAGE_DRAINING,  /* the feed is left alone, and has to catch up */
    STAGE_FINISHING, /* a last run, with --until now */
    STAGE_DONE,
};

struct backed_up_file {
    char *path;
    bool is_folder;
    struct buffer contents;
};

struct backup {
    VECTOR(struct backed_up_file) files; /* each folder before what it holds */
    uint64_t heads[SHARDS_MAX];          /* of the databases at that time */
    int64_t resolved;                    /* no less than its checkpoint's */
};

struct simulation {
    struct machine machine;
    struct scenario scenario;
    struct filesystem filesystem;
    struct network network;
    struct database databases[SHARDS_MAX];
    struct simulated_shard shards[SHARDS_MAX];
    struct fleet fleet;
    struct checker checker;
    struct reader reader;
    struct bucket bucket; /* in its place, if the scenario delivers */
    struct backup backup;
    struct handover handover;

    enum stage stage;
    unsigned shard_count; /* that the operator asks for */
    bool is_last_run;     /* of the feed */
    bool death_is_power_loss;
    bool owes_rescan; /* an error has asked for one */
    bool has_lost_catalogs;
    bool has_lost_spooled_files;
    bool has_met_second_writer; /* in this run of the feed */
    uint64_t errors_at_start;
    uint64_t removals_at_start;
    int64_t start_ns; /* of the feed's next run */
    int64_t next_fault_ns;
    int64_t next_read_ns;
    int64_t hold_ends_ns;
    int64_t notices_gap_ns; /* when the operator sees that a source is set aside */
};

/* Runs one seed to its end, or ends the program. */
void simulate(uint64_t seed);
/* As sink_claim leaves it. Returns its staging folder. */
struct node *make_sink(struct filesystem *filesystem);

/* In operator.c. */
bool all_have_begun(const struct simulation *self);
void start_feed(struct simulation *self);
/* After each step. A person notices a source that is set aside, and restarts the feed to rescan it. */
void watch_for_gaps(struct simulation *self);
/* The job's callback, and what follows its turn. */
void judge_run(void *simulation, const struct feed *feed);
void on_feed_closed(struct simulation *self);
void end_process(struct simulation *self);
/* The appliance dies, and is started again a little later. */
void crash(struct simulation *self, bool loses_power);

/* In faults.c. */
void inject_fault(struct simulation *self);
/* The process will die after a few more operations on the disk, so in the midst of something. */
void doom(struct simulation *self, bool loses_power);
/* After a write, since a move is at its most dangerous in the midst of a transaction. */
void maybe_move(struct simulation *self, unsigned shard);
/* After a turn of the control core, or its death, since a commit is open to harm for a moment only. */
void maybe_meddle(struct simulation *self, unsigned rarity);
/* After a crash, since the sink may then have a part of a transaction, and no mark that is past it. */
void maybe_restore_sources(struct simulation *self);
void end_faults(struct simulation *self);

/* In meddling.c. Those that return a bool may find nothing to do. */
void restore_source(struct simulation *self, unsigned shard);
bool restore_sink(struct simulation *self);
bool remove_staged_files(struct simulation *self);
bool remove_catalogs(struct simulation *self);
bool remove_spooled_file(struct simulation *self);
void start_second_writer(struct simulation *self);
void backup_free(struct backup *backup);
