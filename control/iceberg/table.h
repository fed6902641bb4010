/* An Iceberg table, for one thread at a time. Calls block. After any failure but that of a read, close
 * the table; if the error is transient, open it again and see by its properties how far it has got.
 *
 * A table has one owner, who alone makes snapshots and changes its schema. Others may set properties and
 * tags, and expire snapshots. */
#pragma once

#include "control/iceberg/catalog.h"
#include "control/iceberg/change.h"
#include "control/iceberg/ownership.h"

/* With no `owner` it is only read, and may have been moved or copied. An owner gets a fatal error if the
 * table is another's, is behind the mark, was moved or rolled back, or has a foreign snapshot or schema.
 * A table that does not exist is no error. */
struct iceberg_table *iceberg_table_open(struct iceberg_catalog *catalog, const char *schema,
                                         const char *name, const struct iceberg_owner *owner,
                                         struct error *error);
void iceberg_table_close(struct iceberg_table *self);
/* The owner's checks again, for a table that has been idle. It writes nothing. */
bool iceberg_table_refresh(struct iceberg_table *self, struct error *error);

bool iceberg_table_exists(const struct iceberg_table *self);
/* All the functions below need a table that exists. This one makes it. The fields get new ids, so take them
 * from iceberg_table_schema. `partition` names a string column, or is NULL. With `has_vectors` the table has
 * version 3 and deletion vectors. Without a REST catalog nothing is written until the first commit, and the
 * same fields always get the same ids. */
bool iceberg_table_create(struct iceberg_table *self, const struct parquet_field *schema,
                          const char *partition, bool has_vectors, struct error *error);

/* What these return holds until the next commit, removal, refresh or choice of a snapshot. */
const struct parquet_field *iceberg_table_schema(const struct iceberg_table *self);
/* The live data files, in the order of their paths. Each stays at its address for as long as it is live. */
const struct iceberg_files *iceberg_table_files(const struct iceberg_table *self);
/* The current snapshot, which is last, and the owner's earlier ones. Expiry may leave gaps among them. */
const struct iceberg_snapshots *iceberg_table_snapshots(const struct iceberg_table *self);
/* Both give NULL if it is not set. */
const char *iceberg_table_property(const struct iceberg_table *self, const char *name);
const char *iceberg_snapshot_property(const struct iceberg_snapshot *snapshot, const char *name);

int32_t iceberg_table_last_field_id(const struct iceberg_table *self);
bool iceberg_table_has_vectors(const struct iceberg_table *self);
struct iceberg_mark iceberg_table_mark(const struct iceberg_table *self);
/* Its root is the table's folder. Any thread may use it until the table is closed. */
struct store *iceberg_table_store(const struct iceberg_table *self);

/* For a reader, which starts with no files: gives it the files and schema of this snapshot. */
bool iceberg_table_choose(struct iceberg_table *self, const struct iceberg_snapshot *snapshot,
                          struct error *error);
/* The positions of a data file's deleted rows, to be freed; NULL on failure. */
roaring_bitmap_t *iceberg_table_read_deletes(const struct iceberg_table *self,
                                             const struct iceberg_file *file, struct error *error);

/* A path that has never been used, for a data file in the table's store. Free it. */
char *iceberg_table_new_path(const struct iceberg_table *self);

/* Makes one snapshot, with its delete files, and merges small manifests. If an answer is lost, it looks
 * whether the commit took effect. */
bool iceberg_table_commit(struct iceberg_table *self, struct iceberg_change *change, struct error *error);

struct iceberg_removed {
    uint64_t snapshots;
    uint64_t files;
};

/* Expires the snapshots that ceased to be current before `before_ms`, except those with a tag and the one
 * whose id is `kept_id`. Then it removes the files that only they had. If none is due it touches nothing.
 * It adds to `removed`. */
bool iceberg_table_expire(struct iceberg_table *self, int64_t before_ms, int64_t kept_id,
                          struct iceberg_removed *removed, struct error *error);
/* Removes the files that the owner has named and no snapshot has. It spares the `pending` paths, and those
 * named since the last commit. It lists the table's folders and reads every snapshot's manifests, so call it
 * once after the first commit since opening, and then seldom. */
bool iceberg_table_remove_orphans(struct iceberg_table *self, const struct text_list *pending,
                                  struct iceberg_removed *removed, struct error *error);
