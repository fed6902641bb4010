#include "drivers/source/postgres/connection/pacemaker.h"

#include "drivers/source/postgres/connection/errand.h"
#include "drivers/source/postgres/connection/primary.h"

#define PATIENCE_NS (5 * SECOND)
#define SNAPSHOT_INTERVAL_NS (200 * MILLISECOND)

struct pacemaker {
    struct errand errand;
    struct primary_route route;
    int64_t interval_ns;
    bool logs_snapshots;
    bool has_thread;
    _Atomic uint64_t first_position; /* the thread writes these three */
    struct error error;
    atomic_bool has_ended;
};

static void beat(struct pacemaker *self, struct database *primary)
{
    errand_allow(&self->errand, PATIENCE_NS);
    /* The heartbeat's commit flushes that record. */
    if (self->logs_snapshots &&
        !database_execute(primary, primary->catalog, "SELECT pg_log_standby_snapshot()"))
        self->logs_snapshots = !database_forgive(primary, "42501");
    PGresult *result = database_query(primary, primary->catalog, "SELECT " HEARTBEAT_SQL);
    if (self->first_position == 0)
        self->first_position = result_lsn(result, 0, 0) + (result != NULL);
    PQclear(result);
}

static void *run(void *errand)
{
    struct pacemaker *self = errand;
    struct database primary;
    errand_allow(&self->errand, PATIENCE_NS);
    if (primary_open(&primary, &self->route, &self->errand.host, &self->error))
        do
            beat(self, &primary);
        while (!database_failed(&primary) && errand_sleep(&self->errand, self->interval_ns));
    database_close(&primary);
    self->has_ended = true;
    return NULL;
}

static struct pacemaker *start(struct database *standby, int64_t interval_ns, bool logs_snapshots)
{
    struct pacemaker *self = NEW(struct pacemaker);
    self->interval_ns = interval_ns;
    self->logs_snapshots = logs_snapshots;
    primary_route_find(&self->route, standby);
    self->has_thread = errand_start(&self->errand, run);
    if (!self->has_thread) {
        error_set(&self->error, ERROR_TRANSIENT, "the limit on tasks allows no thread for the primary");
        self->has_ended = true;
    }
    return self;
}

struct pacemaker *pacemaker_start_heartbeats(struct database *standby, int64_t interval_ns)
{
    return start(standby, interval_ns, false);
}

struct pacemaker *pacemaker_start_snapshots(struct database *database)
{
    return database->is_standby ? start(database, SNAPSHOT_INTERVAL_NS, true) : NULL;
}

uint64_t pacemaker_first_position(const struct pacemaker *self)
{
    return self->first_position;
}

const char *pacemaker_failure(const struct pacemaker *self)
{
    return self->has_ended ? self->error.text : NULL;
}

void pacemaker_stop(struct pacemaker *self)
{
    if (self == NULL)
        return;
    if (self->has_thread)
        errand_stop(&self->errand);
    primary_route_free(&self->route);
    free(self);
}
