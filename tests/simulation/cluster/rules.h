/* Holds each write to etcd, each write of the head and each turn of a node against what a cluster promises.
 * The rows are the checker's business. */
#pragma once

#include "tests/simulation/cluster/host.h"

/* The option by whose value each edition of the feed's options is known. */
#define EDITION_OPTION "spool_size="
#define EDITION_BASE 1000000

/* What the operator has asked the feed to be. */
struct intent {
    unsigned edition;
    enum job_state state;
};

struct grant {
    uint64_t term;
    char node;
};

struct rules {
    struct roster roster;          /* as etcd has it */
    VECTOR(struct grant) grants;   /* every term that etcd has given */
    VECTOR(struct intent) intents; /* the last that was acknowledged, and those since */
    int64_t acknowledged_ns;
    int64_t acknowledged_revision; /* of its record */

    /* Of the head. */
    uint64_t writer;
    uint64_t epoch;
    uint64_t term;
    unsigned edition; /* the newest of any writer, among those that were acknowledged */
};

void rules_free(struct rules *self);
struct intent intent_of(const struct job_record *record);

/* The last intent has been acknowledged. */
void rules_acknowledge(struct site *site);
void rules_on_restore(struct site *site);
void rules_check_changes(struct site *site, const struct etcd_pairs *changes, const char *sender);
void rules_check_head(void *context, struct slice file);
/* After a turn of its control core. */
void rules_check_host(const struct site *site, const struct host *host);
