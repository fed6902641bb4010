#include "drivers/source/postgres/log/replay.h"

#include "drivers/source/postgres/connection/primary.h"
#include "drivers/source/postgres/log/history.h"
#include "drivers/system/clock.h"

#define RESTART_NS SECOND
#define LAG_WARNING_NS (10 * SECOND)
#define HEARTBEATS_PER_TICK 2

/* The time is read before the position, which therefore covers it. */
#define REPLAY_SQL                                                                         \
    "SELECT " DATA_TIME_SQL                                                                \
    ", pg_last_wal_replay_lsn(), pg_last_wal_receive_lsn(), pg_is_in_recovery(), " NOW_SQL \
    ", CASE WHEN pg_is_in_recovery() THEN pg_is_wal_replay_paused() END"

/* `received` is the best goal that there is without the primary. It may end inside a record. */
static void tend_pacemaker(struct replay *self, struct database *standby, int64_t interval_ns,
                           uint64_t received)
{
    int64_t now_ns = clock_steady_ns();
    if (self->pacemaker == NULL && now_ns >= self->restart_ns)
        self->pacemaker = pacemaker_start_heartbeats(standby, interval_ns);
    if (self->pacemaker == NULL)
        return;
    const char *failure = pacemaker_failure(self->pacemaker);
    uint64_t first = pacemaker_first_position(self->pacemaker);
    if (!self->is_current && (failure != NULL || first != 0))
        self->goal = failure != NULL ? LESSER(received, self->goal != 0 ? self->goal : received) : first;
    self->has_warned_of_primary &= first == 0;
    if (failure == NULL)
        return;
    if (!self->has_warned_of_primary)
        database_notice(standby, true,
                        "no heartbeat is written, so RESOLVED moves only with the commits that the standby "
                        "replays: %s; if that lasts, " PRIMARY_REMEDY,
                        failure);
    self->has_warned_of_primary = true;
    pacemaker_stop(self->pacemaker);
    self->pacemaker = NULL;
    self->restart_ns = now_ns + RESTART_NS;
}

static void check_goal(struct replay *self, const struct database *standby, uint64_t replayed)
{
    self->is_current |= self->goal != 0 && replayed >= self->goal;
    if (self->warn_of_lag_ns == 0)
        self->warn_of_lag_ns = clock_steady_ns() + LAG_WARNING_NS;
    if (self->is_current || self->goal == 0 || clock_steady_ns() < self->warn_of_lag_ns)
        return;
    self->warn_of_lag_ns = NEVER;
    database_notice(standby, true,
                    "the feed cannot catch up until the standby has: it has replayed to " LSN_FORMAT
                    " of " LSN_FORMAT
                    "; check that it follows its primary, and that its replay is not paused",
                    LSN_PARTS(replayed), LSN_PARTS(self->goal));
}

static void note_pause(struct replay *self, const struct database *standby, bool is_paused)
{
    if (is_paused && !self->is_paused)
        database_notice(standby, true,
                        "the standby's replay is paused, so no change arrives; run there: "
                        "SELECT pg_wal_replay_resume();");
    self->is_paused = is_paused;
}

uint64_t replay_look(struct replay *self, struct database *standby, int64_t interval_ns, bool is_awaited)
{
    PGresult *result = database_query(standby, standby->catalog, REPLAY_SQL);
    struct replay_point now = {result_lsn(result, 0, 1), (int64_t)result_number(result, 0, 0)};
    uint64_t received = result_lsn(result, 0, 2);
    note_pause(self, standby, result_flag(result, 0, 5));
    if (result != NULL && !result_flag(result, 0, 3))
        error_set(standby->error, ERROR_TRANSIENT,
                  "the standby has been promoted, and is read as a primary from now on");
    else if (result != NULL)
        standby->server_time = (int64_t)result_number(result, 0, 4);
    PQclear(result);
    if (database_failed(standby))
        return 0;
    /* A primary that went away in the middle of a record had sent whole pages of it. */
    bool may_be_torn = received % WAL_PAGE_SIZE == 0;
    tend_pacemaker(self, standby, interval_ns, may_be_torn ? now.position : GREATER(received, now.position));
    check_goal(self, standby, now.position);
    if (is_awaited) {
        self->due = now;
    } else if (clock_steady_ns() - self->noted_ns >= HEARTBEATS_PER_TICK * interval_ns) {
        self->due = self->due.position != 0 ? self->due : self->noted;
        self->noted = now;
        self->noted_ns = clock_steady_ns();
    }
    return now.position;
}

struct witness replay_witness(struct replay *self, struct database *standby, uint64_t position)
{
    if (self->walsender == NULL)
        self->walsender = server_connect(standby, true, NULL);
    PGresult *result = database_query(standby, self->walsender, "IDENTIFY_SYSTEM");
    uint32_t timeline = (uint32_t)result_number(result, 0, 1);
    PQclear(result);
    return history_witness_of_timeline(position, timeline);
}

void replay_close(struct replay *self)
{
    pacemaker_stop(self->pacemaker);
    PQfinish(self->walsender);
    *self = (struct replay){0};
}
