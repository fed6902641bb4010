#include "drivers/source/postgres/log/logged_rules.h"

#include "drivers/source/postgres/catalog/new_columns.h"
#include "drivers/source/postgres/catalog/private_columns.h"
#include "drivers/source/postgres/log/column_numbers.h"

/* The log has a commit before queries see it, and long before if that waits for a standby. */
#define COLUMNS_SQL                                                                                          \
    "SELECT pg_visible_in_snapshot(greatest(next + (((%u - next) << 32) >> 32), 0)::text::xid8, snapshot), " \
    "attnum, a.xmin, attisdropped, attgenerated <> '', EXISTS (SELECT FROM pg_publication_rel r "            \
    "  WHERE prrelid = attrelid AND to_json(r)->>'prattrs' IS NOT NULL) "                                    \
    "FROM (SELECT s, pg_snapshot_xmax(s)::text::int8 FROM pg_current_snapshot() s) now(snapshot, next) "     \
    "JOIN pg_attribute a ON attrelid = %u AND attnum > 0 ORDER BY attnum"
enum {
    COLUMN_IS_CURRENT,
    COLUMN_NUMBER,
    COLUMN_VERSION,
    COLUMN_IS_DROPPED,
    COLUMN_IS_GENERATED,
    COLUMN_MAY_BE_UNLISTED,
};

#define NAMESAKES_SQL                                                                                \
    "SELECT root.attnum, leaf.attnum FROM pg_attribute root JOIN pg_attribute leaf USING (attname) " \
    "WHERE root.attrelid = %u AND leaf.attrelid = %u AND root.attnum > 0 AND NOT root.attisdropped"

struct inquiry {
    struct logged_rules *owner;
    struct logged_table logged;
    struct numbered_columns numbered;
    bool is_stranger; /* the feed does not take the table, so none of its columns is stored */
};

static bool is_named_by(const struct inquiry *self, const struct followed_rule *rule, const char *column)
{
    const struct text_list *path = &self->owner->database->search_path;
    const struct logged_table *logged = &self->logged;
    return followed_rule_names_column(
               rule, (struct rule_subject){path, logged->table->schema, logged->table->name}, column) ||
           followed_rule_names_column(rule, (struct rule_subject){path, logged->schema, logged->name},
                                      column);
}

static bool has_rules(const struct inquiry *self)
{
    VECTOR_EACH (rule, *self->owner->rules)
        VECTOR_EACH (column, self->logged.layout->columns)
            if (is_named_by(self, rule, column->name))
                return true;
    return followed_rules_have_table(self->owner->rules, self->logged.table->oid);
}

static bool has_other_columns(const struct inquiry *self)
{
    const struct layout *stored = &self->logged.table->layout;
    const struct layout *logged = self->logged.layout;
    bool differs = logged->columns.count != stored->columns.count;
    for (size_t index = 0; !differs && index < logged->columns.count; index++)
        differs = strcmp(logged->columns.items[index].name, stored->columns.items[index].name) != 0;
    return differs;
}

static PGresult *read_live_columns(const struct inquiry *self)
{
    struct database *database = self->owner->database;
    for (;;) {
        PGresult *live = database_query(database, database->catalog, COLUMNS_SQL, self->logged.xid,
                                        self->logged.table->oid);
        if (PQntuples(live) == 0 || self->logged.xid == 0 || result_flag(live, 0, COLUMN_IS_CURRENT))
            return live;
        PQclear(live);
        database_execute(database, database->catalog, "SELECT pg_sleep(0.03)");
    }
}

static void add_live_column(struct inquiry *self, const PGresult *live, int row)
{
    const struct table *table = self->logged.table;
    const struct column_stamps *stamps = &table->stamps;
    uint32_t version = (uint32_t)result_number(live, row, COLUMN_VERSION);
    bool is_dropped = result_flag(live, row, COLUMN_IS_DROPPED);
    struct numbered_column column = {.number = (uint32_t)result_number(live, row, COLUMN_NUMBER),
                                     .is_dropped_later =
                                         is_dropped && (int32_t)(version - self->logged.xid) >= 0};
    size_t place = 0;
    while (place < stamps->columns.count && stamps->columns.items[place].number != column.number)
        place++;
    bool is_stored = place < stamps->columns.count;
    bool is_added = column.number > stamps->columns_ever;
    if (is_dropped && !is_stored && !is_added)
        return;
    if (is_stored && !is_dropped) {
        column.presence = PRESENCE_CERTAIN;
        if (stamps->columns.items[place].version == version)
            column.name = table->layout.columns.items[place].name;
    } else if (is_added && !is_dropped && !result_flag(live, row, COLUMN_IS_GENERATED) &&
               (self->is_stranger ? !result_flag(live, row, COLUMN_MAY_BE_UNLISTED)
                                  : stamps->columns_ever != 0)) {
        column.presence = PRESENCE_IN_TURN;
    }
    *VECTOR_PUSH(self->numbered) = column;
}

/* The log may have a new column before any look has found it. */
static void judge_new_columns(const struct inquiry *self)
{
    struct logged_rules *owner = self->owner;
    PQclear(read_live_columns(self));
    owner->has_news |= new_columns_judge_table(owner->rules, owner->database, self->logged.table->oid);
}

/* Of a table that is gone nothing is left to ask, so only its stored columns are known again. */
static void number_columns(struct inquiry *self)
{
    const struct table *table = self->logged.table;
    PGresult *live = read_live_columns(self);
    for (int row = 0; row < PQntuples(live); row++)
        add_live_column(self, live, row);
    for (size_t place = 0; PQntuples(live) == 0 && place < table->stamps.columns.count; place++)
        *VECTOR_PUSH(self->numbered) =
            (struct numbered_column){table->stamps.columns.items[place].number,
                                     table->layout.columns.items[place].name, PRESENCE_CERTAIN, false};
    PQclear(live);
}

static struct column_address address_of(const struct inquiry *self, size_t place)
{
    return (struct column_address){self->logged.table->oid, self->numbered.items[place].number};
}

/* A column may have had a rule's name only where no look at the catalog saw it. If it is uncertain which
 * column that was, the rule catches each, unless a plain explanation needs no other: that it is one which the
 * rule has, or which is gone. */
static void catch_named_column(struct inquiry *self, struct followed_rule *rule, const bool *matches)
{
    bool is_gone = false;
    for (size_t place = 0; place < self->numbered.count; place++) {
        const struct numbered_column *column = &self->numbered.items[place];
        if (matches[place] &&
            (column->presence == PRESENCE_CERTAIN ||
             (self->is_stranger && column->presence == PRESENCE_IN_TURN)) &&
            followed_rule_has_column(rule, address_of(self, place)))
            return;
        is_gone |= matches[place] && column->is_dropped_later;
    }
    for (size_t place = 0; place < self->numbered.count; place++)
        if (matches[place] && (!is_gone || self->numbered.items[place].is_dropped_later))
            self->owner->has_news |= followed_rules_catch(self->owner->rules, rule, address_of(self, place));
}

static void treat_by_name(struct inquiry *self, struct column *column, const bool *matches)
{
    VECTOR_EACH (rule, *self->owner->rules)
        if (is_named_by(self, rule, column->name)) {
            column->treatment = GREATER(column->treatment, rule->rule.treatment);
            catch_named_column(self, rule, matches);
        }
}

/* Returns whether it is beyond doubt. */
static bool treat_by_number(const struct inquiry *self, struct column *column, const bool *matches)
{
    const struct followed_rules *rules = self->owner->rules;
    enum treatment least = TREATMENT_EXCLUDED;
    enum treatment most = TREATMENT_PLAIN;
    for (size_t place = 0; place < self->numbered.count; place++)
        if (matches[place]) {
            enum treatment treatment = followed_rules_treatment(rules, address_of(self, place));
            least = LESSER(least, treatment);
            most = GREATER(most, treatment);
        }
    bool is_unexplained = least > most;
    bool is_certain = is_unexplained ? column->treatment == TREATMENT_EXCLUDED ||
                                           !followed_rules_have_table(rules, self->logged.table->oid)
                                     : least == most || column->treatment >= most;
    column->treatment = is_certain ? GREATER(column->treatment, most) : TREATMENT_EXCLUDED;
    return is_certain;
}

/* Gives the name of a column that is in doubt, or NULL. */
static const char *treat_columns(struct inquiry *self)
{
    struct layout *layout = self->logged.layout;
    const char *doubted = NULL;
    number_columns(self);
    bool *matches = column_numbers_match(layout, &self->numbered);
    for (size_t index = 0; index < layout->columns.count; index++)
        treat_by_name(self, &layout->columns.items[index], matches + index * self->numbered.count);
    for (size_t index = 0; index < layout->columns.count; index++)
        if (!treat_by_number(self, &layout->columns.items[index], matches + index * self->numbered.count))
            doubted = layout->columns.items[index].name;
    free(matches);
    VECTOR_FREE(self->numbered);
    return doubted;
}

bool logged_rules_treat(struct logged_rules *self, struct logged_table logged)
{
    struct inquiry inquiry = {.owner = self, .logged = logged};
    if (self->rules->count > 0 && has_other_columns(&inquiry))
        judge_new_columns(&inquiry);
    if (!has_rules(&inquiry))
        return true;
    struct table *table = logged.table;
    const char *doubted = treat_columns(&inquiry);
    /* A row of a table without a key is found by all its columns. */
    bool can_be_shown = layout_key_column_with(logged.layout, TREATMENT_EXCLUDED) == NULL &&
                        (doubted == NULL || logged.layout->key.count > 0);
    bool has_changed = private_columns_have_changed(self->rules, table);
    if (table->membership == 0 || database_failed(self->database) ||
        (can_be_shown && doubted == NULL && !has_changed))
        return can_be_shown;
    if (has_changed)
        database_notice(self->database, true, "table %s" CHANGED_RULES_WORDS, table->sql_name);
    else if (doubted != NULL)
        database_notice(
            self->database, true,
            "the log does not show whether the column \"%s\" of table %s is a private one under another "
            "name, so it is left out until the table has had a truncate and a scan",
            doubted, table->sql_name);
    table->membership = 0;
    self->has_news = true;
    return can_be_shown;
}

void logged_rules_catch(struct logged_rules *self, struct pgoutput_message description, uint32_t xid)
{
    struct table table = {
        .oid = description.relation, .schema = (char *)description.schema, .name = (char *)description.name};
    struct layout layout = {0};
    for (size_t index = 0; index < description.count; index++)
        layout_add_column(&layout, pgoutput_next_column(&description.list).name, "", 0);
    struct inquiry inquiry = {
        .owner = self, .logged = {&table, &layout, table.schema, table.name, xid}, .is_stranger = true};
    if (has_rules(&inquiry)) {
        judge_new_columns(&inquiry);
        treat_columns(&inquiry);
    }
    layout_free(&layout);
}

bool logged_rules_share(struct logged_rules *self, uint32_t root, uint32_t leaf)
{
    if (!followed_rules_have_table(self->rules, root) && !followed_rules_have_table(self->rules, leaf))
        return false;
    bool root_has_changed = false;
    PGresult *namesakes = database_query(self->database, self->database->catalog, NAMESAKES_SQL, root, leaf);
    for (int row = 0; row < PQntuples(namesakes); row++) {
        struct column_address of_root = {root, (uint32_t)result_number(namesakes, row, 0)};
        struct column_address of_leaf = {leaf, (uint32_t)result_number(namesakes, row, 1)};
        root_has_changed |= followed_rules_pass_on(self->rules, of_leaf, of_root);
        self->has_news |= followed_rules_pass_on(self->rules, of_root, of_leaf);
    }
    PQclear(namesakes);
    self->has_news |= root_has_changed;
    return root_has_changed;
}
