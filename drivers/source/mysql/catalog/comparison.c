#include "drivers/source/mysql/catalog/comparison.h"

#include "drivers/source/mysql/catalog/debts.h"
#include "drivers/source/mysql/catalog/hidden_renames.h"
#include "drivers/source/mysql/catalog/migration.h"
#include "drivers/system/clock.h"

#define UNREAD_MAX_NS (30 * SECOND)

void comparison_note_change(struct comparison *self, struct table_name name)
{
    *VECTOR_PUSH(self->overtaken) = chosen_key(name);
}

void comparison_free(struct comparison *self)
{
    live_tables_free(&self->live);
    text_list_free(&self->overtaken);
    *self = (struct comparison){0};
}

static bool is_overtaken(const struct comparison *self, struct table_name name)
{
    char *of_table = chosen_key(name);
    char *of_database = chosen_key((struct table_name){name.database, ""});
    bool is = text_list_has_sorted(&self->overtaken, of_table) ||
              text_list_has_sorted(&self->overtaken, of_database);
    free(of_database);
    free(of_table);
    return is;
}

static void judge_key(struct live_table *live, const struct mysql_catalog *catalog)
{
    for (size_t part = 0; part < live->shape.key.count && live->obstacles.length == 0; part++) {
        const char *name = live->shape.columns.items[live->shape.key.items[part]].name;
        if (privacy_treatment(&catalog->privacy, live->name, name) == TREATMENT_EXCLUDED)
            live_table_obstruct(live,
                                "has the column \"%s\" in its key, so that cannot be excluded; use "
                                "--hash-column for it, or leave the table out with --exclude",
                                name);
    }
}

void comparison_judge_keys(struct comparison *self, const struct mysql_catalog *catalog)
{
    VECTOR_EACH (live, self->live.tables)
        judge_key(live, catalog);
}

/* Gives the table the shape's names, with the ids that the log has left them. False if it had others. */
static bool adopt_names(struct mysql_table *table, const struct table_shape *shape)
{
    struct mysql_table renamed = {0};
    bool were_known = table->names.count == shape->columns.count;
    VECTOR_EACH (column, shape->columns) {
        const struct logged_name *known = mysql_table_column(table, column->name);
        struct logged_name name = known != NULL ? *known : (struct logged_name){.id = ++table->last_id};
        were_known &= known != NULL && strcmp(known->name, column->name) == 0;
        name.name = text_copy(column->name);
        migration_record_name(table, name.name, name.id, known == NULL);
        *VECTOR_PUSH(renamed.names) = name;
    }
    mysql_table_forget_names(table);
    table->names = renamed.names;
    return were_known;
}

static bool has_same_key(const struct layout *before, const struct layout *after)
{
    bool is_same = before->key.count == after->key.count;
    for (size_t part = 0; is_same && part < before->key.count; part++)
        is_same = before->columns.items[before->key.items[part]].id ==
                  after->columns.items[after->key.items[part]].id;
    return is_same;
}

/* In information_schema a ? stands for any character above U+FFFF, so such a label can change unseen. */
static bool has_blurred_label(const struct mysql_column *column)
{
    VECTOR_EACH (label, column->labels)
        if (strchr(*label, '?') != NULL)
            return true;
    return false;
}

static bool has_redefined_column(const struct mysql_table *table)
{
    VECTOR_EACH (name, table->names)
        if (name->is_redefined)
            return true;
    return false;
}

/* `before` has only its shape and its layout. */
static bool keeps_values(const struct mysql_table *before, size_t was, const struct mysql_table *after,
                         size_t now)
{
    const struct mysql_column *old = &before->shape.columns.items[was];
    const struct mysql_column *new = &after->shape.columns.items[now];
    bool is_redefined = after->names.items[now].is_redefined;
    /* An expression can depend on what leaves its operands' values alone, such as their collation. */
    if (new->is_generated && has_redefined_column(after))
        return false;
    return mysql_column_keeps_values(old, new) &&
           before->layout.columns.items[was].source_type == after->layout.columns.items[now].source_type &&
           (!is_redefined || ((!old->is_nullable || new->is_nullable) && !has_blurred_label(old) &&
                              before->shape.formulas.items[was] == after->shape.formulas.items[now]));
}

static void compare_column(struct mysql_catalog *catalog, const struct mysql_table *before,
                           struct mysql_table *table, size_t place)
{
    const struct column *column = &table->layout.columns.items[place];
    int was = mysql_table_place_of(before, column->id);
    bool is_in_key = false;
    VECTOR_EACH (part, table->layout.key)
        is_in_key |= *part == place;
    char *reason = text_format("%s \"%s\"",
                               table->shape.columns.items[place].is_generated
                                   ? "may have other values in the generated column"
                                   : "has another type for the column",
                               column->name);
    /* MariaDB's log does not show these kinds, so the changes since it was added have the wrong one. */
    if (was < 0 ? table->shape.columns.items[place].kind >= KIND_JSON_TEXT && !table->owes_scan
                : !keeps_values(before, (size_t)was, table, place))
        debts_take_change(catalog, table, is_in_key ? CHANGE_OF_ROWS : CHANGE_OF_VALUES, reason);
    free(reason);
    if (was >= 0 && before->layout.columns.items[was].treatment != column->treatment && !table->is_muted) {
        host_tell(catalog->host, true, "table %s.%s" CHANGED_RULES_WORDS, table->name.database,
                  table->name.name);
        debts_owe_scan(catalog, table, true);
        table->is_muted = true;
    }
}

/* Returns whether the log had explained its columns. `before` gets its former shape and layout. */
static bool adopt(struct mysql_catalog *catalog, struct mysql_table *table, struct live_table *live,
                  struct mysql_table *before)
{
    hidden_renames_in_table(catalog, table, &live->shape);
    judge_key(live, catalog);
    bool is_explained = adopt_names(table, &live->shape);
    *before = (struct mysql_table){.shape = table->shape, .layout = table->layout};
    table->shape = live->shape;
    table->making = live->making;
    table->layout = (struct layout){.table = before->layout.table};
    live->shape = (struct table_shape){0};
    mysql_catalog_make_layout(catalog, table);
    return is_explained;
}

static void adopt_causes(struct mysql_catalog *catalog, struct mysql_table *table, struct live_table *live)
{
    if (!table->has_unknown_causes && !cascade_causes_cover(&table->causes, &live->causes))
        debts_spoil(catalog, table, "has a cascading foreign key that its log does not explain",
                    "run no DDL with sql_log_bin = 0");
    cascade_causes_free(&table->causes);
    table->causes = live->causes;
    table->has_unknown_causes = live->has_unknown_causes;
    live->causes = (struct cascade_causes){0};
}

static void join(const struct comparison *self, struct mysql_catalog *catalog, struct mysql_table *table)
{
    table->has_rows |= self->follows_gap;
    bool scans = table->has_rows || table->standing == STANDING_ASIDE || !self->skips_scans;
    if (table->standing == STANDING_ASIDE)
        host_tell(catalog->host, false, "table %s.%s rejoins the feed", table->name.database,
                  table->name.name);
    debts_put_out(catalog, table, NULL);
    table->standing = STANDING_TAKEN;
    table->has_unknown_causes = true; /* so those that it brings need no explanation */
    table->is_muted = scans;
    if (scans)
        debts_owe_scan(catalog, table, true);
    else
        table->has_rows = true;
    mysql_table_reset_history(table);
}

static void compare_table(const struct comparison *self, struct mysql_catalog *catalog,
                          struct mysql_table *table, struct live_table *live)
{
    struct mysql_table before;
    bool is_explained = adopt(catalog, table, live, &before);
    if (live->obstacles.length > 0) {
        debts_put_out(catalog, table, buffer_text(&live->obstacles));
    } else if (table->standing != STANDING_TAKEN) {
        join(self, catalog, table);
    } else if (table->is_replaced) {
        debts_owe_scan(catalog, table, true);
    } else if (!has_same_key(&before.layout, &table->layout)) {
        debts_take_change(catalog, table, CHANGE_OF_IDENTITY, "has another key");
    } else {
        if (!is_explained)
            debts_take_change(catalog, table, CHANGE_OF_VALUES, "has other columns than its log explains");
        for (size_t place = 0; place < table->layout.columns.count; place++)
            compare_column(catalog, &before, table, place);
    }
    adopt_causes(catalog, table, live);
    VECTOR_EACH (name, table->names)
        name->is_edited = name->is_redefined = false;
    table->is_unsettled = table->is_in_doubt = table->is_replaced = false;
    table_shape_free(&before.shape);
    layout_free(&before.layout);
}

static bool is_made_anew(const struct mysql_table *table, const struct live_table *live)
{
    return table->making.server == live->making.server && table->making.time != live->making.time;
}

void comparison_look_for_loads(struct comparison *self, const struct mysql_catalog *catalog,
                               struct sql_client *client)
{
    VECTOR_EACH (live, self->live.tables) {
        const struct mysql_table *table = mysql_catalog_find(catalog, live->name);
        if (catalog->tables.count > 0 && live->making.server != 0 && live->obstacles.length == 0 &&
            (table == NULL || table->standing != STANDING_TAKEN || is_made_anew(table, live)))
            live_table_probe(live, client);
    }
}

/* mysqldump turns the log off when it is loaded, unless it is told not to. */
static void judge_making(struct mysql_catalog *catalog, struct mysql_table *table,
                         const struct live_table *live)
{
    if (table->is_unsettled || !is_made_anew(table, live))
        return;
    debts_spoil(catalog, table, "was made anew or altered outside the log, as by loading a dump",
                "dump with --set-gtid-purged=OFF, and run no DDL with sql_log_bin = 0");
    table->is_unsettled = true;
}

static void take_live_table(const struct comparison *self, struct mysql_catalog *catalog,
                            struct mysql_table *table, struct live_table *live)
{
    int64_t now_ns = clock_steady_ns();
    judge_making(catalog, table, live);
    bool is_unread = live->is_unread && live->obstacles.length == 0;
    table->unread_since_ns = !is_unread ? 0 : table->unread_since_ns != 0 ? table->unread_since_ns : now_ns;
    if (is_unread && now_ns - table->unread_since_ns > UNREAD_MAX_NS)
        live_table_obstruct(
            live, "is locked, or does not show its columns and key in information_schema; end what has it "
                  "locked, repair it, or leave it out with --exclude");
    if (table->is_dropped || table->is_leaving || (is_unread && live->obstacles.length == 0)) {
        catalog->expects_tables |=
            table->is_dropped || table->is_leaving || table->standing == STANDING_OUTSIDE;
        catalog->wants_comparison = true;
    } else if (live->obstacles.length > 0) {
        debts_put_out(catalog, table, buffer_text(&live->obstacles));
    } else if (table->trouble == NULL || now_ns >= table->retry_ns) {
        compare_table(self, catalog, table, live);
    }
}

static void take_missing_table(const struct comparison *self, struct mysql_catalog *catalog,
                               struct mysql_table *table)
{
    if (self->follows_gap) {
        table->is_dropped = table->standing == STANDING_TAKEN;
        table->is_leaving = !table->is_dropped;
        catalog->has_departures = true;
        return;
    }
    char *reason = text_format("table %s.%s can no longer be seen, and the log has no DROP for it; grant "
                               "SELECT on it again, or leave it out with --exclude",
                               table->name.database, table->name.name);
    debts_put_out(catalog, table, reason);
    free(reason);
}

void comparison_apply(struct comparison *self, struct mysql_catalog *catalog)
{
    text_list_sort(&self->overtaken);
    bool expected_tables = catalog->expects_tables;
    catalog->wants_comparison = self->overtaken.count > 0;
    catalog->expects_tables &= catalog->wants_comparison;
    self->skips_scans &= !expected_tables;
    bool is_announced = expected_tables || self->overtaken.count > 0; /* any new table, by the log */
    VECTOR_EACH (entry, catalog->tables) {
        struct mysql_table *table = *entry;
        if (table->standing == STANDING_OUTSIDE || table->is_dropped || table->is_leaving ||
            is_overtaken(self, table->name))
            continue;
        bool is_missing = live_tables_find(&self->live, table->name) == NULL;
        if (catalog->privacy.rules.count > 0 &&
            (self->follows_gap || (table->standing == STANDING_TAKEN && (is_missing || !is_announced))))
            hidden_renames_of_table(catalog, table, &self->live);
        if (is_missing)
            take_missing_table(self, catalog, table);
    }
    VECTOR_EACH (live, self->live.tables) {
        if (is_overtaken(self, live->name))
            continue;
        struct mysql_table *table = mysql_catalog_enter(catalog, live->name);
        if (table != NULL)
            take_live_table(self, catalog, table, live);
    }
    mysql_catalog_link_dependents(catalog);
}
