/* Sees each file at the moment that it is published, and each release of a log, and holds them against the
 * five guarantees. */
#pragma once

#include "control/commit/completeness.h"
#include "tests/simulation/filesystem.h"
#include "tests/simulation/replica.h"

struct published_file {
    char *path;
    uint64_t hash;
    const struct node *node;
    bool may_be_withdrawn; /* a power loss put it back among the staged files, where a clean-up job came by */
};

struct key_history {
    size_t next_change; /* where to look for its next one */
    struct timestamp last;
    struct sink_image last_scanned; /* since the last truncate */
};

struct table_history {
    struct key_history keys[KEYS + 1]; /* the last is for a bag's rows */
    size_t changes_checked;            /* all of its changes before this one are known to have appeared */
    struct timestamp newest;
    struct timestamp truncated;
    uint32_t newest_version; /* since then */
    bool has_undone_row;     /* likewise: one that a restore of its database took back */
};

struct shard_history {
    const struct database *database;
    struct table_history tables[TABLES];
    VECTOR(const struct node *) file_of_change; /* NULL until it has appeared */
    size_t changes_released;
    uint32_t undone_version; /* the last that the latest restore took back */
    struct replica replica;
};

struct checker {
    const struct node *staging_folder;
    VECTOR(struct published_file) files;
    struct shard_history shards[SHARDS_MAX];
    unsigned shard_count; /* that the feed has so far */
    int64_t resolved;
    int64_t complete[TABLES]; /* as each was last said to be */
    int64_t newest_wall;      /* of any row or RESOLVED */
    bool sink_was_restored;
    int64_t end_time; /* of the running feed */
};

void checker_init(struct checker *self, const struct database *databases, const struct node *staging_folder);
void checker_free(struct checker *self);

void checker_on_published(struct checker *self, const char *path, const struct node *file);
void checker_on_complete(struct checker *self, const struct completeness *complete);
/* Just before its database goes back to the state that ended in this version. */
void checker_on_restored(struct checker *self, unsigned shard, uint32_t version);
/* Its source has been told of a gap, so a truncate will follow. */
void checker_on_gap(struct checker *self, unsigned shard);
void checker_on_clean_up(struct checker *self);
void checker_on_released(struct checker *self, unsigned shard);
/* Whether every change that the feed owes has appeared, and its log is released. */
bool checker_is_drained(const struct checker *self);
