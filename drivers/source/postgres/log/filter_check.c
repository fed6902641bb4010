#include "drivers/source/postgres/log/filter_check.h"

#define WAITING_BYTES_MAX (64 * KIB)

/* A table with a filter has the row that lists it as its membership. */
#define FILTER_SQL                                                                                  \
    "SELECT CASE WHEN EXISTS (SELECT FROM pg_publication_namespace JOIN pg_class c ON pnnspid = "   \
    "  relnamespace WHERE pnpubid = prpubid AND c.oid = prrelid) THEN 'FFFFFFFF/FFFFFFFF' "         \
    "WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END, " \
    "pg_get_expr(prqual, prrelid), attname, format_type(atttypid, atttypmod) || "                   \
    "CASE attcollation WHEN 0 THEN '' ELSE ' COLLATE ' || attcollation::regcollation END "          \
    "FROM pg_publication_rel r LEFT JOIN pg_attribute ON attrelid = prrelid "                       \
    "  AND strpos(prqual::text, ':varattno ' || attnum || ' ') > 0 "                                \
    "WHERE r.oid = %u AND prqual IS NOT NULL AND pg_relation_size('pg_publication_namespace') > 0"

static void check_waiting_rows(struct filter_check *self, struct database *database)
{
    if (self->rows.length == 0)
        return;
    struct buffer names = {0};
    VECTOR_EACH (name, self->names) {
        char *quoted = sql_identifier(*name);
        buffer_printf(&names, "%s%s", names.length > 0 ? ", " : "", quoted);
        free(quoted);
    }
    PGresult *outside = database_query(
        database, database->catalog, "SELECT FROM (VALUES %s) logged(%s) WHERE (%s) IS NOT TRUE LIMIT 1",
        buffer_text(&self->rows), names.length > 0 ? buffer_text(&names) : "none", self->condition);
    /* The server has put any row that it filtered through the same, with no error in its data. */
    bool is_bad_data =
        strncmp(database->sqlstate, "22", 2) == 0 && database_forgive(database, database->sqlstate);
    self->has_failed |= PQntuples(outside) > 0 || is_bad_data;
    self->rows.length = 0;
    PQclear(outside);
    buffer_free(&names);
}

void filter_check_begin(struct filter_check *self, struct database *database, const struct table *table)
{
    bool has_failed = !filter_check_finish(self, database);
    filter_check_free(self);
    self->has_failed = has_failed;
    PGresult *filter = database_query(database, database->catalog, FILTER_SQL, table->membership);
    if (PQntuples(filter) > 0 && !PQgetisnull(filter, 0, 1)) {
        self->end = result_lsn(filter, 0, 0);
        self->condition = text_copy(PQgetvalue(filter, 0, 1));
        self->recent = memory_zeroed(FILTER_CHECK_MEMORY, sizeof *self->recent);
    }
    for (int row = 0; row < PQntuples(filter) && !PQgetisnull(filter, row, 2); row++) {
        text_list_add(&self->names, PQgetvalue(filter, row, 2));
        text_list_add(&self->types, PQgetvalue(filter, row, 3));
    }
    PQclear(filter);
}

static const struct value *value_named(const struct layout *layout, const struct value *values,
                                       const char *name)
{
    for (size_t index = 0; index < layout->columns.count; index++)
        if (strcmp(layout->columns.items[index].name, name) == 0)
            return &values[index];
    return NULL;
}

static void append_value(struct buffer *row, const struct value *value, const char *type)
{
    char *text = value->state == VALUE_TEXT
                     ? text_format("%.*s", (int)value->length, (const char *)value->data)
                     : NULL;
    char *literal = text != NULL ? sql_literal(text) : text_copy("NULL");
    buffer_printf(row, "%s%s::%s", row->length > 0 ? ", " : "", literal, type);
    free(literal);
    free(text);
}

/* False if it lacks a value. An unchanged one is in the old row, which is checked too. */
static bool write_row(struct filter_check *self, const struct layout *layout, const struct value *values,
                      struct buffer *row)
{
    for (size_t index = 0; index < self->names.count; index++) {
        const struct value *value = value_named(layout, values, self->names.items[index]);
        self->has_failed |= value == NULL;
        if (value == NULL || value->state == VALUE_UNCHANGED)
            return false;
        append_value(row, value, self->types.items[index]);
    }
    if (self->names.count == 0)
        buffer_append_text(row, "NULL");
    return true;
}

void filter_check_add(struct filter_check *self, struct database *database, const struct layout *layout,
                      const struct value *values)
{
    struct buffer row = {0};
    if (write_row(self, layout, values, &row)) {
        uint64_t hash = bytes_hash(row.data, row.length, 0);
        uint64_t *recent = &self->recent[hash % FILTER_CHECK_MEMORY];
        if (*recent != hash)
            buffer_printf(&self->rows, "%s(%s)", self->rows.length > 0 ? ", " : "", buffer_text(&row));
        *recent = hash;
    }
    buffer_free(&row);
    if (self->rows.length > WAITING_BYTES_MAX)
        check_waiting_rows(self, database);
}

bool filter_check_finish(struct filter_check *self, struct database *database)
{
    check_waiting_rows(self, database);
    bool has_passed = !self->has_failed;
    if (!has_passed)
        filter_check_free(self);
    return has_passed;
}

void filter_check_free(struct filter_check *self)
{
    free(self->condition);
    text_list_free(&self->names);
    text_list_free(&self->types);
    buffer_free(&self->rows);
    free(self->recent);
    *self = (struct filter_check){0};
}
