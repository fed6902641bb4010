/* .tidemark/loss in a spool: why its files cannot go on to its reader. The reader writes it, which may be
 * another process, and the feed makes it a gap. It stands until a rescan. */
#pragma once

#include "drivers/disk/spool_folder.h"

struct spool_loss {
    char *text;
    char *newest_path; /* in the bucket, if that is ahead of the spool; otherwise empty */
};

/* Stores the error, with the remedy added. Returns false. */
bool spool_loss_store(struct spool spool, const char *newest_path, struct error *error);
/* Returns whether there is one, which is then to be freed. */
bool spool_loss_load(struct spool_loss *loss, struct spool spool);
bool spool_loss_remove(struct spool spool, struct error *error);
void spool_loss_free(struct spool_loss *loss);
