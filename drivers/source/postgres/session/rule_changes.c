#include "drivers/source/postgres/session/rule_changes.h"

#include "drivers/source/postgres/catalog/private_columns.h"
#include "drivers/source/postgres/connection/options.h"

#define NEAR_MISSES_NAMED 10

bool rule_changes_adopt(struct stored_catalog *stored, const struct source_start *start, struct error *error)
{
    struct postgres_options options = {0};
    bool is_sound =
        option_fill(postgres_option_table, &start->settings.options, &options, error) &&
        followed_rules_adopt(&stored->rules, &start->settings.options, start->hash_key_mark, error) &&
        followed_rules_take_public(&stored->rules, options.public_columns, error);
    postgres_options_free(&options);
    if (!is_sound)
        return false;
    /* A finding may quote what is private now. If its trouble lasts, the table's scan finds it again. */
    VECTOR_EACH (rule, stored->rules)
        if (!rule->is_checked)
            troubles_free(&stored->troubles);
    return true;
}

static bool has_key_column(const struct followed_rule *rule, const struct table *table)
{
    VECTOR_EACH (index, table->layout.key)
        if (followed_rule_has_column(
                rule, (struct column_address){table->oid, table->layout.columns.items[*index].id}))
            return true;
    return false;
}

static char *in_lower_case(const char *name)
{
    char *lower = text_copy(name);
    for (char *at = lower; *at != '\0'; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at |= 0x20;
    return lower;
}

/* Whether it would match if capitals and the search path did not count. */
static bool nearly_matches(const struct column_rule *rule, const struct table *table, const char *column)
{
    char *names[] = {in_lower_case(table->schema), in_lower_case(table->name), in_lower_case(column)};
    bool matches = (column_rule_matches_table(rule, table->schema, table->name) ||
                    column_rule_matches_table(rule, names[0], names[1])) &&
                   (column_rule_matches_column(rule, column) || column_rule_matches_column(rule, names[2]));
    for (size_t index = 0; index < COUNT_OF(names); index++)
        free(names[index]);
    return matches;
}

static void warn_of_near_misses(const struct publisher *publisher, const struct live_catalog *live,
                                const struct column_rule *rule)
{
    unsigned count = 0;
    VECTOR_EACH (live_table, live->tables) {
        const struct table *table = &live_table->table;
        if (!selection_wants(&publisher->selection, live_table))
            continue;
        VECTOR_EACH (column, table->layout.columns)
            if (column->treatment == TREATMENT_PLAIN && nearly_matches(rule, table, column->name) &&
                count++ < NEAR_MISSES_NAMED)
                database_notice(publisher->database, true,
                                "--%s %s does not match the column \"%s\" of table %s, which is published in "
                                "the clear; if it is private, add a rule with its schema, and with quotes "
                                "around capitals",
                                column_rule_flag(rule->treatment), rule->written, column->name,
                                table->sql_name);
    }
    if (count > NEAR_MISSES_NAMED)
        database_notice(publisher->database, true, "--%s %s misses %u such columns in all",
                        column_rule_flag(rule->treatment), rule->written, count);
}

static bool check_rule(const struct publisher *publisher, const struct live_catalog *live,
                       const struct followed_rule *rule)
{
    struct database *database = publisher->database;
    bool has_matched = false;
    VECTOR_EACH (live_table, live->tables) {
        const struct table *table = &live_table->table;
        if (!followed_rule_has_table(rule, table->oid) || !selection_wants(&publisher->selection, live_table))
            continue;
        has_matched = true;
        if (rule->rule.treatment == TREATMENT_EXCLUDED && has_key_column(rule, table))
            return column_rules_check_key(&table->layout, table->sql_name, database->error);
    }
    if (has_matched || name_is_pattern(rule->rule.written))
        warn_of_near_misses(publisher, live, &rule->rule);
    if (has_matched)
        return true;
    if (!name_is_pattern(rule->rule.written))
        return column_rule_refuse_unmatched(&rule->rule, "the tables that the feed takes", database->error);
    database_notice(database, true, "--%s %s matches no column yet", column_rule_flag(rule->rule.treatment),
                    rule->rule.written);
    return true;
}

bool rule_changes_check(struct publisher *publisher, const struct live_catalog *live)
{
    VECTOR_EACH (rule, publisher->stored->rules) {
        if (!rule->is_checked && !check_rule(publisher, live, rule))
            return false;
        rule->is_checked = true;
    }
    return true;
}

/* Only as a session opens, when no pending catalog can bring in a table that is gone by now. */
static void forget_dropped_tables(struct stored_catalog *stored, const struct live_catalog *live)
{
    struct span_set tables = {0};
    if (stored->rules.count == 0)
        return;
    span_set_add(&tables, columns_of_table(0));
    VECTOR_EACH (live_table, live->tables)
        span_set_add(&tables, columns_of_table(live_table->table.oid));
    VECTOR_EACH (table, stored->tables)
        span_set_add(&tables, columns_of_table(table->oid));
    followed_rules_keep_tables(&stored->rules, &tables);
    VECTOR_FREE(tables);
}

/* A table that was stored before the feed had rules can take today's stamps, if no column was altered since.
 */
static void stamp_if_unaltered(struct table *table, const struct live_catalog *live)
{
    const struct live_table *twin = live_catalog_find(live, table->schema, table->name);
    if (table->stamps.columns_ever != 0 || twin == NULL || !live_table_is(twin, table) ||
        twin->table.columns_version != table->columns_version ||
        layout_schema_id(&twin->table.layout) != layout_schema_id(&table->layout))
        return;
    VECTOR_COPY(table->stamps.columns, twin->table.stamps.columns);
    table->stamps.columns_ever = twin->table.stamps.columns_ever;
}

/* Also of a column that is dropped by now, as the log may still have its values. */
static void warn_of_lifted(struct publisher *publisher, const struct table *table)
{
    struct rule_subject subject = {&publisher->database->search_path, table->schema, table->name};
    for (size_t index = 0; index < table->stamps.columns.count; index++) {
        const struct column *column = &table->layout.columns.items[index];
        struct column_address address = {table->oid, table->stamps.columns.items[index].number};
        if (column->treatment != TREATMENT_PLAIN &&
            !followed_rules_call_public(&publisher->stored->rules, subject, column->name) &&
            followed_rules_treatment(&publisher->stored->rules, address) == TREATMENT_PLAIN)
            database_notice(
                publisher->database, true,
                "the column \"%s\" of table %s has lost its --%s, so its values are now published "
                "in the clear; if that is a mistake, stop the feed and give the rule again",
                column->name, table->sql_name, column_rule_flag(column->treatment));
    }
}

void rule_changes_restart_tables(struct publisher *publisher, const struct live_catalog *live)
{
    struct stored_catalog *stored = publisher->stored;
    forget_dropped_tables(stored, live);
    VECTOR_EACH (table, stored->tables) {
        if (table->standing != TABLE_ACTIVE)
            continue;
        if (stored->rules.count > 0)
            stamp_if_unaltered(table, live);
        if (!private_columns_have_changed(&stored->rules, table))
            continue;
        table->membership = 0;
        partitions_free(&table->partitions);
        stored->rules.is_changed = true;
        database_notice(publisher->database, true, "table %s" CHANGED_RULES_WORDS, table->sql_name);
        warn_of_lifted(publisher, table);
    }
}
