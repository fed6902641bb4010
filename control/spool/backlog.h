/* The files that wait in a spool, as its commits and listings have told of them. It does no I/O. */
#pragma once

#include "control/commit/commit_summary.h"
#include "drivers/disk/spool_folder.h"

/* All zeros is an empty one. */
struct backlog {
    struct spooled_files files; /* in name order */
    size_t first;               /* those before it are delivered, and about to be dropped */
    char *delivered;            /* the path of the last such, or NULL */
    struct spool_size size;
};

void backlog_free(struct backlog *self);
/* Both pass over files that it has, or that are delivered. */
void backlog_add_commit(struct backlog *self, const struct commit_summary *summary);
void backlog_add_listing(struct backlog *self, const struct spooled_files *files);
/* All up to this path are delivered. */
void backlog_advance(struct backlog *self, const char *path);
/* Adds to listed files what it knows of them. With `only_known`, it cuts off those after its last. */
void backlog_describe(const struct backlog *self, struct spooled_files *files, bool only_known);
