/* Maps disjoint spans to timestamps, with one meaning: everything at or below this time is committed.
 * Times only move forward. Spans split where an update covers a part, and equal neighbours merge.
 * The minimum costs O(1), and an update O(log n) for each span that it touches. */
#pragma once

#include "frontier/base/codec.h"

struct timed_span {
    struct span span;
    struct timestamp time;
};

struct frontier *frontier_create(void);
void frontier_destroy(struct frontier *frontier);

/* Starts to track the keys of `span` that are not tracked yet, at `time`. */
void frontier_track(struct frontier *frontier, struct span span, struct timestamp time);
void frontier_forget(struct frontier *frontier, struct span span);
/* Raises the tracked keys of `span` that are below `time`. */
void frontier_forward(struct frontier *frontier, struct span span, struct timestamp time);

/* A key that is not tracked, and an empty frontier, have the wall NEVER. */
struct timestamp frontier_at(const struct frontier *frontier, uint64_t key);
struct timestamp frontier_minimum(const struct frontier *frontier);
struct timestamp frontier_least_in(const struct frontier *frontier, struct span span);
/* Zero if nothing in `span` is tracked. */
struct timestamp frontier_greatest_in(const struct frontier *frontier, struct span span);

/* Iterates in key order: takes the first tracked part of `*rest`, and moves `*rest` past it. */
bool frontier_next(const struct frontier *frontier, struct span *rest, struct timed_span *part);

/* Writes the part of the frontier inside `span`, or reads into an empty frontier. */
void frontier_code(struct codec *codec, struct frontier *frontier, struct span span);
