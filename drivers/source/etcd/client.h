/* What a source asks of etcd. After a failure it is only closed: the relay's next session goes through the
 * members again. */
#pragma once

#include "drivers/etcd/connection.h"
#include "drivers/source/source.h"

#define ETCD_WAY_ON "add --rescan, or run `tidemark feed rescan`, to go on from a fresh scan"

struct etcd_client {
    struct etcd_address address;
    struct buffer first_key; /* the prefix as a range, in etcd's form */
    struct buffer range_end;
    struct etcd_connection connection;
    struct source_host *host;
    struct error *error;
};

/* All that was committed before `time` is at or below `revision`, and all above it was committed later. */
struct etcd_moment {
    int64_t time;
    int64_t revision;
    uint64_t cluster_id;
};

/* Does not connect yet. The caller closes it either way. */
bool etcd_client_init(struct etcd_client *self, const char *url, struct source_host *host,
                      struct error *error);
bool etcd_client_connect(struct etcd_client *self, struct etcd_moment *now);
void etcd_client_close(struct etcd_client *self);

bool etcd_client_now(struct etcd_client *self, struct etcd_moment *now);
/* ETCD_OK if a watch can start at this revision, ETCD_COMPACTED or ETCD_FAILED. */
enum etcd_answer etcd_client_has_revision(struct etcd_client *self, int64_t revision);
/* The same, and the number of keys in the prefix then. That costs etcd a walk over its index. */
enum etcd_answer etcd_client_count(struct etcd_client *self, int64_t revision, uint64_t *keys);
/* ETCD_OK, ETCD_COMPACTED, ETCD_TOO_LARGE or ETCD_FAILED. Release the page with grpc_message_free. */
enum etcd_answer etcd_client_page(struct etcd_client *self, const Etcd__RangeRequest *request,
                                  size_t size_max, Etcd__RangeResponse **page);
/* Fails if the user may read only the prefix, and this member's watches cannot be trusted with that. */
bool etcd_client_choose_watch(struct etcd_client *self, bool *sees_all_keys);
