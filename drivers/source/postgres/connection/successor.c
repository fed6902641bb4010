#include "drivers/source/postgres/connection/successor.h"

#include "drivers/source/postgres/connection/errand.h"

#define SILENCE_NS (1500 * MILLISECOND) /* above the longest time between two heartbeats */
#define DIAL_PATIENCE_NS (2 * SECOND)
#define CALM_NS (10 * SECOND) /* after the primary itself has answered: the session is only busy */

#define IDENTITY_SQL                                                                              \
    "SELECT system_identifier, (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::int8 " \
    "FROM pg_control_system()"

struct identity {
    uint64_t cluster;
    uint64_t started;
};

struct successor_watch {
    struct errand errand;
    const char *url;
    struct identity primary;
    _Atomic uint64_t answers; /* the session writes this */
    atomic_bool has_found;    /* and the thread this */
};

static struct identity identify(struct database *database)
{
    PGresult *result = database_query(database, database->catalog, IDENTITY_SQL);
    struct identity identity = {result_number(result, 0, 0), result_number(result, 0, 1)};
    PQclear(result);
    return identity;
}

/* All zeros if no primary answers. Each host has a second's head start. */
static struct identity find_primary(struct successor_watch *self)
{
    struct error ignored = {0};
    struct database database;
    errand_allow(&self->errand, DIAL_PATIENCE_NS + (int64_t)hosts_count(self->url) * SECOND);
    database_open_at(&database, (struct server_choice){.url = self->url}, &(struct source_start){0},
                     &self->errand.host, &ignored);
    struct identity found = database.is_standby ? (struct identity){0} : identify(&database);
    database_close(&database);
    return found;
}

static void *run(void *errand)
{
    struct successor_watch *self = errand;
    int64_t pause_ns = SILENCE_NS;
    for (uint64_t before = self->answers; !self->has_found && errand_sleep(&self->errand, pause_ns);) {
        pause_ns = SILENCE_NS;
        if (self->answers == before) {
            struct identity found = find_primary(self);
            bool is_ours = found.cluster == self->primary.cluster;
            self->has_found = is_ours && found.started != self->primary.started && self->answers == before;
            pause_ns = found.cluster != 0 ? CALM_NS : SILENCE_NS / 8;
        }
        pause_ns = self->answers != before ? SILENCE_NS : pause_ns;
        before = self->answers;
    }
    return NULL;
}

struct successor_watch *successor_watch_start(struct database *primary)
{
    if (primary->is_standby)
        return NULL;
    struct successor_watch *self = NEW(struct successor_watch);
    self->url = primary->to.url;
    self->primary = identify(primary);
    /* A service may keep the control file to itself. */
    database_forgive(primary, "42501");
    if (self->primary.cluster != 0 && errand_start(&self->errand, run))
        return self;
    free(self);
    return NULL;
}

void successor_watch_tend(struct successor_watch *self, struct database *primary)
{
    if (self == NULL)
        return;
    atomic_store_explicit(&self->answers, primary->answers, memory_order_relaxed);
    if (LIKELY(!self->has_found) || database_failed(primary))
        return;
    primary->is_abandoned = true;
    primary->sqlstate[0] = '\0';
    error_set(primary->error, ERROR_TRANSIENT,
              "PostgreSQL at %s, port %s, is silent, and another server has taken over",
              PQhost(primary->catalog), PQport(primary->catalog));
}

void successor_watch_stop(struct successor_watch *self)
{
    if (self == NULL)
        return;
    errand_stop(&self->errand);
    free(self);
}
