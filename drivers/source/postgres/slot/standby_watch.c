#include "drivers/source/postgres/slot/standby_watch.h"

#include "drivers/source/postgres/connection/errand.h"
#include "drivers/source/postgres/slot/failover.h"

#define INTERVAL_MIN_NS (250 * MILLISECOND)
#define INTERVAL_MAX_NS (10 * SECOND)
#define VISIT_PATIENCE_NS (15 * SECOND)

#define SLOT_SQL "FROM pg_replication_slots WHERE slot_name = '%s' AND database = current_database()"

struct census {
    uint16_t standbys;
    uint16_t with_slot;
};

struct standby_watch {
    struct errand errand;
    const char *url;
    const struct source_start *start;
    uint64_t system_identifier;
    size_t primary_place;
    _Atomic struct census census; /* the thread writes these two */
    atomic_bool has_counted;
    struct census reported; /* the session writes these two */
    bool has_reported;
};

/* A primary that comes back as a standby still has the slot as it was. That keeps WAL for ever, and stops the
 * standby from copying any slot. */
static void drop_stale_slot(struct database *standby)
{
    database_execute(standby, standby->catalog,
                     "SELECT pg_drop_replication_slot(slot_name) " SLOT_SQL
                     " AND failover AND NOT synced AND NOT active AND pg_is_in_recovery() AND "
                     "current_setting('sync_replication_slots')::bool",
                     standby->slot_name);
}

/* A copy is temporary, and lost at promotion, until the primary's slot has passed the place where it began.
 */
static void count_standby(const struct standby_watch *self, struct database *standby, struct census *census)
{
    PGresult *result =
        database_query(standby, standby->catalog,
                       "SELECT system_identifier, EXISTS (SELECT " SLOT_SQL
                       " AND NOT temporary AND wal_status <> 'lost' AND %s) FROM pg_control_system()",
                       standby->slot_name,
                       has_failover_slots(standby) ? "invalidation_reason IS NULL AND (synced OR NOT "
                                                     "current_setting('sync_replication_slots')::bool)"
                                                   : "true");
    if (result != NULL && result_number(result, 0, 0) == self->system_identifier) {
        census->standbys++;
        census->with_slot += result_flag(result, 0, 1);
        if (has_failover_slots(standby) && !result_flag(result, 0, 1))
            drop_stale_slot(standby);
    }
    PQclear(result);
}

static struct census take_census(struct standby_watch *self)
{
    struct census census = {0};
    for (size_t place = 1; place <= hosts_count(self->url) && !self->errand.is_stopping; place++) {
        if (place == self->primary_place)
            continue;
        struct error ignored = {0};
        struct database standby;
        errand_allow(&self->errand, VISIT_PATIENCE_NS);
        struct server_choice to = {.url = self->url, .place = place, .prefers_standby = true};
        if (database_open_at(&standby, to, self->start, &self->errand.host, &ignored) && standby.is_standby)
            count_standby(self, &standby, &census);
        database_close(&standby);
    }
    return census;
}

/* Most changes come soon after a session begins. */
static void *run(void *argument)
{
    struct standby_watch *self = argument;
    for (int64_t interval_ns = INTERVAL_MIN_NS;; interval_ns = LESSER(2 * interval_ns, INTERVAL_MAX_NS)) {
        self->census = take_census(self);
        self->has_counted = true;
        if (!errand_sleep(&self->errand, interval_ns))
            return NULL;
    }
}

struct standby_watch *standby_watch_start(const struct database *primary, const struct source_start *start,
                                          uint64_t system_identifier)
{
    if (hosts_count(primary->to.url) == 1 || primary->is_standby)
        return NULL;
    struct standby_watch *self = NEW(struct standby_watch);
    self->url = primary->to.url;
    self->start = start;
    self->system_identifier = system_identifier;
    self->primary_place = primary->to.place;
    if (errand_start(&self->errand, run))
        return self;
    database_notice(primary, true, "no thread could be made to watch the standbys; raise the limit on tasks");
    free(self);
    return NULL;
}

void standby_watch_report(struct standby_watch *self, const struct database *primary,
                          struct source_gauges *gauges)
{
    if (LIKELY(self == NULL) || !self->has_counted)
        return;
    struct census census = self->census;
    if (self->has_reported && census.standbys == self->reported.standbys &&
        census.with_slot == self->reported.with_slot)
        return;
    self->has_reported = true;
    self->reported = census;
    source_gauges_set(gauges, "standbys", census.standbys);
    source_gauges_set(gauges, "standbys_with_slot", census.with_slot);
    if (census.standbys == 0)
        database_notice(primary, true, "no standby answers, so a failover now may be a gap");
    else
        database_notice(
            primary, census.with_slot == 0, "the slot is on %u of %u %s%s", census.with_slot, census.standbys,
            census.standbys == 1 ? "standby that answers" : "standbys that answer",
            census.with_slot == 0
                ? ", so a failover now would be a gap; if that lasts, `tidemark doctor` says what to set"
                : "");
}

void standby_watch_stop(struct standby_watch *self)
{
    if (self == NULL)
        return;
    errand_stop(&self->errand);
    free(self);
}
