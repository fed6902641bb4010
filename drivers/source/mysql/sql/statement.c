#include "drivers/source/mysql/sql/statement.h"

#define NO_COLUMN                                                                                     \
    "INDEX|KEY|PRIMARY|UNIQUE|FULLTEXT|SPATIAL|FOREIGN|CONSTRAINT|CHECK|PARTITION|PERIOD FOR|VECTOR " \
    "INDEX|VECTOR KEY"
#define CHANGES_ROWS                                                                               \
    "DROP PARTITION|TRUNCATE PARTITION|REORGANIZE PARTITION|DISCARD|IMPORT|ADD SYSTEM VERSIONING|" \
    "DROP SYSTEM VERSIONING"
#define CHANGES_INDEX                                                                                       \
    "CREATE INDEX|CREATE UNIQUE INDEX|CREATE OR REPLACE UNIQUE INDEX|CREATE FULLTEXT INDEX|CREATE SPATIAL " \
    "INDEX|DROP INDEX"
#define CHANGES_NO_TABLE \
    "CREATE|ALTER|DROP|RENAME|SAVEPOINT|RELEASE|FLUSH|ANALYZE|REPAIR|INSTALL|UNINSTALL|SET"

struct parser {
    struct sql_tokens tokens;
    const char *database;
    struct effects effects;
    struct table_name altered;
};

static bool take(struct parser *self, const char *choices)
{
    return sql_tokens_take_any(&self->tokens, choices);
}

static struct table_name take_table(struct parser *self)
{
    return sql_tokens_take_table(&self->tokens, self->database);
}

/* Takes over the name. */
static struct effect *add(struct parser *self, enum effect_kind kind, struct table_name table)
{
    struct effect *effect = VECTOR_PUSH(self->effects);
    *effect = (struct effect){.kind = kind, .table = table};
    return effect;
}

static struct effect *add_to_altered(struct parser *self, enum effect_kind kind)
{
    return add(self, kind, table_name_copy(self->altered));
}

static void add_to_database(struct parser *self, enum effect_kind kind, char *database)
{
    add(self, kind, (struct table_name){database, text_copy("")});
}

static void skip_wait(struct parser *self)
{
    if (take(self, "WAIT"))
        sql_tokens_advance(&self->tokens);
    take(self, "NOWAIT");
}

static bool is_at_end_of_item(const struct sql_tokens *tokens, int depth)
{
    return tokens->kind == TOKEN_END || tokens->depth < depth ||
           (tokens->depth == depth && sql_tokens_are(tokens, ","));
}

/* Goes to the end of a column's definition, or of any clause. Returns whether a column could have values. */
static bool finish_item(struct parser *self, int depth)
{
    bool fills = sql_tokens_are(&self->tokens, "TIMESTAMP");
    bool cascades = false;
    while (!is_at_end_of_item(&self->tokens, depth)) {
        if (take(self, "ON DELETE|ON UPDATE"))
            cascades |= take(self, "CASCADE|SET");
        else if (take(self, "DEFAULT NULL"))
            continue;
        else if (take(self, "DEFAULT|NOT NULL|AS|AUTO_INCREMENT|SERIAL|PRIMARY|KEY"))
            fills = true;
        else if (!is_at_end_of_item(&self->tokens, depth))
            sql_tokens_advance(&self->tokens);
    }
    if (cascades)
        add_to_altered(self, EFFECT_ADD_CASCADE);
    return fills;
}

static void parse_added_column(struct parser *self, int depth, bool is_conditional)
{
    char *column = sql_tokens_are(&self->tokens, NO_COLUMN) ? NULL : sql_tokens_take_name(&self->tokens);
    bool fills = finish_item(self, depth);
    if (column == NULL)
        return;
    struct effect *effect = add_to_altered(self, EFFECT_ADD_COLUMN);
    effect->column = column;
    effect->fills = fills;
    effect->is_conditional = is_conditional;
}

static void parse_addition(struct parser *self)
{
    take(self, "COLUMN");
    bool is_conditional = take(self, "IF NOT EXISTS");
    if (!take(self, "(")) {
        parse_added_column(self, 0, is_conditional);
        return;
    }
    do
        parse_added_column(self, 1, is_conditional);
    while (take(self, ","));
}

static struct effect *add_column_effect(struct parser *self, enum effect_kind kind)
{
    take(self, "COLUMN");
    struct effect *effect = add_to_altered(self, kind);
    effect->is_conditional = take(self, "IF EXISTS");
    effect->column = sql_tokens_take_name(&self->tokens);
    return effect;
}

static void parse_column_change(struct parser *self, bool renames, bool redefines)
{
    struct effect *effect = add_column_effect(self, EFFECT_CHANGE_COLUMN);
    if (!redefines)
        take(self, "TO");
    effect->new_column = renames ? sql_tokens_take_name(&self->tokens) : text_copy(effect->column);
    effect->redefines = redefines;
}

/* The clause goes on to name another table. */
static void parse_exchange(struct parser *self, enum effect_kind of_other)
{
    while (self->tokens.kind != TOKEN_END && !take(self, "TABLE"))
        sql_tokens_advance(&self->tokens);
    add_to_altered(self, EFFECT_CHANGE_ROWS);
    add(self, of_other, take_table(self));
}

/* Another engine can lose rows. In other clauses ENGINE is the name of a column or an index. */
static void parse_table_options(struct parser *self)
{
    while (!is_at_end_of_item(&self->tokens, 0)) {
        if (self->tokens.depth > 0 || !take(self, "ENGINE =|ENGINE"))
            sql_tokens_advance(&self->tokens);
        else if (!take(self, "INNODB|'INNODB'|`INNODB`|\"INNODB\""))
            add_to_altered(self, EFFECT_CHANGE_ROWS);
    }
}

static void parse_clause(struct parser *self, struct table_name *new_name)
{
    if (take(self, CHANGES_ROWS)) {
        add_to_altered(self, EFFECT_CHANGE_ROWS);
    } else if (take(self, "EXCHANGE PARTITION")) {
        parse_exchange(self, EFFECT_CHANGE_ROWS);
    } else if (take(self, "CONVERT")) {
        if (take(self, "TO"))
            add_to_altered(self, EFFECT_CONVERT);
        else
            parse_exchange(self, take(self, "PARTITION") ? EFFECT_CREATE : EFFECT_DROP);
    } else if (take(self, "ADD")) {
        parse_addition(self);
    } else if (take(self, "DROP")) {
        if (!sql_tokens_are(&self->tokens, NO_COLUMN))
            add_column_effect(self, EFFECT_DROP_COLUMN);
    } else if (take(self, "CHANGE")) {
        parse_column_change(self, true, true);
    } else if (take(self, "MODIFY")) {
        parse_column_change(self, false, true);
    } else if (take(self, "RENAME COLUMN")) {
        parse_column_change(self, true, false);
    } else if (take(self, "RENAME INDEX|RENAME KEY|ALTER|ORDER BY")) {
        /* These change no row. */
    } else if (take(self, "RENAME")) {
        take(self, "TO|AS|=");
        table_name_free(new_name);
        *new_name = take_table(self);
    } else {
        parse_table_options(self);
    }
    finish_item(self, 0);
}

static void parse_alter(struct parser *self, bool ignores_errors)
{
    struct table_name new_name = {0};
    take(self, "IF EXISTS");
    self->altered = take_table(self);
    skip_wait(self);
    do
        parse_clause(self, &new_name);
    while (take(self, ","));
    add_to_altered(self, ignores_errors ? EFFECT_CHANGE_ROWS : EFFECT_ALTER);
    if (new_name.name != NULL)
        add_to_altered(self, EFFECT_RENAME)->target = new_name;
    table_name_free(&self->altered);
}

static void parse_rename(struct parser *self)
{
    take(self, "IF EXISTS");
    do {
        struct effect *effect = add(self, EFFECT_RENAME, take_table(self));
        skip_wait(self);
        take(self, "TO");
        effect->target = take_table(self);
    } while (take(self, ","));
}

static void parse_index(struct parser *self)
{
    while (self->tokens.kind != TOKEN_END && !take(self, "ON"))
        sql_tokens_advance(&self->tokens);
    add(self, EFFECT_ALTER, take_table(self));
}

/* Triggers, views and functions hide what a write reaches. An insert is taken to stay in its table's
 * database, so that a checksum tool's rows do not count for the tables that it reads. */
static void parse_write(struct parser *self)
{
    if (take(self, "INSERT|REPLACE")) {
        while (take(self, "LOW_PRIORITY|DELAYED|HIGH_PRIORITY|IGNORE|INTO"))
            continue;
        add(self, EFFECT_WRITE, take_table(self));
        return;
    }
    struct text_list databases = {0};
    text_list_add(&databases, self->database);
    while (self->tokens.kind != TOKEN_END) {
        struct sql_tokens at_name = self->tokens;
        sql_tokens_advance(&self->tokens);
        if (sql_tokens_are(&self->tokens, "."))
            *VECTOR_PUSH(databases) = sql_tokens_take_name(&at_name);
    }
    text_list_drop_repeats(&databases);
    VECTOR_EACH (database, databases)
        add_to_database(self, EFFECT_WRITE, *database);
    VECTOR_FREE(databases);
}

static void parse_statement(struct parser *self)
{
    if (take(self, "CREATE TABLE|CREATE OR REPLACE TABLE")) {
        bool is_conditional = take(self, "IF NOT EXISTS");
        add(self, EFFECT_CREATE, take_table(self))->is_conditional = is_conditional;
    } else if (take(self, "DROP TABLE|DROP TABLES")) {
        take(self, "IF EXISTS");
        do
            add(self, EFFECT_DROP, take_table(self));
        while (take(self, ","));
    } else if (take(self, "DROP DATABASE|DROP SCHEMA|CREATE OR REPLACE DATABASE|CREATE OR REPLACE SCHEMA")) {
        take(self, "IF EXISTS");
        add_to_database(self, EFFECT_DROP_DATABASE, sql_tokens_take_name(&self->tokens));
    } else if (take(self, "ALTER TABLE|ALTER ONLINE TABLE")) {
        parse_alter(self, false);
    } else if (take(self, "ALTER IGNORE TABLE|ALTER ONLINE IGNORE TABLE|ALTER IGNORE ONLINE TABLE")) {
        parse_alter(self, true);
    } else if (take(self, "RENAME TABLE|RENAME TABLES")) {
        parse_rename(self);
    } else if (take(self, "TRUNCATE TABLE|TRUNCATE")) {
        add(self, EFFECT_TRUNCATE, take_table(self));
    } else if (take(self, CHANGES_INDEX)) {
        parse_index(self);
    } else if (take(self, "OPTIMIZE TABLE|OPTIMIZE TABLES")) {
        do
            add(self, EFFECT_ALTER, take_table(self));
        while (take(self, ","));
    } else if (take(self, "GRANT|REVOKE")) {
        add_to_database(self, EFFECT_GRANT, text_copy(""));
    } else if (self->tokens.kind != TOKEN_END && !take(self, CHANGES_NO_TABLE)) {
        parse_write(self);
    }
}

struct effects statement_effects(struct slice sql, uint64_t sql_mode, const char *default_database)
{
    struct parser self = {.tokens = sql_tokens_of(sql, sql_mode), .database = default_database};
    while (take(&self, "SET STATEMENT"))
        while (self.tokens.kind != TOKEN_END && !take(&self, "FOR"))
            sql_tokens_advance(&self.tokens);
    if (sql_tokens_are(&self.tokens, "ANALYZE UPDATE|ANALYZE DELETE|ANALYZE FORMAT"))
        parse_write(&self);
    else
        parse_statement(&self);
    return self.effects;
}

void effects_fold_names(struct effects *self)
{
    VECTOR_EACH (effect, *self) {
        char **names[] = {&effect->table.database, &effect->table.name, &effect->target.database,
                          &effect->target.name};
        for (size_t index = 0; index < COUNT_OF(names) && *names[index] != NULL; index++)
            name_fold(names[index]);
    }
}

void effects_free(struct effects *self)
{
    VECTOR_EACH (effect, *self) {
        table_name_free(&effect->table);
        table_name_free(&effect->target);
        free(effect->column);
        free(effect->new_column);
    }
    VECTOR_FREE(*self);
}
