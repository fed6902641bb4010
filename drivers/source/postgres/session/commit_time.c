/* Keeps a commit that is stamped in the future from moving the feed's clock there. Anyone who replays another
 * server's changes can give a commit any time.
 *
 * Whether a time is in the future depends on when it is read, and a replay has to stamp alike. So the
 * decision is stored first, as a ceiling on the times of all the log that exists by then. The ceiling is not
 * below anything that the sink has, so it undoes no earlier decision. */
#include "drivers/source/postgres/session/session.h"

/* Above the longest time between two heartbeats, so that an ordinary commit needs no look at the clock. */
#define TOLERANCE_NS (2 * SECOND)

static int64_t latest_credible_time(const struct session *self)
{
    return GREATER(self->start->newest_wall, self->server_now + TOLERANCE_NS);
}

static void warn_of_future(struct session *self, const struct pgoutput_message *begin)
{
    char time[TIMESTAMP_TEXT_SIZE];
    char *text =
        text_format("the commit at " LSN_FORMAT " is stamped in the future, at %s or later; the rows of "
                    "such commits are stamped just after those before them; check the clocks of the "
                    "server and of any that it replicates from",
                    LSN_PARTS(begin->lsn), timestamp_format_iso(LESSER(begin->commit_time, WALL_MAX), time));
    self->relay->notice(self->relay, true, text);
    self->has_warned_of_future = true;
    free(text);
}

bool session_set_ceiling(struct session *self, const struct pgoutput_message *begin)
{
    if (begin->lsn < self->stored.ceiling_position ||
        LIKELY(begin->commit_time <= latest_credible_time(self)))
        return false;
    PGresult *result = database_query(&self->database, self->database.catalog,
                                      "SELECT pg_current_wal_flush_lsn(), " NOW_SQL);
    uint64_t log_end = result_lsn(result, 0, 0);
    self->server_now = (int64_t)result_number(result, 0, 1);
    PQclear(result);
    if (database_failed(&self->database) || begin->commit_time <= latest_credible_time(self))
        return false;
    self->stored.ceiling_position = GREATER(log_end, begin->lsn + 1);
    self->stored.time_ceiling = latest_credible_time(self);
    if (!self->has_warned_of_future)
        warn_of_future(self, begin);
    return true;
}

int64_t session_commit_time(const struct session *self, const struct pgoutput_message *begin)
{
    bool is_above =
        begin->lsn < self->stored.ceiling_position && begin->commit_time > self->stored.time_ceiling;
    return is_above ? 0 : begin->commit_time;
}

void session_forget_ceiling(struct session *self)
{
    self->stored.ceiling_position = 0;
    self->stored.time_ceiling = 0;
}
