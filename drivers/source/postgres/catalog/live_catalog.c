#include "drivers/source/postgres/catalog/live_catalog.h"

#include <inttypes.h>

#include "drivers/source/postgres/catalog/bounds.h"
#include "drivers/source/postgres/catalog/generated.h"
#include "drivers/source/postgres/catalog/obstacles.h"
#include "drivers/source/postgres/catalog/postgis.h"
#include "drivers/source/postgres/catalog/private_columns.h"
#include "drivers/source/postgres/catalog/restriction.h"
#include "drivers/source/postgres/catalog/type_mapping.h"
#include "drivers/source/postgres/catalog/work_tables.h"

/* Any DDL writes or removes a row in one of these. */
#define FINGERPRINT_SQL                                                                                     \
    "SELECT concat(count(*), ' ', sum(xmin::text::int8)) FROM ("                                            \
    "SELECT xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't' "                               \
    "UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0 "                       \
    "UNION ALL SELECT xmin FROM pg_index WHERE indexrelid >= 16384 UNION ALL SELECT xmin FROM pg_inherits " \
    "UNION ALL SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_namespace "                           \
    "UNION ALL SELECT xmin FROM pg_cast WHERE oid >= 16384 UNION ALL SELECT xmin FROM pg_publication "      \
    "UNION ALL SELECT xmin FROM pg_publication_rel %s) catalog"

#define COUNT_SQL                                                                      \
    "SELECT count(c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace " \
    "WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND NOT relispartition "     \
    "AND nspname NOT IN ('pg_catalog', 'information_schema') AND (%s)"
#define PUBLISHED_SQL                                                                      \
    "EXISTS (SELECT FROM pg_publication WHERE pubname = %s AND puballtables) OR c.oid IN " \
    "(SELECT prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid AND pubname = %s)"
#define PUBLISHED_SCHEMA_SQL                                      \
    " OR n.oid IN (SELECT pnnspid FROM pg_publication_namespace " \
    "JOIN pg_publication p ON p.oid = pnpubid AND pubname = %s)"

uint64_t live_catalog_fingerprint(struct database *database)
{
    PGresult *result = database_query(database, database->catalog, FINGERPRINT_SQL,
                                      PQserverVersion(database->catalog) >= 150000
                                          ? "UNION ALL SELECT xmin FROM pg_publication_namespace"
                                          : "");
    uint64_t fingerprint = PQntuples(result) > 0
                               ? bytes_hash(PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0), 0)
                               : 0;
    PQclear(result);
    return fingerprint + postgis_fingerprint(database);
}

static void add_columns(struct table *table, const struct relation_row *root, const struct types *types)
{
    uint32_t key[COLUMNS_MAX] = {0}; /* at each place in the index, its column counted from 1 */
    size_t key_length = 0;
    bool key_is_whole = true;
    VECTOR_EACH (attribute, root->attributes) {
        bool is_left_out = attribute->is_generated || attribute->is_unlisted;
        key_is_whole &= !is_left_out || attribute->key_place == 0;
        if (attribute->is_generated && attribute->can_be_sent && !attribute->is_unlisted)
            facts_add(&table->facts, fact_of_unwanted(attribute->name));
        if (is_left_out)
            continue;
        if (attribute->key_place != 0) {
            key[attribute->key_place - 1] = (uint32_t)table->layout.columns.count + 1;
            key_length = GREATER(key_length, attribute->key_place);
            /* Another column may take the name of the key's. */
            facts_add(&table->facts, fact_of(FACT_ROWS, "key column", attribute->number, slice_of("", 0)));
        }
        char *shape = types_shape(types, attribute->type, NULL);
        struct column *column = layout_add_column(&table->layout, attribute->name, shape,
                                                  attribute->type < FIRST_USER_OID ? attribute->type : 0);
        column_describe(column, attribute->number, attribute->is_required,
                        data_type_of(types, attribute->type, attribute->modifier));
        *VECTOR_PUSH(table->type_oids) = attribute->type;
        facts_add_type(&table->facts, types, attribute->type, attribute->key_place != 0);
        free(shape);
    }
    /* A column that an index repeats leaves a place empty. Such a table is refused. */
    for (size_t place = 0; key_is_whole && place < key_length; place++)
        if (key[place] != 0)
            *VECTOR_PUSH(table->layout.key) = key[place] - 1;
    facts_add(&table->facts, fact_of_structure(&table->layout, root->attributes_ever));
    facts_add(&table->facts, fact_of_columns(&table->layout, table->type_oids.items));
    facts_add(&table->facts, fact_of_key(&table->layout));
    facts_add(&table->facts, fact_of_key_types(&table->layout, table->type_oids.items, types));
    /* Under REPLICA IDENTITY FULL the log does not show that the key was gone, and rows shared it, for a
     * while. */
    if (root->primary_key != 0)
        facts_add(&table->facts, fact_of(FACT_DOUBT, "constraint", root->primary_key, slice_of("", 0)));
    if (root->identity == 'i')
        facts_add(&table->facts, fact_of_identity('i'));
}

static void add_digits(struct table *table)
{
    const struct layout *layout = &table->layout;
    VECTOR_EACH (column, layout->columns) {
        const struct data_type *type = &column->type;
        bool in_key = false;
        VECTOR_EACH (index, layout->key)
            in_key |= &layout->columns.items[*index] == column;
        /* A negative scale adds digits. */
        if (type->kind == TYPE_DECIMAL && type->precision != 0 &&
            (int32_t)type->precision - LESSER(type->scale, 0) <= FEW_DIGITS)
            facts_add(&table->facts, fact_of_few_digits(column->id, in_key));
    }
}

/* A plain table that the publication lists cannot become unlogged, and its TRUNCATE is in the log. For any
 * other, new storage may mean other rows. */
static void add_leaves(struct table *table, const struct relation_row *root,
                       const struct relation_row *relation, bool is_born_empty, uint64_t lineage)
{
    is_born_empty &= relation->parent == 0 || relation->is_born_partition;
    lineage = lineage * 31 + relation->attached_by;
    VECTOR_EACH (partition, relation->partitions)
        add_leaves(table, root, *partition, is_born_empty, lineage);
    if (relation->kind != 'r')
        return;
    *VECTOR_PUSH(table->leaves) = (struct leaf){.oid = relation->oid,
                                                .filenode = relation->filenode,
                                                .sql_name = text_copy(relation->sql_name),
                                                .is_born_empty = is_born_empty,
                                                .has_toast = relation->has_toast,
                                                .access = restriction_access(root, relation)};
    if (table->is_partitioned) {
        facts_add(&table->facts, fact_of_leaf(relation->oid));
        facts_add(&table->facts, fact_of_lineage(relation->oid, lineage));
        *VECTOR_PUSH(table->partitions) = (struct partition){.oid = relation->oid, .lineage = lineage};
    }
    if (table->is_partitioned || relation->listing == 0)
        facts_add(&table->facts, fact_of_storage(relation->oid, relation->filenode));
}

/* Each partition keeps such values by itself, and has its own numbers for the columns. */
static uint32_t last_defaulted(const struct relation_row *root, const struct relation_row *relation)
{
    uint32_t last = 0;
    VECTOR_EACH (attribute, relation->attributes)
        if (attribute->is_defaulted)
            VECTOR_EACH (of_root, root->attributes)
                if (strcmp(of_root->name, attribute->name) == 0 && !of_root->is_unlisted)
                    last = GREATER(last, of_root->number);
    VECTOR_EACH (partition, relation->partitions) {
        uint32_t below = last_defaulted(root, *partition);
        last = GREATER(last, below);
    }
    return last;
}

static bool is_partly_published(const struct relation_row *relation)
{
    VECTOR_EACH (partition, relation->partitions)
        if (is_partly_published(*partition))
            return true;
    return relation->listing != 0 || relation->schema_listing != 0;
}

static struct live_table examine_table(const struct examination *examination, const struct bounds *bounds,
                                       const struct relation_row *root)
{
    struct live_table live_table = {
        .table = {.oid = root->oid,
                  .schema = text_copy(root->schema),
                  .name = text_copy(root->name),
                  .sql_name = text_copy(root->sql_name),
                  .layout.topic = topic_of_table(root->schema, root->name),
                  .is_partitioned = root->kind == 'p',
                  .columns_version = root->columns_version,
                  .membership = root->listing != 0 ? root->listing : root->schema_listing},
        .is_candidate =
            (root->kind == 'r' || root->kind == 'p') && root->parent == 0 && root->persistence == 'p',
        .is_listed = root->listing != 0,
        .is_partly_published = is_partly_published(root),
        .needs_generated = !root->has_column_list && generated_must_be_sent(root),
        .columns_ever = root->attributes_ever,
        .last_defaulted = last_defaulted(root, root),
        .was_truncated = root->kind == 'r' && root->was_truncated,
    };
    if (live_table.is_candidate) {
        add_columns(&live_table.table, root, examination->types);
        if (examination->request.rules->count > 0)
            private_columns_stamp(&live_table.table, root);
        private_columns_treat(examination->request.rules, &live_table);
        if (examination->request.keeps_types)
            add_digits(&live_table.table);
        restriction_describe(root, &live_table.table);
        add_leaves(&live_table.table, root, root, true, 0);
        VECTOR_SORT(live_table.table.leaves, compare_oids);
        VECTOR_SORT(live_table.table.partitions, compare_oids);
        if (examination->request.needs_bounds && root->kind == 'p')
            bounds_describe(bounds, root, examination->types, &live_table.table);
        else
            partitions_free(&live_table.table.partitions);
        /* A table that is published with its schema is not while it is in another, and one with
         * a row filter is not filtered while it is in a published one. */
        if (root->listing == 0 || root->has_row_filter || root->has_idle_filter)
            facts_add(&live_table.table.facts, fact_of(FACT_ROWS, "moved", root->moved_by, slice_of("", 0)));
    }
    obstacles_find(examination, root, &live_table);
    return live_table;
}

/* Counting takes a moment, where reading so many tables would take minutes and gigabytes. */
static bool check_count(struct database *database, PGconn *connection, struct catalog_request request)
{
    struct buffer is_taken = {0};
    char *name = sql_literal(request.publication);
    if (request.publication_is_own)
        buffer_append_text(&is_taken, "true");
    else
        buffer_printf(&is_taken, PUBLISHED_SQL, name, name);
    if (!request.publication_is_own && PQserverVersion(connection) >= 150000)
        buffer_printf(&is_taken, PUBLISHED_SCHEMA_SQL, name);
    PGresult *result = database_query(database, connection, COUNT_SQL, buffer_text(&is_taken));
    uint64_t count = result_number(result, 0, 0);
    if (count > TABLES_MAX + request.excluded)
        error_set(database->error, ERROR_FATAL,
                  "the %s has %" PRIu64 " tables, and a source can have at most %d; " TABLE_LIMIT_REMEDY,
                  request.publication_is_own ? "database" : "publication", count, TABLES_MAX);
    PQclear(result);
    free(name);
    buffer_free(&is_taken);
    return !database_failed(database);
}

bool live_catalog_read(struct live_catalog *live, struct database *database, PGconn *connection,
                       struct catalog_request request)
{
    struct relation_rows rows;
    struct work_tables work_tables = {0};
    struct unique_indexes indexes = {0};
    struct bounds bounds = {0};
    *live = (struct live_catalog){0};
    if (request.takes_all && !check_count(database, connection, request))
        return false;
    if (relation_rows_read(&rows, database, connection, request.publication, request.takes_generated) &&
        restrictions_read(&rows, database, connection) &&
        private_columns_follow(request.rules, &rows, database, connection) &&
        types_load(&live->types, database, connection, relation_types_sql) &&
        work_tables_load(&work_tables, database, connection) &&
        unique_indexes_load(&indexes, database, connection) &&
        (!request.needs_bounds || bounds_load(&bounds, database, connection))) {
        struct examination examination = {database, &rows, &live->types, request, &indexes};
        live->publication_version = rows.publication_version;
        live->publishes_generated = rows.publishes_generated;
        live->publishes_all_kinds = rows.publishes_all_kinds;
        VECTOR_EACH (relation, rows) {
            struct live_table live_table = examine_table(&examination, &bounds, relation);
            live_table.is_work_table =
                work_tables_tool(&work_tables, relation->schema, relation->name) != NULL;
            *VECTOR_PUSH(live->tables) = live_table;
        }
        VECTOR_SORT(live->tables, table_compare_names);
    }
    relation_rows_free(&rows);
    work_tables_free(&work_tables);
    unique_indexes_free(&indexes);
    bounds_free(&bounds);
    return !database_failed(database);
}

bool live_catalog_read_now(struct live_catalog *live, struct database *database,
                           struct catalog_request request)
{
    database_execute(database, database->catalog, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    return live_catalog_read(live, database, database->catalog, request) &&
           database_execute(database, database->catalog, "COMMIT");
}

void live_catalog_free(struct live_catalog *live)
{
    VECTOR_EACH (live_table, live->tables) {
        table_free(&live_table->table);
        buffer_free(&live_table->findings);
    }
    VECTOR_FREE(live->tables);
    types_free(&live->types);
}

const struct live_table *live_catalog_find(const struct live_catalog *live, const char *schema,
                                           const char *name)
{
    struct table wanted = {.schema = (char *)schema, .name = (char *)name};
    if (live->tables.count == 0)
        return NULL;
    return bsearch(&wanted, live->tables.items, live->tables.count, sizeof(struct live_table),
                   table_compare_names);
}
