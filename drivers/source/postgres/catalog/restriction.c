#include "drivers/source/postgres/catalog/restriction.h"

#define RESTRICTIONS_VERSION 150000
#define CTID_NUMBER (-1)
#define XMIN_NUMBER (-2)

/* A publication's row depends on the columns of its list and of its filter. */
#define RESTRICTIONS_SQL                                                                                     \
    "SELECT prrelid, attnum, attnum = ANY (prattrs), prqual IS NOT NULL, EXISTS (SELECT FROM pg_depend "     \
    "  WHERE classid = r.tableoid AND objid = r.oid AND refobjid = prrelid AND refobjsubid = attnum) "       \
    "FROM pg_publication_rel r JOIN pg_attribute ON attrelid = prrelid AND attnum > 0 AND NOT attisdropped " \
    "WHERE prpubid = %u AND (prattrs IS NOT NULL OR prqual IS NOT NULL) ORDER BY 1, 2"

#define GRANTS_SQL                                                                                 \
    "SELECT attrelid, attnum, has_column_privilege(attrelid, attnum, 'SELECT') FROM pg_attribute " \
    "WHERE attacl IS NOT NULL AND attrelid >= 16384"

/* The server applies no filter to a table whose schema is published too. */
#define LOOK_UP_SQL                                                                                        \
    "SELECT CASE WHEN NOT EXISTS (SELECT FROM pg_publication_namespace WHERE pnpubid = p.oid "             \
    "  AND pnnspid = relnamespace) THEN pg_get_expr(prqual, prrelid) END, attname "                        \
    "FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid " \
    "LEFT JOIN pg_attribute ON attrelid = prrelid AND attnum = ANY (prattrs) WHERE pubname = %s AND "      \
    "prrelid = %s"

static struct relation_row *relation_at(const struct relation_rows *rows, const PGresult *result, int row)
{
    return (struct relation_row *)relation_rows_find(rows, (uint32_t)result_number(result, row, 0));
}

static struct attribute_row *attribute_at(const struct relation_row *relation, const PGresult *result,
                                          int row)
{
    uint64_t number = result_number(result, row, 1);
    for (size_t index = 0; relation != NULL && index < relation->attributes.count; index++)
        if (relation->attributes.items[index].number == number)
            return &relation->attributes.items[index];
    return NULL;
}

static struct attribute_row *attribute_named(const struct relation_row *relation, const char *name)
{
    VECTOR_EACH (attribute, relation->attributes)
        if (strcmp(attribute->name, name) == 0)
            return attribute;
    return NULL;
}

/* A list decides by itself which generated columns the server sends, and the feed takes those. */
static void take_generated(const struct relation_row *relation, const char *name)
{
    struct attribute_row *attribute = attribute_named(relation, name);
    if (attribute != NULL)
        attribute->is_generated = false;
    VECTOR_EACH (partition, relation->partitions)
        take_generated(*partition, name);
}

static void read_lists_and_filters(struct relation_rows *rows, struct database *database, PGconn *connection)
{
    PGresult *result =
        database_query(database, connection, RESTRICTIONS_SQL, (uint32_t)(rows->publication_version >> 32));
    for (int row = 0; row < PQntuples(result); row++) {
        struct relation_row *relation = relation_at(rows, result, row);
        struct attribute_row *attribute = attribute_at(relation, result, row);
        if (attribute == NULL)
            continue;
        rows->restricts_partitions |= relation->parent != 0;
        relation->has_column_list = !PQgetisnull(result, row, 2);
        relation->has_row_filter = result_flag(result, row, 3) && relation->schema_listing == 0;
        relation->has_idle_filter = result_flag(result, row, 3) && relation->schema_listing != 0;
        attribute->is_referred_to = result_flag(result, row, 4) && relation->has_row_filter;
        attribute->is_unlisted = relation->has_column_list && !result_flag(result, row, 2);
        if (!relation->has_column_list || attribute->is_unlisted)
            continue;
        relation->attributes_ever = attribute->number; /* later columns are nothing to the feed */
        if (attribute->can_be_sent && relation->parent == 0)
            take_generated(relation, attribute->name);
    }
    PQclear(result);
}

static void read_grants(const struct relation_rows *rows, struct database *database, PGconn *connection)
{
    PGresult *result = database_query(database, connection, GRANTS_SQL);
    for (int row = 0; row < PQntuples(result); row++) {
        struct relation_row *relation = relation_at(rows, result, row);
        if (relation == NULL || !result_flag(result, row, 2))
            continue;
        struct attribute_row *attribute = attribute_at(relation, result, row);
        if (attribute != NULL)
            attribute->is_granted = true;
        relation->may_select_ctid |= (int64_t)result_number(result, row, 1) == CTID_NUMBER;
        relation->may_select_xmin |= (int64_t)result_number(result, row, 1) == XMIN_NUMBER;
    }
    PQclear(result);
}

bool restrictions_read(struct relation_rows *rows, struct database *database, PGconn *connection)
{
    bool lacks_privileges = false;
    VECTOR_EACH (relation, *rows)
        lacks_privileges |= !relation->may_select;
    if (rows->server_version >= RESTRICTIONS_VERSION && rows->publication_version != 0)
        read_lists_and_filters(rows, database, connection);
    if (lacks_privileges)
        read_grants(rows, database, connection);
    return !database_failed(database);
}

static uint64_t fact_of_row_filter(void)
{
    return fact_of(FACT_ROWS, "row filter", 0, slice_of("", 0));
}

static uint64_t fact_of_column_list(void)
{
    return fact_of(FACT_ROWS, "column list", 0, slice_of("", 0));
}

void restriction_describe(const struct relation_row *root, struct table *table)
{
    if (root->has_column_list)
        facts_add(&table->facts, fact_of_column_list());
    if (root->has_row_filter) {
        facts_add(&table->facts, fact_of_row_filter());
        table->filter_listing = root->listing;
    }
    /* So the table counts as published anew whenever its filter begins or ceases to apply. */
    if (root->has_idle_filter)
        table->membership = root->schema_listing;
}

const struct relation_row *restriction_find_partition(const struct relation_row *relation)
{
    VECTOR_EACH (partition, relation->partitions) {
        const struct relation_row *found = (*partition)->has_column_list || (*partition)->has_row_filter
                                               ? *partition
                                               : restriction_find_partition(*partition);
        if (found != NULL)
            return found;
    }
    return NULL;
}

bool restriction_needs_column(const struct attribute_row *attribute)
{
    return attribute->is_referred_to ||
           (!attribute->is_unlisted && !attribute->is_generated && !attribute->is_excluded);
}

static bool may_read(const struct relation_row *root, const struct relation_row *relation)
{
    if (relation->may_select)
        return true;
    bool has_any = false;
    VECTOR_EACH (needed, root->attributes) {
        if (!restriction_needs_column(needed))
            continue;
        const struct attribute_row *own = attribute_named(relation, needed->name);
        if (own == NULL || !own->is_granted)
            return false;
        has_any = true;
    }
    return has_any;
}

enum leaf_access restriction_access(const struct relation_row *root, const struct relation_row *leaf)
{
    if (may_read(root, leaf))
        return leaf->may_select || (leaf->may_select_ctid && leaf->may_select_xmin) ? ACCESS_BY_PAGES
                                                                                    : ACCESS_WHOLE;
    return !root->may_select && may_read(root, root) ? ACCESS_THROUGH_ROOT : ACCESS_NONE;
}

bool table_has_row_filter(const struct table *table)
{
    return facts_have(&table->facts, fact_of_row_filter());
}

bool table_is_restricted(const struct table *table)
{
    return table_has_row_filter(table) || facts_have(&table->facts, fact_of_column_list());
}

/* Clears the result. */
static char *only_value(PGresult *result)
{
    char *value =
        PQntuples(result) > 0 && !PQgetisnull(result, 0, 0) ? text_copy(PQgetvalue(result, 0, 0)) : NULL;
    PQclear(result);
    return value;
}

char *restriction_filter_sql(struct database *database, PGconn *connection, const struct table *table)
{
    if (table->filter_listing == 0)
        return text_copy("true");
    return only_value(database_query(
        database, connection,
        "SELECT '(' || pg_get_expr(prqual, prrelid) || ')' FROM pg_publication_rel WHERE oid = %u",
        table->filter_listing));
}

char *restriction_rows_sql(struct database *database, PGconn *connection, const struct table *table,
                           const struct leaf *leaf, const char *filter)
{
    if (filter == NULL)
        return NULL;
    if (leaf->access != ACCESS_THROUGH_ROOT)
        return text_format("ONLY %s WHERE %s", leaf->sql_name, filter);
    /* A default partition that is the only one has no constraint. */
    char *bounds = only_value(database_query(
        database, connection, "SELECT coalesce(pg_get_partition_constraintdef(%u), 'true')", leaf->oid));
    char *sql = bounds != NULL ? text_format("%s WHERE (%s) AND %s", table->sql_name, bounds, filter) : NULL;
    free(bounds);
    return sql;
}

char *restriction_look_up(struct database *database, const char *publication, const char *table_oid,
                          struct text_list *listed)
{
    if (publication[0] == '\0' || PQserverVersion(database->catalog) < RESTRICTIONS_VERSION)
        return text_copy("true");
    char *name = sql_literal(publication);
    PGresult *result = database_query(database, database->catalog, LOOK_UP_SQL, name, table_oid);
    for (int row = 0; row < PQntuples(result) && !PQgetisnull(result, row, 1); row++)
        text_list_add(listed, PQgetvalue(result, row, 1));
    char *filter = only_value(result);
    free(name);
    return filter != NULL || database_failed(database) ? filter : text_copy("true");
}
