#include "drivers/source/postgres/catalog/work_tables.h"

#include <fnmatch.h>

/* A schema's name proves nothing: it must belong to the extension, or hold the function of pgroll's event
 * trigger. pg-osc leaves no mark but its prefixes, in any schema. */
#define PATTERNS_SQL                                                                                         \
    "SELECT extname::text, nspname::text, unnest('{log_[0-9]*,table_[0-9]*}'::text[]) FROM pg_extension e "  \
    "  JOIN pg_depend ON refclassid = 'pg_extension'::regclass AND refobjid = e.oid AND deptype = 'e' "      \
    "  JOIN pg_namespace n ON classid = 'pg_namespace'::regclass AND objid = n.oid "                         \
    "  WHERE extname = 'pg_repack' "                                                                         \
    "UNION ALL SELECT extname, nspname, relname FROM pg_extension e "                                        \
    "  JOIN pg_depend ON refclassid = 'pg_extension'::regclass AND refobjid = e.oid AND deptype = 'e' "      \
    "  JOIN pg_class c ON classid = 'pg_class'::regclass AND objid = c.oid "                                 \
    "  JOIN pg_namespace n ON n.oid = relnamespace WHERE extname = 'pg_squeeze' "                            \
    "UNION ALL SELECT 'pgroll', nspname, unnest('{migrations,pgroll_version}'::text[]) "                     \
    "  FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid JOIN pg_namespace n ON n.oid = pronamespace " \
    "  WHERE evtname = 'pg_roll_handle_ddl' "                                                                \
    "UNION ALL SELECT 'pg-osc', NULL, unnest('{pgosc_at_*,pgosc_st_*,pgosc_op_table_*}'::text[])"
enum {
    PATTERN_TOOL,
    PATTERN_SCHEMA,
    PATTERN_NAME
};

bool work_tables_load(struct work_tables *self, struct database *database, PGconn *connection)
{
    self->patterns = database_query(database, connection, PATTERNS_SQL);
    return self->patterns != NULL;
}

void work_tables_free(struct work_tables *self)
{
    PQclear(self->patterns);
    self->patterns = NULL;
}

const char *work_tables_tool(const struct work_tables *self, const char *schema, const char *name)
{
    const PGresult *patterns = self->patterns;
    for (int row = 0; row < PQntuples(patterns); row++)
        if ((PQgetisnull(patterns, row, PATTERN_SCHEMA) ||
             strcmp(PQgetvalue(patterns, row, PATTERN_SCHEMA), schema) == 0) &&
            fnmatch(PQgetvalue(patterns, row, PATTERN_NAME), name, 0) == 0)
            return PQgetvalue(patterns, row, PATTERN_TOOL);
    return NULL;
}
