/* Copies the live rows of some data files of one source into a new one. It can be done in steps, with
 * snapshots between them: rows that those delete are deleted in the new file too. */
#pragma once

#include "control/sinks/tables/open_table.h"

struct data_files {
    struct data_file **items;
    size_t count;
};

/* With the source's columns before this wall. NULL on an error. */
struct rewrite *rewrite_begin(struct open_table *table, struct data_files files, int64_t wall,
                              struct error *error);
/* False once one of its files has left the table, or the columns have changed. Then it can only be closed. */
bool rewrite_is_valid(const struct rewrite *self);
/* Goes on until it is done, or the steady clock has passed the deadline. Once it is done, the table's files
 * have the new one in place of the others, and are still to be committed. */
bool rewrite_run(struct rewrite *self, int64_t deadline_ns, bool *is_done, struct error *error);
const char *rewrite_path(const struct rewrite *self);
uint64_t rewrite_bytes(const struct rewrite *self);
/* It takes NULL. */
void rewrite_close(struct rewrite *self);
