#include "drivers/source/mysql/log/witness.h"

#define EVENTS_PER_PAUSE 4096

enum finding {
    FOUND,
    MISSING,
    PURGED,
};

/* A MariaDB replica gives the GTID event a time of its own, but keeps the time of each statement. */
int64_t transaction_time(const struct binlog_group *group, const struct binlog_event *first)
{
    if (gtid_is_mariadb(&group->gtid))
        return first->seconds * SECOND;
    return CLAMPED(group->original_commit_us, 0, WALL_MAX / MICROSECOND) * MICROSECOND;
}

uint64_t transaction_digest(const struct binlog_gtid *gtid, int64_t time)
{
    uint64_t facts[] = {htole64(gtid->number), htole64((uint64_t)gtid->domain << 32 | gtid->server_id),
                        htole64((uint64_t)time)};
    return bytes_hash(facts, sizeof facts, load_le64(gtid->uuid)) | 1;
}

static enum finding find(struct sql_client *client, const struct log_entry *entry, uint64_t *digest)
{
    struct dump *dump = dump_open_for(client, entry);
    struct binlog_event event;
    struct binlog_group group = {0};
    enum finding finding = MISSING;
    for (size_t events = 1; dump != NULL && finding == MISSING && dump_await(dump, &event) == DUMP_EVENT;
         events++) {
        if (event.kind == BINLOG_GTID) {
            group = event.group;
            if (gtid_same_origin(&group.gtid, &entry->gtid) && !gtid_equal(&group.gtid, &entry->gtid))
                break;
        } else if (event.kind > BINLOG_GTID && gtid_equal(&group.gtid, &entry->gtid)) {
            *digest = transaction_digest(&group.gtid, transaction_time(&group, &event));
            finding = FOUND;
        }
        if (events % EVENTS_PER_PAUSE == 0 && !sql_client_pause(client, 0))
            break;
    }
    dump_close(dump);
    if (client->error->kind != ERROR_GAP)
        return finding;
    client->error->kind = ERROR_NONE;
    return PURGED;
}

bool witness_prove(struct sql_client *client, const struct log_entry *entry, uint64_t digest)
{
    uint64_t found = 0;
    enum finding finding = find(client, entry, &found);
    if (sql_client_failed(client))
        return false;
    return finding == PURGED || found == digest ||
           error_set(client->error, ERROR_GAP,
                     "%s has another transaction in the place of %s than the feed has read, so it was "
                     "restored or reset, and written to again; " RESCAN_REMEDY,
                     client->label, gtid_format(&entry->gtid, (char[GTID_TEXT_SIZE]){0}));
}

/* What the server has written itself is the likeliest to be its newest. */
static const struct gtid_origin *likeliest_origin(struct sql_client *client, const struct gtid_set *executed)
{
    struct gtid_set own = {0};
    struct gtid_set purged = {0};
    if (!client->is_mariadb) {
        server_read_gtids(client, "CONCAT(@@server_uuid, ':1')", &own);
        server_read_gtids(client, "@@global.gtid_purged", &purged);
    }
    const struct gtid_origin *best = NULL;
    VECTOR_EACH (origin, *executed) {
        struct binlog_gtid last = gtid_origin_last(origin);
        if (!gtid_set_has(&purged, &last) &&
            (best == NULL || last.server_id == client->server_id || gtid_set_find(&own, &last) != NULL))
            best = origin;
    }
    gtid_set_free(&purged);
    gtid_set_free(&own);
    return best;
}

struct witness witness_choose(struct sql_client *client, struct log_place *place)
{
    const struct gtid_origin *origin = likeliest_origin(client, &place->executed);
    struct witness witness = {.position = place->position - 1};
    if (origin == NULL)
        return witness;
    struct log_entry entry = {.gtid = gtid_origin_last(origin)};
    if (client->is_mariadb) { /* a guess, which is wrong only just after a failover */
        entry.before = entry.gtid;
        entry.before.number--;
    }
    if (find(client, &entry, &witness.digest) == FOUND)
        place->last = entry;
    return witness;
}
