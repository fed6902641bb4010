#include "drivers/source/postgres/log/unreadable.h"

#define SUSPECTS_SHOWN_MAX 10

/* Of a connection, a conflict, a shortage, a lock or a slot's state, and a shutdown. */
static bool may_pass(const char *sqlstate)
{
    static const char *const classes[] = {"08", "40", "53", "55", "57"};
    bool passes = sqlstate[0] == '\0';
    for (size_t index = 0; index < COUNT_OF(classes); index++)
        passes |= strncmp(sqlstate, classes[index], 2) == 0;
    return passes;
}

/* A partition goes by its root's name. A table that has left the feed is still in the log that it wrote. */
static char *name_of(const struct stored_catalog *stored, const struct relation *relation)
{
    VECTOR_EACH (table, stored->tables)
        if (table->oid == relation->oid || table_leaf(table, relation->oid) != NULL)
            return text_copy(table->sql_name);
    struct pgoutput_message description;
    INVARIANT(pgoutput_parse(buffer_slice(&relation->description), &description));
    return text_format("%s.%s", description.schema, description.name);
}

/* The server describes a table just before its first change. So the change that failed is of the table that
 * was described a moment ago, or else of any that was described before. */
static void name_suspects(const struct relations *relations, const struct stored_catalog *stored,
                          struct buffer *text)
{
    struct text_list names = {0};
    VECTOR_EACH (relation, relations->all) {
        if (names.count > SUSPECTS_SHOWN_MAX ||
            (relations->described_last != 0 && relation->oid != relations->described_last))
            continue;
        char *name = name_of(stored, relation);
        if (!text_list_has(&names, name))
            text_list_add(&names, name);
        free(name);
    }
    if (names.count > 0)
        buffer_append_text(text, names.count == 1 ? ", at a change to table "
                                                  : ", at a change to one of the tables ");
    for (size_t index = 0; index < names.count; index++)
        buffer_printf(text, "%s%s", index > 0 ? ", " : "",
                      index < SUSPECTS_SHOWN_MAX ? names.items[index] : "and others");
    text_list_free(&names);
}

void explain_read_failure(struct database *database, const struct relations *relations,
                          const struct stored_catalog *stored, const char *complaint)
{
    if (!database_failed(database) || may_pass(database->sqlstate))
        return;
    struct buffer suspects = {0};
    if (relations != NULL)
        name_suspects(relations, stored, &suspects);
    error_set(
        database->error, ERROR_UNREADABLE,
        "PostgreSQL cannot decode its log%s: %s; the log keeps that change, so mend the row or leave its "
        "table out with --exclude, and also " RESCAN_REMEDY,
        buffer_text(&suspects), complaint);
    buffer_free(&suspects);
}
