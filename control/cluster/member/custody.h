/* Keeps a node's jobs in line with the roster, and etcd's records in line with its jobs.
 *
 *   ELSEWHERE ──► HERE       the roster names this node; the job is loaded from its record
 *   NEW ────────► HERE       etcd lacks a job that is here, and is given it
 *   HERE ───────► LEAVING    the placer names a next node; the feed stops
 *   LEAVING ────► ELSEWHERE  etcd has the last record, and this node names the next under a higher term
 *   LEAVING ────► HERE       the move is called off, or etcd is away
 *   any ────────► ELSEWHERE  the roster names another; the feed stops, and the job is dropped
 *
 * Invariants:
 *   1. A job is confirmed only while this node holds its lease, and the roster names it.
 *   2. A record is written only on the condition that the job's owner is as it was seen.
 *   3. Each change of owner raises the term. So a term below a job's own, or the same for another node, shows
 *      an etcd that has gone back, and the job is then put back as it is here.
 *   4. No two state folders run a job under one term, even if their processes have the same name.
 *   5. A dropped job is not loaded again while an operator waits for it, who would take the new one's serial
 *      for proof that the change is stored. */
#pragma once

#include "control/appliance/registry.h"
#include "control/cluster/member/roster.h"

/* Set the first three, which it borrows. */
struct custody {
    const char *node;
    const struct roster *roster;
    struct registry *registry;
    bool is_importing;     /* its jobs are an appliance's that is joining; none may be dropped */
    bool held_lease;       /* when it last followed the roster */
    bool may_raise_terms;  /* other nodes have had the time to put back what a restored etcd lacks */
    struct text_list busy; /* jobs that an operator waits for, which are not handed over meanwhile */
    json_t *leaving;       /* since when, by job */
};

void custody_free(struct custody *self);
/* Before the first roster. A job that no other node could have need not wait for etcd. */
void custody_start(struct custody *self);
/* Loads, confirms, stops and drops jobs. False if an import has met a feed of the same name. */
bool custody_follow(struct custody *self, bool holds_lease, int64_t now_ns, struct error *error);
/* While etcd is away. If the next node has got such a job after all, the sink's fence holds this one. */
void custody_resume_leaving(struct custody *self);
/* Adds writes. Only while the node holds its lease. */
void custody_plan(const struct custody *self, struct etcd_transaction *transaction);

/* Some job has changed, or is on its way out. */
bool custody_has_work(const struct custody *self);
/* etcd has each job's record, and none is left here that another node could take. */
bool custody_is_settled(const struct custody *self, bool counts_movable);
