/* A file system in memory that knows what a power loss may take.
 *
 * A file's bytes are durable once the file is synced, and its name once its folder is. A rename is atomic.
 * The changes of one folder become durable in order; different folders are tied only by renames between them,
 * and to the change that made them. Functions that give an int give 0 or a negative errno. */
#pragma once

#include "tests/simulation/world.h"

struct entry {
    char *name;
    struct node *node;
};

struct entries {
    struct entry *items;
    size_t count;
};

struct node {
    uint64_t number;
    bool is_folder;
    struct entries entries;
    struct entries durable_entries;
    struct buffer contents;
    bool dirty;
    bool sync_failed;                  /* its pages were dropped, so no later sync makes it durable */
    const struct node *durable_folder; /* where its name was last made durable */
    bool forced;                       /* while a sync is worked out */
};

/* Takes a name out of one folder, puts one into another, or both. */
struct folder_change {
    struct node *node;
    struct node *from;
    char *from_name;
    struct node *to;
    char *to_name;
    bool forced;
};

struct filesystem {
    struct node *root;
    VECTOR(struct node *) nodes;
    VECTOR(struct folder_change) journal; /* not durable yet */
    int64_t full_until_ns;
    uint64_t power_losses;
};

void filesystem_init(struct filesystem *self);
void filesystem_free(struct filesystem *self);

/* NULL if there is none. */
struct node *filesystem_find(const struct filesystem *self, const char *path);
/* Makes a folder, or makes or empties a file. */
int filesystem_make(struct filesystem *self, const char *path, bool is_folder);
/* Makes a folder and those above it, durably. */
void filesystem_make_all(struct filesystem *self, const char *path);
int filesystem_rename(struct filesystem *self, const char *path, const char *new_path);
/* A file, or an empty folder. */
int filesystem_remove(struct filesystem *self, const char *path);
void filesystem_sync_folder(struct filesystem *self, struct node *folder);
void filesystem_sync_all(struct filesystem *self);
void filesystem_lose_power(struct filesystem *self);

void file_write(struct node *file, uint64_t offset, struct slice bytes);
void file_resize(struct node *file, uint64_t length);
