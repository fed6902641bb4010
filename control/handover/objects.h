/* The objects that hold the files of a writer's images. Small files share one, or go in the head itself.
 *
 * Invariants:
 *   1. A file is in its object before an image names it.
 *   2. An object is removed only after a head without it was written, and was made or listed before that.
 *      So it is of no later writer, and in no later image. */
#pragma once

#include "control/handover/head.h"
#include "drivers/disk/spool_folder.h"

/* The head is written whole each time, also when only its turn changes. */
#define HEAD_SMALL_SIZE (64 * KIB)

struct local_file {
    char *path; /* in the state folder */
    uint64_t bytes;
    bool may_change;       /* under the same path; then `bytes` is not needed */
    struct slice contents; /* if they are at hand */
};

struct local_files {
    struct local_file *items;
    size_t count;
};

struct objects {
    struct store *store;
    struct spool spool;
    uint64_t writer;
    uint64_t small_size; /* so many bytes may go in the head */
    void (*in_lanes)(size_t count, void (*work)(void *context, size_t number), void *context);
    /* Called often in a long upload, from any lane. False ends it. */
    bool (*goes_on)(void *context, bool has_moved, struct error *error);
    void *context;

    uint64_t last_number;
    struct image_files known; /* that are in objects, sorted */
    struct text_list stored;  /* the objects that may be there */
};

void local_files_free(struct local_files *files);
void objects_free(struct objects *self);

/* The folder goes on from this image, so its files need not be uploaded again. */
void objects_know(struct objects *self, const struct image *image);
/* All will be uploaded again. */
void objects_forget(struct objects *self);
/* Lists them, to learn of those that were deleted, and of those that a crash has left. */
bool objects_survey(struct objects *self, struct error *error);
/* Gives an image these files, and uploads those that are new. */
bool objects_fill(struct objects *self, const struct local_files *files, struct image *image,
                  struct error *error);
/* Once the head has this image: removes the objects that it does not need. One that fails is tried again. */
void objects_prune(struct objects *self, const struct image *image);
