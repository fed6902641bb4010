#include "drivers/source/postgres/log/quorum.h"

#include "drivers/source/postgres/connection/server.h"
#include "drivers/source/postgres/connection/standby_names.h"
#include "drivers/system/clock.h"

#define LOOK_INTERVAL_MIN_NS (10 * MILLISECOND)
#define LOOK_INTERVAL_MAX_NS (200 * MILLISECOND)
#define WAIVER_NS SECOND
#define LONG_WAIT_NS (5 * SECOND)
#define UNKNOWN UINT64_MAX

/* Any role can see a standby's position in its slot. With synchronized_standby_slots the server waits. */
#define SENDERS_SQL                                                                                       \
    "SELECT current_setting('synchronous_standby_names'), current_setting('synchronized_standby_slots', " \
    "true) "                                                                                              \
    "<> '', a.application_name, a.datid IS NULL, coalesce(w.flush_lsn, s.restart_lsn) FROM (SELECT) one " \
    "LEFT JOIN "                                                                                          \
    "(pg_stat_get_wal_senders() w CROSS JOIN pg_stat_get_activity(w.pid) a LEFT JOIN "                    \
    "pg_get_replication_slots() "                                                                         \
    "s ON s.active_pid = w.pid) ON coalesce(w.state, 'streaming') IN ('streaming', 'stopping')"
enum {
    SENDERS_SETTING,
    SENDERS_ARE_AWAITED,
    SENDER_NAME,
    SENDER_IS_PHYSICAL,
    SENDER_FLUSHED,
};

struct standby {
    size_t priority;
    uint64_t flushed;
};

static int compare_by_priority(const void *a, const void *b)
{
    const struct standby *left = a;
    const struct standby *right = b;
    if (left->priority != right->priority)
        return left->priority < right->priority ? -1 : 1;
    return (left->flushed < right->flushed) - (left->flushed > right->flushed);
}

static uint64_t flushed_by(struct quorum *self, const struct database *primary, const PGresult *senders,
                           int row)
{
    if (!PQgetisnull(senders, row, SENDER_FLUSHED)) {
        /* A position at the end of a page may be inside a commit's record. */
        uint64_t flushed = result_lsn(senders, row, SENDER_FLUSHED);
        return flushed % WAL_PAGE_SIZE == 0 && flushed > 0 ? flushed - WAL_PAGE_SIZE : flushed;
    }
    if (!self->has_warned_of_privilege)
        database_notice(
            primary, true,
            "the feed cannot see how far the synchronous standby %s is, so a crash may be a gap; give "
            "that a slot with primary_slot_name, or run: GRANT pg_read_all_stats TO %s;",
            PQgetvalue(senders, row, SENDER_NAME), primary->role);
    self->has_warned_of_privilege = true;
    return UNKNOWN;
}

/* 0 if too few are connected. A logical one cannot take over, so it only makes up the number. */
static uint64_t flushed_by_enough(struct quorum *self, const struct database *primary,
                                  const PGresult *senders)
{
    struct standby_names setting = standby_names_parse(PQgetvalue(senders, 0, SENDERS_SETTING));
    VECTOR(struct standby) standbys = {0};
    for (int row = 0; row < PQntuples(senders) && !PQgetisnull(senders, row, SENDER_NAME); row++) {
        size_t priority = standby_names_priority(&setting, PQgetvalue(senders, row, SENDER_NAME));
        if (priority != 0)
            *VECTOR_PUSH(standbys) = result_flag(senders, row, SENDER_IS_PHYSICAL)
                                         ? (struct standby){setting.takes_any ? 0 : priority,
                                                            flushed_by(self, primary, senders, row)}
                                         : (struct standby){SIZE_MAX, UNKNOWN};
    }
    VECTOR_SORT(standbys, compare_by_priority);
    uint64_t flushed = setting.names.count == 0 || standbys.count >= setting.needed ? UNKNOWN : 0;
    for (size_t index = 0; index < LESSER(standbys.count, setting.needed); index++)
        flushed = LESSER(flushed, standbys.items[index].flushed);
    VECTOR_FREE(standbys);
    text_list_free(&setting.names);
    return flushed;
}

/* Where they do not, the application goes on without its standbys, and so does the feed. */
static bool commits_wait(struct database *primary)
{
    PGresult *result = database_query(
        primary, primary->catalog,
        "SELECT reset_val NOT IN ('off', 'local') FROM pg_settings WHERE name = 'synchronous_commit'");
    bool waits = result_flag(result, 0, 0);
    PQclear(result);
    return waits;
}

static void look(struct quorum *self, struct database *primary)
{
    PGresult *senders = database_query(primary, primary->catalog, SENDERS_SQL);
    uint64_t flushed = senders == NULL ? 0
                       : result_flag(senders, 0, SENDERS_ARE_AWAITED)
                           ? UNKNOWN
                           : flushed_by_enough(self, primary, senders);
    PQclear(senders);
    self->is_waived =
        (flushed == UNKNOWN || (flushed == 0 && !commits_wait(primary))) && !database_failed(primary);
    if (!self->is_waived)
        self->flushed = flushed;
}

bool quorum_has(struct quorum *self, struct database *primary, uint64_t position)
{
    if (position < self->flushed)
        return true;
    int64_t now_ns = clock_steady_ns();
    int64_t held_ns = self->held_since_ns != 0 ? now_ns - self->held_since_ns : 0;
    if (now_ns >= self->next_look_ns) {
        look(self, primary);
        self->next_look_ns =
            now_ns +
            (self->is_waived ? WAIVER_NS : CLAMPED(held_ns / 4, LOOK_INTERVAL_MIN_NS, LOOK_INTERVAL_MAX_NS));
    }
    bool has = self->is_waived || position < self->flushed;
    self->held_since_ns = has ? 0 : now_ns - held_ns;
    if (!has && held_ns > LONG_WAIT_NS && !self->has_warned_of_wait)
        database_notice(
            primary, true,
            "changes are held back until the synchronous standbys have them; start those, or take "
            "them out of synchronous_standby_names and reload the server");
    self->has_warned_of_wait = !has && held_ns > LONG_WAIT_NS;
    return has;
}
