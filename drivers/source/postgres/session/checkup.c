#include "drivers/source/postgres/session/checkup.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "drivers/source/postgres/catalog/lookalikes.h"
#include "drivers/source/postgres/catalog/restriction.h"
#include "drivers/system/clock.h"

#define PAUSE_MIN_NS SECOND
#define PAUSE_MAX_NS (60 * SECOND)
#define COST_FACTOR 30

struct patient {
    struct table table;
    bool is_well;
};

struct round {
    struct source_host host; /* of the thread's waits */
    struct server_choice to;
    const struct source_start *start;
    pthread_t thread;
    int64_t began_ns;
    int64_t ended_ns; /* the thread's, as are the next two */
    VECTOR(struct patient) patients;
    atomic_bool has_ended;
    atomic_bool is_stopping; /* the session writes it */
};

static bool keep_waiting(struct source_host *host)
{
    return !((struct round *)host)->is_stopping;
}

/* concat() calls each type's output function, as COPY does. */
static bool can_be_read(struct database *database, const struct table *table, uint64_t max_row_bytes)
{
    struct buffer size = {0};
    VECTOR_EACH (column, table->layout.columns) {
        char *name = sql_identifier(column->name);
        if (column->treatment == TREATMENT_PLAIN)
            buffer_printf(&size, ", octet_length(concat(%s))::int8", name);
        else if (column->treatment == TREATMENT_HASHED)
            buffer_printf(&size, ", least(octet_length(concat(%s)), 1) * %d", name, HASHED_LENGTH);
        free(name);
    }
    char *filter = restriction_filter_sql(database, database->catalog, table);
    bool fits = true;
    for (size_t index = 0; fits && index < table->leaves.count; index++) {
        char *rows =
            restriction_rows_sql(database, database->catalog, table, &table->leaves.items[index], filter);
        PGresult *large =
            rows != NULL ? database_query(
                               database, database->catalog,
                               "SELECT FROM %s AND (SELECT sum(size) FROM unnest(ARRAY[0%s]) size) > %" PRIu64
                               " LIMIT 1",
                               rows, buffer_text(&size), max_row_bytes)
                         : NULL;
        fits = large != NULL && PQntuples(large) == 0;
        PQclear(large);
        free(rows);
    }
    free(filter);
    buffer_free(&size);
    return fits && !database_failed(database);
}

static bool is_well(struct database *database, const struct table *table, uint64_t max_row_bytes)
{
    char *pair = NULL;
    database_execute(database, database->catalog, "SET lock_timeout = '1s'");
    bool is_sound = !trouble_is_locked(database, table->oid) && can_be_read(database, table, max_row_bytes);
    if (is_sound && lookalikes_are_possible(database, &table->layout) &&
        database_execute(database, database->catalog, "BEGIN READ ONLY"))
        pair = lookalikes_find(database, database->catalog, table);
    is_sound &= pair == NULL && !database_failed(database);
    free(pair);
    return is_sound;
}

static void *run(void *argument)
{
    struct round *self = argument;
    VECTOR_EACH (patient, self->patients) {
        struct error ignored = {0};
        struct database database = {0};
        patient->is_well = !self->is_stopping &&
                           database_open_at(&database, self->to, self->start, &self->host, &ignored) &&
                           is_well(&database, &patient->table, self->start->settings.max_row_bytes);
        database_close(&database);
    }
    self->ended_ns = clock_steady_ns();
    self->has_ended = true;
    return NULL;
}

static void free_round(struct round *round)
{
    VECTOR_EACH (patient, round->patients)
        table_free(&patient->table);
    VECTOR_FREE(round->patients);
    free(round);
}

/* One that the feed still takes has yet to be set aside. */
static bool is_ready(const struct stored_catalog *stored, uint32_t oid)
{
    VECTOR_EACH (table, stored->tables)
        if (table->oid == oid && table->standing == TABLE_ACTIVE)
            return false;
    return true;
}

static bool is_due(const struct checkup *self, const struct stored_catalog *stored, int64_t now_ns)
{
    VECTOR_EACH (trouble, stored->troubles)
        if (self->round == NULL && (now_ns >= self->due_ns || !trouble->is_current) &&
            is_ready(stored, trouble->oid))
            return true;
    return false;
}

bool checkup_wants_turn(const struct checkup *self, const struct stored_catalog *stored, int64_t now_ns)
{
    return self->round != NULL ? self->round->has_ended : is_due(self, stored, now_ns);
}

bool checkup_is_owed(const struct stored_catalog *stored)
{
    VECTOR_EACH (trouble, stored->troubles)
        if (!trouble->is_current)
            return true;
    return false;
}

bool checkup_collect(struct checkup *self, struct stored_catalog *stored)
{
    struct round *round = self->round;
    if (round == NULL || !round->has_ended)
        return false;
    size_t count = stored->troubles.count;
    VECTOR_EACH (patient, round->patients) {
        struct trouble *trouble = troubles_find(&stored->troubles, patient->table.oid);
        if (trouble != NULL)
            trouble->is_current = true;
        if (patient->is_well)
            troubles_remove(&stored->troubles, patient->table.oid);
    }
    int64_t now_ns = clock_steady_ns();
    self->pause_ns = CLAMPED(2 * self->pause_ns, PAUSE_MIN_NS, PAUSE_MAX_NS);
    self->due_ns = now_ns + GREATER(self->pause_ns, COST_FACTOR * (round->ended_ns - round->began_ns));
    checkup_free(self);
    return stored->troubles.count < count;
}

void checkup_begin(struct checkup *self, const struct database *database, const struct source_start *start,
                   const struct stored_catalog *stored, const struct live_catalog *live)
{
    if (!is_due(self, stored, clock_steady_ns()))
        return;
    struct round *round = NEW(struct round);
    *round = (struct round){
        .host.keep_waiting = keep_waiting, .to = database->to, .start = start, .began_ns = clock_steady_ns()};
    VECTOR_EACH (live_table, live->tables)
        if (troubles_find(&stored->troubles, live_table->table.oid) != NULL &&
            is_ready(stored, live_table->table.oid))
            VECTOR_PUSH(round->patients)->table = table_copy(&live_table->table);
    if (pthread_create(&round->thread, NULL, run, round) == 0) {
        self->round = round;
        return;
    }
    error_set(database->error, ERROR_TRANSIENT,
              "no thread could be made to try a table; raise the limit on tasks");
    free_round(round);
}

void checkup_free(struct checkup *self)
{
    if (self->round == NULL)
        return;
    self->round->is_stopping = true;
    pthread_join(self->round->thread, NULL);
    free_round(self->round);
    self->round = NULL;
}
