#include "drivers/source/postgres/catalog/relation_rows.h"

#define USER_RELATIONS                                                                      \
    "pg_class c JOIN pg_namespace n ON n.oid = relnamespace AND relpersistence <> 't' AND " \
    "relkind IN ('r', 'p', 'f', 'v', 'm') AND nspname NOT IN ('pg_catalog', 'information_schema') "
#define THEIR_COLUMNS "JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped "

const char relation_types_sql[] = "SELECT atttypid FROM " USER_RELATIONS THEIR_COLUMNS;

/* Columns that only later versions have are read through JSON. */
#define PUBLICATION_SQL                                                                                   \
    "SELECT oid, xmin, pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot, puballtables, " \
    "coalesce(to_json(p)->>'pubgencols', 'n') <> 'n' FROM pg_publication p WHERE pubname = %s"

/* CREATE TABLE ... PARTITION OF writes a table's own columns and its system columns in one command.
 * ATTACH PARTITION then writes each of its own columns again.
 * TRUNCATE forgets the count of rows, and numbers the new files of a table and of its toast table or first
 * index in a row. A rewrite makes a table for the while, whose types take the numbers between.
 * A privilege is null if its object was dropped after the snapshot, which is no obstacle. */
#define RELATIONS_SQL                                                                                        \
    "SELECT c.oid, inhparent, nspname, relname, format('%%I.%%I', nspname, relname), quote_ident(nspname), " \
    "relkind, relpersistence, relreplident, relfilenode, relnatts, "                                         \
    "(SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0), i.xmin, "       \
    "relispartition AND EXISTS (SELECT FROM pg_attribute own JOIN pg_attribute system USING (attrelid) "     \
    "  WHERE attrelid = c.oid AND own.attnum > 0 AND NOT own.attisdropped AND system.attnum = -1 "           \
    "  AND own.xmin = system.xmin AND own.cmin = system.cmin), "                                             \
    "reltoastrelid <> 0, has_schema_privilege(n.oid, 'USAGE') IS NOT FALSE, "                                \
    "has_table_privilege(c.oid, 'SELECT') IS NOT FALSE, "                                                    \
    "pg_has_role(relowner, 'USAGE'), row_security_active(c.oid), r.oid, %s, "                                \
    "(SELECT oid FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'), "                             \
    "(SELECT xmin FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid "                    \
    "  AND refclassid = 'pg_namespace'::regclass LIMIT 1), inhdetachpending, "                               \
    "reltuples < 0 AND EXISTS (SELECT FROM pg_class part WHERE part.oid = ANY (c.reltoastrelid || "          \
    "  ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = c.oid)) "                                      \
    "  AND part.relfilenode::int8 = c.relfilenode::int8 + 1 AND part.xmin = c.xmin), "                       \
    "CASE WHEN getdatabaseencoding() IN ('EUC_JP', 'EUC_TW') THEN (SELECT bool_or(whole <> "                 \
    "convert_from(convert_to(whole, "                                                                        \
    "  'UTF8'), 'UTF8')) FROM pg_attribute, concat(nspname, relname, attname) whole WHERE attrelid = "       \
    "c.oid) END, (SELECT quote_ident(rolname) FROM pg_roles WHERE oid = relowner AND NOT rolsuper) "         \
    "FROM " USER_RELATIONS "LEFT JOIN pg_inherits i ON inhrelid = c.oid AND relispartition "                 \
    "LEFT JOIN pg_publication_rel r ON prrelid = c.oid AND prpubid = %u ORDER BY c.oid"

/* A deferrable key is no key: two rows can share it for a moment. One that some partitions lack is not
 * valid, and the log has its columns only as part of whole rows. */
#define ATTRIBUTES_SQL                                                                                       \
    "SELECT c.oid, attname, attnum, atttypid, "                                                              \
    "array_position((indkey::int2[])[0:indnkeyatts - 1], attnum), attgenerated <> '', "                      \
    "cardinality(array_positions((indkey::int2[])[0:indnkeyatts - 1], attnum)) > 1, atttypmod, attnotnull, " \
    "attgenerated = 's' AND current_setting('server_version_num')::int >= 180000, atthasmissing, a.xmin "    \
    "FROM " USER_RELATIONS THEIR_COLUMNS "LEFT JOIN pg_index ON indrelid = c.oid AND indimmediate "          \
    "AND (indisvalid OR relreplident = 'f') "                                                                \
    "AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END ORDER BY c.oid, attnum"

const struct relation_row *relation_rows_find(const struct relation_rows *rows, uint32_t oid)
{
    return rows->count > 0 ? bsearch(&oid, rows->items, rows->count, sizeof *rows->items, compare_oids)
                           : NULL;
}

static struct relation_row relation_at(const PGresult *result, int row)
{
    return (struct relation_row){
        .oid = (uint32_t)result_number(result, row, 0),
        .parent = (uint32_t)result_number(result, row, 1),
        .schema = PQgetvalue(result, row, 2),
        .name = PQgetvalue(result, row, 3),
        .sql_name = PQgetvalue(result, row, 4),
        .sql_schema = PQgetvalue(result, row, 5),
        .kind = PQgetvalue(result, row, 6)[0],
        .persistence = PQgetvalue(result, row, 7)[0],
        .identity = PQgetvalue(result, row, 8)[0],
        .filenode = (uint32_t)result_number(result, row, 9),
        .attributes_ever = (uint32_t)result_number(result, row, 10),
        .columns_version = result_number(result, row, 11),
        .attached_by = result_number(result, row, 12),
        .is_born_partition = result_flag(result, row, 13),
        .has_toast = result_flag(result, row, 14),
        .may_use_schema = result_flag(result, row, 15),
        .may_select = result_flag(result, row, 16),
        .is_owned = result_flag(result, row, 17),
        .has_row_security = result_flag(result, row, 18),
        .listing = (uint32_t)result_number(result, row, 19),
        .schema_listing = (uint32_t)result_number(result, row, 20),
        .primary_key = (uint32_t)result_number(result, row, 21),
        .moved_by = (uint32_t)result_number(result, row, 22),
        .is_detaching = result_flag(result, row, 23),
        .was_truncated = result_flag(result, row, 24),
        .is_unspeakable = result_flag(result, row, 25),
        .sql_owner = PQgetvalue(result, row, 26),
    };
}

static void read_relations(struct relation_rows *rows, struct database *database, PGconn *connection,
                           const char *publication)
{
    char *name = sql_literal(publication);
    PGresult *result = database_query(database, connection, PUBLICATION_SQL, name);
    uint32_t oid = (uint32_t)result_number(result, 0, 0);
    rows->publication_version = (uint64_t)oid << 32 | result_number(result, 0, 1);
    rows->publishes_all_kinds = result_flag(result, 0, 2);
    rows->publishes_via_root = result_flag(result, 0, 3);
    rows->publishes_generated = result_flag(result, 0, 5);
    char *schema_listing =
        result_flag(result, 0, 4) || rows->server_version < 150000
            ? text_format("%u::oid", result_flag(result, 0, 4) ? oid : 0)
            : text_format("(SELECT oid FROM pg_publication_namespace WHERE pnpubid = %u AND pnnspid = n.oid)",
                          oid);
    PQclear(result);
    result = rows->results[0] = database_query(database, connection, RELATIONS_SQL, schema_listing, oid);
    for (int row = 0; row < PQntuples(result); row++)
        *VECTOR_PUSH(*rows) = relation_at(result, row);
    free(schema_listing);
    free(name);
}

bool relation_rows_read(struct relation_rows *rows, struct database *database, PGconn *connection,
                        const char *publication, bool takes_generated)
{
    *rows = (struct relation_rows){.server_version = PQserverVersion(connection)};
    read_relations(rows, database, connection, publication);
    PGresult *result = rows->results[1] = database_query(database, connection, ATTRIBUTES_SQL);
    for (int row = 0; row < PQntuples(result); row++) {
        struct relation_row *relation =
            (struct relation_row *)relation_rows_find(rows, (uint32_t)result_number(result, row, 0));
        if (relation != NULL)
            *VECTOR_PUSH(relation->attributes) = (struct attribute_row){
                .name = PQgetvalue(result, row, 1),
                .number = (uint32_t)result_number(result, row, 2),
                .type = (uint32_t)result_number(result, row, 3),
                .key_place = (uint32_t)result_number(result, row, 4),
                .is_generated =
                    result_flag(result, row, 5) && !(takes_generated && result_flag(result, row, 9)),
                .can_be_sent = result_flag(result, row, 9),
                .repeats_in_key = result_flag(result, row, 6),
                .modifier = (int32_t)result_number(result, row, 7),
                .is_required = result_flag(result, row, 8),
                .is_defaulted = result_flag(result, row, 10),
                .version = (uint32_t)result_number(result, row, 11),
            };
    }
    VECTOR_EACH (relation, *rows) {
        struct relation_row *parent = (struct relation_row *)relation_rows_find(rows, relation->parent);
        if (parent != NULL && !relation->is_detaching)
            *VECTOR_PUSH(parent->partitions) = relation;
    }
    return !database_failed(database);
}

void relation_rows_free(struct relation_rows *rows)
{
    VECTOR_EACH (relation, *rows) {
        VECTOR_FREE(relation->attributes);
        VECTOR_FREE(relation->partitions);
    }
    VECTOR_FREE(*rows);
    PQclear(rows->results[0]);
    PQclear(rows->results[1]);
}
