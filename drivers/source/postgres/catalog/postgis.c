#include "drivers/source/postgres/catalog/postgis.h"

#include <inttypes.h>

#define TABLE_SQL                                                                               \
    "SELECT c.oid::regclass FROM pg_extension JOIN pg_class c ON relnamespace = extnamespace "  \
    "WHERE extname = 'postgis' AND relname = 'spatial_ref_sys' AND has_table_privilege(c.oid, " \
    "'SELECT') AND has_schema_privilege(extnamespace, 'USAGE') AND NOT row_security_active(c.oid)"

#define RUNS_SQL                                                                                            \
    "SELECT min(srid), max(srid), auth_name, shift FROM (SELECT srid, auth_name, shift, "                   \
    "  srid - row_number() OVER (PARTITION BY auth_name, shift ORDER BY srid) FROM %s, "                    \
    "  LATERAL (SELECT auth_srid::int8 - srid) difference(shift) "                                          \
    "  WHERE srid > 0 AND auth_name IS NOT NULL AND shift IS NOT NULL) named(srid, auth_name, shift, run) " \
    "GROUP BY auth_name, shift, run ORDER BY 1"

/* NULL if there is no such table for this role. */
static PGresult *find_table(struct database *database, PGconn *connection)
{
    PGresult *table = database_query(database, connection, TABLE_SQL);
    if (PQntuples(table) > 0)
        return table;
    PQclear(table);
    return NULL;
}

static bool is_as_before(const PGresult *runs, int row, int column)
{
    return row > 0 && strcmp(PQgetvalue(runs, row, column), PQgetvalue(runs, row - 1, column)) == 0;
}

char *postgis_geometry_shape(struct database *database, PGconn *connection)
{
    PGresult *table = find_table(database, connection);
    if (table == NULL)
        return NULL;
    PGresult *runs = database_query(database, connection, RUNS_SQL, PQgetvalue(table, 0, 0));
    struct buffer shape = {0};
    buffer_append_byte(&shape, SHAPE_GEOMETRY);
    for (int row = 0; row < PQntuples(runs); row++) {
        uint64_t first = result_number(runs, row, 0);
        if (!is_as_before(runs, row, 2) || !is_as_before(runs, row, 3))
            buffer_printf(&shape, "@%s,%d:%s", PQgetvalue(runs, row, 3), PQgetlength(runs, row, 2),
                          PQgetvalue(runs, row, 2));
        buffer_printf(&shape, " %" PRIu64 "+%" PRIu64,
                      first - (row > 0 ? result_number(runs, row - 1, 1) : 0),
                      result_number(runs, row, 1) - first);
    }
    buffer_append_byte(&shape, ')');
    PQclear(runs);
    PQclear(table);
    return buffer_text(&shape);
}

uint64_t postgis_fingerprint(struct database *database)
{
    PGresult *table = find_table(database, database->catalog);
    if (table == NULL)
        return 0;
    PGresult *sum =
        database_query(database, database->catalog, "SELECT count(*) + sum(xmin::text::int8) FROM %s",
                       PQgetvalue(table, 0, 0));
    uint64_t fingerprint = result_number(sum, 0, 0);
    PQclear(sum);
    PQclear(table);
    return fingerprint;
}
