/* Keys that differ in the database and are equal in the feed, where one row would replace or delete the
 * other: a Latin-1 and a UTF-8 spelling in SQL_ASCII, arrays that differ only in their bounds, and characters
 * that EUC_JP or EUC_TW has two codes for.
 *
 * A scan sets a table aside if it has such a pair. The stream only suspects one, and then has the table
 * scanned. For that it takes a key set of the table's doubtful keys when it meets the first, and adds those
 * of the log. A key that the sink has is either in that key set, or deleted later in the log, so nothing is
 * stored.
 */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"
#include "frontier/schema/row.h"

struct key_hashes {
    uint64_t shown; /* as the feed has it; 0 in a free slot */
    uint64_t held;  /* as the database has it */
};

/* Of one table. All zeros is one that has not been taken. */
struct key_set {
    bool is_taken;
    bool has_warned; /* that the log cannot show a pair */
    /* It has what was committed before `position`, but for the transactions that its snapshot did not show:
     * the log has a commit before queries see it, and long before if that waits for a standby. */
    uint64_t position;
    uint32_t xmax;
    VECTOR(uint32_t) running;
    unsigned traits; /* of all the keys that were seen */
    /* A hash table, which is filled only once those traits allow a pair. */
    struct key_hashes *slots;
    size_t capacity;
    size_t count;
    size_t count_max; /* then it is taken again, to be rid of deleted keys */
};

void key_set_free(struct key_set *self);

/* Whether a table with this layout needs any of the following. */
bool lookalikes_are_possible(const struct database *database, const struct layout *layout);
/* A finding that names a pair, if the connection's snapshot has one; else NULL. */
char *lookalikes_find(struct database *database, PGconn *connection, const struct table *table);

struct logged_key {
    const struct layout *layout;
    const struct value *row;
    bool is_removed;
    uint64_t commit_position;
    uint32_t xid;
};

/* Whether this key may have met its like. */
bool lookalikes_suspect(struct key_set *key_set, struct database *database, const struct table *table,
                        struct logged_key key);

/* Whether two names of a SQL_ASCII database are one in JSON. */
bool lookalike_names(const char *a, const char *b);
