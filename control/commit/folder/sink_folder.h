/* A sink folder, and the files of the feed's state in it.
 *
 *   .tidemark/checkpoint          replaced at each commit
 *   .tidemark/catalog-SOURCE-N    a source's tables, as commit N changed them
 *   .tidemark/staged/             files that are not published yet
 *
 * commit.h, fence.h and manifest.h describe the rest. */
#pragma once

#include "control/commit/catalog.h"
#include "drivers/disk/sequence.h"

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

struct sink_folder {
    struct disk *disk;
    const char *root;
    uint64_t (*random_id)(void);
    uint64_t boot;   /* another after each start of the machine */
    uint64_t writer; /* 0 until this process has taken the sink */
};

struct sink_folder sink_folder_at(struct disk *disk, const char *root);

/* Both are to be freed. */
char *folder_path(const struct sink_folder *sink, const char *format, ...) PRINTF_LIKE(2);
char *folder_staged_path(const struct sink_folder *sink, const struct committed_file *file);

/* These block, and return 0 or a negative errno. The first two take over their path. */
int folder_do(const struct sink_folder *sink, enum disk_verb verb, char *path);
int folder_identify(const struct sink_folder *sink, char *path, uint64_t *identity);
int folder_read(const struct sink_folder *sink, const char *state_file, struct buffer *contents);
bool folder_list(const struct sink_folder *sink, const char *folder, struct text_list *names,
                 struct error *error);

/* Fills a checkpoint fresh from checkpoint_init. In a sink that has no feed, its commit stays 0. */
bool folder_load_checkpoint(const struct sink_folder *sink, struct checkpoint *checkpoint,
                            struct error *error);
/* Also gives the file's bytes, and finds out whether it is a copy. */
bool folder_load_for_writing(const struct sink_folder *sink, struct checkpoint *checkpoint,
                             struct buffer *file, struct error *error);

char *catalog_file_name(const struct source_checkpoint *source);
/* For a file that store_read has answered with `result`. */
bool folder_decode_catalog(const struct sink_folder *sink, const struct source_checkpoint *source, int result,
                           struct slice file, struct catalog *catalog, struct error *error);
bool folder_load_catalog(const struct sink_folder *sink, const struct source_checkpoint *source,
                         struct catalog *catalog, struct error *error);
