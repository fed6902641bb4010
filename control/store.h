/* A sink folder and the feed's state in it.
 *
 *   .tidemark/checkpoint          replaced at each commit
 *   .tidemark/catalog-SOURCE-N    a source's tables, as commit N changed them
 *   .tidemark/staged/             files that are not published yet */
#pragma once

#include "control/script.h"
#include "drivers/source/source.h"
#include "frontier/checkpoint.h"

#define STATE_FOLDER ".tidemark"
#define STAGING_FOLDER STATE_FOLDER "/staged"

struct store {
    struct disk *disk;
    const char *root;
    uint64_t (*random_id)(void);
};

struct store store_at(struct disk *disk, const char *root);

/* What rarely changes about a source. */
struct catalog {
    struct buffer driver;
    struct table_summaries tables;
};

void catalog_free(struct catalog *catalog);

/* Fills a checkpoint fresh from checkpoint_init. In a sink that has no feed, its commit stays 0. */
bool store_load(const struct store *store, struct checkpoint *checkpoint, struct error *error);
bool store_load_catalog(const struct store *store, const struct source_checkpoint *source,
                        struct catalog *catalog, struct error *error);
/* Publishes what the checkpoint committed and a crash left staged, and removes all that it does not name. */
bool store_recover(const struct store *store, struct checkpoint *checkpoint, struct error *error);

/* The steps of a commit, to be scripted in this order. */
void store_script_catalog(const struct store *store, struct script *script, struct source_checkpoint *source,
                          uint64_t commit, struct catalog *catalog);
void store_script_resolved(const struct store *store, struct script *script, struct committed_file *file,
                           int64_t wall);
/* Syncs what the checkpoint names, replaces it, and publishes its files. */
void store_script_checkpoint(const struct store *store, struct script *script, struct checkpoint *checkpoint);
void store_script_old_catalog(const struct store *store, struct script *script, uint32_t source,
                              uint64_t commit);
