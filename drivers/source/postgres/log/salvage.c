#include "drivers/source/postgres/log/salvage.h"

#include <inttypes.h>

#include "drivers/source/postgres/slot/slot.h"

/* The kind and the table of each remaining message, once each and in their order. It counts messages as the
 * decoder does: all but descriptions, and those that belong to no transaction. */
#define REST_SQL                                                                                      \
    "SELECT kind, ('x' || encode(substr(head, place, 4), 'hex'))::bit(32)::int8, max(lsn) FROM ("     \
    "  SELECT lsn, number, kind, CASE kind WHEN 'T' THEN data ELSE substr(data, 1, 5) END AS head "   \
    "  FROM pg_logical_slot_peek_binary_changes('%s', '" LSN_FORMAT "', NULL, 'proto_version', '1', " \
    "    'publication_names', %s, 'messages', 'true', 'binary', 'true') "                             \
    "    WITH ORDINALITY message(lsn, xid, data, number), chr(get_byte(data, 0)) kind "               \
    "  WHERE xid = '%u' AND kind NOT IN ('R', 'Y') AND (kind <> 'M' OR get_byte(data, 1) = 1) "       \
    "  ORDER BY number OFFSET %" PRIu64 ") rest, "                                                    \
    "generate_series(CASE kind WHEN 'T' THEN 7 ELSE 2 END, length(head) - 3, 4) place "               \
    "GROUP BY 1, 2 ORDER BY min(number)"

static PGresult *read_rest(struct log_reader *log, const struct relations *relations, uint64_t messages_taken)
{
    struct database *database = log->database;
    struct slot_status slot;
    replication_close(&log->replication);
    if (!slot_wait_until_free(database, log->own_reader, NEVER, &slot))
        return NULL;
    char *name = sql_identifier(log->publication);
    char *literal = sql_literal(name);
    PGresult *rest =
        database_query(database, database->catalog, REST_SQL, database->slot_name,
                       LSN_PARTS(relations->commit_position + 1), literal, relations->xid, messages_taken);
    free(literal);
    free(name);
    return rest;
}

static void mark_tables(const PGresult *rest, struct relations *relations, struct stored_catalog *stored,
                        const char *complaint)
{
    for (int row = 0; row < PQntuples(rest); row++) {
        struct table *table = strchr("IUDT", PQgetvalue(rest, row, 0)[0]) != NULL
                                  ? relations_table(relations, (uint32_t)result_number(rest, row, 1))
                                  : NULL;
        if (table == NULL)
            continue;
        if (row == 0)
            troubles_add(&stored->troubles,
                         (struct trouble){.oid = table->oid,
                                          .finding = text_format(
                                              "table %s has a row that PostgreSQL cannot decode: "
                                              "%.*s; mend that row, or leave the table out "
                                              "with --exclude",
                                              table->sql_name, (int)strcspn(complaint, "\n"), complaint)});
        else if (table->membership != 0)
            database_notice(
                relations->database, true,
                "table %s was changed in one transaction with a row that PostgreSQL cannot decode, so "
                "it gets a truncate and a scan",
                table->sql_name);
        table->membership = 0;
    }
}

uint64_t salvage_transaction(struct log_reader *log, struct relations *relations,
                             struct stored_catalog *stored, uint64_t messages_taken)
{
    struct database *database = log->database;
    struct error failure = *database->error;
    char *complaint = text_copy(log->replication.complaint);
    database->error->kind = ERROR_NONE;
    PGresult *rest = read_rest(log, relations, messages_taken);
    int last = PQntuples(rest) - 1;
    uint64_t end =
        last > 0 && PQgetvalue(rest, last, 0)[0] == PGOUTPUT_COMMIT ? result_lsn(rest, last, 2) : 0;
    if (end > relations->commit_position)
        mark_tables(rest, relations, stored, complaint);
    else if (database->error->kind != ERROR_TRANSIENT)
        *database->error = failure;
    PQclear(rest);
    free(complaint);
    return database_failed(database) ? 0 : end;
}
