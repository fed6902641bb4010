/* An error that the server meets while it decodes a change comes again at each try, and names no table. */
#include "drivers/source/postgres/session/session.h"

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
static char *name_of(const struct session *self, const struct relation *relation)
{
    VECTOR_EACH (table, self->stored.tables)
        if (table->oid == relation->oid || table_leaf(table, relation->oid) != NULL)
            return text_copy(table->sql_name);
    struct pgoutput_message description;
    INVARIANT(pgoutput_parse(buffer_slice(&relation->description), &description));
    return text_format("%s.%s", description.schema, description.name);
}

/* The server describes a table just before its first change. So the change that failed is of the table that
 * was described a moment ago, or else of any that was described before. */
static void name_suspects(const struct session *self, struct buffer *text)
{
    const struct relations *relations = &self->relations;
    struct text_list names = {0};
    VECTOR_EACH (relation, relations->all) {
        if (names.count > SUSPECTS_SHOWN_MAX ||
            (relations->described_last != 0 && relation->oid != relations->described_last))
            continue;
        char *name = name_of(self, relation);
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

void session_explain_read_failure(struct session *self, const struct replication *reader)
{
    if (!database_failed(&self->database) || may_pass(self->database.sqlstate))
        return;
    struct buffer suspects = {0};
    name_suspects(self, &suspects);
    error_set(
        &self->source.error, ERROR_UNREADABLE,
        "PostgreSQL cannot decode its log%s: %s; the log keeps that change, so mend the row or leave its "
        "table out with --exclude, and also " RESCAN_REMEDY,
        buffer_text(&suspects), reader->complaint);
    buffer_free(&suspects);
}
