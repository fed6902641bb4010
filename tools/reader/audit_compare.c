/* Sets each key's state in the feed beside its row in the database, and names those that differ. */
#include <inttypes.h>

#include "drivers/system/log.h"
#include "tools/reader/audit.h"

#define ROWS_SHOWN_OF_A_TABLE 10
#define ROWS_SHOWN 200

struct side {
    int64_t copies;
    struct buffer version;
};

struct comparison {
    struct audit *audit;
    struct version key;
    struct side feed;
    struct side database;
    bool changes_later;
    uint64_t table_differences;
    uint64_t shown;
    struct buffer text;
};

static const struct version *version_of(const struct side *side)
{
    return (const struct version *)side->version.data;
}

/* Each slot was filled from an older row than the one that reads it, so this ends. */
static uint64_t follow_moves(struct audit *audit, uint64_t value)
{
    while (cell_kind_of(value) == CELL_MOVED)
        scratch_read(&audit->slots, (value >> CELL_KIND_BITS) * sizeof value, &value, sizeof value);
    return value;
}

static uint64_t feed_value(const struct comparison *self, uint64_t name)
{
    const struct version *feed = version_of(&self->feed);
    uint64_t value = version_value(feed, name);
    return value != CELL_ABSENT ? value : cells_value(self->audit->tables.items[feed->table]->added, name);
}

static bool differs_in(const struct comparison *self, uint64_t name)
{
    const struct version *database = version_of(&self->database);
    return feed_value(self, name) != version_value(database, name) &&
           cells_value(self->audit->tables.items[database->table]->unchecked, name) == CELL_ABSENT;
}

static bool feed_has_more(const struct comparison *self)
{
    const struct version *feed = version_of(&self->feed);
    VECTOR_EACH (cell, version_cells(feed))
        if (version_value(version_of(&self->database), cell->name) == CELL_ABSENT &&
            cells_value(self->audit->tables.items[feed->table]->dropped, cell->name) == CELL_ABSENT)
            return true;
    return false;
}

static bool cells_differ(struct comparison *self)
{
    struct cells feed = version_cells(version_of(&self->feed));
    struct cells database = version_cells(version_of(&self->database));
    VECTOR_EACH (cell, feed)
        cell->value = follow_moves(self->audit, cell->value);
    if (feed.count == database.count &&
        memcmp(feed.items, database.items, feed.count * sizeof(struct cell)) == 0)
        return false;
    VECTOR_EACH (cell, database)
        if (differs_in(self, cell->name))
            return true;
    return feed_has_more(self);
}

static void describe_columns(struct comparison *self, const struct audited_table *table)
{
    const struct version *feed = version_of(&self->feed);
    const char *lead = "differs in ";
    VECTOR_EACH (column, table->columns) {
        uint64_t name = cell_name_of(slice_of(*column, strlen(*column)));
        if (differs_in(self, name)) {
            buffer_printf(&self->text, "%s%s%s", lead, *column,
                          version_value(feed, name) == CELL_ABSENT ? " (no value in the feed)" : "");
            lead = ", ";
        }
    }
    if (feed_has_more(self))
        buffer_printf(&self->text, "%sa column that only the feed has", lead);
}

static void show_difference(struct comparison *self, const struct audited_table *table, bool changes_later)
{
    const struct version *version = version_of(self->database.copies > 0 ? &self->database : &self->feed);
    self->text.length = 0;
    buffer_printf(&self->text, "%s, %s %s: ", table->title, version->in_bag ? "row" : "key",
                  version_label(version));
    if (version->in_bag || self->database.copies > 1)
        buffer_printf(&self->text, "the feed has %" PRId64 " of it, the database %" PRId64, self->feed.copies,
                      self->database.copies);
    else if (self->feed.copies == 0)
        buffer_append_text(&self->text, "missing from the feed");
    else if (self->database.copies == 0)
        buffer_append_text(&self->text, "not in the database");
    else
        describe_columns(self, table);
    if (changes_later)
        buffer_append_text(&self->text, "; it changed after the last RESOLVED");
    log_failure(buffer_text(&self->text));
    self->shown++;
}

static void end_key(struct comparison *self)
{
    struct audit *audit = self->audit;
    if ((self->feed.copies != self->database.copies || (self->feed.copies > 0 && cells_differ(self))) &&
        !has_failed(audit->error)) {
        const struct audited_table *table = audit->tables.items[self->key.table];
        bool changes_later = self->changes_later || timestamp_less(audit->resolved, table->truncated);
        audit->differences++;
        audit->later_differences += changes_later;
        if (self->table_differences++ < ROWS_SHOWN_OF_A_TABLE && self->shown < ROWS_SHOWN)
            show_difference(self, table, changes_later);
    }
    self->feed.copies = self->database.copies = 0;
    self->changes_later = false;
}

static void end_table(struct comparison *self)
{
    if (self->table_differences == 0)
        return;
    const struct audited_table *table = self->audit->tables.items[self->key.table];
    self->text.length = 0;
    buffer_printf(&self->text, "%s: %" PRIu64 " %s%s", table->title, self->table_differences,
                  self->table_differences == 1 ? "row differs" : "rows differ",
                  table->is_in_database ? "" : "; the database has no such table");
    log_failure(buffer_text(&self->text));
    self->table_differences = 0;
}

void audit_compare(struct audit *self)
{
    struct comparison comparison = {.audit = self};
    for (const struct version *version; (version = sorter_next(self->states)) != NULL;) {
        if (!version_same_key(version, &comparison.key)) {
            end_key(&comparison);
            if (version->table != comparison.key.table)
                end_table(&comparison);
            comparison.key = *version;
        }
        if (version->kind == VERSION_LATER) {
            comparison.changes_later = true;
            continue;
        }
        struct side *side = version->kind == VERSION_DATABASE ? &comparison.database : &comparison.feed;
        side->copies += version->kind == VERSION_REMOVE ? -1 : 1;
        version_keep(&side->version, version);
    }
    end_key(&comparison);
    end_table(&comparison);
    buffer_free(&comparison.feed.version);
    buffer_free(&comparison.database.version);
    buffer_free(&comparison.text);
}
