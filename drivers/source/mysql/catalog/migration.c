#include "drivers/source/mysql/catalog/migration.h"

#include "drivers/source/mysql/catalog/debts.h"

#define ROW_FORMAT_REMEDY "let no session set binlog_format to STATEMENT or MIXED"

static void unsettle(struct mysql_catalog *catalog, struct mysql_table *table)
{
    table->is_unsettled = catalog->must_store = catalog->wants_comparison = true;
    table->revision = ++catalog->last_serial;
}

static struct mysql_table *find_taken(const struct mysql_catalog *catalog, struct table_name name)
{
    struct mysql_table *table = mysql_catalog_find(catalog, name);
    return table != NULL && table->standing == STANDING_TAKEN ? table : NULL;
}

/* What leads to its cascades is no longer known, until the catalog is compared. */
static void forget_causes(struct mysql_catalog *catalog, struct mysql_table *table)
{
    table->has_unknown_causes = catalog->has_unknown_causes = true;
    unsettle(catalog, table);
}

static void forget_causes_of_dependents(struct mysql_catalog *catalog, const struct mysql_table *table)
{
    VECTOR_EACH (dependent, table->dependents)
        forget_causes(catalog, dependent->table);
}

/* Their scans wait for a comparison, so further rows need not be looked at until then. */
void migration_take_hidden_cascade(struct mysql_catalog *catalog)
{
    catalog->has_unknown_causes = false;
    VECTOR_EACH (table, catalog->tables)
        if ((*table)->has_unknown_causes && (*table)->standing == STANDING_TAKEN) {
            debts_spoil(catalog, *table,
                        "may have been changed by a cascade that the log leaves out, while its foreign keys "
                        "were not known",
                        CASCADE_REMEDY);
            unsettle(catalog, *table);
        }
}

static void vanish(struct mysql_catalog *catalog, struct mysql_table *table)
{
    if (table == NULL || table->standing == STANDING_OUTSIDE)
        return;
    table->is_dropped = table->standing == STANDING_TAKEN;
    table->is_leaving |= table->standing == STANDING_ASIDE;
    table->is_lost = table->is_scanned;
    catalog->has_departures = true;
    unsettle(catalog, table);
}

static void appear(struct mysql_catalog *catalog, struct table_name name, bool is_conditional)
{
    struct mysql_table *table = mysql_catalog_find(catalog, name);
    if (table != NULL && !is_conditional)
        forget_causes_of_dependents(catalog, table);
    if (table != NULL && table->standing == STANDING_TAKEN) {
        if (is_conditional && !table->is_dropped)
            return;
        table->is_dropped = false;
        table->is_replaced = true;
        debts_take_change(catalog, table, CHANGE_OF_IDENTITY, "was replaced by another of that name");
        /* Its private columns may have other names in the new table. */
        table->is_muted |= layout_has_private_columns(&table->layout);
        unsettle(catalog, table);
    } else if (table_choice_takes(&catalog->choice, name)) {
        catalog->must_store |= !catalog->expects_tables;
        catalog->expects_tables = catalog->wants_comparison = true;
    }
}

static void rename_table(struct mysql_catalog *catalog, const struct effect *effect)
{
    struct mysql_table *table = mysql_catalog_find(catalog, effect->table);
    if (table_name_equal(effect->table, effect->target))
        return;
    if (privacy_follow_table(&catalog->privacy, effect->table, effect->target)) {
        host_tell(catalog->host, false, "the column rules of %s.%s follow it to %s.%s",
                  effect->table.database, effect->table.name, effect->target.database, effect->target.name);
        catalog->must_store = true;
    }
    if (table != NULL)
        forget_causes_of_dependents(catalog, table);
    vanish(catalog, table);
    appear(catalog, effect->target, false);
}

bool migration_record_name(struct mysql_table *table, const char *name, uint32_t id, bool is_added)
{
    VECTOR_EACH (entry, table->history) {
        if (strcmp(entry->name, name) == 0)
            return entry->number == id;
        is_added |= entry->number == id && entry->is_added;
    }
    *VECTOR_PUSH(table->history) = (struct recorded_column){text_copy(name), id, is_added};
    return true;
}

static bool is_in_key(const struct mysql_table *table, uint32_t id)
{
    VECTOR_EACH (place, table->layout.key)
        if (table->layout.columns.items[*place].id == id)
            return true;
    return false;
}

static void take_column_change(struct mysql_catalog *catalog, struct mysql_table *table, bool changes_values,
                               char *reason)
{
    debts_take_change(catalog, table, changes_values ? CHANGE_OF_VALUES : CHANGE_OF_COLUMNS, reason);
    free(reason);
}

static void add_column(struct mysql_catalog *catalog, struct mysql_table *table, const struct effect *effect)
{
    if (mysql_table_column(table, effect->column) != NULL)
        return;
    *VECTOR_PUSH(table->names) =
        (struct logged_name){text_copy(effect->column), ++table->last_id, true, false};
    bool is_new_name = migration_record_name(table, effect->column, table->last_id, true);
    take_column_change(catalog, table, effect->fills || !is_new_name,
                       text_format("has the new column \"%s\"", effect->column));
    table->is_in_doubt = true;
}

/* A table of the lake knows a column only by its names at two comparisons, so a second edit costs a scan. */
static void change_column(struct mysql_catalog *catalog, struct mysql_table *table,
                          struct logged_name *column, const struct effect *effect)
{
    bool renames = effect->redefines ? strcmp(effect->column, effect->new_column) != 0
                                     : strcmp(column->name, effect->new_column) != 0;
    if (renames) {
        bool is_new_name = migration_record_name(table, effect->new_column, column->id, false);
        take_column_change(
            catalog, table, !is_new_name || column->is_edited || is_in_key(table, column->id),
            text_format("has the column \"%s\" renamed to \"%s\"", column->name, effect->new_column));
        free(column->name);
        column->name = text_copy(effect->new_column);
    }
    if (effect->redefines && column->is_edited)
        debts_take_change(catalog, table, is_in_key(table, column->id) ? CHANGE_OF_ROWS : CHANGE_OF_VALUES,
                          "has a column that was changed twice");
    column->is_edited = true;
    column->is_redefined |= effect->redefines;
    table->is_in_doubt |= effect->redefines;
}

static void drop_column(struct mysql_catalog *catalog, struct mysql_table *table, struct logged_name *column)
{
    take_column_change(catalog, table, false, text_format("has lost the column \"%s\"", column->name));
    table->is_in_doubt |= is_in_key(table, column->id);
    free(column->name);
    VECTOR_REMOVE(table->names, (size_t)(column - table->names.items));
}

static struct logged_name *column_with_id(const struct mysql_table *table, uint32_t id)
{
    VECTOR_EACH (column, table->names)
        if (column->id == id)
            return column;
    return NULL;
}

/* One statement can swap two names, or drop a column and add another of its name. */
static void edit_columns(struct mysql_catalog *catalog, const struct effects *effects)
{
    uint32_t *ids = memory_zeroed(effects->count + 1, sizeof *ids);
    VECTOR_EACH (effect, *effects) {
        const struct mysql_table *table = effect->column != NULL ? find_taken(catalog, effect->table) : NULL;
        const struct logged_name *column = table != NULL ? mysql_table_column(table, effect->column) : NULL;
        ids[effect - effects->items] = column != NULL ? column->id : 0;
    }
    VECTOR_EACH (effect, *effects) {
        struct mysql_table *table = effect->column != NULL ? find_taken(catalog, effect->table) : NULL;
        struct logged_name *column =
            table != NULL ? column_with_id(table, ids[effect - effects->items]) : NULL;
        if (column != NULL && effect->kind == EFFECT_DROP_COLUMN)
            drop_column(catalog, table, column);
        else if (column != NULL && effect->kind == EFFECT_CHANGE_COLUMN)
            change_column(catalog, table, column, effect);
    }
    VECTOR_EACH (effect, *effects) {
        struct mysql_table *table = effect->column != NULL ? find_taken(catalog, effect->table) : NULL;
        if (table != NULL && effect->kind == EFFECT_ADD_COLUMN)
            add_column(catalog, table, effect);
    }
    free(ids);
}

static void follow_column(struct mysql_catalog *catalog, const struct effect *effect)
{
    if (!privacy_follow_column(&catalog->privacy, effect->table, effect->column, effect->new_column))
        return;
    catalog->must_store = true;
    if (table_choice_takes(&catalog->choice, effect->table) &&
        privacy_treatment(&catalog->privacy, effect->table, effect->new_column) != TREATMENT_PLAIN)
        host_tell(catalog->host, false, "the rule for the column \"%s\" of %s.%s follows it to \"%s\"",
                  effect->column, effect->table.database, effect->table.name, effect->new_column);
}

static void convert(struct mysql_catalog *catalog, struct mysql_table *table)
{
    VECTOR_EACH (column, table->names) {
        if (column->is_redefined)
            debts_take_change(catalog, table, CHANGE_OF_ROWS, "has a column that was changed twice");
        column->is_edited = column->is_redefined = true;
    }
    table->is_in_doubt = true;
}

static void alter(struct mysql_catalog *catalog, const struct effect *effect)
{
    struct mysql_table *table = mysql_catalog_find(catalog, effect->table);
    if (table == NULL)
        return;
    if (effect->kind == EFFECT_ADD_CASCADE) {
        forget_causes(catalog, table);
        forget_causes_of_dependents(catalog, table);
    } else if (effect->kind == EFFECT_CHANGE_ROWS) {
        debts_take_change(catalog, table, CHANGE_OF_ROWS, "was altered in a way that can add or remove rows");
    } else if (effect->kind == EFFECT_CONVERT && table->standing == STANDING_TAKEN) {
        convert(catalog, table);
    }
    unsettle(catalog, table);
}

static void take_write(struct mysql_catalog *catalog, const struct effect *effect)
{
    bool is_near = false;
    VECTOR_EACH (table, catalog->tables)
        is_near |= ((*table)->standing == STANDING_TAKEN || (*table)->dependents.count > 0) &&
                   strcmp((*table)->name.database, effect->table.database) == 0;
    if (is_near)
        debts_spoil_all(catalog, "may have been changed by a statement that was logged without its rows",
                        ROW_FORMAT_REMEDY);
}

void migration_apply(struct mysql_catalog *catalog, const struct effects *effects)
{
    edit_columns(catalog, effects);
    VECTOR_EACH (effect, *effects)
        switch (effect->kind) {
        case EFFECT_CREATE:
            appear(catalog, effect->table, effect->is_conditional);
            break;
        case EFFECT_DROP:
            vanish(catalog, mysql_catalog_find(catalog, effect->table));
            break;
        case EFFECT_DROP_DATABASE:
            VECTOR_EACH (table, catalog->tables)
                if (strcmp((*table)->name.database, effect->table.database) == 0)
                    vanish(catalog, *table);
            break;
        case EFFECT_RENAME:
            rename_table(catalog, effect);
            break;
        case EFFECT_CHANGE_COLUMN:
            follow_column(catalog, effect);
            break;
        case EFFECT_ALTER:
        case EFFECT_CHANGE_ROWS:
        case EFFECT_CONVERT:
        case EFFECT_ADD_CASCADE:
            alter(catalog, effect);
            break;
        case EFFECT_GRANT:
            catalog->wants_comparison = true;
            break;
        case EFFECT_WRITE:
            take_write(catalog, effect);
            break;
        case EFFECT_TRUNCATE:
        case EFFECT_ADD_COLUMN:
        case EFFECT_DROP_COLUMN:
            break;
        }
}
