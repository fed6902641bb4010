/* A sorted run of the index, which never changes. It is in memory while the budget lasts, and otherwise in a
 * file that is never synced and does not outlive the process. Either way a directory in memory leads to
 * within a few entries of a digest, so that finding one costs at most one small read. */
#pragma once

#include "control/sinks/tables/context.h"

#define ENTRY_NUMBER_BITS 40
#define ENTRY_NUMBER_MASK ((UINT64_C(1) << ENTRY_NUMBER_BITS) - 1)

/* A digest of 88 bits, and in the rest a number. */
struct index_entry {
    uint64_t high;
    uint64_t low;
};

static inline uint64_t entry_number(struct index_entry entry)
{
    return entry.low & ENTRY_NUMBER_MASK;
}

static inline struct index_entry entry_with_number(struct index_entry entry, uint64_t number)
{
    return (struct index_entry){entry.high, (entry.low & ~ENTRY_NUMBER_MASK) | number};
}

static inline bool entry_same_digest(struct index_entry a, struct index_entry b)
{
    return a.high == b.high && (a.low ^ b.low) >> ENTRY_NUMBER_BITS == 0;
}

static inline bool entry_less(struct index_entry a, struct index_entry b)
{
    return a.high != b.high ? a.high < b.high : a.low < b.low;
}

/* Returns the entries in order, to be freed. */
struct index_entry *entries_sort(const struct index_entry *entries, size_t count);

struct index_run {
    struct stage_context *context;
    uint64_t count;
    uint64_t *starts; /* for each value of a digest's first bits, the place of its first entry */
    unsigned bits;
    struct index_entry *entries; /* all of them; or in a file's run, those that are still to be written */
    uint64_t capacity;
    char *path;       /* NULL in memory */
    int descriptor;   /* while it is written */
    uint64_t buckets; /* that have their start */
};

/* For at most this many entries. NULL on an error. */
struct index_run *index_run_create(struct stage_context *context, uint64_t most, struct error *error);
/* In order. */
bool index_run_add(struct index_run *self, struct index_entry entry, struct error *error);
bool index_run_finish(struct index_run *self, struct error *error);
/* It takes NULL. */
void index_run_destroy(struct index_run *self);

/* Moves only forward. At the end, and after a failure, `at` is NULL. */
struct run_cursor {
    const struct index_entry *at;
    const struct index_entry *end; /* of those at hand */
    uint64_t end_place;
    const struct index_run *run;
    struct index_entry *window;
    int descriptor;
    int failure; /* an errno */
};

/* At the first entry. */
struct run_cursor run_cursor_open(const struct index_run *run);
/* For run_cursor_next. */
void run_cursor_refill(struct run_cursor *self);
/* To the first entry that is not less. */
void run_cursor_seek(struct run_cursor *self, struct index_entry wanted);
/* False if it has failed. That is transient, as the index can be made again. */
bool run_cursor_close(struct run_cursor *self, struct error *error);

static inline void run_cursor_next(struct run_cursor *self)
{
    if (UNLIKELY(++self->at == self->end))
        run_cursor_refill(self);
}
