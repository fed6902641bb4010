#include "drivers/source/mysql/session/watch.h"

#include "drivers/system/clock.h"

#define INTERVAL_NS (10 * SECOND)
/* The log waits for a reading, so they may take only so much of the time. */
#define SHARE_WHEN_UNASKED 200
#define SHARE_WHEN_ASKED 3

bool table_watch_read(struct table_watch *self)
{
    struct mysql_context *context = self->context;
    int64_t began_ns = clock_steady_ns();
    if (self->has_compared) {
        server_settings_free(&context->server);
        server_settings_check(&context->server, &context->client);
    }
    self->is_pending = true;
    if (!sql_client_failed(&context->client) && mysql_context_read_tables(context, &self->comparison))
        comparison_look_for_loads(&self->comparison, &context->catalog, &context->client);
    int64_t duration_ns = clock_steady_ns() - began_ns;
    self->earliest_ns = began_ns + SHARE_WHEN_ASKED * duration_ns;
    self->latest_ns = began_ns + GREATER(INTERVAL_NS, SHARE_WHEN_UNASKED * duration_ns);
    return !sql_client_failed(&context->client);
}

bool table_watch_apply(struct table_watch *self)
{
    struct mysql_catalog *catalog = &self->context->catalog;
    struct buffer before = {0};
    struct buffer after = {0};
    mysql_catalog_store(catalog, &before);
    self->comparison.skips_scans = !self->has_compared && !self->context->start->settings.rescan &&
                                   catalog->settings->initial_scan == INITIAL_SCAN_NO;
    comparison_apply(&self->comparison, catalog);
    mysql_catalog_store(catalog, &after);
    bool has_changed = !slice_equal(buffer_slice(&before), buffer_slice(&after));
    buffer_free(&after);
    buffer_free(&before);
    comparison_free(&self->comparison);
    self->is_pending = false;
    self->has_compared = true;
    return has_changed;
}

int64_t table_watch_deadline(const struct table_watch *self)
{
    return self->is_pending                          ? NEVER
           : self->context->catalog.wants_comparison ? self->earliest_ns
                                                     : self->latest_ns;
}

bool table_watch_tend(struct table_watch *self, int64_t now_ns)
{
    if (UNLIKELY(now_ns >= table_watch_deadline(self)) && !table_watch_read(self))
        return false;
    return UNLIKELY(self->is_pending) &&
           gtid_set_reach(&self->comparison.live.maybe_shown, &self->context->log.place.executed) &&
           table_watch_apply(self);
}
