#include "drivers/source/mysql/catalog/debts.h"

#include "drivers/system/clock.h"

#define RESCANS_IN_A_ROW_MAX 4
#define FIRST_RETRY_NS (30 * SECOND)
#define RETRY_DOUBLINGS_MAX 7

static bool is_followed(const struct mysql_table *table)
{
    return table->standing == STANDING_TAKEN && !table->is_dropped && !table->is_leaving;
}

void debts_owe_scan(struct mysql_catalog *catalog, struct mysql_table *table, bool truncates)
{
    table->owes_scan = true;
    table->owes_truncate |= table->has_rows && (truncates || table->shape.key.count == 0);
    table->is_lost = table->is_scanned;
    text_list_free(&table->cursor);
    catalog->must_store = true;
}

void debts_take_change(struct mysql_catalog *catalog, struct mysql_table *table, enum schema_change change,
                       const char *reason)
{
    if (!is_followed(table))
        return;
    enum schema_change_policy policy = catalog->settings->schema_change_policy;
    struct table_name name = table->name;
    if (policy == SCHEMA_CHANGE_STOP && !table->is_muted) {
        error_set(catalog->error, ERROR_FATAL,
                  "table %s.%s %s, and schema_change_policy is stop; go on with --with "
                  "schema_change_policy=backfill or nobackfill",
                  name.database, name.name, reason);
        return;
    }
    bool truncates = change >= CHANGE_OF_ROWS || table->shape.key.count == 0;
    bool scans = table->owes_scan || change == CHANGE_OF_IDENTITY || policy == SCHEMA_CHANGE_BACKFILL ||
                 (policy == SCHEMA_CHANGE_MINIMAL && (truncates || change == CHANGE_OF_VALUES));
    if (!table->is_muted)
        host_tell(catalog->host, !scans && change != CHANGE_OF_COLUMNS, "table %s.%s %s%s", name.database,
                  name.name, reason,
                  !scans      ? "; its old rows stay as they were sent"
                  : truncates ? ", so it starts again with a truncate and a scan"
                              : ", so it is scanned again");
    if (scans)
        debts_owe_scan(catalog, table, truncates);
}

void debts_give_up(struct mysql_catalog *catalog, struct mysql_table *table, const char *reason,
                   const char *remedy)
{
    if (table->trouble != NULL)
        return;
    table->trouble = text_format("table %s.%s %s; %s, or leave it out with --exclude", table->name.database,
                                 table->name.name, reason, remedy);
    table->retry_ns = clock_steady_ns() + (FIRST_RETRY_NS << LESSER(table->troubles, RETRY_DOUBLINGS_MAX));
    table->troubles++;
    catalog->has_departures = true;
    debts_owe_scan(catalog, table, true);
    if (catalog->settings->initial_scan == INITIAL_SCAN_ONLY)
        error_set(catalog->error, ERROR_FATAL, "%s", table->trouble);
}

void debts_spoil(struct mysql_catalog *catalog, struct mysql_table *table, const char *reason,
                 const char *remedy)
{
    bool starts_anyway = table->owes_scan && (table->owes_truncate || !table->has_rows) &&
                         (!table->is_scanned || table->is_lost);
    if (!is_followed(table) || starts_anyway)
        return;
    if (++table->rescans > RESCANS_IN_A_ROW_MAX) {
        char *lasting = text_format("%s, faster than it can be scanned again", reason);
        debts_give_up(catalog, table, lasting, remedy);
        free(lasting);
        return;
    }
    host_tell(catalog->host, true,
              "table %s.%s %s, so it starts again with a truncate and a scan; to avoid that, %s",
              table->name.database, table->name.name, reason, remedy);
    debts_owe_scan(catalog, table, true);
}

void debts_spoil_all(struct mysql_catalog *catalog, const char *reason, const char *remedy)
{
    VECTOR_EACH (table, catalog->tables)
        debts_spoil(catalog, *table, reason, remedy);
}

void debts_put_out(struct mysql_catalog *catalog, struct mysql_table *table, const char *reason)
{
    if (reason != NULL && (table->standing != STANDING_ASIDE || strcmp(reason, table->reason) != 0))
        host_tell(catalog->host, true, "set aside, and left out of the feed: %.*s",
                  (int)strlen(reason) - (reason[strlen(reason) - 1] == '\n'), reason);
    free(table->reason);
    table->reason = reason != NULL ? text_copy(reason) : NULL;
    table->standing = reason != NULL ? STANDING_ASIDE : STANDING_OUTSIDE;
    table->is_muted = table->is_dropped = table->is_leaving = table->is_in_doubt = false;
    table->owes_truncate = table->owes_scan = false;
    table->is_lost = table->is_scanned;
    table->rescans = table->failed_scans = 0;
    table->revision = ++catalog->last_serial;
    text_list_free(&table->cursor);
    if (reason != NULL)
        return;
    free(table->trouble);
    table->trouble = NULL;
}
