#include "drivers/source/postgres/catalog/troubles.h"

#define LOCK_NOT_AVAILABLE "55P03"
#define LOCKS_SQL                                                                                   \
    "SELECT FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database() " \
    "WHERE relation = %u AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock', "  \
    "'SIReadLock')"

void troubles_code(struct codec *codec, struct troubles *self)
{
    CODEC_EACH (codec, trouble, *self) {
        codec_u32(codec, &trouble->oid);
        codec_text(codec, &trouble->finding);
    }
}

struct troubles troubles_copy(const struct troubles *self)
{
    struct troubles copy = {0};
    VECTOR_EACH (trouble, *self)
        *VECTOR_PUSH(copy) = (struct trouble){trouble->oid, text_copy(trouble->finding), trouble->is_current};
    return copy;
}

void troubles_free(struct troubles *self)
{
    VECTOR_EACH (trouble, *self)
        free(trouble->finding);
    VECTOR_FREE(*self);
}

struct trouble *troubles_find(const struct troubles *self, uint32_t oid)
{
    VECTOR_EACH (trouble, *self)
        if (trouble->oid == oid)
            return trouble;
    return NULL;
}

bool troubles_add(struct troubles *self, struct trouble trouble)
{
    bool is_first = troubles_find(self, trouble.oid) == NULL;
    if (is_first)
        *VECTOR_PUSH(*self) = trouble;
    else
        free(trouble.finding);
    return is_first;
}

void troubles_remove(struct troubles *self, uint32_t oid)
{
    struct trouble *trouble = troubles_find(self, oid);
    if (trouble == NULL)
        return;
    free(trouble->finding);
    VECTOR_REMOVE(*self, (size_t)(trouble - self->items));
}

bool trouble_is_own(const struct database *database)
{
    return database_failed(database) && database->sqlstate[0] != '\0' &&
           (database->error->kind != ERROR_TRANSIENT || strcmp(database->sqlstate, LOCK_NOT_AVAILABLE) == 0);
}

bool trouble_is_locked(struct database *database, uint32_t oid)
{
    PGresult *locks = database_query(database, database->catalog, LOCKS_SQL, oid);
    bool is_locked = PQntuples(locks) > 0;
    PQclear(locks);
    return is_locked;
}

char *trouble_of_error(struct database *database, const char *sql_name)
{
    const char *text = database->error->text;
    char *finding =
        strcmp(database->sqlstate, LOCK_NOT_AVAILABLE) == 0
            ? trouble_of_lock(sql_name)
            : text_format("table %s cannot be read: %.*s; mend the row or the privilege that causes "
                          "this, or leave the table out with --exclude",
                          sql_name, (int)strcspn(text, ";\n"), text);
    database_forgive(database, database->sqlstate);
    return finding;
}

char *trouble_of_lock(const char *sql_name)
{
    return text_format("table %s has been locked for longer than lock_timeout; end the session that pg_locks "
                       "shows for it, or leave the table out with --exclude",
                       sql_name);
}

char *trouble_of_size(const char *sql_name, const struct layout *layout, const struct value *row, size_t size)
{
    struct buffer key = {0};
    key_describe(layout, row, &key);
    char *finding =
        text_format("table %s has a row with key %s of %zu bytes, more than max_row_size; shorten it, "
                    "raise the limit with --with max_row_size=SIZE, or leave the table out with --exclude",
                    sql_name, buffer_text(&key), size);
    buffer_free(&key);
    return finding;
}
