#include "drivers/source/mysql/session/truncates.h"

#include "drivers/source/mysql/catalog/debts.h"

static bool owes_truncate_now(const struct mysql_table *table)
{
    if (table->standing != STANDING_TAKEN || table->is_leaving)
        return false;
    return table->is_dropped ? table->has_rows : table->is_scanned && !table->is_lost && table->owes_truncate;
}

bool truncates_settle(struct mysql_catalog *catalog)
{
    bool has_departures = false;
    VECTOR_EACH (entry, catalog->tables) {
        struct mysql_table *table = *entry;
        if (owes_truncate_now(table)) {
            table->owes_truncate = false;
            table->has_rows = !table->is_dropped;
            catalog->must_store = true;
        }
        bool leaves = table->is_dropped || table->is_leaving;
        if (leaves || (table->standing == STANDING_TAKEN && table->trouble != NULL)) {
            debts_put_out(catalog, table, leaves ? NULL : table->trouble);
            has_departures = true;
        }
    }
    catalog->has_departures = false;
    return has_departures;
}

enum source_event_kind truncates_next(struct truncates *self, const struct mysql_catalog *catalog,
                                      struct source_event *event)
{
    static const enum source_event_kind steps[] = {EVENT_CHUNK_BEGIN, EVENT_CHUNK_TRUNCATE, EVENT_CHUNK_END};
    for (; self->table < catalog->tables.count; self->table++, self->step = 0) {
        const struct mysql_table *table = catalog->tables.items[self->table];
        if (owes_truncate_now(table) && self->step < COUNT_OF(steps)) {
            *event = (struct source_event){.layout = &table->layout};
            return steps[self->step++];
        }
    }
    return EVENT_END;
}
