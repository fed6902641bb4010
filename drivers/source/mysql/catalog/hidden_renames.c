#include "drivers/source/mysql/catalog/hidden_renames.h"

static bool has_column(const struct table_shape *shape, const char *name)
{
    VECTOR_EACH (column, shape->columns)
        if (column_name_equal(column->name, name))
            return true;
    return false;
}

static bool is_private(const struct mysql_catalog *catalog, struct table_name table, const char *column)
{
    return privacy_treatment(&catalog->privacy, table, column) != TREATMENT_PLAIN;
}

/* A private column that is gone may be any new one. If its name is still there, a new column may have taken
 * that, and then the old one is likely to have kept its place. */
static bool may_be_renamed_to(const struct mysql_table *table, const struct logged_name *former,
                              const struct table_shape *shape, const struct mysql_column *column)
{
    if (mysql_table_column(table, column->name) != NULL)
        return false;
    size_t was = (size_t)(former - table->names.items);
    size_t now = (size_t)(column - shape->columns.items);
    bool starts_alike =
        was == now || (was > 0 && now > 0 && column_name_equal(former[-1].name, column[-1].name));
    bool is_just_before = now + 1 < shape->columns.count && column_name_equal(former->name, column[1].name);
    return !has_column(shape, former->name) ||
           (starts_alike && (!is_just_before || was + 1 == table->names.count));
}

void hidden_renames_in_table(struct mysql_catalog *catalog, const struct mysql_table *table,
                             const struct table_shape *shape)
{
    bool has_private_columns = false;
    VECTOR_EACH (former, table->names) {
        if (!is_private(catalog, table->name, former->name))
            continue;
        has_private_columns = true;
        VECTOR_EACH (column, shape->columns)
            if (may_be_renamed_to(table, former, shape, column) &&
                privacy_follow_column(&catalog->privacy, table->name, former->name, column->name))
                host_tell(
                    catalog->host, true,
                    "the column \"%s\" of %s.%s may be the private \"%s\" under a new name, so that one's "
                    "rule holds for it; if it is not, drop the rule",
                    column->name, table->name.database, table->name.name, former->name);
    }
    VECTOR_EACH (column, shape->columns)
        if (has_private_columns && mysql_table_column(table, column->name) == NULL &&
            !is_private(catalog, table->name, column->name))
            host_tell(catalog->host, true,
                      "the new column \"%s\" of %s.%s is published; if it has private values, give it a rule",
                      column->name, table->name.database, table->name.name);
}

/* Whether the shape has the table's columns that are not private: all, or half if the table is gone. */
static bool resembles(const struct mysql_catalog *catalog, const struct mysql_table *table,
                      const struct table_shape *shape, bool is_gone)
{
    size_t found = 0;
    size_t missed = 0;
    VECTOR_EACH (column, table->names)
        if (!is_private(catalog, table->name, column->name))
            ++*(has_column(shape, column->name) ? &found : &missed);
    return missed == 0 || (is_gone && found > 1 && found >= missed);
}

static void pass_rules_to(struct mysql_catalog *catalog, const struct mysql_table *table,
                          const struct live_table *heir, bool is_gone)
{
    bool is_alike = resembles(catalog, table, &heir->shape, is_gone);
    VECTOR_EACH (former, table->names) {
        if (!(is_alike || is_gone) || !is_private(catalog, table->name, former->name))
            continue;
        VECTOR_EACH (column, heir->shape.columns) {
            bool may_be_same =
                column_name_equal(column->name, former->name) ||
                (is_alike && is_gone && may_be_renamed_to(table, former, &heir->shape, column));
            if (may_be_same &&
                privacy_follow_move(&catalog->privacy, table->name, former->name, heir->name, column->name))
                host_tell(catalog->host, true,
                          "the column \"%s\" of %s.%s may be the private \"%s\" of %s.%s, which %s, so that "
                          "one's rule holds for it; if it is not, drop the rule",
                          column->name, heir->name.database, heir->name.name, former->name,
                          table->name.database, table->name.name,
                          is_gone ? "is gone" : "may have been renamed and made again");
        }
    }
}

void hidden_renames_of_table(struct mysql_catalog *catalog, const struct mysql_table *table,
                             const struct live_tables *live)
{
    bool has_private_columns = false;
    VECTOR_EACH (column, table->names)
        has_private_columns |= is_private(catalog, table->name, column->name);
    if (!has_private_columns)
        return;
    bool is_gone = live_tables_find(live, table->name) == NULL;
    VECTOR_EACH (heir, live->tables) {
        const struct mysql_table *known = mysql_catalog_find(catalog, heir->name);
        if (known == NULL || known->standing == STANDING_OUTSIDE)
            pass_rules_to(catalog, table, heir, is_gone);
    }
}
