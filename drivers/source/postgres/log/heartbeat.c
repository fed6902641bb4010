#include "drivers/source/postgres/log/heartbeat.h"

#include "drivers/source/postgres/connection/server.h"
#include "drivers/source/postgres/connection/standby_role.h"
#include "drivers/source/postgres/slot/failover.h"
#include "drivers/system/clock.h"

#define CATCH_UP_INTERVAL_NS (100 * MILLISECOND)

#define RETAINED_SQL \
    "(SELECT greatest(" LOG_END_SQL " - restart_lsn, 0) FROM pg_replication_slots WHERE slot_name = '%s')"

static uint64_t look_at_standby(struct heartbeat *self, bool is_awaited)
{
    struct database *standby = self->database;
    PGresult *result = database_query(standby, standby->catalog, "SELECT " RETAINED_SQL, standby->slot_name);
    self->retained_bytes = result_number(result, 0, 0);
    PQclear(result);
    uint64_t position = replay_look(self->replay, standby, self->interval_ns, is_awaited);
    self->next_ns =
        clock_steady_ns() +
        (self->replay->is_current ? self->interval_ns : LESSER(self->interval_ns, CATCH_UP_INTERVAL_NS));
    return position;
}

uint64_t heartbeat_write(struct heartbeat *self)
{
    struct database *database = self->database;
    if (database->is_standby)
        return look_at_standby(self, true);
    PGresult *result = database_query(database, database->catalog,
                                      "SELECT " HEARTBEAT_SQL ", " RETAINED_SQL ", " NOW_SQL
                                      ", current_setting('synchronous_standby_names')",
                                      database->slot_name);
    uint64_t position = result_lsn(result, 0, 0);
    self->retained_bytes = result_number(result, 0, 1);
    self->next_ns = clock_steady_ns() + self->interval_ns;
    if (result != NULL) {
        database->server_time = (int64_t)result_number(result, 0, 2);
        database->has_synchronous_standbys = PQgetlength(result, 0, 3) > 0;
        standby_role_warn(database, PQgetvalue(result, 0, 3), &self->has_warned_of_standby);
    }
    PQclear(result);
    failover_warn_of_wait(database, &self->has_warned_of_wait);
    return position;
}

void heartbeat_keep_time(struct heartbeat *self)
{
    if (self->database->is_standby)
        look_at_standby(self, false);
    else
        heartbeat_write(self);
}
