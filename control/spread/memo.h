/* What a leader keeps in its job's record.
 *
 * Invariants:
 *   1. Whatever an order depends on changes only with a new revision, and is stored before it is sent. In a
 *      cluster that means in etcd.
 *   2. It names every part that may exist.
 *   3. Nothing is stored while the feed just runs. */
#pragma once

#include "control/spread/crew.h"
#include "control/spread/orders.h"

struct memo {
    struct job *job;
    uint64_t id; /* by which the leader knows its own head */
    struct lineup lineup;
    enum course course;
    struct crew crew;
    bool must_store;
    bool has_failed_to_store;
};

/* Fills a zeroed one, which must not move. */
void memo_load(struct memo *self, struct job *job);
void memo_free(struct memo *self);
void memo_revise(struct memo *self);
/* Takes over the lineup. If that is of another generation, the parts retire. */
void memo_adopt(struct memo *self, struct lineup lineup);
void memo_store_if_changed(struct memo *self);
bool memo_is_stored(const struct memo *self);
