#include "drivers/source/postgres/catalog/new_columns.h"

/* A row's version is its transaction and its command. Those of a table's system columns are never written
 * again, so they show when it was made.
 *
 * A column was last written by something other than a renaming if another column has the same version, as a
 * renaming writes only one; or if it came with its default. Adding it writes the table's row too, and
 * renaming it does not. Renaming a table writes its row type. */
#define COLUMNS_SQL                                                                                    \
    "SELECT c.oid, a.attnum, nspname, relname, a.attname, format('%%I.%%I', nspname, relname), "       \
    "relispartition, EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND a.attnum = ANY (indkey) " \
    "  AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END), "                    \
    "NOT (t.xmin = made.xmin AND t.cmin = made.cmin), "                                                \
    "EXISTS (SELECT FROM pg_attribute other WHERE attrelid = c.oid AND attnum <> a.attnum "            \
    "  AND other.xmin = a.xmin AND other.cmin = a.cmin) "                                              \
    "OR (a.xmin = c.xmin AND a.xmin <> made.xmin AND a.cmin::text::int8 <= c.cmin::text::int8) "       \
    "OR ((a.xmin = c.xmin OR a.xmin = made.xmin) AND EXISTS (SELECT FROM pg_attrdef d "                \
    "  WHERE adrelid = c.oid AND adnum = a.attnum AND d.xmin = a.xmin "                                \
    "  AND a.cmin::text::int8 <= d.cmin::text::int8 + 1)), "                                           \
    "a.xmin = c.xmin OR a.xmin = made.xmin, a.attnotnull OR a.atthasdef OR a.atthasmissing, "          \
    "age(a.xmin) < age(c.xmin) OR EXISTS (SELECT FROM pg_attribute later WHERE attrelid = c.oid "      \
    "  AND attnum > a.attnum AND age(later.xmin) > age(a.xmin)) "                                      \
    "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_type t ON t.oid = reltype "   \
    "JOIN pg_attribute made ON made.attrelid = c.oid AND made.attnum = -1 "                            \
    "JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped "               \
    "WHERE c.oid = ANY ('{%s}') ORDER BY 1, 2"
enum {
    COLUMN_TABLE,
    COLUMN_NUMBER,
    COLUMN_SCHEMA,
    COLUMN_TABLE_NAME,
    COLUMN_NAME,
    COLUMN_SQL_TABLE,
    COLUMN_OF_PARTITION,
    COLUMN_IN_KEY,
    COLUMN_TABLE_IS_ALTERED,
    COLUMN_IS_UNALTERED,
    COLUMN_WAS_WRITTEN_WITH_TABLE, /* in one transaction */
    COLUMN_HAS_SETTINGS,           /* which a migration often gives in a second step */
    COLUMN_IS_TOO_YOUNG,           /* its version is newer than its making can be */
};

enum history {
    HISTORY_UNALTERED,
    HISTORY_UNKNOWN,
    HISTORY_ALTERED,
};

struct new_column {
    struct column_address address;
    struct rule_subject subject;
    const char *name;
    const char *sql_table;
    enum history history;
    bool is_in_key;
    bool table_may_be_renamed;
};

/* No log can speak for a new table, so there the catalog has to clear a column. */
static enum history history_at(const PGresult *columns, int row, bool is_table_new)
{
    if (result_flag(columns, row, COLUMN_IS_UNALTERED))
        return HISTORY_UNALTERED;
    if (result_flag(columns, row, COLUMN_WAS_WRITTEN_WITH_TABLE))
        return result_flag(columns, row, COLUMN_HAS_SETTINGS) ? HISTORY_UNKNOWN : HISTORY_ALTERED;
    return is_table_new || result_flag(columns, row, COLUMN_IS_TOO_YOUNG) ? HISTORY_ALTERED : HISTORY_UNKNOWN;
}

static struct column_address address_at(const PGresult *columns, int row)
{
    return (struct column_address){(uint32_t)result_number(columns, row, COLUMN_TABLE),
                                   (uint32_t)result_number(columns, row, COLUMN_NUMBER)};
}

static struct new_column column_at(const struct database *database, const PGresult *columns, int row,
                                   bool is_table_new)
{
    return (struct new_column){.address = address_at(columns, row),
                               .subject = {&database->search_path, PQgetvalue(columns, row, COLUMN_SCHEMA),
                                           PQgetvalue(columns, row, COLUMN_TABLE_NAME)},
                               .name = PQgetvalue(columns, row, COLUMN_NAME),
                               .sql_table = PQgetvalue(columns, row, COLUMN_SQL_TABLE),
                               .history = history_at(columns, row, is_table_new),
                               .is_in_key = result_flag(columns, row, COLUMN_IN_KEY),
                               .table_may_be_renamed =
                                   is_table_new && result_flag(columns, row, COLUMN_TABLE_IS_ALTERED)};
}

/* The rows of one table. */
struct table_columns {
    const PGresult *result;
    int first;
    int end;
};

static bool has_a_column(const struct followed_rule *rule, struct table_columns table)
{
    for (int row = table.first; row < table.end; row++)
        if (followed_rule_has_column(rule, address_at(table.result, row)))
            return true;
    return false;
}

/* As far as this rule goes, a column that it cannot have matched is as good as unaltered. A rule that is for
 * this very table, and still waits for its column, takes no chances. */
static enum history history_for(const struct followed_rule *rule, const struct new_column *column,
                                struct table_columns table)
{
    const struct name_part *of_column = &rule->rule.name.parts[rule->rule.name.count - 1];
    const struct name_part *of_table = of_column - 1;
    if (!rule->is_checked || (column->is_in_key && rule->rule.treatment == TREATMENT_EXCLUDED))
        return HISTORY_UNALTERED;
    if (!followed_rule_has_table(rule, column->address.table) &&
        !followed_rule_names_table(rule, column->subject))
        return column->table_may_be_renamed && strcmp(of_column->text, "*") != 0 &&
                       column_rule_matches_column(&rule->rule, column->name)
                   ? HISTORY_ALTERED
                   : HISTORY_UNALTERED;
    if (has_a_column(rule, table))
        return of_column->is_pattern ? column->history : HISTORY_UNALTERED;
    return column->history == HISTORY_UNKNOWN && !of_table->is_pattern ? HISTORY_ALTERED : column->history;
}

/* Returns whether it is in doubt. */
static bool judge_column(struct followed_rules *rules, const struct database *database,
                         const struct new_column *column, struct table_columns table)
{
    enum history worst = HISTORY_UNALTERED;
    if (followed_rules_treatment(rules, column->address) != TREATMENT_PLAIN ||
        followed_rules_call_public(rules, column->subject, column->name))
        return false;
    VECTOR_EACH (rule, *rules) {
        enum history history = history_for(rule, column, table);
        worst = GREATER(worst, history);
    }
    if (worst == HISTORY_UNKNOWN)
        database_notice(database, true,
                        "no rule matches the new column \"%s\" of table %s, and the catalog cannot show "
                        "whether it had another name; if it is private, add a rule for it",
                        column->name, column->sql_table);
    if (worst == HISTORY_ALTERED)
        followed_rules_doubt(rules, column->address);
    return worst == HISTORY_ALTERED;
}

/* A partition has its root's rules and doubts. */
static bool judge_table(struct followed_rules *rules, const struct database *database,
                        struct table_columns table)
{
    struct column_address last = address_at(table.result, table.end - 1);
    bool is_new = !followed_rules_have_seen(rules, (struct column_address){last.table, 0});
    bool has_news = false;
    for (int row = table.first; row < table.end; row++) {
        struct new_column column = column_at(database, table.result, row, is_new);
        VECTOR_EACH (rule, *rules)
            if (followed_rule_matches(rule, column.subject, last.table, column.name))
                has_news |= followed_rules_catch(rules, rule, column.address);
    }
    for (int row = table.first; row < table.end; row++) {
        struct new_column column = column_at(database, table.result, row, is_new);
        if (!followed_rules_have_seen(rules, column.address) &&
            !result_flag(table.result, row, COLUMN_OF_PARTITION))
            has_news |= judge_column(rules, database, &column, table);
    }
    followed_rules_see(rules, last);
    return has_news;
}

/* `oids` has commas between them. */
static bool judge_tables(struct followed_rules *rules, struct database *database, PGconn *connection,
                         const char *oids)
{
    PGresult *result = database_query(database, connection, COLUMNS_SQL, oids);
    bool has_news = false;
    for (struct table_columns table = {.result = result}; table.first < PQntuples(result);
         table.first = table.end) {
        while (table.end < PQntuples(result) &&
               address_at(result, table.end).table == address_at(result, table.first).table)
            table.end++;
        has_news |= judge_table(rules, database, table);
    }
    PQclear(result);
    return has_news;
}

bool new_columns_judge_table(struct followed_rules *rules, struct database *database, uint32_t oid)
{
    char *oids = text_format("%u", oid);
    bool has_news = judge_tables(rules, database, database->catalog, oids);
    free(oids);
    return has_news;
}

static void settle_namesakes(struct followed_rules *rules, const struct relation_row *relation,
                             const char *name)
{
    VECTOR_EACH (attribute, relation->attributes)
        if (strcmp(attribute->name, name) == 0)
            followed_rules_settle(rules, (struct column_address){relation->oid, attribute->number});
    VECTOR_EACH (partition, relation->partitions)
        settle_namesakes(rules, *partition, name);
}

static void settle_doubts(struct followed_rules *rules, const struct relation_row *relation,
                          const struct database *database)
{
    struct rule_subject subject = {&database->search_path, relation->schema, relation->name};
    VECTOR_EACH (attribute, relation->attributes)
        if (followed_rules_are_in_doubt(rules, (struct column_address){relation->oid, attribute->number}) &&
            followed_rules_call_public(rules, subject, attribute->name))
            settle_namesakes(rules, relation, attribute->name);
}

void new_columns_judge(struct followed_rules *rules, const struct relation_rows *rows,
                       struct database *database, PGconn *connection)
{
    bool is_first_look = rules->seen.count == 0;
    struct buffer oids = {0};
    VECTOR_EACH (relation, *rows) {
        if ((relation->kind != 'r' && relation->kind != 'p') || relation->attributes.count == 0)
            continue;
        struct column_address last = {relation->oid,
                                      relation->attributes.items[relation->attributes.count - 1].number};
        if (is_first_look)
            followed_rules_see(rules, last);
        else if (!followed_rules_have_seen(rules, last))
            buffer_printf(&oids, "%s%u", oids.length > 0 ? "," : "", relation->oid);
        settle_doubts(rules, relation, database);
    }
    /* A database that has no table yet has been looked at too. */
    followed_rules_see(rules, (struct column_address){0, 0});
    rules->is_changed |= is_first_look;
    if (oids.length > 0)
        judge_tables(rules, database, connection, buffer_text(&oids));
    buffer_free(&oids);
}
