/* What etcd has of the cluster, as this node last saw it. Below ROSTER_PREFIX:
 *
 *   charter       sealed; the format's version, and proof of the secret
 *   nodes/NAME    a member: its address, and whether it is drained
 *   leases/NAME   its report, which goes with its lease
 *   feeds/NAME    sealed; a job's record
 *   owners/NAME   the node that has that job, its term, and where it is to go
 *   keys/ID       sealed; a relay's key
 *
 * A revision is 0 for a key that is absent. */
#pragma once

#include "control/cluster/member/etcd_port.h"
#include "control/jobs/job_file.h"

#define CHARTER_KEY ROSTER_PREFIX "charter"
#define CHARTER_VERSION 1
#define NODES_FOLDER "nodes/"
#define LEASES_FOLDER "leases/"
#define FEEDS_FOLDER "feeds/"
#define OWNERS_FOLDER "owners/"
#define KEYS_FOLDER "keys/"
#define NODES_MAX 48

struct roster_node {
    char *name;
    int64_t revision;
    char *address; /* for relays; NULL without a revision */
    bool is_drained;
    int64_t report_revision;
    int64_t lease;
    json_t *report; /* see report.h; NULL while it is down */
};

struct ownership {
    const char *node;
    const char *next; /* NULL unless the node is to hand it over */
    uint64_t term;
};

struct roster_feed {
    char *name;
    int64_t revision;
    struct buffer text; /* its record, unsealed */
    struct job_record record;
    char *fault; /* why there is no record, or NULL */
    int64_t owner_revision;
    json_t *owner_json;
    struct ownership owner; /* borrowed from that; its node is "" if there is none */
    uint64_t load;          /* as it was last reported */
};

/* Set the seal, which it borrows. */
struct roster {
    const struct seal *seal;
    int64_t charter_revision;
    json_int_t charter_version;         /* 0 if the secret does not open it */
    VECTOR(struct roster_node *) nodes; /* both by name */
    VECTOR(struct roster_feed *) feeds;
    json_t *keys;           /* by their ids: "revision" and "entry" */
    bool have_keys_changed; /* whoever follows them clears it */
};

void roster_free(struct roster *self);
void roster_apply(struct roster *self, const struct etcd_pairs *changes);
void roster_replace(struct roster *self, const struct etcd_pairs *all);

/* The cluster, if there is one, is of this secret and release. */
bool roster_check_charter(const struct roster *self, struct error *error);

/* NULL if there is none. */
struct roster_node *roster_node(const struct roster *self, const char *name);
struct roster_feed *roster_feed(const struct roster *self, const char *name);

static inline bool node_is_up(const struct roster_node *node)
{
    return node != NULL && node->report != NULL;
}

/* Feeds may be given to it. */
bool node_is_open(const struct roster_node *node);
/* Its state is not on its node alone. */
bool record_can_move(const struct job_record *record);

/* To be freed. */
char *roster_key(const char *folder, const char *name);
/* These add a write, on the condition that the key is as it was seen. They take over any JSON. */
void roster_put(struct etcd_transaction *transaction, char *key, int64_t seen, json_t *value, int64_t lease);
void roster_put_sealed(const struct roster *self, struct etcd_transaction *transaction, char *key,
                       int64_t seen, const char *text);
void roster_put_node(struct etcd_transaction *transaction, const char *name, int64_t seen,
                     const char *address, bool is_drained);
void roster_put_owner(struct etcd_transaction *transaction, const char *feed, int64_t seen,
                      struct ownership owner);
