/* The indexes, other than primary keys, that REPLICA IDENTITY USING INDEX would accept. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

struct unique_indexes {
    PGresult *rows;
};

/* Its texts point into the rows. */
struct unique_index {
    const char *sql_name; /* NULL for none */
    const char *columns;  /* equal for two indexes on the same set of names */
    bool is_identity;
};

bool unique_indexes_load(struct unique_indexes *self, struct database *database, PGconn *connection);
void unique_indexes_free(struct unique_indexes *self);
/* One on these columns, or with NULL on any. It prefers the identity, and then the fewest columns. */
struct unique_index unique_indexes_find(const struct unique_indexes *self, uint32_t table,
                                        const char *columns);
