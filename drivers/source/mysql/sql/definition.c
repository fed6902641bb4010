#include "drivers/source/mysql/sql/definition.h"

static struct text_list take_columns(struct sql_tokens *tokens)
{
    struct text_list columns = {0};
    while (sql_tokens_take_any(tokens, "(|,"))
        *VECTOR_PUSH(columns) = sql_tokens_take_name(tokens);
    sql_tokens_take(tokens, ")");
    return columns;
}

static enum key_action take_action(struct sql_tokens *tokens)
{
    if (sql_tokens_take_any(tokens, "RESTRICT|NO ACTION"))
        return ACTION_NONE;
    return sql_tokens_take_any(tokens, "SET NULL|SET DEFAULT") ? ACTION_SET_NULL
           : sql_tokens_take(tokens, "CASCADE")                ? ACTION_CASCADE
                                                               : ACTION_NONE;
}

static void foreign_key_free(struct foreign_key *self)
{
    text_list_free(&self->columns);
    table_name_free(&self->parent);
    text_list_free(&self->parent_columns);
}

static void take_foreign_key(struct table_definition *self, struct sql_tokens *tokens, const char *database)
{
    struct foreign_key key = {.columns = take_columns(tokens)};
    sql_tokens_take(tokens, "REFERENCES");
    key.parent = sql_tokens_take_table(tokens, database);
    key.parent_columns = take_columns(tokens);
    if (sql_tokens_take(tokens, "ON DELETE"))
        key.on_delete = take_action(tokens);
    if (sql_tokens_take(tokens, "ON UPDATE"))
        key.on_update = take_action(tokens);
    if (key.on_delete != ACTION_NONE || key.on_update != ACTION_NONE)
        *VECTOR_PUSH(self->foreign_keys) = key;
    else
        foreign_key_free(&key);
}

struct table_definition table_definition_parse(const char *sql, const char *database)
{
    struct table_definition self = {0};
    for (struct sql_tokens tokens = sql_tokens_of(slice_of(sql, strlen(sql)), 0); tokens.kind != TOKEN_END;) {
        if (sql_tokens_take(&tokens, "FOREIGN KEY")) {
            take_foreign_key(&self, &tokens, database);
        } else if (sql_tokens_take(&tokens, "CHECK ( JSON_VALID (")) {
            char *column = sql_tokens_take_name(&tokens);
            if (sql_tokens_take(&tokens, ") )"))
                text_list_add(&self.json_columns, column);
            free(column);
        } else {
            sql_tokens_advance(&tokens);
        }
    }
    return self;
}

void table_definition_free(struct table_definition *self)
{
    VECTOR_EACH (key, self->foreign_keys)
        foreign_key_free(key);
    VECTOR_FREE(self->foreign_keys);
    text_list_free(&self->json_columns);
}
