#include "drivers/source/postgres/slot/holds.h"

#include "drivers/source/postgres/slot/publication.h"
#include "drivers/source/postgres/slot/slot.h"

#define NAME_PREFIX "tidemark_"

/* A publication can outlast its slot. A comment is anyone's text, and is shown in a terminal. */
#define HOLDS_SQL                                                                                            \
    "SELECT name, regexp_replace(obj_description(p.oid, 'pg_publication'), '[[:cntrl:]]', '?', 'g'), "       \
    "s.active "                                                                                              \
    "FROM (SELECT slot_name AS name, active FROM pg_replication_slots WHERE database = current_database()) " \
    "s "                                                                                                     \
    "%s JOIN (SELECT pubname AS name, oid FROM pg_publication) p USING (name) "                              \
    "WHERE name ~ '^" NAME_PREFIX "[0-9a-f]{16}_(0|[1-9][0-9]{0,8})$' ORDER BY name"

static bool list(struct database *database, bool only_with_slot, struct source_holds *holds)
{
    PGresult *result =
        database_query(database, database->catalog, HOLDS_SQL, only_with_slot ? "LEFT" : "FULL");
    for (int row = 0; row < PQntuples(result); row++) {
        const char *name = PQgetvalue(result, row, 0);
        const char *comment = PQgetvalue(result, row, 1);
        size_t skipped = strlen(SINK_COMMENT_PREFIX);
        char *underscore = NULL;
        struct source_hold *hold = VECTOR_PUSH(*holds);
        hold->feed_id = strtoull(name + strlen(NAME_PREFIX), &underscore, 16);
        hold->source_id = (uint32_t)strtoul(underscore + 1, NULL, 10);
        hold->name = text_copy(name);
        hold->sink = text_copy(strncmp(comment, SINK_COMMENT_PREFIX, skipped) == 0 ? comment + skipped : "");
        hold->is_in_use = result_flag(result, row, 2);
    }
    PQclear(result);
    return !database_failed(database);
}

bool holds_release(struct database *database)
{
    return slot_drop(database) && publication_drop(database);
}

void holds_warn_of_named_slots(struct database *database)
{
    PGresult *result = database_query(
        database, database->catalog,
        "SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND plugin = "
        "'pgoutput' AND NOT active AND NOT starts_with(slot_name, '" NAME_PREFIX "') AND NOT EXISTS (SELECT "
        "FROM pg_replication_slots WHERE slot_name = '%s')",
        database->slot_name);
    for (int row = 0; row < PQntuples(result); row++)
        database_notice(database, true,
                        "the idle slot %s stays; if that was this feed's slot_name, run: SELECT "
                        "pg_drop_replication_slot('%s');",
                        PQgetvalue(result, row, 0), PQgetvalue(result, row, 0));
    PQclear(result);
}

bool holds_list(struct database *database, struct source_holds *holds)
{
    return list(database, false, holds);
}

static void warn_of(const struct source_hold *hold, const char *own_sink, struct source_host *host)
{
    bool was_for_own = own_sink != NULL && hold->feed_id >> 32 == feed_id_prefix(own_sink) >> 32;
    const char *sink = hold->sink[0] == '\0' && was_for_own ? own_sink : hold->sink;
    char *text =
        text_format("the slot %s, of another feed to %s, is not being read, and keeps WAL; if that feed "
                    "is gone for good, run: tidemark drop --source URL --slot %s",
                    hold->name, sink[0] != '\0' ? sink : "a sink that is not recorded", hold->name);
    host->notice(host, true, text);
    free(text);
}

void holds_warn_of_idle(const struct database *database, const struct source_start *start)
{
    struct error ignored = {0};
    struct database borrowed = *database;
    borrowed.error = &ignored;
    struct source_holds holds = {0};
    list(&borrowed, true, &holds);
    VECTOR_EACH (hold, holds)
        if (!hold->is_in_use && hold->feed_id != start->feed_id)
            warn_of(hold, start->sink, database->host);
    source_holds_free(&holds);
}
