/* Finds a table's rows by the digests of their keys; a row without a key is its own. It is only a cache: it
 * starts empty, and reads a data file's keys when that file is first searched.
 *
 * It is a stack of sorted runs, each several times as large as all later ones together. So a search costs a
 * few small reads, and an entry is moved a few times in its life, however large the table is. A merge of runs
 * drops the entries of rows that are gone. */
#pragma once

#include "control/sinks/tables/columns.h"
#include "control/sinks/tables/file_set.h"
#include "control/sinks/tables/index_run.h"

struct key_index {
    struct stage_context *context;
    struct file_set *files;
    uint64_t seed;
    VECTOR(struct index_run *) runs;
    VECTOR(struct index_entry) unsorted;
    struct buffer key;
};

void key_index_init(struct key_index *self, struct stage_context *context, struct file_set *files);
/* It stays usable, and knows no file. */
void key_index_clear(struct key_index *self);

/* For the rows of one source. */
uint64_t key_index_seed(const struct key_index *self, const struct mapping *mapping);
/* Of a row of that mapping. Its number is 0. */
struct index_entry key_index_digest(struct key_index *self, uint64_t seed, const struct mapping *mapping,
                                    const struct slice *row);

/* Unless it has that file already. */
bool key_index_add_file(struct key_index *self, struct data_file *file, const struct table_columns *columns,
                        const struct mapping *mapping, struct error *error);

struct probe {
    struct index_entry digest; /* its number is the caller's */
    uint64_t row;              /* the last that was found */
    uint32_t wanted;           /* falls by one for each */
    bool deletes;              /* those that it finds */
};

/* Looks for live rows, by probes in the order of their digests. */
bool key_index_find(struct key_index *self, struct probe *probes, size_t count, struct error *error);
/* Of live rows with one key, deletes all but the one that was scanned last. */
bool key_index_delete_superseded(struct key_index *self, const struct table_columns *columns, int64_t wall,
                                 struct error *error);
