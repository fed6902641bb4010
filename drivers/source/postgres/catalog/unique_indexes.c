#include "drivers/source/postgres/catalog/unique_indexes.h"

/* An expression has no attribute, so the count tells of it, as it does of a column that comes twice. */
#define INDEXES_SQL                                                                                     \
    "SELECT indrelid, quote_ident(relname), names, indisreplident FROM pg_index "                       \
    "JOIN pg_class c ON c.oid = indexrelid, LATERAL (SELECT array_agg(attname ORDER BY attname) names " \
    "  FROM pg_attribute WHERE attrelid = indrelid AND attnotnull AND attgenerated = '' "               \
    "  AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])) usable "                                 \
    "WHERE indexrelid >= 16384 AND indisunique AND NOT indisprimary AND indimmediate AND indisvalid "   \
    "AND indpred IS NULL AND cardinality(names) = indnkeyatts "                                         \
    "ORDER BY indrelid, indisreplident DESC, indnkeyatts, indexrelid"
enum {
    INDEX_TABLE,
    INDEX_NAME,
    INDEX_COLUMNS,
    INDEX_IS_IDENTITY
};

bool unique_indexes_load(struct unique_indexes *self, struct database *database, PGconn *connection)
{
    self->rows = database_query(database, connection, INDEXES_SQL);
    return self->rows != NULL;
}

void unique_indexes_free(struct unique_indexes *self)
{
    PQclear(self->rows);
    self->rows = NULL;
}

struct unique_index unique_indexes_find(const struct unique_indexes *self, uint32_t table,
                                        const char *columns)
{
    const PGresult *rows = self->rows;
    int row = 0;
    for (int end = PQntuples(rows); row < end;) {
        int middle = row + (end - row) / 2;
        if (result_number(rows, middle, INDEX_TABLE) < table)
            row = middle + 1;
        else
            end = middle;
    }
    for (; row < PQntuples(rows) && result_number(rows, row, INDEX_TABLE) == table; row++)
        if (columns == NULL || strcmp(PQgetvalue(rows, row, INDEX_COLUMNS), columns) == 0)
            return (struct unique_index){PQgetvalue(rows, row, INDEX_NAME),
                                         PQgetvalue(rows, row, INDEX_COLUMNS),
                                         result_flag(rows, row, INDEX_IS_IDENTITY)};
    return (struct unique_index){0};
}
