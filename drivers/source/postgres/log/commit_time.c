#include "drivers/source/postgres/log/commit_time.h"

#include "drivers/source/postgres/connection/server.h"

/* Above the longest time between two heartbeats, so that an ordinary commit needs no look at the clock. */
#define TOLERANCE_NS (2 * SECOND)

static int64_t latest_credible_time(const struct commit_times *self)
{
    return GREATER(self->newest_wall, self->database->server_time + TOLERANCE_NS);
}

static void warn_of_future(struct commit_times *self, const struct pgoutput_message *begin)
{
    char time[TIMESTAMP_TEXT_SIZE];
    database_notice(self->database, true,
                    "the commit at " LSN_FORMAT " is stamped in the future, at %s or later; the rows of "
                    "such commits are stamped just after those before them; check the clocks of the "
                    "server and of any that it replicates from",
                    LSN_PARTS(begin->lsn), timestamp_format_iso(LESSER(begin->commit_time, WALL_MAX), time));
    self->has_warned = true;
}

bool commit_times_set_ceiling(struct commit_times *self, const struct pgoutput_message *begin)
{
    if (begin->lsn < self->stored->ceiling_position ||
        LIKELY(begin->commit_time <= latest_credible_time(self)))
        return false;
    PGresult *result =
        database_query(self->database, self->database->catalog, "SELECT " LOG_END_SQL ", " NOW_SQL);
    uint64_t log_end = result_lsn(result, 0, 0);
    self->database->server_time = (int64_t)result_number(result, 0, 1);
    PQclear(result);
    if (database_failed(self->database) || begin->commit_time <= latest_credible_time(self))
        return false;
    self->stored->ceiling_position = GREATER(log_end, begin->lsn + 1);
    self->stored->time_ceiling = latest_credible_time(self);
    if (!self->has_warned)
        warn_of_future(self, begin);
    return true;
}

int64_t commit_time_of(const struct commit_times *self, const struct pgoutput_message *begin)
{
    bool is_above =
        begin->lsn < self->stored->ceiling_position && begin->commit_time > self->stored->time_ceiling;
    return is_above ? 0 : begin->commit_time;
}

void commit_times_forget_ceiling(struct stored_catalog *stored)
{
    stored->ceiling_position = 0;
    stored->time_ceiling = 0;
}
