#include "drivers/source/mysql/session/pace.h"

#include "drivers/system/clock.h"

/* A tick costs a commit, so they come at the pace of RESOLVED files. */
#define HEARTBEATS_PER_TICK 2
#define CEILING_NS (10 * SECOND)
#define CLOCK_SKEW_NS (2 * SECOND)
#define HEARTBEATS_BEFORE_DOUBT 10

bool pace_start(struct pace *self, struct transactions *log, const struct source_settings *settings)
{
    *self = (struct pace){.log = log, .settings = settings, .probe_ns = self->probe_ns};
    self->clock_offset_ns = server_read_time(log->client) - clock_steady_ns();
    if (settings->initial_scan != INITIAL_SCAN_ONLY && !sql_client_failed(log->client))
        self->timekeeper = timekeeper_start(log->client, HEARTBEATS_PER_TICK * settings->heartbeat_ns);
    return !sql_client_failed(log->client);
}

void pace_stop(struct pace *self)
{
    timekeeper_stop(self->timekeeper);
    moment_free(&self->moment);
    gtid_set_free(&self->last_executed);
}

void pace_tend(struct pace *self)
{
    struct sql_client *client = self->log->client;
    bool had_moment = self->moment.taken_ns != 0;
    if (LIKELY(self->timekeeper != NULL))
        timekeeper_tend(self->timekeeper, &self->moment);
    if (LIKELY(had_moment || self->moment.taken_ns == 0))
        return;
    if (!gtid_set_covers(&self->moment.executed, &self->last_executed))
        error_set(client->error, ERROR_TRANSIENT, "the GTIDs of %s have gone back", client->label);
    gtid_set_assign(&self->last_executed, &self->moment.executed);
    self->clock_offset_ns = self->moment.clock_offset_ns;
    self->log->heartbeats = 0;
}

int64_t pace_await_present(struct pace *self)
{
    while (self->timekeeper != NULL && self->moment.taken_ns == 0 &&
           sql_client_pause(self->log->client, MILLISECOND))
        pace_tend(self);
    if (sql_client_failed(self->log->client))
        return 0;
    return self->moment.time != 0 ? self->moment.time : clock_steady_ns() + self->clock_offset_ns;
}

void pace_probe(struct pace *self)
{
    self->probe_ns = clock_steady_ns();
    if (self->timekeeper != NULL)
        timekeeper_hurry(self->timekeeper);
}

/* SET gtid_purged adds transactions that no log has. The next session finds that to be a gap. */
bool pace_has_moment(struct pace *self, bool log_is_idle)
{
    struct sql_client *client = self->log->client;
    if (self->moment.taken_ns == 0)
        return false;
    if (gtid_set_reach(&self->moment.executed, &self->log->place.executed))
        return true;
    if (log_is_idle && self->log->heartbeats >= HEARTBEATS_BEFORE_DOUBT)
        error_set(client->error, ERROR_TRANSIENT, "%s has executed transactions that it does not send",
                  client->label);
    return false;
}

bool pace_answers_probe(const struct pace *self)
{
    return self->probe_ns != 0 && self->moment.taken_ns >= self->probe_ns;
}

int64_t pace_spend_moment(struct pace *self)
{
    int64_t time = self->moment.time;
    bool is_needed = pace_answers_probe(self) || time >= self->settings->end_time ||
                     time > self->newest_change + self->settings->heartbeat_ns;
    moment_free(&self->moment);
    return is_needed ? time : 0;
}

void pace_raise_ceiling(struct pace *self)
{
    self->log->place.ceiling = clock_steady_ns() + self->clock_offset_ns + CEILING_NS;
}

bool pace_needs_ceiling(const struct pace *self)
{
    int64_t time = self->log->head.time;
    return UNLIKELY(time > self->log->place.ceiling) &&
           time <= clock_steady_ns() + self->clock_offset_ns + CLOCK_SKEW_NS;
}

int64_t pace_stamp(struct pace *self)
{
    const struct transaction_head *head = &self->log->head;
    int64_t cursor = self->settings->cursor.wall;
    if (UNLIKELY(head->time > self->log->place.ceiling)) {
        if (!self->has_warned)
            host_tell(
                self->log->client->wait.host, true,
                "a commit is dated ahead of the server's clock, so it is stamped just after the one before");
        self->has_warned = true;
        return 0;
    }
    /* Whole seconds do not show on which side of the cursor it lies. */
    if (UNLIKELY(head->time <= cursor && cursor < head->time + SECOND && gtid_is_mariadb(&head->gtid)))
        return cursor + 1;
    return head->time;
}
