/* A sink folder, and the files of the feed's state in it.
 *
 *   .tidemark/checkpoint          replaced at each commit
 *   .tidemark/catalog-SOURCE-N    a source's tables, as commit N changed them
 *   .tidemark/staged/             files that are not published yet
 *
 * commit.h, fence.h and manifest.h describe the rest. */
#pragma once

#include "drivers/disk/sequence.h"
#include "drivers/source/source.h"
#include "frontier/progress/checkpoint.h"

#define STATE_FOLDER ".tidemark"
#define STAGING_FOLDER STATE_FOLDER "/staged"
#define CHECKPOINT_NAME "checkpoint"
#define CATALOG_PREFIX "catalog-"
#define PUBLISHED_PREFIX "published-"
#define MARKER_PREFIX "publishing-"
#define UNDO_PREFIX "undo-"
#define LOCK_NAME "lock"
#define DELIVERY_NAME "delivery"
/* An operator makes this file to say that a copy of the sink has all that the feed ever wrote. */
#define MOVED_NAME "moved"

struct store {
    struct disk *disk;
    const char *root;
    uint64_t (*random_id)(void);
    uint64_t boot;   /* another after each start of the machine */
    uint64_t writer; /* 0 until this process has taken the sink */
};

struct store store_at(struct disk *disk, const char *root);

/* Both are to be freed. */
char *store_path(const struct store *store, const char *format, ...) PRINTF_LIKE(2);
char *store_staged_path(const struct store *store, const struct committed_file *file);

/* These block, and return 0 or a negative errno. The first two take over their path. */
int store_do(const struct store *store, enum disk_verb verb, char *path);
int store_identify(const struct store *store, char *path, uint64_t *identity);
int store_read(const struct store *store, const char *state_file, struct buffer *contents);
bool store_list(const struct store *store, const char *folder, struct text_list *names, struct error *error);

/* Fills a checkpoint fresh from checkpoint_init. In a sink that has no feed, its commit stays 0. */
bool store_load(const struct store *store, struct checkpoint *checkpoint, struct error *error);
/* Also gives the file's bytes, and finds out whether it is a copy. */
bool store_load_for_writing(const struct store *store, struct checkpoint *checkpoint, struct buffer *file,
                            struct error *error);

/* What rarely changes about a source. */
struct catalog {
    struct buffer driver;
    struct table_summaries tables;
};

void catalog_free(struct catalog *catalog);
/* Returns the file's checksum. */
uint64_t catalog_encode(struct catalog *catalog, struct buffer *file);
char *catalog_file_name(const struct source_checkpoint *source);
/* For a file that store_read has answered with `result`. */
bool store_decode_catalog(const struct store *store, const struct source_checkpoint *source, int result,
                          struct slice file, struct catalog *catalog, struct error *error);
bool store_load_catalog(const struct store *store, const struct source_checkpoint *source,
                        struct catalog *catalog, struct error *error);
