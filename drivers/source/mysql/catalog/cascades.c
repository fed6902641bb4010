#include "drivers/source/mysql/catalog/cascades.h"

#include <mysqld_error.h>
#include <search.h>

struct known_definition {
    struct table_name table;
    enum definition_state state;
    struct table_definition definition;
};

void cascade_causes_code(struct codec *codec, struct cascade_causes *self)
{
    CODEC_EACH (codec, cause, *self) {
        table_name_code(codec, &cause->table);
        codec_bool(codec, &cause->on_delete);
        codec_text_list(codec, &cause->columns);
    }
}

void cascade_causes_free(struct cascade_causes *self)
{
    VECTOR_EACH (cause, *self) {
        table_name_free(&cause->table);
        text_list_free(&cause->columns);
    }
    VECTOR_FREE(*self);
}

static struct cascade_cause *find_cause(const struct cascade_causes *self, struct table_name table)
{
    VECTOR_EACH (cause, *self)
        if (table_name_equal(cause->table, table))
            return cause;
    return NULL;
}

bool cascade_causes_cover(const struct cascade_causes *self, const struct cascade_causes *others)
{
    VECTOR_EACH (other, *others) {
        const struct cascade_cause *cause = find_cause(self, other->table);
        if (cause == NULL || (other->on_delete && !cause->on_delete) ||
            other->columns.count > cause->columns.count)
            return false;
    }
    return true;
}

static struct known_definition *read_definition(struct sql_client *client, struct table_name table)
{
    struct known_definition *known = NEW(struct known_definition);
    char *name = sql_quote_table(table.database, table.name);
    MYSQL_RES *result = sql_client_query(client, "SHOW CREATE TABLE %s", name);
    MYSQL_ROW row = sql_next_row(result);
    known->table = table_name_copy(table);
    if (row != NULL && row[1] != NULL)
        known->definition = table_definition_parse(row[1], table.database);
    else if (sql_client_forgive(client, ER_NO_SUCH_TABLE) || sql_client_forgive(client, ER_BAD_DB_ERROR))
        known->state = DEFINITION_MISSING;
    else if (sql_client_forgive(client, ER_TABLEACCESS_DENIED_ERROR))
        known->state = DEFINITION_DENIED;
    else if (sql_client_forgive(client, ER_LOCK_WAIT_TIMEOUT))
        known->state = DEFINITION_LOCKED;
    mysql_free_result(result);
    free(name);
    return known;
}

const struct table_definition *definitions_find(struct definitions *self, struct table_name table,
                                                enum definition_state *state)
{
    struct known_definition **found =
        (struct known_definition **)tfind(&table, &self->tree, table_name_compare);
    if (found == NULL)
        found = (struct known_definition **)tsearch(read_definition(self->client, table), &self->tree,
                                                    table_name_compare);
    INVARIANT(found != NULL);
    *state = (*found)->state;
    return &(*found)->definition;
}

static void free_known(void *item)
{
    struct known_definition *known = item;
    table_name_free(&known->table);
    table_definition_free(&known->definition);
    free(known);
}

void definitions_free(struct definitions *self)
{
    tdestroy(self->tree, free_known);
    self->tree = NULL;
}

static bool has_column(const struct text_list *columns, const char *name)
{
    VECTOR_EACH (column, *columns)
        if (column_name_equal(*column, name))
            return true;
    return false;
}

/* Returns whether that was news. */
static bool add_cause(struct cascade_causes *self, const struct foreign_key *key, bool on_delete,
                      bool on_update)
{
    if (!on_delete && !on_update)
        return false;
    struct cascade_cause *cause = find_cause(self, key->parent);
    if (cause == NULL)
        (cause = VECTOR_PUSH(*self))->table = table_name_copy(key->parent);
    size_t known_columns = cause->columns.count;
    bool is_news = on_delete && !cause->on_delete;
    cause->on_delete |= on_delete;
    VECTOR_EACH (column, key->parent_columns)
        if (on_update && !has_column(&cause->columns, *column))
            text_list_add(&cause->columns, *column);
    return is_news || cause->columns.count > known_columns;
}

/* The key is one of the table of the cause at `index`. */
static bool add_remote_cause(struct cascade_causes *self, size_t index, const struct foreign_key *key)
{
    const struct cascade_cause *cause = &self->items[index];
    bool sets_cause = false;
    VECTOR_EACH (column, key->columns)
        sets_cause |= has_column(&cause->columns, *column);
    return add_cause(self, key,
                     key->on_delete == ACTION_CASCADE ? cause->on_delete
                                                      : key->on_delete != ACTION_NONE && sets_cause,
                     key->on_update != ACTION_NONE && sets_cause);
}

enum definition_state cascade_causes_find(struct cascade_causes *self, struct definitions *definitions,
                                          struct table_name table)
{
    enum definition_state state;
    const struct table_definition *definition = definitions_find(definitions, table, &state);
    VECTOR_EACH (key, definition->foreign_keys)
        add_cause(self, key, key->on_delete != ACTION_NONE, key->on_update != ACTION_NONE);
    for (bool has_news = true; has_news;) {
        has_news = false;
        for (size_t index = 0; index < self->count; index++) {
            definition = definitions_find(definitions, self->items[index].table, &state);
            if (state >= DEFINITION_DENIED) {
                struct table_name unread = table_name_copy(self->items[index].table);
                VECTOR_PUSH(*self)->table = unread;
                return state;
            }
            VECTOR_EACH (key, definition->foreign_keys)
                has_news |= add_remote_cause(self, index, key);
        }
    }
    return DEFINITION_READ;
}
