#include "drivers/source/postgres/log/new_partition.h"

#define VIEW_WAITS_MAX 500

/* The log has a commit before queries see it, and the transaction keeps its lock until they do. */
#define IS_RUNNING_SQL "SELECT FROM pg_locks WHERE transactionid = '%u' AND mode = 'ExclusiveLock'"
/* No ALTER writes the rows of a table's system columns again. */
#define MAKER_SQL "SELECT xmin, attrelid::regclass FROM pg_attribute WHERE attrelid = %u AND attnum = -1"
#define SURVIVOR_SQL "SET LOCAL lock_timeout = '1s'; SELECT FROM ONLY %s WHERE xmin IN ('%u', '%u') LIMIT 1"

static bool has_rows(PGresult *result)
{
    bool has_any = PQntuples(result) > 0;
    PQclear(result);
    return has_any;
}

static bool comes_into_view(struct database *database, uint32_t xid)
{
    for (unsigned waits = 0; has_rows(database_query(database, database->catalog, IS_RUNNING_SQL, xid));
         waits++)
        if (waits == VIEW_WAITS_MAX ||
            !database_execute(database, database->catalog, "SELECT pg_sleep(0.01)"))
            return false;
    return true;
}

enum partition_age partition_age_in(struct database *database, uint32_t oid, uint32_t xid)
{
    if (!comes_into_view(database, xid))
        return PARTITION_DOUBTFUL;
    PGresult *made = database_query(database, database->catalog, MAKER_SQL, oid);
    uint32_t maker = (uint32_t)result_number(made, 0, 0);
    enum partition_age age = PARTITION_OLDER;
    /* A subtransaction has a later id than its parent. */
    if (PQntuples(made) > 0 && (int32_t)(maker - xid) >= 0) {
        PGresult *survivor =
            database_query(database, database->catalog, SURVIVOR_SQL, PQgetvalue(made, 0, 1), xid, maker);
        age = has_rows(survivor) ? PARTITION_NEW : PARTITION_DOUBTFUL;
        if (!database_forgive_missing(database) && !database_forgive(database, "42501"))
            database_forgive(database, "55P03");
    }
    PQclear(made);
    return age;
}
