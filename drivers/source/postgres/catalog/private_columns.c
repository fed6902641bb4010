#include "drivers/source/postgres/catalog/private_columns.h"

#include "drivers/source/postgres/catalog/new_columns.h"

#define INHERITANCE_SQL "SELECT inhparent, inhrelid FROM pg_inherits"

static struct rule_subject subject_of(const struct relation_row *relation, const struct database *database)
{
    return (struct rule_subject){&database->search_path, relation->schema, relation->name};
}

/* A table that was renamed is still the rule's, so a pattern also catches its new columns. */
static void catch_by_names(struct followed_rules *rules, struct followed_rule *rule,
                           const struct relation_row *relation, const struct database *database)
{
    struct rule_subject subject = subject_of(relation, database);
    bool is_followed = followed_rule_has_table(rule, relation->oid);
    if (!is_followed && !followed_rule_names_table(rule, subject))
        return;
    VECTOR_EACH (attribute, relation->attributes)
        if (followed_rule_matches(rule, subject, relation->oid, attribute->name))
            followed_rules_catch(rules, rule, (struct column_address){relation->oid, attribute->number});
}

/* Returns whether that is news. */
static bool pass_on(struct followed_rules *rules, const struct relation_row *from,
                    const struct relation_row *to)
{
    bool is_news = false;
    if (!followed_rules_have_table(rules, from->oid))
        return false;
    VECTOR_EACH (attribute, from->attributes) {
        struct column_address source = {from->oid, attribute->number};
        if (followed_rules_treatment(rules, source) != TREATMENT_PLAIN)
            VECTOR_EACH (namesake, to->attributes)
                if (strcmp(namesake->name, attribute->name) == 0)
                    is_news |= followed_rules_pass_on(rules, source,
                                                      (struct column_address){to->oid, namesake->number});
    }
    return is_news;
}

/* A detached partition must not give away what its root kept back. Returns whether that is news. */
static bool pass_doubts_on(struct followed_rules *rules, const struct relation_row *root,
                           const struct relation_row *partition)
{
    bool is_news = false;
    VECTOR_EACH (attribute, root->attributes)
        if (followed_rules_are_in_doubt(rules, (struct column_address){root->oid, attribute->number}))
            VECTOR_EACH (namesake, partition->attributes)
                if (strcmp(namesake->name, attribute->name) == 0)
                    is_news |= followed_rules_doubt(
                        rules, (struct column_address){partition->oid, namesake->number});
    return is_news;
}

static void share_in_families(struct followed_rules *rules, const struct relation_rows *rows,
                              const PGresult *links)
{
    for (bool is_news = true; is_news;) {
        is_news = false;
        for (int link = 0; link < PQntuples(links); link++) {
            const struct relation_row *parent =
                relation_rows_find(rows, (uint32_t)result_number(links, link, 0));
            const struct relation_row *child =
                relation_rows_find(rows, (uint32_t)result_number(links, link, 1));
            if (parent == NULL || child == NULL)
                continue;
            is_news |= pass_on(rules, parent, child);
            is_news |= child->parent != 0 && pass_on(rules, child, parent);
            is_news |= child->parent != 0 && pass_doubts_on(rules, parent, child);
        }
    }
}

static void note_later_names(struct followed_rules *rules, struct followed_rule *rule,
                             const struct relation_row *relation, const struct database *database)
{
    if (relation->parent != 0 || !followed_rule_has_table(rule, relation->oid))
        return;
    VECTOR_EACH (attribute, relation->attributes) {
        if (!followed_rule_has_column(rule, (struct column_address){relation->oid, attribute->number}) ||
            followed_rule_names_column(rule, subject_of(relation, database), attribute->name))
            continue;
        *VECTOR_PUSH(rule->later_names) = (struct later_name){
            text_copy(relation->schema), text_copy(relation->name), text_copy(attribute->name)};
        rules->is_changed = true;
        database_notice(database, false, "--%s %s also holds for the column \"%s\" of table %s",
                        column_rule_flag(rule->rule.treatment), rule->rule.written, attribute->name,
                        relation->sql_name);
    }
}

bool private_columns_follow(struct followed_rules *rules, const struct relation_rows *rows,
                            struct database *database, PGconn *connection)
{
    if (rules->count == 0)
        return true;
    PGresult *links = database_query(database, connection, INHERITANCE_SQL);
    VECTOR_EACH (rule, *rules)
        VECTOR_EACH (relation, *rows)
            if (relation->kind == 'r' || relation->kind == 'p')
                catch_by_names(rules, rule, relation, database);
    new_columns_judge(rules, rows, database, connection);
    share_in_families(rules, rows, links);
    VECTOR_EACH (rule, *rules)
        VECTOR_EACH (relation, *rows)
            note_later_names(rules, rule, relation, database);
    VECTOR_EACH (relation, *rows)
        if (followed_rules_have_table(rules, relation->oid))
            VECTOR_EACH (attribute, relation->attributes)
                attribute->is_excluded =
                    followed_rules_treatment(rules,
                                             (struct column_address){relation->oid, attribute->number}) ==
                    TREATMENT_EXCLUDED;
    PQclear(links);
    return !database_failed(database);
}

void private_columns_stamp(struct table *table, const struct relation_row *root)
{
    const struct attribute_row *attribute = root->attributes.items;
    VECTOR_EACH (column, table->layout.columns) {
        while (attribute->number != column->id)
            attribute++;
        *VECTOR_PUSH(table->stamps.columns) = (struct column_stamp){attribute->number, attribute->version};
    }
    table->stamps.columns_ever = root->attributes_ever;
}

void private_columns_treat(const struct followed_rules *rules, struct live_table *live_table)
{
    struct table *table = &live_table->table;
    bool has_changed = false;
    if (!followed_rules_have_table(rules, table->oid))
        return;
    VECTOR_EACH (column, table->layout.columns) {
        enum treatment treatment =
            followed_rules_treatment(rules, (struct column_address){table->oid, column->id});
        has_changed |= treatment != column->treatment;
        column->treatment = treatment;
        if (treatment == TREATMENT_HASHED)
            table->stamps.hash_key_mark = rules->hash_key_mark;
    }
    if (!has_changed)
        return;
    partitions_free(&table->partitions); /* their bounds may be private now */
    struct error finding;
    if (!column_rules_check_key(&table->layout, table->sql_name, &finding)) {
        live_table->obstacles |= OBSTACLE_STREAM;
        buffer_printf(&live_table->findings, "%s\n", finding.text);
    }
}

bool private_columns_have_changed(const struct followed_rules *rules, const struct table *table)
{
    const struct column_stamps *stamps = &table->stamps;
    if (stamps->columns_ever == 0)
        return followed_rules_have_table(rules, table->oid);
    for (size_t index = 0; index < stamps->columns.count; index++) {
        struct column_address column = {table->oid, stamps->columns.items[index].number};
        enum treatment treatment = table->layout.columns.items[index].treatment;
        if (treatment != followed_rules_treatment(rules, column) ||
            (treatment == TREATMENT_HASHED && stamps->hash_key_mark != rules->hash_key_mark))
            return true;
    }
    return false;
}
