/* Whether etcd's history is still the one that the feed has read. A restored cluster can have the same id,
 * the same revision and even the same last write, so what is compared is all that the prefix held then. */
#pragma once

#include "drivers/source/etcd/client.h"
#include "drivers/source/etcd/contents.h"

/* Replaces `contents` with those at `revision`: ETCD_OK, ETCD_COMPACTED or ETCD_FAILED. */
enum etcd_answer etcd_history_read(struct etcd_client *client, int64_t revision,
                                   struct etcd_contents *contents);
/* The same at the newest revision of which the feed has anything. It fails with ERROR_GAP if those contents
 * are not the witness's. */
enum etcd_answer etcd_history_prove(struct etcd_client *client, int64_t position, struct witness witness,
                                    struct etcd_contents *contents);

/* These set an ERROR_GAP, and return false. */
bool etcd_history_refuse_compacted(struct etcd_client *client, int64_t position);
bool etcd_history_refuse_other(struct etcd_client *client, int64_t revision);
