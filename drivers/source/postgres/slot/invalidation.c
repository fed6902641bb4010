#include "drivers/source/postgres/slot/invalidation.h"

/* Before 17 the server gives no reason, but 16 tells a standby's conflict from a log that was removed. */
#define REASON_SQL                                                                                     \
    "SELECT coalesce(to_json(s)->>'invalidation_reason', CASE to_json(s)->>'conflicting' WHEN 'true' " \
    "THEN 'conflicting' ELSE 'wal_removed' END) FROM pg_replication_slots s WHERE slot_name = '%s'"

static const struct {
    const char *reason;
    const char *advice;
} advices[] = {
    {"wal_removed", "its log is gone; raise max_slot_wal_keep_size"},
    {"idle_timeout", "it was idle too long; raise idle_replication_slot_timeout"},
    {"rows_removed", "the catalog rows that it needs are gone; turn hot_standby_feedback on"},
    {"wal_level_insufficient", "the primary wrote too little log; set its wal_level to logical"},
    {"conflicting", "it conflicted with recovery; check hot_standby_feedback and the primary's wal_level"},
};

bool invalidation_report(struct database *database, const char *slot_name)
{
    PGresult *result = database_query(database, database->catalog, REASON_SQL, slot_name);
    if (result == NULL)
        return false;
    const char *reason = PQntuples(result) > 0 ? PQgetvalue(result, 0, 0) : "dropped since";
    const char *advice = "the server's log says why; mend that";
    for (size_t index = 0; index < COUNT_OF(advices); index++)
        if (strcmp(advices[index].reason, reason) == 0)
            advice = advices[index].advice;
    error_set(database->error, ERROR_GAP,
              "the replication slot %s was invalidated (%s): %s, and " RESCAN_REMEDY, slot_name, reason,
              advice);
    PQclear(result);
    return false;
}
