#include "drivers/source/postgres/log/heartbeat.h"

#include "drivers/source/postgres/connection/server.h"
#include "drivers/source/postgres/connection/standby_role.h"
#include "drivers/source/postgres/slot/failover.h"
#include "drivers/system/clock.h"

uint64_t heartbeat_write(struct heartbeat *self)
{
    PGresult *result = database_query(
        self->database, self->database->catalog,
        "SELECT pg_logical_emit_message(true, 'tidemark', ''), (SELECT greatest(pg_current_wal_lsn() "
        "- restart_lsn, 0) FROM pg_replication_slots WHERE slot_name = '%s'), " NOW_SQL
        ", current_setting('synchronous_standby_names')",
        self->database->slot_name);
    uint64_t position = result_lsn(result, 0, 0);
    self->retained_bytes = result_number(result, 0, 1);
    self->next_ns = clock_steady_ns() + self->interval_ns;
    if (result != NULL) {
        self->database->server_time = (int64_t)result_number(result, 0, 2);
        standby_role_warn(self->database, PQgetvalue(result, 0, 3), &self->has_warned_of_standby);
    }
    PQclear(result);
    failover_warn_of_wait(self->database, &self->has_warned_of_wait);
    return position;
}
